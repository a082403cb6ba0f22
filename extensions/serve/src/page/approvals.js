// One card for each call that waits. The run resumes when all have their answer.

import { announce, button, byId, element, formatJson, label } from "./dom.js";

const section = byId("approvals");
let pending = [];

/** The resume entries that give up every pending call. */
export const cancelAll = () => pending.map(({ id }) => ({ interruptId: id, status: "cancelled" }));

function card(interrupt, onAnswer) {
  const { agent, tool, arguments: given, node = agent, ...round } = interrupt.metadata.foundry;
  const asker = node === agent ? label(agent, round) : `${label(node, round)} › ${agent}`;
  const reason = element("input", {
    placeholder: "Reason, if you deny it",
    "aria-label": `Reason for denying ${tool}`,
  });
  const choice = (verb, kind, payload) =>
    button(verb, { class: kind, "aria-label": `${verb} ${tool}` }, () => {
      controls.replaceChildren(payload().approved ? "Approved" : "Denied");
      onAnswer({ interruptId: interrupt.id, status: "resolved", payload: payload() });
    });
  const controls = element(
    "div",
    { class: "controls" },
    reason,
    choice("Deny", "", () => ({ approved: false, reason: reason.value })),
    choice("Approve", "primary", () => ({ approved: true })),
  );
  const question = element("p", {}, element("b", {}, asker), " wants to call ", element("code", {}, tool));
  return element("div", { class: "approval" }, question, element("pre", {}, formatJson(given)), controls);
}

export function ask(interrupts, onAnswered) {
  pending = interrupts;
  const answers = [];
  const onAnswer = (entry) => {
    answers.push(entry);
    if (answers.length === interrupts.length) onAnswered(answers);
    else section.focus();
  };
  section.replaceChildren(...interrupts.map((interrupt) => card(interrupt, onAnswer)));
  section.hidden = interrupts.length === 0;
  if (section.hidden) return;
  announce(`Approval needed. ${interrupts.map(({ message }) => message).join(" ")}`);
  // Never a button, which a key meant for the message would press.
  if (!byId("draft").value) section.focus();
}
