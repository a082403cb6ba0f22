// The latest turn, stage by stage. Events build it up, and the server's summary has the last word.

import { byId, duration, element, label } from "./dom.js";
import * as topology from "./topology.js";

const STATES = { running: "running…", paused: "waits for an answer", pending: "not finished" };

let [stages, transfers, totals, startedAt, frame] = [[], [], null, 0, 0];
/** This turn's calls as they streamed, by id. */
let calls = new Map();

/** What only the stream tells of a stage: its calls' durations, nested runs and handoff reason. */
const unheard = () => ({ calls: [], runs: new Map(), reason: null });
const latest = (among, name, item) => among.findLast((stage) => stage.name === name && stage.item === item);
const count = (number) => number.toLocaleString();

function describe({ status, durationMs, usage, cutShort }) {
  if (status !== "completed") return STATES[status] ?? status;
  const tokens = usage.totalTokens > 0 && `${count(usage.totalTokens)} tokens`;
  return [cutShort && "cut short", duration(durationMs), tokens].filter(Boolean).join(" · ");
}

function callRow({ name, isError, durationMs }) {
  const state = [isError && "failed or denied", durationMs !== undefined && duration(durationMs)];
  const said = element("span", { class: "figures" }, state.filter(Boolean).join(" · "));
  return element("p", { class: "row tool" }, element("code", {}, name), said);
}

function stageRow(stage, span) {
  const bar = element("span");
  bar.style.marginLeft = `min(${(100 * stage.startedMs) / span}%, 100% - 6px)`;
  bar.style.width = `${(100 * stage.durationMs) / span}%`;
  const figures = element("span", { class: "figures" }, describe(stage));
  const output = element("p", { dir: "auto" }, stage.output);
  const nested = (run) => element("ol", { class: "nested" }, ...run.map((inner) => stageRow(inner, span)));
  return element(
    "li",
    { "data-status": stage.status },
    element("p", { class: "row" }, element("b", {}, label(stage.name, stage)), figures),
    stage.status !== "skipped" && element("div", { class: "bar" }, bar),
    ...stage.tools.map(callRow),
    ...[...stage.heard.runs.values()].map(nested),
    stage.heard.reason && element("p", { class: "reason" }, stage.heard.reason),
    stage.output && element("details", {}, element("summary", {}, "Output"), output),
  );
}

function render() {
  cancelAnimationFrame(frame);
  const ends = (among) =>
    among.flatMap((stage) => [stage.startedMs + stage.durationMs, ...[...stage.heard.runs.values()].flatMap(ends)]);
  const span = Math.max(1, ...ends(stages));
  byId("stages").replaceChildren(...stages.map((stage) => stageRow(stage, span)));
  const { inputTokens, outputTokens, totalTokens } = totals?.usage ?? {};
  const tokens = totalTokens ? ` · ${count(inputTokens)} in · ${count(outputTokens)} out` : "";
  byId("totals").textContent = totals ? duration(totals.durationMs) + tokens : "";
  topology.light(stages, transfers, totals?.loops ?? []);
}

/** Shows the server's summary of a run, or none. */
export function show(run) {
  const streamed = Map.groupBy(stages, (stage) => label(stage.name, stage));
  stages = run?.stages ?? [];
  for (const stage of stages) {
    stage.heard = streamed.get(label(stage.name, stage))?.shift()?.heard ?? unheard();
    const timed = stage.heard.calls.filter((call) => call.durationMs !== undefined);
    const byName = Map.groupBy(timed, (call) => call.name);
    stage.tools = stage.tools.map((call) => byName.get(call.name)?.shift() ?? call);
  }
  [transfers, totals] = [run?.transfers ?? [], run];
  render();
}

export function clear() {
  calls = new Map();
  show(null);
}

export function begin(isNewTurn) {
  if (isNewTurn) [stages, totals, calls] = [[], null, new Map()];
  startedAt = performance.now() - (totals?.durationMs ?? 0);
  totals = null;
  render();
}

/** The stages of the run at the end of `path`. */
function stagesAt(path) {
  return path.reduce((among, { id, node, item }) => {
    const runs = latest(among, node, item)?.heard.runs ?? new Map();
    if (!runs.has(id)) runs.set(id, []);
    return runs.get(id);
  }, stages);
}

function startStage(among, stepName, { node: name = stepName, pass, item, items } = {}) {
  let stage = latest(among, name, item);
  const goesOn = ["paused", "pending", "failed", "cancelled"].includes(stage?.status) && stage.pass === pass;
  if (!goesOn) among.push((stage = { name, pass, item, durationMs: 0, next: [], tools: [], heard: unheard() }));
  Object.assign(stage, { stepName, items, status: "running", startedMs: performance.now() - startedAt });
}

function followEdge(among, { from, to, reason }) {
  const source = latest(among, from);
  source?.next.push(to);
  if (source && reason) source.heard.reason = `To ${to}: ${reason}`;
}

/** `path` has the nested runs that the event happened in. */
export function apply(event, path) {
  const [details, among] = [event.metadata?.foundry, stagesAt(path)];
  switch (event.type === "CUSTOM" ? event.name : event.type) {
    case "STEP_STARTED":
      startStage(among, event.stepName, details);
      break;
    case "STEP_FINISHED":
      Object.assign(among.findLast((stage) => stage.stepName === event.stepName) ?? {}, details);
      break;
    case "TOOL_CALL_START": {
      const [call, stage] = [{ name: event.toolCallName }, latest(among, details.agent, details.item)];
      calls.set(event.toolCallId, call);
      for (const list of stage ? [stage.tools, stage.heard.calls] : []) list.push(call);
      break;
    }
    case "TOOL_CALL_RESULT":
      Object.assign(calls.get(event.toolCallId) ?? {}, details);
      break;
    case "foundry.handoff":
    case "foundry.edge":
      followEdge(among, event.value);
      break;
    case "foundry.run":
      return show(event.value);
    default:
      return;
  }
  // Once a frame, since a long list sends thousands of events.
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(render);
}
