// One card for each call or question that waits. Answers are sent together, once all have one.

import { announce, button, byId, element, formatJson } from "./dom.js";
import { answerFields, objectFields } from "./fields.js";
import * as saved from "./saved.js";
import { authorOf, nameOf, toolName } from "./words.js";

const INPUTS = "input, select, textarea";
const section = byId("approvals");
/** The interrupts on view. Each one's `draft` has what its inputs hold, and any answer that is not sent yet. */
let pending = [];
let shownFor = null;

const resolved = (payload) => ({ status: "resolved", payload });

/** Reads the fields, or points out one that is wrong and gives undefined. */
function submit({ node, read }) {
  const value = read();
  if ([...node.querySelectorAll(INPUTS)].every((input) => input.reportValidity())) return value;
}

function onEnter(node, act) {
  node.addEventListener("keydown", ({ key, target, isComposing }) => key === "Enter" && !isComposing && target.matches("input") && act());
}

/** `finish` takes what the card then says, and the resume entry. */
function questionParts({ message, responseSchema }, finish) {
  const fields = answerFields(responseSchema);
  const answer = () => {
    const value = submit(fields);
    if (value !== undefined) finish("Your answer is ready.", resolved(value));
  };
  onEnter(fields.node, answer);
  return {
    heading: [" asks"],
    body: [element("p", { class: "question", dir: "auto" }, message), fields.node],
    controls: [
      button("Decline", {}, () => finish("You chose to decline.", { status: "cancelled" })),
      button("Answer", { class: "primary" }, answer),
    ],
  };
}

function approvalParts({ metadata, responseSchema }, finish) {
  const { arguments: given, editable, exposedBy } = metadata.foundry;
  const tool = nameOf(metadata.foundry.tool);
  const shown = element("pre", {}, formatJson(given));
  const fields = editable && objectFields(responseSchema.properties.editedArgs, responseSchema, editable, given);
  fields?.node.addEventListener("input", () => (shown.textContent = formatJson(fields.read())));
  const source =
    exposedBy &&
    element("p", { class: "warning" }, "It has read untrusted text from ", exposedBy === "input" ? "a message to it" : toolName(exposedBy), ", which may have steered this call.");
  const reason = element("input", { placeholder: "Reason, if you deny it", "aria-label": `Reason for denying ${tool}` });
  const deny = () => finish("You chose to deny.", resolved({ approved: false, reason: reason.value }));
  onEnter(reason, deny);
  const approve = () => {
    const editedArgs = fields ? submit(fields) : given;
    if (editedArgs === undefined) return;
    if (formatJson(editedArgs) === formatJson(given)) finish("You chose to approve.", resolved({ approved: true }));
    else finish("You chose to approve, with changes.", resolved({ approved: true, editedArgs }));
  };
  return {
    heading: [" wants to call ", toolName(metadata.foundry.tool)],
    // The warning is last, so that it is on a small screen together with Approve.
    body: [shown, fields?.node, source],
    controls: [
      reason,
      button("Deny", { "aria-label": `Deny ${tool}` }, deny),
      button("Approve", { class: "primary", "aria-label": `Approve ${tool}` }, approve),
    ],
  };
}

/** `onChange` is told whether the card has just been answered. */
function card(interrupt, onChange) {
  const { id, draft, expiresAt, metadata } = interrupt;
  const { agent, node = agent, ...round } = metadata.foundry;
  const asker = node === agent ? authorOf(agent, round) : authorOf(agent, {}, [{ node, ...round }]);
  const choose = (answer) => {
    draft.answer = answer;
    showAnswer();
    onChange(Boolean(answer));
    if (!answer) footer.querySelector("input, button").focus();
  };
  const parts = interrupt.reason === "input_required" ? questionParts : approvalParts;
  const { heading, body, controls } = parts(interrupt, (said, entry) => choose({ said, entry: { interruptId: id, ...entry } }));
  const inputs = [...body, ...controls].flatMap((part) => (part?.matches("input") ? part : [...(part?.querySelectorAll(INPUTS) ?? [])]));
  const property = (input) => (input.type === "checkbox" ? "checked" : "value");
  inputs.forEach((input, at) => {
    if (draft.values) input[property(input)] = draft.values[at];
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
  const expiry = expiresAt && element("small", {}, `Expires ${new Date(expiresAt).toLocaleString()}`);
  const title = element("legend", {}, element("b", {}, asker), ...heading);
  const footer = element("div", { class: "controls" });
  const box = element("fieldset", { class: "approval", tabindex: -1 }, title, ...body, expiry, footer);
  box.addEventListener("input", () => {
    draft.values = inputs.map((input) => input[property(input)]);
    onChange(false);
  });
  function showAnswer() {
    for (const input of inputs) input.disabled = Boolean(draft.answer);
    if (!draft.answer) return footer.replaceChildren(...controls);
    const said = element("p", { class: "chosen" }, element("b", {}, draft.answer.said), " Not sent yet: answer the rest first.");
    footer.replaceChildren(said, button("Change", {}, () => choose(null)));
  }
  showAnswer();
  return (interrupt.box = box);
}

export function hide() {
  [pending, shownFor] = [[], null];
  section.hidden = byId("denies").hidden = true;
  section.replaceChildren();
}

/** Takes back an answer that the server refused. Its inputs stay as they were. */
export function reopen(thread, id) {
  const drafts = saved.get(`answers ${thread}`) ?? {};
  saved.set(`answers ${thread}`, { ...drafts, [id]: { values: drafts[id]?.values } });
}

function warning() {
  const chosen = pending.filter(({ draft }) => draft.answer).length;
  const requests = pending.length > 1 ? `all ${pending.length} requests that wait` : "the request that waits";
  return `Sending a message denies ${requests}${chosen ? `, including the ${chosen} that you have answered` : ""}.`;
}

/** Whether a message may be sent, which denies all that is pending. */
export const mayDeny = () => pending.length === 0 || confirm(`${warning()} Send it anyway?`);

export function ask(thread, interrupts, onAnswered) {
  if (shownFor === interrupts) return;
  hide();
  const [key, drafts] = [`answers ${thread}`, saved.get(`answers ${thread}`)];
  if (interrupts.length === 0) return saved.remove(key);
  [pending, shownFor] = [interrupts.map((interrupt) => ({ ...interrupt, draft: drafts?.[interrupt.id] ?? {} })), interrupts];
  const firstOpen = () => pending.find(({ draft }) => !draft.answer);
  // They were sent and did not arrive. Nothing is sent again unless the user says so.
  if (!firstOpen()) pending.at(-1).draft.answer = null;
  const onChange = (isAnswered) => {
    saved.set(key, Object.fromEntries(pending.map(({ id, draft }) => [id, draft])));
    byId("denies").textContent = warning();
    if (isAnswered) firstOpen() ? firstOpen().box.focus() : onAnswered(pending.map(({ draft }) => draft.answer.entry));
  };
  section.replaceChildren(...pending.map((interrupt) => card(interrupt, onChange)));
  section.hidden = byId("denies").hidden = false;
  onChange(false);
  announce(`Your answer is needed. ${pending.map(({ box }) => box.firstChild.textContent).join(". ")}`);
  // Never a button, which a key meant for the message would press.
  if (!byId("draft").value) firstOpen().box.focus();
}
