// Loads and runs conversations. The server's copy of one wins, and a run goes on while another is on view.

import * as api from "./api.js";
import * as approvals from "./approvals.js";
import * as chat from "./chat.js";
import * as composer from "./composer.js";
import { announce, byId } from "./dom.js";
import * as progress from "./progress.js";
import * as saved from "./saved.js";
import * as timeline from "./timeline.js";
import * as unsaved from "./unsaved.js";
import { endingOf } from "./words.js";

const POLL_MS = 1000;
/** A browser has six connections to a server, and each run holds one. */
const MAX_RUNS = 4;
const PENDING = "Your message was not sent: this conversation now waits for an answer. The message is back in the box.";

/** The conversations that have been on view. One with `live` has a run going in this tab. */
const views = new Map();
let [current, pageTitle, signInAgain] = [null, "", null];

const running = () => [...views.values()].filter((view) => view.live);
const isOnView = (view) => view === current;

export const id = () => current.id;
export const isBlank = () => current.mark.startsWith("0-") && !current.live && !byId("draft").value;
export const isAnyRunning = () => running().some((view) => !view.live.controller.signal.aborted);
export const stateOf = (id) => (id === current.id ? "current" : views.get(id)?.live ? "running" : "");

export function setUp(title, onNeedsToken) {
  [pageTitle, signInAgain] = [title, onNeedsToken];
}

function notify(text, canContinue = false) {
  byId("notice").hidden = !text;
  byId("notice-text").textContent = text ?? "";
  byId("continue").hidden = !canContinue;
}

/** What a conversation that is not running here has to tell the user, and whether it can go on. */
function noticeOf({ run, turns, interrupts, problem, isElsewhere }) {
  if (isElsewhere) return [`${problem ?? ""} This conversation is running in another window.`.trim()];
  const isUnfinished = run && run.status !== "completed" && interrupts.length === 0;
  const latest = turns.at(-1);
  // Its message is in the box again, and sending that is the way on.
  const isVoid = latest?.dropped && !latest.end && !latest.entries.some((entry) => entry.call);
  const why = run?.status === "paused" ? "What this turn was waiting for has expired." : run && endingOf(run).text;
  return [problem ?? (isUnfinished ? why : null), Boolean(isUnfinished && !isVoid)];
}

/** Shows all but the messages and the stages. */
function drawControls() {
  const { id, live, messages, interrupts, isElsewhere, isLoading, run } = current;
  const title = chat.textOf(messages.find(({ role }) => role === "user")?.content ?? live?.text ?? "").slice(0, 200);
  byId("topic").textContent = title;
  document.title = [title.slice(0, 60), pageTitle].filter(Boolean).join(" · ");
  byId("delete").disabled = !(messages.length || run || live || current.problem);
  [byId("stop").hidden, byId("send").hidden] = [!live, Boolean(live)];
  byId("messages").setAttribute("aria-busy", Boolean(live));
  composer.setBusy(Boolean(live || isElsewhere || isLoading));
  progress.watch(live);
  if (live || isLoading || !current.mark) approvals.hide();
  else approvals.ask(id, interrupts, (resume) => mayRun() && start({ resume }));
  notify(...(live || isLoading ? [] : noticeOf(current)));
}

function drawEvent({ event, path, at }) {
  chat.apply(event, path);
  timeline.apply(event, path, at);
}

function draw() {
  const { live } = current;
  chat.show(current, unsaved.turnsOf(current.id));
  timeline.show(current);
  if (live) {
    timeline.begin(live.isNewTurn);
    if (live.text) chat.say(live.text);
    live.events.forEach(drawEvent);
  }
  drawControls();
}

/** Reads the stored thread, and returns whether that has changed. It is followed while it runs elsewhere. */
async function load(view) {
  const { live } = view;
  const { running, ...thread } = await api.thread(view.id);
  // A run that has begun meanwhile knows better.
  if (view.live !== live) return false;
  const gist = ({ mark, run, interrupts, isElsewhere }) => JSON.stringify([mark, run, interrupts, isElsewhere]);
  const before = gist(view);
  Object.assign(view, thread, { isElsewhere: running });
  clearTimeout(view.poll);
  if (running) view.poll = setTimeout(() => isOnView(view) && refresh(), POLL_MS);
  else unsaved.settle(view);
  return gist(view) !== before;
}

export async function refresh() {
  const view = current;
  if (!view || view.live) return;
  try {
    const hasChanged = await load(view);
    if (!hasChanged && !view.isLoading && !view.isStale) return;
    if (view.isStale || !view.isLoading) view.problem = null;
    view.isStale = view.isLoading = false;
    if (isOnView(view)) draw();
  } catch (error) {
    Object.assign(view, { problem: error.message, isStale: true, isLoading: false, isElsewhere: false });
    if (isOnView(view)) drawControls();
    if (error.needsToken) signInAgain(error);
  }
}

