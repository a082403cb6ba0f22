// One card for each call or question that waits. The run resumes when all have their answer.

import { announce, button, byId, element, formatJson, label } from "./dom.js";
import { answerFields, objectFields } from "./fields.js";

const section = byId("approvals");
let pending = [];
/** By interrupt, so that an answer which the server refused is still there to be put right. */
let cards = new Map();

/** The resume entries that give up everything that is pending. */
export const cancelAll = () => pending.map(({ id }) => ({ interruptId: id, status: "cancelled" }));

const resolved = (payload) => ({ status: "resolved", payload });

/** Reads the fields, or points out one that is wrong and gives undefined. */
function submit({ node, read }) {
  const value = read();
  if ([...node.querySelectorAll("input, select, textarea")].every((input) => input.reportValidity())) return value;
}

/** `finish` takes what the card then says, and the resume entry. */
function questionParts({ message, responseSchema }, finish) {
  const fields = answerFields(responseSchema);
  const answer = () => {
    const value = submit(fields);
    if (value !== undefined) finish("Answered", resolved(value));
  };
  return {
    heading: [" asks"],
    body: [element("p", { class: "question", dir: "auto" }, message), fields.node],
    controls: [
      button("Decline", {}, () => finish("Declined", { status: "cancelled" })),
      button("Answer", { class: "primary" }, answer),
    ],
  };
}

function approvalParts({ metadata, responseSchema }, finish) {
  const { tool, arguments: given, editable, exposedBy } = metadata.foundry;
  const shown = element("pre", {}, formatJson(given));
  const fields = editable && objectFields(responseSchema.properties.editedArgs, responseSchema, editable, given);
  fields?.node.addEventListener("input", () => (shown.textContent = formatJson(fields.read())));
  const warning =
    exposedBy &&
    element("p", { class: "warning" }, "It has read untrusted text from ", element("code", {}, exposedBy), ", which may have steered this call.");
  const reason = element("input", { placeholder: "Reason, if you deny it", "aria-label": `Reason for denying ${tool}` });
  const deny = () => finish("Denied", resolved({ approved: false, reason: reason.value }));
  const approve = () => {
    const editedArgs = fields ? submit(fields) : given;
    if (editedArgs === undefined) return;
    if (formatJson(editedArgs) === formatJson(given)) finish("Approved", resolved({ approved: true }));
    else finish("Approved with changes", resolved({ approved: true, editedArgs }));
  };
  return {
    heading: [" wants to call ", element("code", {}, tool)],
    body: [warning, shown, fields?.node],
    controls: [
      reason,
      button("Deny", { "aria-label": `Deny ${tool}` }, deny),
      button("Approve", { class: "primary", "aria-label": `Approve ${tool}` }, approve),
    ],
  };
}

function card(interrupt) {
  const { agent, node = agent, ...round } = interrupt.metadata.foundry;
  const asker = node === agent ? label(agent, round) : `${label(node, round)} › ${agent}`;
  let onAnswer;
  const parts = interrupt.reason === "input_required" ? questionParts : approvalParts;
  const { heading, body, controls } = parts(interrupt, (outcome, entry) => {
    footer.replaceChildren(outcome);
    box.disabled = true;
    onAnswer({ interruptId: interrupt.id, ...entry });
  });
  const { expiresAt } = interrupt;
  const expiry = expiresAt && element("small", {}, `Expires ${new Date(expiresAt).toLocaleString()}`);
  const title = element("legend", {}, element("b", {}, asker), ...heading);
  const footer = element("div", { class: "controls" });
  const box = element("fieldset", { class: "approval" }, title, ...body, expiry, footer);
  return function open(listener) {
    onAnswer = listener;
    footer.replaceChildren(...controls);
    box.disabled = false;
    return box;
  };
}

export function ask(interrupts, onAnswered) {
  pending = interrupts;
  const answers = [];
  const onAnswer = (entry) => {
    answers.push(entry);
    if (answers.length === interrupts.length) onAnswered(answers);
    else section.focus();
  };
  section.hidden = interrupts.length === 0;
  if (section.hidden) return section.replaceChildren();
  cards = new Map(interrupts.map((interrupt) => [interrupt.id, cards.get(interrupt.id) ?? card(interrupt)]));
  section.replaceChildren(...[...cards.values()].map((open) => open(onAnswer)));
  announce(`Your answer is needed. ${interrupts.map(({ message }) => message).join(" ")}`);
  // Never a button, which a key meant for the message would press.
  if (!byId("draft").value) section.focus();
}
