// What the tests of the page share.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const net = require("node:net");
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
    const context = await browser.newContext({ viewport: { width: 1120, height: 740 }, ...options });
    context.setDefaultTimeout(60_000);
    const page = Object.assign(await context.newPage(), { origins: [SERVER_URL] });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on("request", (sent) => page.origins.includes(new URL(sent.url()).origin) || faults.push(sent.url()));
    try {
      if (path) await page.goto(SERVER_URL + path);
      await body(page);
    } finally {
      await context.close();
      assert.deepEqual(faults, []);
    }
  });
}

const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();
const idle = (page) => page.locator("#send").waitFor();

async function texts(page, selector) {
  await page.waitForFunction(() => !document.querySelector(".markdown[aria-busy]"));
  return page.locator(selector).allTextContents();
}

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

/** Checks that nothing sticks out of the window. */
async function look(page, name) {
  await texts(page, ".text");
  await page.evaluate(() => document.getAnimations().forEach((animation) => animation.cancel()));
  if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}.png` });
  const fits = () =>
    [document.documentElement, document.getElementById("scroller")].every(
      (box) => box.scrollWidth <= box.clientWidth,
    );
  assert.ok(await page.evaluate(fits));
}

/** Checks accessibility too, which takes far longer. */
async function inspect(page, name) {
  await look(page, name);
  await page.evaluate(axe.source);
  // It takes a link to `#thread=…` for one that skips to a part of the page.
  const { violations } = await page.evaluate(() => axe.run({ preload: false, rules: { "skip-link": { enabled: false } } }));
  assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), []);
}

/** Runs `act`, answers the question that the browser then asks, and gives that question. */
async function asked(page, agrees, act) {
  let question;
  page.once("dialog", (dialog) => {
    question = dialog.message();
    return agrees ? dialog.accept() : dialog.dismiss();
  });
  await act();
  return question;
}

/** Opens the page through a relay on loopback, which can be cut as a dead server is. */
async function throughRelay(page, path) {
  const sockets = new Set();
  let isDown = false;
  const relay = net.createServer((socket) => {
    if (isDown) return socket.destroy();
    const server = net.connect(new URL(SERVER_URL).port, "127.0.0.1");
    for (const end of [socket, server]) sockets.add(end.on("error", () => {}));
    socket.pipe(server).pipe(socket);
  });
  await new Promise((resolve) => relay.listen(0, "127.0.0.1", resolve));
  const setDown = (down) => {
    isDown = down;
    if (down) for (const socket of sockets) socket.destroy();
  };
  page.on("close", () => relay.close() && setDown(true));
  page.origins.push(`http://127.0.0.1:${relay.address().port}`);
  await page.goto(page.origins.at(-1) + path);
  return setDown;
}

const release = () => fetch(`${SERVER_URL}/release`, { method: "POST" });
const lastText = async (page) => (await texts(page, ".text")).at(-1);
const draft = (page) => page.locator("#draft").inputValue();
const notice = (page, text) => page.locator("#notice").getByText(text).waitFor();
const PHONE = { width: 360, height: 700 };

module.exports = {
  ...{ PHONE, SERVER_URL, asked, assert, draft, idle, inspect, lastText, look, names, notice, pageTest },
  ...{ press, release, reload, say, send, texts, throughRelay },
};