export function open(id) {
  if (!views.has(id)) views.set(id, { id, mark: "", messages: [], turns: [], interrupts: [] });
  current = views.get(id);
  current.isLoading = !current.live;
  composer.open(id);
  draw();
  chat.follow();
  refresh();
}

/** Takes in a run's events until its last. */
async function follow(view, input) {
  const { live } = view;
  const forwardedProps = { foundry: { mark: view.mark } };
  for await (const outer of api.run({ threadId: view.id, forwardedProps, ...input }, live.controller.signal)) {
    const { event, path } = outer.name === "foundry.nested" ? outer.value : { event: outer, path: [] };
    const heard = { event, path, at: performance.now() - live.began };
    const kind = outer.type === "CUSTOM" ? outer.name : outer.type;
    live.events.push(heard);
    live.hasBegun ||= kind === "STEP_STARTED";
    progress.hear(live, event);
    if (kind === "foundry.run") [view.run, view.interrupts, live.isStored] = [event.value, [], true];
    if (kind === "foundry.messages") {
      const { keep, messages, keepTurns, turns, mark } = event.value;
      view.messages = view.messages.slice(0, keep).concat(messages);
      Object.assign(view, { mark, turns: view.turns.slice(0, keepTurns).concat(turns) });
      unsaved.settle(view);
      [live.events, live.text] = [[], null];
      if (isOnView(view) && !live.isStored) draw();
    }
    if (kind === "RUN_ERROR") throw Object.assign(new Error(event.message), { code: event.code, ...event.metadata?.foundry });
    if (kind === "RUN_FINISHED") view.interrupts = event.outcome.interrupts ?? [];
    if (!isOnView(view)) continue;
    if (kind === "RUN_FINISHED") announce(event.result ?? "");
    else drawEvent(heard);
  }
}

/** After a run that failed, was stopped or lost its stream. Returns whether the server could be asked. */
async function recover(view, error, message) {
  const { live } = view;
  const known = view.messages.length;
  if (!error.code) unsaved.keep(view);
  if (error.interruptId) approvals.reopen(view.id, error.interruptId);
  const isLoaded = await load(view).then(() => true, () => false);
  const hasArrived = () => view.messages.slice(known).some(({ role, content }) => role === "user" && content === message.text);
  const isLost = message && !(error.code ? live.isStored : live.hasBegun || hasArrived());
  if (isLost && views.has(view.id)) composer.putBack(view.id, message.draft);
  const why = live.controller.signal.aborted ? null : error.message;
  if (error.code === "interrupts_pending" && isLost) view.problem = PENDING;
  else view.problem = isLost ? [why, "Your message is back in the box."].filter(Boolean).join(" ") : why;
  if (isLoaded || !live.hasBegun) return true;
  Object.assign(view, { interrupts: [], isStale: true, run: { stages: [], ...view.run, status: "unfinished", error: null } });
  return false;
}

/** `message` is there for a new turn: its text, and the draft that it came from. */
async function start(input, message) {
  const view = current;
  const live = { controller: new AbortController(), began: performance.now(), events: [], text: message?.text };
  Object.assign(view, { live: Object.assign(live, { isNewTurn: Boolean(message) }), problem: null, isStale: false });
  timeline.begin(live.isNewTurn);
  if (message) chat.say(message.text);
  drawControls();
  byId("draft").focus();
  const error = await follow(view, input).catch((error) => error);
  const isKnown = !error || (await recover(view, error, message));
  view.live = null;
  if (isOnView(view) && isKnown) draw();
  else if (isOnView(view)) {
    // The screen is all that there is of this run.
    chat.breakOff();
    timeline.breakOff();
    drawControls();
  }
  if (error?.needsToken) signInAgain(error);
}

export function mayRun() {
  const may = running().length < MAX_RUNS;
  if (!may) notify(`${MAX_RUNS} other conversations are running. Wait for one to end, or stop it.`);
  return may;
}

export function say(text, draft) {
  const resume = current.interrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" }));
  start({ messages: [{ id: api.newId(), role: "user", content: text }], resume }, { text, draft });
}

/** An input that ends with no new message from the user goes on with the unfinished run. */
export const goOn = () => mayRun() && start({ messages: [{ id: api.newId(), role: "assistant" }] });

export function stop() {
  current.live?.controller.abort();
  byId("draft").focus();
}

export const stopAll = () => running().forEach((view) => view.live.controller.abort());

/** Deletes the conversation on view, and returns whether that worked. */
export async function remove() {
  const { id } = current;
  stop();
  try {
    await api.deleteThread(id);
  } catch (error) {
    error.needsToken ? signInAgain(error) : notify(error.message, !byId("continue").hidden);
    return false;
  }
  views.delete(id);
  composer.discard(id);
  for (const name of ["answers", "unsaved"]) saved.remove(`${name} ${id}`);
  return true;
}
