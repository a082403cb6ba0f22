// What must outlast a reload: drafts, answers that are not sent yet, and the token. It ends with the tab.

import { parseJson } from "./dom.js";

const prefix = `foundry ${new URL("..", import.meta.url).pathname} `;
/** Stands in for the browser's storage when that is full or forbidden. */
const known = new Map();
let isClosed = false;

function stored(use) {
  try {
    return isClosed ? undefined : use(sessionStorage);
  } catch {
    return undefined;
  }
}

for (const [key, text] of stored(Object.entries) ?? []) {
  if (key.startsWith(prefix)) known.set(key.slice(prefix.length), parseJson(text));
}

export const get = (name) => known.get(name);
export const names = () => [...known.keys()];

/** For a page that is leaving: what its last requests bring must not reach the next user. */
export function close() {
  isClosed = true;
}

export function set(name, value) {
  known.set(name, value);
  stored((storage) => storage.setItem(prefix + name, JSON.stringify(value)));
}

export function remove(name) {
  known.delete(name);
  stored((storage) => storage.removeItem(prefix + name));
}
