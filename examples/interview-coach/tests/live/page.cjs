// One candidate's visit, in headless Chromium. `tests/coach/live.rs` scripts the model for it.
// With SCREENSHOTS set to a folder, it also saves what it sees.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { after, before, test } = require("node:test");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const { SERVER_URL, SCREENSHOTS, CHROMIUM } = process.env;
const ANSWER = "A deploy failed: <b>2 * 3 * 4</b> hosts.\n# I rolled it back.";
const UPLOADS = "**/uploads?*";
const faults = [];
let browser, page;

before(async () => {
  const find = "command -v chromium || command -v chromium-browser || command -v google-chrome";
  const executablePath = CHROMIUM || execFileSync("sh", ["-c", find]).toString().trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  page = await browser.newPage({ viewport: { width: 1120, height: 800 }, locale: "en-GB" });
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  await page.goto(SERVER_URL);
  await signIn("ada");
});
after(() => browser?.close());

const control = (name) => page.getByRole("button", { name, exact: true }).first();
const press = (name) => control(name).click();
const chips = () => page.locator("#attachments li span").allTextContents();
const removal = () => page.waitForResponse((response) => response.request().method() === "DELETE");

async function signIn(user) {
  await page.getByLabel("Access token").fill(`made-up-token-of-${user}`);
  await press("Sign in");
  await control("Attach").waitFor();
}

async function pick(files) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press("Attach")]);
  const file = ([name, content]) => ({ name, mimeType: "text/plain", buffer: Buffer.from(content) });
  await chooser.setFiles(Object.entries(files).map(file));
}

async function attach(files) {
  await pick(files);
  await page.waitForFunction(() => !document.getElementById("attachments").textContent.includes("Uploading"));
}

async function send(text) {
  await page.getByRole("textbox", { name: "Message" }).fill(text);
  await page.locator("#send:enabled").click();
}

async function openRecord(words) {
  await press("Record");
  const record = page.getByRole("dialog", { name: "Record" });
  await record.locator(".markdown:not([aria-busy])", { hasText: words }).waitFor();
  return record;
}

/** Checks accessibility and that nothing sticks out, on a desktop and on a phone. */
async function inspect(name) {
  for (const [device, width] of [["phone", 360], ["desktop", 1120]]) {
    await page.setViewportSize({ width, height: 800 });
    await page.evaluate(() => document.getAnimations().forEach((animation) => animation.cancel()));
    if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/coach-${name}-${device}.png` });
    await page.evaluate(axe.source);
    // axe takes a link to `#thread=…` for one that skips to a part of the page.
    const { violations } = await page.evaluate(() => axe.run({ preload: false, rules: { "skip-link": { enabled: false } } }));
    assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), []);
    const boxes = page.locator("html, #scroller, dialog[open] [role=region]");
    assert.ok(await boxes.evaluateAll((all) => all.every((box) => box.scrollWidth <= box.clientWidth)));
  }
}

test("a file that cannot be read is refused by name, until a good one is attached", async () => {
  await attach({
    "ansi.txt": Buffer.from("£52,000, España", "latin1"),
    "junk.txt": [0, 159, 146, 150],
    "empty.md": "",
    "large.txt": Buffer.alloc(9 << 20),
  });
  const refusals = await chips();
  assert.match(refusals[0], /^ansi\.txt is not UTF-8 text.*Save it with the encoding UTF-8/);
  assert.match(refusals[1], /^junk\.txt is not plain text/);
  assert.match(refusals[2], /^empty\.md is empty/);
  assert.equal(refusals[3], "large.txt is over the limit of 8 MB.");
  assert.ok(await page.locator("#send").isDisabled());
  await inspect("refused");
  await attach({ "job.txt": "A first draft" });
  await attach({ "job.txt": "£52,000, España" });
  assert.deepEqual(await chips(), ["job.txt"]);
});

test("a file is removed from the server, even in mid-upload, or the page says that it is not", async () => {
  await attach({ "payslip.txt": "Private" });
  await page.route(UPLOADS, (route) => route.abort());
  await press("Remove payslip.txt");
  await page.locator(".refused", { hasText: "payslip.txt was not removed." }).waitFor();
  await page.unroute(UPLOADS);
  await Promise.all([removal(), press("Remove payslip.txt")]);

  const held = new Promise((resolve) => page.route(UPLOADS, resolve, { times: 1 }));
  await pick({ "slow.txt": "Private" });
  const upload = await held;
  await press("Remove slow.txt");
  await Promise.all([removal(), upload.continue()]);
  assert.deepEqual(await chips(), ["job.txt"]);
});

test("the candidate sees plain names", async () => {
  await send("I want to be a site reliability engineer.");
  await page.locator("#messages strong", { hasText: "setback" }).waitFor();
  await page.locator("#send").waitFor();
  for (const _ of ["as streamed", "as stored"]) {
    assert.deepEqual(await page.locator(".author").allTextContents(), ["Receptionist", "Behavioural interviewer"]);
    assert.deepEqual((await page.locator("body").innerText()).match(/\w+_\w+|triage/g), null);
    await page.reload();
    await page.locator("#messages strong").waitFor();
  }
  await inspect("chat");
});

test("an upload's error leaves Continue in place", async () => {
  await send(ANSWER);
  await page.locator(".call[data-state^=done]").nth(2).waitFor();
  await page.waitForTimeout(1000);
  await press("Stop");
  await control("Continue").waitFor();
  await attach({ "empty.txt": "" });
  assert.match((await chips())[0], /^empty\.txt is empty/);
  await press("Continue");
  await page.locator("#messages").getByText("What was the result?").waitFor();
  await press("Dismiss the note on empty.txt");
  assert.deepEqual(await chips(), []);
});

test("the record is laid out for a signed-in candidate, with their words as they wrote them", async () => {
  const record = await openRecord("Site reliability engineer");
  assert.deepEqual(await record.locator(".markdown").getByRole("heading").allTextContents(), [
    "Site reliability engineer",
    "Behavioural questions",
    "Question 1",
    "Technical questions",
    "Notes on the job description",
  ]);
  assert.equal(await record.locator("blockquote").nth(1).textContent(), ANSWER);
  assert.equal(await record.getByRole("listitem").count(), 2);
  await inspect("record");
  await page.keyboard.press("Escape");
  await record.waitFor({ state: "detached" });
  assert.equal(await page.locator(":focus").textContent(), "Record");
});

test("deleting a conversation says what remains, and that can still be read", async () => {
  const asked = page.waitForEvent("dialog").then((dialog) => dialog.accept().then(() => dialog.message()));
  await Promise.all([removal(), press("Delete")]);
  assert.match(await asked, /record, with your answers, remains under Record.*files that you attached remain/);
  await page.locator("#messages .user").first().waitFor({ state: "detached" });
  await openRecord(/no record yet.*that you deleted.*I rolled it back/s);
  await press("Close");
});

test("signing out removes an unsent file, and the next user sees no record", async () => {
  await attach({ "unsent.txt": "Private" });
  await Promise.all([removal(), press("Sign out")]);
  await signIn("bo");
  assert.deepEqual(await chips(), []);
  const record = await openRecord("no record yet");
  assert.doesNotMatch(await record.textContent(), /reliability/);
  assert.deepEqual(faults, []);
});
