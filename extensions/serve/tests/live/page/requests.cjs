// Approvals, corrections and questions.

const { PHONE, assert, idle, inspect, lastText, look, notice, pageTest, press, reload, say, texts } = require("./harness.cjs");

pageTest("each pass asks for its own approval", "/passes", async (page) => {
  await say(page, "go");
  for (const pass of [1, 2, 3]) {
    assert.deepEqual(await texts(page, ".approval b"), [`clerk · pass ${pass}`]);
    assert.deepEqual(await texts(page, ".call .state"), [...Array(pass - 1).fill("done"), "waits for approval"]);
    await press(page, "Approve refund");
    await idle(page);
  }
  assert.deepEqual(await texts(page, ".text"), ["This is editor."]);
});

pageTest("questions get a form, which keeps an answer that was refused", "/teller", async (page) => {
  await say(page, "survey choose");
  await reload(page);
  const [survey, choice] = [0, 1].map((index) => page.locator(".approval").nth(index));
  assert.deepEqual(await texts(page, ".question"), ["Tell me.", "Which <b>day</b>?"]);
  const answer = (card) => card.getByRole("button", { name: "Answer" }).click();
  await survey.getByLabel("age").fill("17");
  await survey.getByLabel("member").selectOption("No");
  await survey.getByLabel("plan").selectOption("gold");
  await survey.getByLabel("tags").fill("a\nb c\n");
  await answer(survey);
  assert.equal(await survey.locator("label :invalid").count(), 1);
  await survey.getByLabel("name").fill("Ada");
  await answer(survey);
  await choice.getByLabel("Answer").selectOption("Tue");
  await answer(choice);
  await page.getByText("`age` must be at least 18").waitFor();
  await inspect(page, "questions");
  await survey.getByLabel("age").fill("9007199254740993");
  await page.keyboard.press("Enter");
  await idle(page);
  assert.equal(await lastText(page), '{"name":"Ada","age":9007199254740993,"member":false,"plan":"gold","tags":["a","b c"]} | Tue');
  await say(page, "write count");
  await press(page, "Decline");
  await page.getByRole("spinbutton").fill("0");
  await press(page, "Answer");
  await idle(page);
  assert.match(await lastText(page), /not answered.* \| 0$/);
}, { viewport: { width: 1120, height: 1100 } });

pageTest("a call is corrected, on a card that names its untrusted source", "/teller", async (page) => {
  await say(page, "statement fetch");
  assert.deepEqual(await texts(page, ".call .file"), ["[internal-may.txt]"]);
  await say(page, "pay");
  assert.match(await page.locator(".warning").textContent(), /untrusted text from .*fetch/);
  assert.deepEqual(await texts(page, ".fields span"), ["cents", "note"]);
  await page.getByLabel("cents").fill("2000");
  assert.match((await texts(page, ".approval pre"))[0], /"cents": 2000/);
  await inspect(page, "correction");
  await page.setViewportSize(PHONE);
  await look(page, "narrow-correction");
  const [deny, approve] = await Promise.all(["Deny pay", "Approve pay"].map((name) => page.getByLabel(name, { exact: true }).boundingBox()));
  assert.equal(deny.y, approve.y);
  await reload(page);
  assert.match((await texts(page, ".approval pre"))[0], /"cents": 2000/);
  await press(page, "Approve pay");
  await idle(page);
  for (const _ of ["as streamed", "as stored"]) {
    assert.equal((await texts(page, ".call .state")).at(-1), "done, corrected");
    assert.match((await texts(page, ".call .arguments")).at(-1), /"cents": 2000,\s+"note": "Rent"/);
    await reload(page);
  }
});

pageTest("a turn whose question has expired can be continued", "/hasty", async (page) => {
  await say(page, "write");
  await page.getByLabel("Answer").fill("Too late.");
  await page.waitForTimeout(2000);
  await press(page, "Answer");
  await page.getByText("That request has expired").waitFor();
  await reload(page);
  await notice(page, "What this turn was waiting for has expired.");
  await press(page, "Continue");
  await idle(page);
  assert.match(await lastText(page), /expired/);
});

pageTest("lists of choices and inner objects get inputs too, on a phone", "/teller", async (page) => {
  await say(page, "booking");
  for (const day of ["Mon", "Wed"]) await page.getByLabel(day).check();
  await page.getByLabel("city").fill("Oslo");
  await page.getByLabel("extra").fill("{");
  await reload(page);
  await press(page, "Answer");
  await inspect(page, "narrow-form");
  assert.equal(await page.locator(".approval :invalid").count(), 1);
  await page.getByLabel("extra").fill("");
  await press(page, "Answer");
  await idle(page);
  assert.deepEqual(JSON.parse(await lastText(page)), { days: ["Mon", "Wed"], guest: { city: "Oslo" } });
}, { viewport: PHONE });

pageTest("a request names the input as its untrusted source", "/wary", async (page) => {
  await say(page, "statement");
  assert.match(await page.locator(".warning").textContent(), /untrusted text from a message to it/);
});

pageTest("two requests are answered by keyboard alone", "/", async (page) => {
  await say(page, "refund two");
  for (const key of ["Tab", "Tab", "Tab", "Enter", "Tab", "N", "o", "Enter"]) await page.keyboard.press(key);
  await idle(page);
  assert.deepEqual(await texts(page, ".call summary"), ["refunddone", "find_orderdone", "refunddeniedNo"]);
  assert.equal(await page.evaluate(() => document.activeElement.id), "draft");
});
