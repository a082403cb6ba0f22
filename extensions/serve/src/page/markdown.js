// Replies as Markdown. The server parses them into elements, and what it has not parsed is plain text.

import { request } from "./api.js";
import { announce, element } from "./dom.js";

const PACE_MS = 60;
/** Plain text stays unseen for this long, since its formatted form is usually on its way. */
const PATIENCE_MS = 400;
const TIMEOUT_MS = 20_000;
const MAX_RETRY_MS = 30_000;
const MAX_LENGTH = 1 << 20;
const BATCH = { texts: 64, length: 1 << 17 };
/** Open blocks longer than this are parsed again only when they have grown by a share. */
const LONG = { length: 1 << 13, share: 1 / 16 };
const MAX_REMEMBERED_LENGTH = 1 << 23;

const views = new WeakMap();
const streaming = new Set();
const waiting = new Set();
/** The blocks of texts that were shown, so that drawing one again does not flicker. */
const remembered = new Map();
let rememberedLength = 0;
let isParsing = false;
/** Ends the pause between two requests. */
let wake = () => {};

/** Makes the children of `parent` match `nodes`, and keeps those that do, with any selection. */
function patch(parent, nodes, first = parent.firstChild) {
  let old = first;
  for (const node of nodes) {
    const isText = typeof node === "string";
    const [tag, attributes, children] = isText ? ["#text", {}] : node;
    const isKept =
      old?.nodeName.toLowerCase() === tag &&
      (isText || old.attributes.length === Object.keys(attributes).length) &&
      Object.entries(attributes).every(([name, value]) => old.getAttribute(name) === value);
    const made = isKept ? old : isText ? new Text() : element(tag, attributes);
    if (!isText) patch(made, children);
    else if (!node.startsWith(made.data)) made.data = node;
    else if (node.length > made.length) made.appendData(node.slice(made.length));
    if (!old) parent.append(made);
    else if (!isKept) old.replaceWith(made);
    old = made.nextSibling;
  }
  while (old?.nextSibling) old.nextSibling.remove();
  old?.remove();
}

/** Shows `blocks` after the first `kept`, and the text from `parsed` on as it is. */
function draw(view, kept, blocks, parsed) {
  view.plain.remove();
  patch(view.node, blocks, view.node.childNodes[kept] ?? null);
  view.blocks.length = kept;
  for (const block of blocks) view.blocks.push(block);
  view.parsed = parsed;
  let last = view.node;
  while (last.lastChild?.matches?.("p, ul, ol, li, blockquote, .code, pre, pre > code")) last = last.lastChild;
  // The parser drops the spaces that a paragraph ends with.
  let start = parsed;
  while (!last.matches("code") && /\s/.test(view.text[start - 1] ?? "")) start--;
  view.rest = { parent: last, gap: view.text.slice(start, parsed) };
  clearTimeout(view.timer);
  view.plain = element("span", { class: "plain" });
  addPlain(view, view.text.slice(parsed));
}

function addPlain(view, text) {
  if (!text) return;
  const { plain, rest } = view;
  if (!plain.parentNode) {
    plain.append(rest.gap);
    rest.parent.append(plain);
    view.timer = setTimeout(() => plain.classList.add("shown"), PATIENCE_MS);
  }
  plain.firstChild.appendData(text);
}

/** Notes how a finished text looks, unless a better form of it is known. */
function remember({ text, blocks, parsed }, isWhole = false) {
  if (remembered.get(text)?.isWhole) return;
  if (!remembered.has(text)) rememberedLength += text.length;
  if (rememberedLength > MAX_REMEMBERED_LENGTH) {
    remembered.clear();
    rememberedLength = text.length;
  }
  remembered.set(text, { blocks: [...blocks], parsed, isWhole });
}

function stopWaiting(view) {
  view.node.removeAttribute("aria-busy");
  view.plain.classList.add("shown");
}

function enqueue(view) {
  if (view.text.length > MAX_LENGTH) view.isTooLarge = true;
  if (view.isTooLarge) return stopWaiting(view);
  view.node.setAttribute("aria-busy", true);
  waiting.add(view);
  if (isParsing) return;
  isParsing = true;
  queueMicrotask(parseWaiting);
}

