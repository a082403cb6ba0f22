// The words of a broken stream. A server that dies cannot store them, so the tab does.

import { positionOf } from "./chat.js";
import * as saved from "./saved.js";

/** They have the form of the server's `turns`. */
export const turnsOf = (thread) => saved.get(`unsaved ${thread}`) ?? [];

function store(thread, turns) {
  const kept = turns.filter((turn) => turn.entries.length > 0);
  if (kept.length > 0) saved.set(`unsaved ${thread}`, kept);
  else saved.remove(`unsaved ${thread}`);
}

const inputsIn = (messages) => messages.flatMap(({ role }, index) => (role === "user" ? index : []));

/** Until `settle`, the words have only the number of the user's message that they follow. */
export function keep({ id: thread, messages, live: { events, text: said } }) {
  const replies = new Map();
  for (const { event, path } of events) {
    const { type, messageId: id, name: agent, delta, metadata } = event;
    if (type === "TEXT_MESSAGE_START") replies.set(id, { id, path, agent, ...metadata?.foundry, text: "", remark: "unfinished" });
    if (type === "TEXT_MESSAGE_CONTENT") replies.get(id).text += delta;
    if (type === "TEXT_MESSAGE_END") delete replies.get(id).remark;
  }
  store(thread, [...turnsOf(thread), { input: inputsIn(messages).length - (said ? 0 : 1), entries: [...replies.values()] }]);
}

/** Gives new words their place in the server's copy of the thread, unless that has them after all. */
export function settle({ id, messages, turns }) {
  const place = ({ input, entries }) => {
    const [start, end] = inputsIn(messages).slice(input);
    const isLost = ({ id, text }) =>
      !turns.some((turn) => turn.entries.some((entry) => entry.id === id)) &&
      !messages.slice(start + 1, end).some(({ content }) => content?.startsWith(text));
    return start === undefined ? [] : { at: positionOf(messages[start]), entries: entries.filter(isLost) };
  };
  store(id, turnsOf(id).flatMap((turn) => ("at" in turn ? turn : place(turn))));
}
