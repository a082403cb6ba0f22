// The page says what really happened.

const { SERVER_URL, asked, assert, draft, idle, inspect, look, names, notice, pageTest, press, reload, say, send, texts } = require("./harness.cjs");

const BATCH = ["done", "done", "done"];

async function approveTwo(page) {
  await say(page, "refund two");
  await press(page, "Approve refund");
  await press(page, "Approve refund");
  await idle(page);
}

pageTest("refunds stay paid when a later node fails, and the node after it did not run", "/doomed", async (page) => {
  await approveTwo(page);
  await notice(page, "The request to the model failed.");
  assert.deepEqual(await texts(page, ".call .state"), BATCH);
  assert.deepEqual(await names(page, ".node[data-status=failed]"), ["moody"]);
  assert.deepEqual(await names(page, ".edge[data-state=taken]"), ["clerk → moody"]);
  assert.deepEqual((await texts(page, "#stages > li > .row:not(.tool) .figures")).slice(1), ["failed", "did not run"]);
  await inspect(page, "doomed");
  await say(page, "hello");
  await reload(page);
  assert.deepEqual(await texts(page, ".call .state"), BATCH);
  assert.deepEqual(await texts(page, ".ending"), ["The request to the model failed."]);
});

pageTest("a graph's calls stay with their turn", "/graph", async (page) => {
  await approveTwo(page);
  await say(page, "find");
  await say(page, "thanks");
  for (const _ of ["as streamed", "as stored"]) {
    const order = await texts(page, ".user p, .call code, .text");
    const answer = "This is editor.";
    assert.deepEqual(order, ["refund two", "refund", "find_order", "refund", answer, "find", "find_order", answer, "thanks", answer]);
    await reload(page);
  }
  await look(page, "kept-calls");
});

pageTest("an answer that is not sent says so, and a message asks before it denies", "/", async (page) => {
  await say(page, "refund two");
  await press(page, "Approve refund");
  await reload(page);
  assert.deepEqual(await texts(page, ".chosen"), ["You chose to approve. Not sent yet: answer the rest first."]);
  assert.match((await texts(page, ".approval pre"))[1], /9007199254740993/);
  await inspect(page, "chosen");
  const question = await asked(page, false, () => send(page, "never mind"));
  assert.match(question, /denies all 2 requests that wait, including the 1 that you have answered/);
  assert.equal(await draft(page), "never mind");
  await press(page, "Change");
  assert.deepEqual(await texts(page, ".chosen"), []);
  // The very text of the last message is a new one too.
  await asked(page, true, () => say(page, "refund two"));
  assert.deepEqual((await texts(page, ".call .state")).slice(0, 4), ["denied", "denied", "denied", "waits for approval"]);
  assert.equal((await texts(page, ".call .why"))[0], "A new message was sent instead.");
});

pageTest("a group that runs out of turns does not look approved", "/review", async (page) => {
  const tick = () => page.locator(".mark").first().evaluate((mark) => getComputedStyle(mark).fill);
  await say(page, "no");
  const ranOut = await tick();
  assert.match(await page.locator("#ending").textContent(), /ran out of turns/);
  await look(page, "out-of-turns");
  await say(page, "APPROVED");
  assert.notEqual(await tick(), ranOut);
  await reload(page);
  assert.deepEqual(await texts(page, ".ending"), [
    "The group ran out of turns before anyone ended the discussion.",
    'clerk ended this turn with the keyword "APPROVED".',
  ]);
});

pageTest("an empty, cut or filtered reply says so, and the same text can be sent again", "/moody", async (page) => {
  for (const mood of ["empty", "empty", "long", "rude"]) await say(page, mood);
  for (const _ of ["as streamed", "as stored"]) {
    assert.match(
      (await texts(page, ".user p, .text, .remark")).join("|"),
      /^(empty\|The model's reply was empty.\|){2}long\|Once upon a\|[^|]*length limit.\|rude\|Once upon a\|[^|]*content filter.$/,
    );
    await reload(page);
  }
  await inspect(page, "remarks");
});

pageTest("a model that is retried or slow is said to be", null, async (page) => {
  await page.clock.install();
  await page.goto(`${SERVER_URL}/moody`);
  await send(page, "flaky");
  await page.locator("#progress").getByText("is being retried. Attempt 2").waitFor();
  await idle(page);
  assert.deepEqual(await texts(page, ".text, #progress"), ["Fine.", ""]);
  await send(page, "silent");
  await page.locator(".node[data-status=running]").waitFor();
  await page.clock.fastForward(6000);
  await page.locator("#progress").getByText("The model is slow to answer for moody.").waitFor();
  await look(page, "slow");
});

pageTest("a stage's time leaves out the wait for approval", "/", async (page) => {
  const began = Date.now();
  await say(page, "refund");
  await page.waitForTimeout(1000);
  await press(page, "Approve refund");
  await idle(page);
  const atMost = Date.now() - began - 1000;
  for (const time of await texts(page, "#totals, #stages > li > .row:not(.tool) .figures")) {
    const [, number, unit] = time.match(/([\d.]+) (m?s)/);
    assert.ok(number * (unit === "s" ? 1000 : 1) <= atMost + 50, time);
  }
});

pageTest("markup from a model, a user or the host stays text", "/", async (page) => {
  const markup = `<img src=x onerror="document.title='run'"><script>alert(1)</script>${"w".repeat(300)}`;
  await say(page, `a ${markup}`);
  await say(page, `${markup}\u202e`);
  for (const _ of ["as streamed", "as stored"]) {
    assert.deepEqual(await texts(page, ".text"), [`You said a ${markup}`]);
    assert.match((await texts(page, ".approval pre"))[0], /<script>.*w\\u\{202e\}/);
    assert.equal(await page.locator("main img, main script, h1 b").count(), 0);
    assert.match(await page.title(), /^a <img .* · <b>Shop<\/b>$/);
    await reload(page);
  }
  await look(page, "markup");
});