/** A stream needs only its open blocks parsed. A whole text is parsed as one, for links to its notes. */
function takeBatch() {
  const batch = [];
  let length = 0;
  for (const view of waiting) {
    const isWhole = !streaming.has(view);
    const closed = isWhole ? { blocks: 0, length: 0 } : view.closed;
    length += view.text.length - closed.length;
    const isFull = batch.length === BATCH.texts || length > BATCH.length || view.goesAlone || batch[0]?.view.goesAlone;
    if (batch.length > 0 && isFull) break;
    waiting.delete(view);
    view.asked = view.text.length;
    batch.push({ view, isWhole, closed, text: view.text.slice(closed.length) });
  }
  return batch;
}

function takeAnswer({ view, isWhole, closed, text }, answer, wasAlone) {
  if (answer) {
    draw(view, closed.blocks, answer.blocks, closed.length + text.length);
    view.closed = { blocks: closed.blocks + answer.closedBlocks, length: closed.length + answer.closedLength };
    if (!streaming.has(view)) remember(view, isWhole && view.parsed === view.text.length);
  } else if (!wasAlone) {
    // The texts of a request share a limit, which another may have used up.
    view.goesAlone = true;
    waiting.add(view);
  } else {
    view.isTooLarge = true;
    waiting.delete(view);
    draw(view, 0, [], 0);
    stopWaiting(view);
  }
  if (!waiting.has(view)) view.node.removeAttribute("aria-busy");
}

async function parseWaiting() {
  for (let pause = PACE_MS; waiting.size > 0; ) {
    const batch = takeBatch();
    try {
      const response = await request("page/markdown", {
        method: "POST",
        type: "application/json",
        body: JSON.stringify({ texts: batch.map(({ text }) => text) }),
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      (await response.json()).forEach((answer, index) => takeAnswer(batch[index], answer, batch.length === 1));
      pause = PACE_MS;
    } catch {
      for (const { view } of batch) waiting.add(view);
      for (const view of waiting) view.node.isConnected ? stopWaiting(view) : waiting.delete(view);
      pause = Math.min(pause * 4, MAX_RETRY_MS);
    }
    if (streaming.size > 0 || pause > PACE_MS) await new Promise((resolve) => setTimeout((wake = resolve), pause));
  }
  isParsing = false;
}

async function copy({ target }) {
  if (!target.matches("button")) return;
  const code = target.closest(".code").querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent.replace(/\n$/, ""));
    target.textContent = "Copied";
  } catch {
    // Only pages on HTTPS or loopback have the clipboard.
    getSelection().selectAllChildren(code);
    target.textContent = "Selected";
  }
  announce(`The code is ${target.textContent.toLowerCase()}.`);
  setTimeout(() => (target.textContent = "Copy"), 2000);
}

/** An element that shows `text`, and that `extend` can add to. */
export function markdown(text = "") {
  for (const view of streaming) if (text && view.text === text) finish(view.node);
  const node = element("div", { class: "markdown", dir: "auto" });
  node.addEventListener("click", copy);
  const view = { node, text, blocks: [], closed: { blocks: 0, length: 0 }, asked: 0, plain: new Text() };
  views.set(node, view);
  const known = remembered.get(text) ?? { blocks: [], parsed: 0 };
  draw(view, 0, known.blocks, known.parsed);
  if (text && !known.isWhole) enqueue(view);
  // A new reply suggests that a server which was down is back.
  wake();
  return node;
}

export function extend(node, delta) {
  const view = views.get(node);
  streaming.add(view);
  view.text += delta;
  addPlain(view, delta);
  const open = view.text.length - view.closed.length;
  if (open < LONG.length || view.text.length - view.asked > open * LONG.share) enqueue(view);
}

/** Says that no more text will come. */
export function finish(node) {
  const view = views.get(node);
  if (!streaming.delete(view)) return;
  remember(view);
  enqueue(view);
}
