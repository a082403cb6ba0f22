// What the page says about names, calls, replies and runs.

import { element } from "./dom.js";

let labels = new Map();

export function setLabels(given) {
  labels = new Map(Object.entries(given));
}

/** What a person reads for an agent, a node or a tool. */
export const nameOf = (name) => labels.get(name) ?? name;

/** A tool's name is set as code, and its label as words. */
export const toolName = (name) => element("code", labels.has(name) ? { class: "label" } : {}, nameOf(name));

/** Names one of a member's many runs, such as "reader · pass 2 · item 1". */
export const label = (name, { pass, item } = {}) =>
  [nameOf(name), pass && `pass ${pass}`, item >= 0 && `item ${item + 1}`].filter(Boolean).join(" · ");

/** The same after the nested runs that it is in. */
export const authorOf = (name, round, path = []) =>
  [...path.map((run) => label(run.node, run)), label(name, round)].join(" › ");

export const REMARKS = {
  unfinished: "Unfinished: this reply broke off here.",
  cut_short: "The reply was cut short at the model's length limit.",
  filtered: "The reply was stopped by the provider's content filter.",
  empty: "The model's reply was empty.",
  out_of_turns: "It ran out of turns before it was done.",
};

export function outcomeOf({ isError, denied, interrupted }) {
  if (denied) return "denied";
  if (interrupted) return "interrupted";
  return isError ? "failed" : "done";
}

const STOPS = {
  terminated: ({ agent, condition }) => `${nameOf(agent)} ended this turn with ${condition.replaceAll("`", '"')}.`,
  last_turn: () => "The group ran out of turns before anyone ended the discussion.",
  iteration_limit: () => "The agent reached its limit of attempts before it was done.",
  loop_bound: ({ targets }) => targets.map((name) => `The loop back to ${nameOf(name)} reached its limit of passes.`).join(" "),
};
const UNFINISHED = {
  cancelled: "This turn was stopped.",
  paused: "This turn ended without the answer that it waited for.",
  unfinished: "This turn was cut off before it ended.",
};

/** Why a run stopped. `tone` is "good", "limit" or "bad". */
export function endingOf({ status, stopReason, error }) {
  if (status !== "completed") return { text: error ?? UNFINISHED[status], tone: status === "failed" ? "bad" : "limit" };
  if (!stopReason) return { text: "It finished with an answer.", tone: "good" };
  return { text: STOPS[stopReason.type](stopReason), tone: stopReason.type === "terminated" ? "good" : "limit" };
}
