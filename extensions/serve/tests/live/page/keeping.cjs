// The page loses nothing: words on the screen, messages, drafts and answers.

const { assert, draft, idle, inspect, look, names, notice, pageTest, press, release, reload, say, send, texts, throughRelay } = require("./harness.cjs");

pageTest("the active agent is lit, and a stopped turn can be continued", "/desk", async (page) => {
  await send(page, "wait");
  await page.locator(".call[data-state=running]").waitFor();
  await page.locator("#stages .tool").waitFor();
  assert.deepEqual(await names(page, ".node[data-status=running]"), ["billing"]);
  assert.deepEqual(await names(page, ".edge[data-state=taken]"), ["triage → billing"]);
  await look(page, "running");
  await press(page, "Stop");
  await notice(page, "This turn was stopped.");
  assert.deepEqual(await texts(page, ".call .state"), ["interrupted"]);
  await press(page, "Continue");
  await page.locator(".call[data-state=running]").waitFor();
  await release();
  await idle(page);
  assert.deepEqual(await texts(page, ".text"), ["That is done."]);
});


const STORY = ["This is ada.", "Once upon a", "Unfinished: this reply broke off here."];

pageTest("Stop keeps the finished and the unfinished words", "/story", async (page) => {
  await send(page, "ramble");
  await page.getByText("Once upon a").waitFor();
  await press(page, "Stop");
  await notice(page, "This turn was stopped.");
  assert.deepEqual(await texts(page, ".text, .remark"), STORY);
  await look(page, "stopped");
  await say(page, "hello");
  await reload(page);
  assert.deepEqual(await texts(page, ".text, .remark, .ending"), [...STORY, "This turn was stopped.", "Fine."]);
});

pageTest("a model's broken stream keeps its words, and gives the message back", "/moody", async (page) => {
  await say(page, "break");
  await notice(page, "Your message is back in the box.");
  await reload(page);
  assert.deepEqual(await texts(page, ".text, .remark"), STORY.slice(1));
  assert.equal(await draft(page), "break");
  assert.ok(await page.locator("#continue").isHidden());
  await look(page, "broken");
});

for (const hasDied of [false, true]) {
  pageTest(`a lost connection keeps the words, which the server ${hasDied ? "lacks" : "has too"}`, null, async (page) => {
    const setDown = await throughRelay(page, "/story");
    await send(page, "ramble");
    await page.getByText("Once upon a").waitFor();
    await texts(page, ".text");
    setDown(true);
    await notice(page, "The connection to the server was lost.");
    assert.deepEqual(await page.locator(".text, .remark").allTextContents(), STORY);
    assert.deepEqual(await names(page, ".node[data-status=running]"), []);
    setDown(false);
    if (hasDied) {
      // A server that was killed has stored nothing of the turn.
      await page.route("**/threads/*", async (route) => {
        await route.fulfill({ json: { ...(await (await route.fetch()).json()), turns: [] } });
      });
    }
    await reload(page);
    await page.locator("#continue").waitFor();
    assert.deepEqual(await texts(page, ".text, .remark"), STORY);
  });
}

pageTest("a message that did not get through is put back", "/", async (page) => {
  await say(page, "fail");
  await notice(page, "model is not available");
  assert.equal(await draft(page), "fail");
  await look(page, "failed");
  await page.context().setOffline(true);
  await say(page, "hello");
  await notice(page, "The server cannot be reached.");
  assert.equal(await draft(page), "hello");
  assert.deepEqual(await texts(page, ".user p"), []);
});

pageTest("a message from a tab that has not seen a request is put back", "/", async (page) => {
  await say(page, "hello");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await say(other, "refund");
  await say(page, "and another thing");
  await notice(page, "Your message was not sent: this conversation now waits for an answer.");
  assert.equal(await draft(page), "and another thing");
  assert.deepEqual(await texts(page, ".user p, .approval b"), ["hello", "refund", "clerk"]);
  await look(page, "second-tab");
});

pageTest("a denial's reason outlasts a server that is down, and shows beside its call", "/", async (page) => {
  await say(page, "refund two");
  await page.context().setOffline(true);
  await press(page, "Approve refund");
  const reason = page.getByRole("textbox", { name: "Reason for denying refund" });
  await reason.fill("Too old.");
  await press(page, "Deny refund");
  await notice(page, "The server cannot be reached.");
  assert.equal(await reason.inputValue(), "Too old.");
  await page.context().setOffline(false);
  await reload(page);
  await press(page, "Deny refund");
  await idle(page);
  await reload(page);
  assert.deepEqual(await texts(page, ".call summary"), ["refunddone", "find_orderdone", "refunddeniedToo old."]);
  await inspect(page, "denied");
});

pageTest("a draft outlasts a reload, and stays in its conversation", "/", async (page) => {
  await say(page, "hello");
  await page.locator("#draft").fill("half a thought");
  await reload(page);
  assert.equal(await draft(page), "half a thought");
  await press(page, "New");
  assert.equal(await draft(page), "");
  await page.goBack();
  await page.locator(".user").waitFor();
  assert.equal(await draft(page), "half a thought");
});

pageTest("a run goes on while another conversation is on view", "/desk", async (page) => {
  await send(page, "wait");
  await page.locator(".call[data-state=running]").waitFor();
  await press(page, "New");
  await say(page, "hello");
  await page.goBack();
  await page.locator(".call[data-state=running]").waitFor();
  await page.locator(".node[data-name=billing][data-status=running]").waitFor();
  assert.deepEqual(await texts(page, ".user p"), ["wait"]);
  await release();
  await idle(page);
  assert.deepEqual(await texts(page, ".text"), ["That is done."]);
});
