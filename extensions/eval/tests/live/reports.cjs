// The reports in headless Chromium. With SCREENSHOTS set to a folder, it also saves what it sees.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { after, before, test } = require("node:test");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const { REPORTS, SCREENSHOTS, CHROMIUM, MERMAID } = process.env;
const DESKTOP = { viewport: { width: 1200, height: 800 } };
const PHONE = { viewport: { width: 360, height: 740 }, colorScheme: "dark" };
const MARKUP = "<script>document.title='x'</script><img src=x>";
let browser;

before(async () => {
  const find = "command -v chromium || command -v chromium-browser || command -v google-chrome";
  const executablePath = CHROMIUM || execFileSync("sh", ["-c", find]).toString().trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser?.close());

/** Also fails if the page asks for anything but itself, or is wider than the screen. */
async function withPage(name, options, body) {
  const [page, url, faults] = [await browser.newPage(options), `file://${REPORTS}/${name}.html`, []];
  page.setDefaultTimeout(90_000);
  page.on("request", (sent) => sent.url() === url || sent.url().startsWith("data:") || faults.push(sent.url()));
  page.on("console", (line) => faults.push(line.text()));
  await page.goto(url);
  await body(page);
  assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  assert.deepEqual(faults, []);
  if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}-${options.viewport.width}.png`, fullPage: true });
  await page.evaluate(axe.source);
  assert.deepEqual((await page.evaluate(() => axe.run())).violations.map((found) => found.id), []);
  await page.close();
}

for (const options of [DESKTOP, PHONE]) {
  const width = options.viewport.width;

  test(`a case opens to its transcript, and those that passed can be hidden, at ${width}`, () =>
    withPage("desk", options, async (page) => {
      await page.getByLabel("Hide those that passed").check();
      assert.equal(await page.locator(".case:visible").count(), 4);
      await page.getByLabel("Hide those that passed").uncheck();
      const approval = page.getByText("user approves refund");
      assert(!(await approval.isVisible()));
      await page.locator("summary", { hasText: "finds the order" }).click();
      assert(await approval.isVisible());
    }));

  test(`what no case reached is dashed, at ${width}`, () =>
    withPage("nested", options, async (page) => {
      const dashed = await page.locator(".member").evaluateAll((all) =>
        all
          .filter((member) => getComputedStyle(member.querySelector("rect")).strokeDasharray !== "none")
          .map((member) => member.querySelector("text").textContent),
      );
      assert.deepEqual(dashed.sort(), ["archive", "critic", "reader", "writer"]);
      assert.equal(await page.locator("svg").count(), 3);
      await page.locator(".case summary").click();
    }));
}

test("markup in any text is shown as it was written", () =>
  withPage("awkward", PHONE, async (page) => {
    await page.locator(".case summary").first().click();
    assert.equal(await page.locator("script, img").count(), 0);
    assert((await page.title()).includes(MARKUP));
    assert((await page.locator(".transcript p").first().innerText()).includes(MARKUP));
  }));

test("the JUnit reports are well-formed XML, and Mermaid draws the diagrams", async () => {
  const page = await browser.newPage(DESKTOP);
  await page.addScriptTag({ path: `${MERMAID}/node_modules/mermaid/dist/mermaid.min.js` });
  for (const [name, cases, label] of [
    ["desk", 6, "a threat"],
    ["nested", 1, "needs a letter"],
    ["awkward", 3, "direction TB | a --> b %% `c`"],
  ]) {
    const [xml, diagram] = ["xml", "mmd"].map((ending) => readFileSync(`${REPORTS}/${name}.${ending}`, "utf8"));
    const counts = await page.evaluate((xml) => {
      const parsed = new DOMParser().parseFromString(xml, "application/xml");
      return ["parsererror", "testcase"].map((tag) => parsed.querySelectorAll(tag).length);
    }, xml);
    assert.deepEqual(counts, [0, cases]);
    await page.evaluate(async (text) => (document.body.innerHTML = (await mermaid.render("drawn", text)).svg), diagram);
    // Wrapping a label moves its spaces.
    const shown = (await page.locator("svg > g").allTextContents()).join("").replace(/\s/g, "");
    assert(shown.includes(label.replace(/\s/g, "")), shown);
    assert.equal(await page.locator("svg script, svg img").count(), 0);
    assert.equal(await page.locator(".node.unreached").count(), diagram.split(":::unreached").length - 1);
    if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}-mermaid.png`, fullPage: true });
  }
});
