// Ties the page's parts to one thread at a time. The server's copy of it always wins.

import * as api from "./api.js";
import * as approvals from "./approvals.js";
import * as chat from "./chat.js";
import * as composer from "./composer.js";
import { announce, byId, element } from "./dom.js";
import * as timeline from "./timeline.js";
import * as topology from "./topology.js";

const UNFINISHED = {
  cancelled: "This turn was stopped.",
  paused: "What this turn was waiting for has expired.",
  unfinished: "This turn was cut off before it ended.",
};
const LISTED_THREADS = 100;
const POLL_MS = 1000;

/** The thread on view. Work for another, which ends late, must leave the page alone. */
let current = null;

function notify(text, canContinue = false) {
  byId("notice").hidden = !text;
  byId("notice-text").textContent = text ?? "";
  byId("continue").hidden = !canContinue;
}

function fail(error) {
  if (!error.needsToken) return notify(error.message);
  byId("sign-in-text").textContent = error.message;
  byId("sign-in").showModal();
}

function setRunning(running) {
  composer.setBusy(running);
  byId("stop").hidden = !running;
  byId("send").hidden = running;
  byId("messages").setAttribute("aria-busy", running);
}

async function listThreads() {
  const threads = await api.threads();
  const format = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
  const options = threads
    .filter(({ id }, index) => index < LISTED_THREADS || id === current.id)
    .map(({ id, updatedAt }) => element("option", { value: id }, format.format(updatedAt)));
  const isStored = threads.some(({ id }) => id === current.id);
  if (!isStored) options.unshift(element("option", { value: current.id }, "New conversation"));
  byId("threads").replaceChildren(...options);
  byId("threads").value = current.id;
  byId("delete").disabled = !isStored;
}

/** Shows what a run that has ended asks of the user. */
function settle(summary, interrupts) {
  current.interrupts = interrupts;
  for (const { toolCallId } of interrupts) chat.markCall(toolCallId, "waits for approval");
  approvals.ask(interrupts, (resume) => run({ resume }));
  const isWaiting = summary?.status === "paused" && interrupts.length > 0;
  const problem = isWaiting ? null : (summary?.error ?? UNFINISHED[summary?.status]);
  notify(problem, Boolean(problem));
}

/** Takes in the server's messages, which follow the first `keep` of those on view. */
function showMessages(view, { keep, mark, messages }) {
  Object.assign(view, { mark, messages: view.messages.slice(0, keep).concat(messages) });
  chat.show(view.messages);
}

/** Shows the stored thread, and follows it while another window runs it. */
async function load(view) {
  const thread = await api.thread(view.id);
  if (view !== current) return;
  showMessages(view, { keep: 0, ...thread });
  timeline.show(thread.run);
  if (!thread.running) return settle(thread.run, thread.interrupts);
  notify("This conversation is running in another window.");
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  if (view === current) await load(view);
}

async function follow(view, input, signal) {
  let summary = null;
  const forwardedProps = { foundry: { mark: view.mark } };
  for await (const event of api.run({ threadId: view.id, forwardedProps, ...input }, signal)) {
    if (view !== current) return;
    view.wasHeard = true;
    const isNested = event.type === "CUSTOM" && event.name === "foundry.nested";
    const { event: inner, path } = isNested ? event.value : { event, path: [] };
    chat.apply(inner, path);
    timeline.apply(inner, path);
    if (event.type === "CUSTOM" && event.name === "foundry.messages") showMessages(view, event.value);
    if (event.type === "CUSTOM" && event.name === "foundry.run") summary = event.value;
    if (event.type === "RUN_ERROR") throw new Error(event.message);
    if (event.type === "RUN_FINISHED") {
      announce(event.result ?? "");
      settle(summary, event.outcome.interrupts ?? []);
    }
  }
}

/** `message` is there for a new turn: its text, and how to put it back. */
async function run(input, message) {
  const [view, said] = [current, chat.userMessageCount()];
  const { signal } = (view.running = new AbortController());
  approvals.ask([]);
  notify(null);
  setRunning(true);
  byId("draft").focus();
  timeline.begin(Boolean(message));
  const entry = message && chat.say(message.text);
  view.wasHeard = false;
  try {
    await follow(view, input, signal);
  } catch (error) {
    const isLoaded = await load(view).then(() => true, () => false);
    if (view !== current) return;
    if (!isLoaded && !view.wasHeard) settle(null, view.interrupts);
    const isLost = message && !(isLoaded ? chat.userMessageCount() > said : view.wasHeard);
    if (isLost) {
      entry.remove();
      message.putBack();
    }
    if (error.needsToken) fail(error);
    else if (!signal.aborted) notify(error.message, !isLost && byId("approvals").hidden);
  }
  if (view !== current) return;
  setRunning(false);
  // The list is only a convenience, and the next turn fetches it again.
  listThreads().catch(() => {});
}

async function open(id) {
  current?.running?.abort();
  const view = (current = { id, mark: "", messages: [] });
  history.replaceState(null, "", `#${new URLSearchParams({ thread: id })}`);
  setRunning(false);
  composer.setBusy(true);
  chat.show([]);
  timeline.clear();
  settle(null, []);
  await Promise.all([load(view), listThreads()]).catch(fail);
  if (view === current) composer.setBusy(false);
}

async function start() {
  const given = new URLSearchParams(location.hash.slice(1));
  const id = given.get("thread") || current?.id || api.newId();
  if (given.has("token")) api.setToken(given.get("token"));
  history.replaceState(null, "", `#${new URLSearchParams({ thread: id })}`);
  const { title, greeting, shape, maxUploadBytes } = await api.settings();
  document.title = byId("title").textContent = title;
  byId("greeting").textContent = greeting ?? "Send a message to begin.";
  composer.allowFiles(maxUploadBytes, fail);
  topology.draw(shape);
  await open(id);
}

composer.listen((text, putBack) => {
  const messages = [{ id: api.newId(), role: "user", content: text }];
  run({ messages, resume: approvals.cancelAll() }, { text, putBack });
});
// An input that ends with no new message from the user goes on with the unfinished run.
byId("continue").onclick = () => run({ messages: [{ id: api.newId(), role: "assistant" }] });
byId("stop").onclick = () => {
  current.running.abort();
  byId("draft").focus();
};
byId("new").onclick = () => current && open(api.newId()).then(() => byId("draft").focus());
byId("threads").onchange = (event) => open(event.target.value);
byId("delete").onclick = () => {
  if (!confirm("Delete this conversation for good?")) return;
  current.running?.abort();
  api.deleteThread(current.id).then(() => open(api.newId()), fail);
};
byId("toggle").onclick = (event) =>
  event.target.setAttribute("aria-pressed", document.body.classList.toggle("workflow"));
byId("sign-in").addEventListener("cancel", (event) => event.preventDefault());
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  api.setToken(byId("token").value.trim());
  byId("token").value = "";
  byId("sign-in").close();
  start().catch(fail);
});
addEventListener("hashchange", () => start().catch(fail));
start().catch(fail);
