// The server's routes.

import { parseJson } from "./dom.js";

const root = new URL("..", import.meta.url);
const tokenKey = `foundry-token ${root.pathname}`;

export const setToken = (token) => sessionStorage.setItem(tokenKey, token);

export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");

async function request(path, { type, ...options } = {}) {
  const headers = type ? { "content-type": type } : {};
  const token = sessionStorage.getItem(tokenKey);
  if (token) headers.authorization = `Bearer ${token}`;
  const response = await fetch(new URL(path, root), { ...options, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const error = new Error(body?.error?.message ?? `The server answered ${response.status}.`);
  error.needsToken =
    response.status === 401 && /^bearer/i.test(response.headers.get("www-authenticate") ?? "");
  if (error.needsToken && token) error.message = "That token was not accepted.";
  throw error;
}

const json = async (path, options) => parseJson(await (await request(path, options)).text());
const threadPath = (id) => `threads/${encodeURIComponent(id)}`;

export const settings = () => json("page/settings");
export const threads = async () => (await json("threads")).threads;
export const thread = (id) => json(threadPath(id));
export const deleteThread = (id) => request(threadPath(id), { method: "DELETE" });

export const upload = (file) =>
  json(`uploads?name=${encodeURIComponent(file.name)}`, {
    method: "POST",
    type: file.type,
    body: file,
  });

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
