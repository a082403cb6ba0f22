// Markdown in headless Chromium, from a model that says the user's words back and stops at a "⏸".

const { once } = require("node:events");
const http = require("node:http");
const { PHONE, SERVER_URL, assert, idle, inspect, pageTest, send } = require("./page/harness.cjs");

const PARSER = "**/page/markdown";
const texts = (page, selector) => page.locator(`#messages .markdown ${selector}`).allTextContents();

async function settled(page) {
  await page.locator("#messages .markdown").first().waitFor();
  await idle(page);
  await page.waitForFunction(() => !document.querySelector(".markdown[aria-busy]"));
}

const CODE = `fn main() {\n    println!("<b>{}</b>", ${"very_long_name.".repeat(8)}len());\n}`;
const REPLY = `### Your options

There are **two** plans, and *both* include \`sso\`. See [the terms][terms].

1. Basic
   - [x] five seats
   - [ ] ~~support~~
2. Team

| Plan | Seats | Monthly | Yearly | Support | Regions |
|---|--:|--:|--:|:-:|---|
| Basic | 5 | £10 | £100 | none | Europe |
| Team | 50 | £80 | £800 | weekdays | Europe, Americas |

\`\`\`rust
${CODE}
\`\`\`

> Prices exclude tax.

[terms]: ${SERVER_URL}/terms`;

pageTest("lists, tables, code and links, as streamed and as stored", "/", async (page) => {
  await send(page, REPLY);
  for (const _ of ["as streamed", "as stored"]) {
    await settled(page);
    assert.deepEqual(await texts(page, "h2"), ["Your options"]);
    assert.deepEqual(await texts(page, "ol ul li"), ["☑ five seats", "☐ support"]);
    assert.deepEqual((await texts(page, "td.right")).slice(0, 3), ["5", "£10", "£100"]);
    assert.deepEqual(await texts(page, `a[href="${SERVER_URL}/terms"]`), ["the terms"]);
    assert.deepEqual(await texts(page, ".plain"), []);
    await page.reload();
  }
  await settled(page);
  await inspect(page, "markdown");
  await page.getByRole("button", { name: "Copy" }).press("Enter");
  await page.getByRole("button", { name: "Copied" }).waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), CODE);

  await page.evaluate(() => Object.defineProperty(navigator, "clipboard", { value: undefined }));
  await page.locator(".code button").click();
  assert.equal((await page.evaluate(() => getSelection().toString())).trim(), CODE);
  await page.setViewportSize(PHONE);
  await page.emulateMedia({ colorScheme: "dark" });
  await inspect(page, "markdown-narrow");
}, { viewport: { width: 1120, height: 1000 }, permissions: ["clipboard-read", "clipboard-write"] });

