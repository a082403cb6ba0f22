// The conversation: drawn from what the server has stored, and added to while a run streams.

import { byId, element, formatJson, parseJson } from "./dom.js";
import { extend, finish, markdown } from "./markdown.js";
import { REMARKS, authorOf, endingOf, outcomeOf, toolName } from "./words.js";

const INTERRUPTED = "It may or may not have taken effect.";

const list = byId("messages");
const scroller = byId("scroller");
const [texts, calls] = [new Map(), new Map()];
/** The ids of the replies that are streaming, and of the latest turn's stored calls that have no result. */
const [writing, unfinished] = [new Set(), new Set()];

// The view follows new text until the reader scrolls up.
let follows = true;
let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  if (scrollHeight - scrollTop - clientHeight < 40) follows = true;
  else if (scrollTop < lastTop) follows = false;
  lastTop = scrollTop;
});
const growth = new ResizeObserver(() => {
  if (follows) scroller.scrollTop = scroller.scrollHeight;
});
for (const part of [scroller, ...scroller.children]) growth.observe(part);

export function follow() {
  follows = true;
  scroller.scrollTop = scroller.scrollHeight;
}

/** The item that `author`'s words and calls go in: the last one, if that is theirs. */
function itemOf(author) {
  if (list.lastElementChild?.dataset.author !== author) {
    list.append(element("li", { class: "agent", "data-author": author }, element("p", { class: "author" }, author)));
  }
  return list.lastElementChild;
}

function pretty(text) {
  try {
    return formatJson(parseJson(text));
  } catch {
    return text;
  }
}

export const textOf = (content) =>
  typeof content === "string" ? content : content.map((part) => part.text ?? `[${part.metadata?.filename ?? "image"}]`).join("\n");

function addUser(content) {
  const speaker = element("span", { class: "unseen" }, "You:");
  list.append(element("li", { class: "user" }, speaker, element("p", { dir: "auto" }, textOf(content))));
}

function addText(id, author, text) {
  texts.set(id, markdown(text));
  texts.get(id).classList.add("text");
  itemOf(author).append(texts.get(id));
}

function addRemark(id, author, remark) {
  const line = element("p", { class: "remark" }, REMARKS[remark]);
  if (texts.has(id)) texts.get(id).after(line);
  else itemOf(author).append(line);
}

function addEnding(ending) {
  const { text, tone } = endingOf(ending);
  list.append(element("li", { class: "ending", "data-tone": tone }, text));
}

function addCall(id, author, tool, state) {
  if (!calls.has(id)) {
    const summary = element("summary", {}, toolName(tool), element("span", { class: "state" }), element("span", { class: "why", dir: "auto" }));
    calls.set(id, element("details", { class: "call" }, summary, element("pre", { class: "arguments" })));
    itemOf(author).append(calls.get(id));
  }
  markCall(id, state);
}

function setArguments(id, text) {
  const shown = (calls.get(id).querySelector(".arguments").textContent = pretty(text));
  // The values alone tell one call of a tool from the next.
  const values = shown.slice(0, 400).replace(/^\s*"[^"\n]*": /gm, "").replace(/["{}[\]]/g, "");
  calls.get(id).querySelector("code").dataset.values = values.replace(/\s+/g, " ").trim();
}

function markCall(id, state, why = state === "interrupted" ? INTERRUPTED : "") {
  const call = calls.get(id);
  if (!call) return;
  call.dataset.state = call.querySelector(".state").textContent = state;
  call.querySelector(".why").textContent = why;
}

function finishCall(id, result) {
  const { content, reason, correctedArguments, proposedArguments, files = [] } = result;
  const call = calls.get(id);
  if (!call) return;
  unfinished.delete(id);
  const state = outcomeOf(result);
  markCall(id, correctedArguments || proposedArguments ? `${state}, corrected` : state, reason);
  if (correctedArguments) setArguments(id, correctedArguments);
  if (content) call.append(element("pre", { class: "result" }, pretty(content)));
  call.append(...files.map(({ filename }) => element("pre", { class: "file" }, `[${filename}]`)));
}

/** `open` is the state of a call that has no result. */
function addMessage({ id, role, name = "Assistant", content, toolCalls = [], toolCallId, error, metadata }, open) {
  if (role === "user") return addUser(content);
  if (role === "tool") return finishCall(toolCallId, { content, isError: error, ...metadata?.foundry });
  const author = authorOf(name, metadata?.foundry);
  if (content) addText(id, author, content);
  for (const call of toolCalls) {
    addCall(call.id, author, call.function.name, open);
    setArguments(call.id, call.function.arguments);
  }
}

function addEntry({ id, path, agent, text, remark, call, ...round }, open) {
  const author = authorOf(agent, round, path);
  if (text) addText(id, author, text);
  if (remark) addRemark(id, author, remark);
  if (!call) return;
  addCall(id, author, call.name, open);
  setArguments(id, call.arguments);
  if (call.result) finishCall(id, call.result);
}

