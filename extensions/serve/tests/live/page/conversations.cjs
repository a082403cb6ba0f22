// Finding, switching and deleting conversations.

const { PHONE, SERVER_URL, asked, assert, inspect, look, pageTest, press, say, texts } = require("./harness.cjs");

const titles = (page) => texts(page, "#threads span");
const listed = (page, count) => page.waitForFunction((count) => document.querySelectorAll("#threads a").length === count, count);

pageTest("all 126 conversations can be reached and searched by title", "/private#token=many-token", async (page) => {
  for (let number = 1; number <= 126; number += 1) {
    const messages = [{ id: "1", role: "user", content: `Order ${number} has not arrived, and I would like to know where it is` }];
    const headers = { authorization: "Bearer many-token", "content-type": "application/json" };
    const body = JSON.stringify({ threadId: `t${number}`, runId: "r", messages });
    await (await fetch(`${SERVER_URL}/private/agent`, { method: "POST", headers, body })).text();
  }
  await press(page, "Conversations");
  await listed(page, 50);
  await inspect(page, "list");
  for (const count of [100, 126]) {
    await press(page, "Show more");
    await listed(page, count);
  }
  assert.match((await titles(page)).at(-1), /^Order 1 has/);
  assert.ok(await page.locator("#more").isHidden());
  await page.setViewportSize(PHONE);
  await page.getByLabel("Search titles").fill("nothing");
  await page.getByText("No title has those words.").waitFor();
  await page.getByLabel("Search titles").fill("ORDER 77");
  await listed(page, 1);
  await look(page, "narrow-list");
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await page.locator(".user").getByText("Order 77").waitFor();
  assert.match(await page.title(), /^Order 77 has/);
  await inspect(page, "narrow-signed-in");
});

pageTest("Back and Forward move between conversations, and one can be deleted", "/private#token=fay-token", async (page) => {
  const shows = (text) => page.locator(".user").getByText(text).waitFor();
  await say(page, "first");
  await press(page, "New");
  await say(page, "second");
  await page.goBack();
  await shows("first");
  await page.goForward();
  await shows("second");
  assert.match(await asked(page, true, () => press(page, "Delete")), /for good\? What its tools did/);
  await page.getByText("Send a message to begin.").waitFor();
  await press(page, "Conversations");
  await listed(page, 1);
  assert.deepEqual(await titles(page), ["first"]);
});
