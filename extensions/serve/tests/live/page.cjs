// The page in headless Chromium. With SCREENSHOTS set to a folder, it also saves what it sees.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { after, before, test } = require("node:test");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const { SERVER_URL, SCREENSHOTS, CHROMIUM } = process.env;
let browser;

before(async () => {
  const find = "command -v chromium || command -v chromium-browser || command -v google-chrome";
  const executablePath = CHROMIUM || execFileSync("sh", ["-c", find]).toString().trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser?.close());

/** A test that also fails on a script error, a breach of the policy, or a request to another site. */
function pageTest(name, path, body, options = {}) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1120, height: 740 }, ...options });
    page.setDefaultTimeout(90_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on("request", (sent) => sent.url().startsWith(SERVER_URL) || faults.push(sent.url()));
    try {
      await page.goto(SERVER_URL + path);
      await body(page);
    } finally {
      await page.close();
      assert.deepEqual(faults, []);
    }
  });
}

const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();
const idle = (page) => page.locator("#send").waitFor();
const texts = (page, selector) => page.locator(selector).allTextContents();
const names = (page, selector) =>
  page.locator(selector).evaluateAll((all) => all.map((node) => node.dataset.name).sort());

async function send(page, text) {
  await page.getByRole("textbox", { name: "Message" }).fill(text);
  await page.locator("#send:enabled").waitFor();
  await page.keyboard.press("Enter");
}

async function say(page, text) {
  await send(page, text);
  await idle(page);
}

async function reload(page) {
  await page.reload();
  await page.locator("#stages li").first().waitFor({ state: "attached" });
}