export const positionOf = ({ id }) => Number(id.split("-")[1]);

/** The history by turns. The calls that a sequence or graph waits on are left to the turn's entries. */
function splitAtInputs(messages) {
  const groups = [];
  for (const message of messages.filter(({ id }) => /^foundry-\d+(-result-\d+)?$/.test(id))) {
    if (message.role === "user" || groups.length === 0) groups.push([]);
    groups.at(-1).push(message);
  }
  return groups;
}

/** One turn's messages, with the entries of its `turns` among them. `latest` is the state of its open calls. */
function addTurn(messages, turns, latest) {
  const [known, open] = [calls.size, latest ?? "interrupted"];
  const entries = turns.flatMap((turn) => turn.entries).sort((a, b) => (a.after ?? 0) - (b.after ?? 0));
  let replies = 0;
  for (const message of messages) {
    if (message.role === "assistant") {
      while (entries.length > 0 && entries[0].after <= replies) addEntry(entries.shift(), open);
      replies += 1;
    }
    addMessage(message, open);
  }
  for (const entry of entries) addEntry(entry, open);
  for (const [id, call] of latest ? [...calls].slice(known) : []) if (call.dataset.state === open) unfinished.add(id);
  for (const { end, dropped, entries } of turns) if (end && !(dropped && entries.length === 0)) addEnding(end);
}

/** Draws a thread. `unsaved` are the turns' words that only this tab has. */
export function show({ messages, turns, run, interrupts, isElsewhere }, unsaved) {
  const opened = [...calls].filter(([, call]) => call.open).map(([id]) => id);
  for (const id of writing) finish(texts.get(id));
  list.replaceChildren();
  for (const kept of [texts, calls, writing, unfinished]) kept.clear();
  const latest = isElsewhere ? "running" : run?.status === "paused" ? "waiting" : "interrupted";
  const left = [...turns, ...unsaved].sort((a, b) => a.at - b.at);
  const groups = splitAtInputs(messages);
  for (const group of groups) {
    const own = [];
    while (left[0]?.at <= positionOf(group[0])) {
      const turn = left.shift();
      if (turn.dropped) addTurn([], [turn]);
      else own.push(turn);
    }
    addTurn(group, own, group === groups.at(-1) && !own.some((turn) => turn.end) ? latest : null);
  }
  for (const turn of left) addTurn([], [turn], turn.end ? null : latest);
  if (run?.stopReason) addEnding(run);
  for (const { toolCallId } of interrupts) markCall(toolCallId, "waits for approval");
  for (const id of opened) calls.get(id)?.setAttribute("open", "");
}

/** Shows a message that is on its way, and that denies the calls which wait. */
export function say(text) {
  follows = true;
  for (const id of unfinished) if (calls.get(id).dataset.state.startsWith("wait")) markCall(id, "denied");
  unfinished.clear();
  addUser(text);
}

/** Marks what a stream that was lost had left open. */
export function breakOff() {
  for (const id of writing) {
    finish(texts.get(id));
    addRemark(id, "", "unfinished");
  }
  writing.clear();
  for (const [id, call] of calls) if (call.dataset.state === "running") markCall(id, "interrupted");
}

/** A member that goes on has had its answers, and takes up the calls that it had left open. */
function resumeCalls(author) {
  for (const id of unfinished) if (calls.get(id).parentNode.dataset.author === author) markCall(id, "running");
}

/** `path` has the nested runs that the event happened in. */
export function apply(event, path) {
  const { messageId: id, toolCallId, value } = event;
  const details = event.metadata?.foundry;
  const author = (name) => authorOf(name, details, path);
  switch (event.type === "CUSTOM" ? event.name : event.type) {
    case "STEP_STARTED":
      return resumeCalls(author(details?.node ?? event.stepName));
    case "TEXT_MESSAGE_START":
      writing.add(id);
      return addText(id, author(event.name));
    case "TEXT_MESSAGE_CONTENT":
      return extend(texts.get(id), event.delta);
    case "TEXT_MESSAGE_END":
      writing.delete(id);
      return finish(texts.get(id));
    case "REASONING_MESSAGE_START":
      texts.set(id, element("p", { class: "reasoning", dir: "auto" }));
      return itemOf(author(details.agent)).append(texts.get(id));
    case "REASONING_MESSAGE_CONTENT":
      return texts.get(id).append(event.delta);
    case "foundry.remark":
      return addRemark(value.messageId, authorOf(value.agent, value, path), value.remark);
    case "TOOL_CALL_START":
      return addCall(toolCallId, author(details.agent), event.toolCallName, "running");
    case "TOOL_CALL_ARGS":
      return setArguments(toolCallId, event.delta);
    case "TOOL_CALL_RESULT":
      return finishCall(toolCallId, { content: event.content, ...details });
  }
}