pageTest("a reply loads nothing, and a link that is followed gets no referrer", "/", async (page) => {
  const requests = [];
  let connections = 0;
  const other = http.createServer((request, response) => {
    requests.push(request.headers);
    response.end("Elsewhere");
  });
  await once(other.on("connection", () => connections++).listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${other.address().port}/secret`;
  const sent = [];
  page.on("request", (request) => sent.push(request.url()));
  const markup = `<img src="${url}"><link rel="prefetch" href="${url}"><script>document.title = "run"</script>`;
  try {
    await send(page, `![chart](${url}) ![own](/secret) [run](javascript:void(0)) [read](${url})\n\n${markup}`);
    await settled(page);
    assert.deepEqual(await texts(page, "a"), ["[Image: chart]", "read"]);
    assert.equal((await texts(page, "p")).at(-1), markup);
    assert.deepEqual(await texts(page, ":not(p, a, span)"), []);
    await page.getByRole("link", { name: "read" }).hover();
    await page.waitForTimeout(500);
    assert.deepEqual([connections, sent.filter((address) => address.includes("secret"))], [0, []]);

    const opening = page.context().waitForEvent("page");
    await page.getByRole("link", { name: "read" }).click();
    const opened = await opening;
    await opened.getByText("Elsewhere").waitFor();
    assert.equal(requests[0].referer, undefined);
    assert.equal(await opened.evaluate(() => opener), null);
  } finally {
    other.close().closeAllConnections();
  }
});

pageTest("a reply has its form while it streams, and keeps it when it is stopped", "/", async (page) => {
  await send(page, "- **one**\n- two\n\n```sh\nls -l\n⏸");
  await page.locator(".markdown pre", { hasText: "ls -l" }).waitFor();
  assert.deepEqual(await texts(page, "li"), ["one", "two"]);
  await page.locator("#stop").click();
  await settled(page);
  assert.deepEqual(await texts(page, "pre"), ["ls -l\n"]);
});

pageTest("words that have their form never go back to plain text", "/", async (page) => {
  await page.evaluate(() => {
    window.counts = [];
    const count = () => counts.push(document.querySelectorAll("#messages strong").length);
    new MutationObserver(count).observe(document.getElementById("messages"), { childList: true, subtree: true });
  });
  for (const _ of ["first turn", "second turn"]) {
    await send(page, "**Bold** words.\n\n".repeat(12).trim());
    await page.locator("#stop").waitFor();
    await settled(page);
  }
  const counts = await page.evaluate(() => counts);
  assert.equal(counts.at(-1), 24);
  assert.deepEqual(counts, counts.toSorted((a, b) => a - b));
});

pageTest("without the parser a reply is plain text, until the parser is back", "/", async (page) => {
  await page.route(PARSER, (route) => route.abort());
  await send(page, "- **one**\n- two");
  await settled(page);
  await page.locator(".plain.shown").waitFor();
  assert.equal(await page.locator(".markdown").innerText(), "- **one**\n- two");
  await page.unroute(PARSER);
  await page.locator(".markdown li strong").waitFor();
  assert.deepEqual(await texts(page, ".plain"), []);
});

/** Streams `piece` so many times, each once the parser has answered, and counts what it is sent. */
const stream = (page, start, piece, times) =>
  page.evaluate(async ([start, piece, times]) => {
    const { markdown, extend, finish } = await import("./page/markdown.js");
    const [send, wait] = [fetch, setTimeout];
    let sent = 0;
    window.fetch = (url, options) => ((sent += options.body.length), send(url, options));
    window.setTimeout = (work) => wait(work);
    const node = markdown();
    const parsed = async () => {
      while (node.hasAttribute("aria-busy")) await new Promise((resolve) => wait(resolve));
    };
    extend(node, start);
    await parsed();
    const first = node.firstChild;
    for (let count = 0; count < times; count++) {
      extend(node, piece);
      await parsed();
    }
    const streamed = node.textContent;
    finish(node);
    await parsed();
    Object.assign(window, { fetch: send, setTimeout: wait });
    const isWhole = streamed === node.textContent;
    return { share: sent / (piece.length * times), isKept: first === node.firstChild, isWhole };
  }, [start, piece, times]);

pageTest("the cost of a stream grows with its length, not with the square", "/", async (page) => {
  const words = "word 🙂 ".repeat(125);
  // To parse all of the text for each of 200 pieces would send 100 times its length.
  for (const [start, piece, most] of [["Start\n\n", `${words}.\n\n`, 5], ["```\n", `${words}\n`, 25]]) {
    const { share, ...rest } = await stream(page, start, piece, 200);
    assert.ok(share > 1 && share < most, `${share}`);
    assert.deepEqual(rest, { isKept: true, isWhole: true });
  }
});

pageTest("a text over a limit is shown whole as plain text, and leaves the others alone", "/", async (page) => {
  const row = (cell) => `${cell.repeat(400)}|\n`;
  const vast = row("|a") + row("|-") + "|b\n".repeat(400);
  const given = [vast, "**a**\n".padEnd(2 ** 20 + 1, "b"), "**c**"];
  await page.evaluate(async (given) => {
    const { markdown } = await import("./page/markdown.js");
    window.nodes = given.map((text) => markdown(text));
  }, given);
  await page.waitForFunction(() => nodes.every((node) => !node.hasAttribute("aria-busy")));
  const shown = await page.evaluate(() => nodes.map((node) => node.querySelector(".shown, strong").textContent));
  assert.ok(shown[0] === given[0] && shown[1] === given[1]);
  assert.equal(shown[2], "c");
});