/** Checks accessibility and that nothing sticks out of the window. */
async function inspect(page, name) {
  await page.evaluate(() => document.getAnimations().forEach((animation) => animation.cancel()));
  if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}.png` });
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run({ preload: false }));
  assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), []);
  const fits = () =>
    [document.documentElement, document.getElementById("scroller")].every(
      (box) => box.scrollWidth <= box.clientWidth,
    );
  assert.ok(await page.evaluate(fits));
}

pageTest("a conversation with transfers and an approval", "/showcase", async (page) => {
  await page.getByText("Send a message to begin.").waitFor();
  await inspect(page, "empty");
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
  await page.setViewportSize({ width: 340, height: 680 });
  await inspect(page, "narrow");
  await press(page, "Workflow");
  assert.ok(await page.locator("#topology svg").isVisible());
  await inspect(page, "narrow-workflow");
}, { locale: "en-US" });

pageTest("calls are approved and denied, also after a reload", "/desk", async (page) => {
  await say(page, "refund two");
  await reload(page);
  assert.match((await texts(page, ".approval pre"))[1], /9007199254740993/);
  await page.context().setOffline(true);
  await press(page, "Approve refund");
  await press(page, "Approve refund");
  await page.getByText("The server cannot be reached.").waitFor();
  await page.context().setOffline(false);
  await press(page, "Approve refund");
  await page.getByRole("textbox", { name: "Reason for denying refund" }).fill("Too old.");
  await press(page, "Deny refund");
  await idle(page);
  assert.deepEqual(await texts(page, ".call .state"), ["done", "done", "failed or denied"]);
  assert.match((await texts(page, ".call .result"))[2], /Too old/);
  await say(page, "refund");
  await say(page, "never mind");
  assert.equal((await texts(page, ".text")).at(-1), "You said never mind");
  assert.ok(await page.locator("#approvals").isHidden());
});

pageTest("markup from a model, a user or the host stays text", "/", async (page) => {
  const markup = `<img src=x onerror="document.title='run'"><script>alert(1)</script>${"w".repeat(300)}`;
  await say(page, `a ${markup}`);
  await say(page, `${markup}\u202e`);
  for (const _ of ["as streamed", "as stored"]) {
    assert.deepEqual(await texts(page, ".text"), [`You said a ${markup}`]);
    assert.match((await texts(page, ".approval pre"))[0], /<script>.*w\\u\{202e\}/);
    assert.equal(await page.locator("main img, main script, h1 b").count(), 0);
    assert.equal(await page.title(), "<b>Shop</b>");
    await reload(page);
  }
  await inspect(page, "markup");
});

pageTest("the active agent is lit, and a stopped turn can be continued", "/desk", async (page) => {
  await send(page, "wait");
  await page.locator(".call[data-state=running]").waitFor();
  await page.locator("#stages .tool").waitFor();
  assert.deepEqual(await names(page, ".node[data-status=running]"), ["billing"]);
  assert.deepEqual(await names(page, ".edge[data-state=taken]"), ["triage → billing"]);
  await inspect(page, "running");
  await press(page, "Stop");
  await page.getByText("This turn was stopped.").waitFor();
  await fetch(`${SERVER_URL}/release`, { method: "POST" });
  await press(page, "Continue");
  await idle(page);
  assert.deepEqual(await texts(page, ".text"), ["That is done."]);
});

pageTest("a message that did not get through is put back", "/", async (page) => {
  await say(page, "fail");
  assert.match(await page.getByRole("alert").textContent(), /model is not available/);
  assert.equal(await page.locator("#draft").inputValue(), "fail");
  await inspect(page, "failed");
  await page.context().setOffline(true);
  await say(page, "hello");
  assert.equal(await page.getByRole("alert").textContent(), "The server cannot be reached.");
  assert.equal(await page.locator("#draft").inputValue(), "hello");
  assert.deepEqual(await texts(page, ".user p"), []);
});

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
    if (["graph", "tangle"].includes(name)) await inspect(page, name);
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
  assert.deepEqual(await names(page, ".node[data-status=running]"), ["handle"]);
  assert.ok((await texts(page, ".author")).includes("handle · item 2 › clerk"));
  await inspect(page, "items");
  await fetch(`${SERVER_URL}/release`, { method: "POST" });
  await idle(page);
  assert.deepEqual(await texts(page, ".approval b"), ["handle · item 3 › clerk"]);
  await press(page, "Approve refund");
  await idle(page);
  assert.deepEqual(await texts(page, ".nested b"), Array(3).fill(["clerk", "filer"]).flat());
  await inspect(page, "passes");
  for (const _ of ["as streamed", "as stored"]) {
    assert.deepEqual(await texts(page, ".note"), ["", "3 of 3", "pass 3 · at bound", "pass 3", "pass 2 · at bound"]);
    assert.equal(await page.locator(".edge[data-state=taken]").count(), 6);
    assert.ok((await texts(page, "#stages > li > .row b")).includes("critic · pass 2"));
    assert.deepEqual(await texts(page, ".text"), ["This is polisher."]);
    await reload(page);
  }
}, { viewport: { width: 1120, height: 1100 } });

pageTest("each pass asks for its own approval", "/passes", async (page) => {
  await say(page, "go");
  for (const pass of [1, 2, 3]) {
    assert.deepEqual(await texts(page, ".approval b"), [`clerk · pass ${pass}`]);
    assert.deepEqual(await texts(page, ".call .state"), ["waits for approval"]);
    await press(page, "Approve refund");
    await idle(page);
  }
  assert.deepEqual(await texts(page, ".text"), ["This is editor."]);
});

pageTest("signing in, attaching a file, and switching and deleting threads", "/private", async (page) => {
  for (const token of ["wrong", "carol-token"]) {
    await page.getByLabel("Access token").fill(token);
    await press(page, "Sign in");
    if (token === "wrong") await page.getByText("That token was not accepted.").waitFor();
  }
  const attach = async (name, size) => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Attach")]);
    await chooser.setFiles({ name, mimeType: "text/plain", buffer: Buffer.alloc(size) });
  };
  await attach("large.txt", 101);
  await page.getByText("large.txt is over the limit of 100 bytes.").waitFor();
  await attach("empty.txt", 0);
  await page.getByText("That file is empty.").waitFor();
  await attach("c v&.txt", 5);
  await page.getByText("c v&.txt is attached.").waitFor();
  await inspect(page, "attached");
  await say(page, "Mine.");
  assert.deepEqual(await texts(page, ".text"), ["You said Mine.\n\n[carol sent c v&.txt, text/plain, 5 bytes]"]);
  const first = await page.locator("#threads").inputValue();
  await press(page, "New");
  await say(page, "second");
  await page.locator("#threads").selectOption(first);
  await page.getByText("You said Mine.").first().waitFor();
  page.once("dialog", (dialog) => dialog.accept());
  await press(page, "Delete");
  await page.locator(`option[value="${first}"]`).waitFor({ state: "detached" });
  assert.equal(await page.locator("#threads option").count(), 2);
});

pageTest("a token in the address is used and taken out of it", "/private#token=dave-token", async (page) => {
  await say(page, "hi");
  assert.deepEqual(await texts(page, ".text"), ["You said hi"]);
  assert.doesNotMatch(page.url(), /token/);
});

const lastText = async (page) => (await texts(page, ".text")).at(-1);

pageTest("questions get a form, which keeps an answer that was refused", "/teller", async (page) => {
  await say(page, "survey choose");
  await reload(page);
  const [survey, choice] = [0, 1].map((index) => page.locator(".approval").nth(index));
  assert.deepEqual(await texts(page, ".question"), ["Tell me.", "Which <b>day</b>?"]);
  const answer = (card) => card.getByRole("button", { name: "Answer" }).click();
  await survey.getByLabel("age").fill("17");
  await survey.getByLabel("member").selectOption("No");
  await survey.getByLabel("plan").selectOption("gold");
  await survey.getByLabel("tags").fill("[");
  await answer(survey);
  assert.equal(await survey.locator("label :invalid").count(), 2);
  await survey.getByLabel("name").fill("Ada");
  await survey.getByLabel("tags").fill('["a"]');
  await answer(survey);
  await choice.getByLabel("Answer").selectOption("Tue");
  await answer(choice);
  await page.getByText("`age` must be at least 18").waitFor();
  await inspect(page, "questions");
  await survey.getByLabel("age").fill("9007199254740993");
  await answer(survey);
  await answer(choice);
  await idle(page);
  assert.equal(await lastText(page), '{"name":"Ada","age":9007199254740993,"member":false,"plan":"gold","tags":["a"]} | Tue');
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
  await page.setViewportSize({ width: 340, height: 680 });
  await inspect(page, "narrow-correction");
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
  await page.getByText("What this turn was waiting for has expired.").waitFor();
  await press(page, "Continue");
  await idle(page);
  assert.match(await lastText(page), /expired/);
});
