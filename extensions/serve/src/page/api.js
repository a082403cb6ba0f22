// The server's routes.

import { parseJson } from "./dom.js";
import * as saved from "./saved.js";

const root = new URL("..", import.meta.url);

export const setToken = (token) => saved.set("token", token);

export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

/** An error `needsToken` if the user is not, or no longer, the one that the page was drawn for. */
export async function request(path, { type, user = saved.get("user"), ...options } = {}) {
  const headers = type ? { "content-type": type } : {};
  const token = saved.get("token");
  if (token) headers.authorization = `Bearer ${token}`;
  if (user) headers["foundry-user"] = user;
  const response = await fetch(new URL(path, root), { ...options, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const error = new Error(body?.error?.message ?? `The server answered ${response.status}.`);
  error.status = response.status;
  error.needsToken = error.status === 401 || error.status === 412;
  error.asksForToken = error.status === 401 && /^bearer/i.test(response.headers.get("www-authenticate") ?? "");
  if (error.asksForToken && token) error.message = "That token was not accepted.";
  throw error;
}

const json = async (path, options) => parseJson(await (await request(path, options)).text());
const threadPath = (id) => `threads/${encodeURIComponent(id)}`;

export const settings = () => json("page/settings", { user: null });
export const threads = (wanted, signal) => json(`threads?${new URLSearchParams(wanted)}`, { signal });
export const thread = (id) => json(threadPath(id));
export const deleteThread = (id) => request(threadPath(id), { method: "DELETE" });

/** Yields a run's events. `EventSource` cannot post, and the server writes each on one line. */
export async function* run(input, signal) {
  const body = JSON.stringify({ runId: newId(), messages: [], ...input });
  const response = await request("agent", { method: "POST", type: "application/json", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error("The connection to the server was lost.");
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const event = parseJson(line.slice("data:".length));
      yield event;
      if (event.type === "RUN_FINISHED" || event.type === "RUN_ERROR") return;
    }
  }
}
