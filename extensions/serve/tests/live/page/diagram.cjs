// The drawing of the workflow, and the list of its stages.

const { PHONE, assert, idle, inspect, look, names, pageTest, press, release, reload, say, send, texts } = require("./harness.cjs");

pageTest("a conversation with transfers and an approval", "/showcase", async (page) => {
  await page.getByText("Send a message to begin.").waitFor();
  await look(page, "empty");
  await say(page, "Where is order A-1042?");
  await say(page, "Thanks. I think I was charged twice for it.");
  const check = async () => {
    assert.deepEqual(await names(page, ".edge[data-state=taken]"), ["shipping → triage", "triage → billing"]);
    assert.deepEqual(await names(page, ".edge[data-state=earlier]"), ["triage → shipping"]);
    assert.deepEqual(await names(page, ".node[data-status=paused]"), ["billing"]);
    assert.deepEqual(await texts(page, ".call .state"), ["done", "done", "waits for approval"]);
    assert.match(await page.locator("#totals").textContent(), /s · 1,565 in · 113 out$/);
  };
  await check();
  assert.match((await texts(page, ".tool"))[0], /^find_order.*\d m?s$/);
  await inspect(page, "page");
  await page.emulateMedia({ colorScheme: "dark" });
  await inspect(page, "dark");
  await reload(page);
  await check();
  await page.setViewportSize(PHONE);
  await look(page, "narrow");
  await press(page, "Workflow");
  assert.ok(await page.locator("#topology svg").isVisible());
  await inspect(page, "narrow-workflow");
}, { locale: "en-US" });

const drawings = {
  graph: [7, 10, "clerk → merge,facts → merge,load → clerk,load → facts,load → style,merge → editor,style → editor"],
  sequence: [3, 2, "ada → bo,bo → cy"],
  panel: [3, 3, "ada → bo,bo → cy,cy → ada"],
  tangle: [5, 11, ""],
  thinker: [1, 0, ""],
};
for (const [name, [nodes, edges, taken]] of Object.entries(drawings)) {
  pageTest(`the ${name} is drawn with the edges that were taken`, `/${name}`, async (page) => {
    await say(page, "go");
    assert.equal(await page.locator(".edge").count(), edges);
    assert.equal((await names(page, ".edge[data-state=taken]")).join(), taken);
    const boxes = await page.locator(".node rect").evaluateAll((all) =>
      all.map((box) => box.getBoundingClientRect().toJSON()),
    );
    const touch = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    assert.equal(boxes.filter((a) => boxes.every((b) => a === b || !touch(a, b))).length, nodes);
    if (["graph", "tangle"].includes(name)) await look(page, name);
  });
}

pageTest("items, nested runs and passes show as they run", "/inbox", async (page) => {
  const note = (name) => page.locator(`.node[data-name=${name}] .note`);
  const captions = ["each ≤ 20", "rejected, repeat ≤ 2", "otherwise", "repeat ≤ 1"];
  await page.locator(".caption").first().waitFor();
  assert.deepEqual(await texts(page, ".caption"), captions);
  await send(page, "find,wait,refund");
  await page.locator(".nested [data-status=running] .tool", { hasText: "wait" }).waitFor();
  await page.locator("#stages > [data-status=paused]").waitFor();
  await note("handle").getByText("1 of 3 · › clerk").waitFor();
  assert.deepEqual(await names(page, "#topology > svg .node[data-status=running]"), ["handle"]);
  assert.ok((await texts(page, ".author")).includes("handle · item 2 › clerk"));
  assert.deepEqual(await names(page, ".inside .node[data-status=running]"), ["clerk"]);
  assert.deepEqual(await texts(page, ".inside .note"), ["1 of 3", "1 of 3"]);
  await inspect(page, "items");
  await release();
  await idle(page);
  assert.deepEqual(await texts(page, ".approval b"), ["handle · item 3 › clerk"]);
  await press(page, "Approve refund");
  await idle(page);
  await look(page, "passes");
  for (const _ of ["as streamed", "as stored"]) {
    assert.deepEqual(await texts(page, ".note"), ["", "3 of 3", "pass 3 · at bound", "pass 3", "pass 2 · at bound", "3 of 3", "3 of 3"]);
    assert.equal(await page.locator(".edge[data-state=taken]").count(), 7);
    assert.deepEqual(await texts(page, ".nested b"), Array(3).fill(["clerk", "filer"]).flat());
    assert.deepEqual((await texts(page, ".nested .tool code")).sort(), ["find_order", "refund", "wait"]);
    assert.deepEqual(await texts(page, ".call .state"), ["done", "done", "done"]);
    assert.match((await texts(page, ".ending"))[0], /^The loop back to .* reached its limit/);
    assert.ok((await texts(page, "#stages > li > .row b")).includes("critic · pass 2"));
    assert.deepEqual(await texts(page, ".text"), ["This is polisher."]);
    await reload(page);
  }
  await page.setViewportSize(PHONE);
  await press(page, "Workflow");
  await look(page, "narrow-nested");
}, { viewport: { width: 1120, height: 1100 } });
