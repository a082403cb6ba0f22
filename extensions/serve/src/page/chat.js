// The conversation: drawn from a snapshot, and added to while a run streams.

import { byId, element, formatJson, label, parseJson } from "./dom.js";

const list = byId("messages");
const scroller = byId("scroller");
const texts = new Map();
const calls = new Map();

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

/** The entry that `name`'s words and calls go in: the last one, if that is theirs. */
function turnOf(name) {
  if (list.lastElementChild?.dataset.author !== name) {
    const author = element("p", { class: "author" }, name);
    list.append(element("li", { class: "agent", "data-author": name }, author));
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

function addUser(content) {
  const asText = (part) => part.text ?? `[${part.metadata?.filename ?? "image"}]`;
  const text = typeof content === "string" ? content : content.map(asText).join("\n");
  const speaker = element("span", { class: "unseen" }, "You:");
  list.append(element("li", { class: "user" }, speaker, element("p", { dir: "auto" }, text)));
}

function addText(id, name, kind = "text") {
  texts.set(id, element("p", { class: kind, dir: "auto" }));
  turnOf(name).append(texts.get(id));
}

function addCall(id, agent, tool, state) {
  if (calls.has(id)) return;
  const summary = element("summary", {}, element("code", {}, tool), element("span", { class: "state" }));
  calls.set(id, element("details", { class: "call" }, summary, element("pre", { class: "arguments" })));
  turnOf(agent).append(calls.get(id));
  markCall(id, state);
}

function setArguments(id, text) {
  calls.get(id).querySelector(".arguments").textContent = pretty(text);
}

function finishCall(id, content, failed, { correctedArguments, proposedArguments, files = [] } = {}) {
  const call = calls.get(id);
  if (!call) return;
  const state = failed ? "failed or denied" : "done";
  markCall(id, correctedArguments || proposedArguments ? `${state}, corrected` : state);
  if (correctedArguments) setArguments(id, correctedArguments);
  if (content) call.append(element("pre", { class: "result" }, pretty(content)));
  call.append(...files.map(({ filename }) => element("pre", { class: "file" }, `[${filename}]`)));
}

export function markCall(id, state) {
  const call = calls.get(id);
  if (!call) return;
  call.dataset.state = call.querySelector(".state").textContent = state;
}

export const userMessageCount = () => list.querySelectorAll(".user").length;

/** Shows a message that is on its way, and returns its entry. */
export function say(text) {
  follows = true;
  addUser(text);
  return list.lastElementChild;
}

export function show(messages) {
  list.replaceChildren();
  texts.clear();
  calls.clear();
  for (const message of messages) {
    if (message.role === "user") {
      addUser(message.content);
    } else if (message.role === "tool") {
      finishCall(message.toolCallId, message.content, message.error, message.metadata?.foundry);
    } else {
      const author = label(message.name ?? "Assistant", message.metadata?.foundry);
      if (message.content) {
        addText(message.id, author);
        texts.get(message.id).append(message.content);
      }
      for (const call of message.toolCalls ?? []) {
        addCall(call.id, author, call.function.name, "no result yet");
        setArguments(call.id, call.function.arguments);
      }
    }
  }
}

/** `path` has the nested runs that the event happened in. */
export function apply(event, path = []) {
  const details = event.metadata?.foundry;
  const author = (name) => [...path.map((run) => label(run.node, run)), label(name, details)].join(" › ");
  switch (event.type) {
    case "TEXT_MESSAGE_START":
      return addText(event.messageId, author(event.name));
    case "REASONING_MESSAGE_START":
      return addText(event.messageId, author(details.agent), "reasoning");
    case "TEXT_MESSAGE_CONTENT":
    case "REASONING_MESSAGE_CONTENT":
      return texts.get(event.messageId).append(event.delta);
    case "TOOL_CALL_START":
      return addCall(event.toolCallId, author(details.agent), event.toolCallName, "running");
    case "TOOL_CALL_ARGS":
      return setArguments(event.toolCallId, event.delta);
    case "TOOL_CALL_RESULT":
      return finishCall(event.toolCallId, event.content, details.isError, details);
  }
}
