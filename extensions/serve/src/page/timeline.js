// The latest turn, stage by stage. Events build it up, and the server's summary has the last word.

import { byId, duration, element } from "./dom.js";
import * as topology from "./topology.js";
import { endingOf, label, nameOf, outcomeOf, toolName } from "./words.js";

const STATES = { running: "running…", paused: "waits for an answer", pending: "not finished", blocked: "did not run" };

let [stages, transfers, totals, ending, workedMs, frame, thread] = [[], [], null, null, 0, 0, null];
/** This turn's calls as they streamed, by id. */
let calls = new Map();

/** What only the stream tells of a stage: its calls' durations and its handoff's reason. */
const unheard = () => ({ calls: [], reason: null });
/** `runs` has the stages of each run inside it, by that run's id. */
const newStage = (given) => ({ durationMs: 0, tools: [], heard: unheard(), ...given, next: [...(given.next ?? [])], runs: new Map() });
const latest = (among, name, item) => among.findLast((stage) => stage.name === name && stage.item === item);
const count = (number) => number.toLocaleString();

function describe({ status, durationMs, usage, cutShort }) {
  if (status !== "completed") return STATES[status] ?? status;
  const tokens = usage.totalTokens > 0 && `${count(usage.totalTokens)} tokens`;
  return [cutShort && "cut short", duration(durationMs), tokens].filter(Boolean).join(" · ");
}

function callRow({ name, durationMs, ...result }) {
  const state = [result.isError && outcomeOf(result), durationMs !== undefined && !result.denied && duration(durationMs)];
  const said = element("span", { class: "figures" }, state.filter(Boolean).join(" · "));
  const row = element("p", { class: "row tool" }, toolName(name), said);
  return [row, result.reason && element("p", { class: "reason", dir: "auto" }, result.reason)];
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
    !["skipped", "blocked"].includes(stage.status) && element("div", { class: "bar" }, bar),
    ...stage.tools.flatMap(callRow),
    ...[...stage.runs.values()].map(nested),
    stage.heard.reason && element("p", { class: "reason" }, stage.heard.reason),
    stage.output && element("details", {}, element("summary", {}, "Output"), output),
  );
}

function render() {
  cancelAnimationFrame(frame);
  const ends = (among) =>
    among.flatMap((stage) => [stage.startedMs + stage.durationMs, ...[...stage.runs.values()].flatMap(ends)]);
  const span = Math.max(1, ...ends(stages));
  byId("stages").replaceChildren(...stages.map((stage) => stageRow(stage, span)));
  const { inputTokens, outputTokens, totalTokens } = totals?.usage ?? {};
  const tokens = totalTokens ? ` · ${count(inputTokens)} in · ${count(outputTokens)} out` : "";
  byId("totals").textContent = totals ? duration(totals.durationMs) + tokens : "";
  byId("ending").textContent = ending?.text ?? "";
  byId("workflow").dataset.tone = byId("ending").dataset.tone = ending?.tone ?? "";
  topology.light(stages, transfers, totals?.loops ?? []);
}

/** The stages of the run at the end of `path`, under the member's last stage to have begun by `atMs`. */
function stagesAt(path, atMs = Infinity) {
  return path.reduce((among, { id, node, pass, item }) => {
    const own = among.filter((stage) => stage.name === node && stage.item === item && stage.pass === pass);
    const host = own.find((stage) => stage.runs.has(id)) ?? own.findLast((stage) => stage.startedMs <= atMs) ?? own[0];
    if (host && !host.runs.has(id)) host.runs.set(id, []);
    return host?.runs.get(id) ?? [];
  }, stages);
}

function addNested(nested, entries) {
  const keyOf = ({ path, agent, name = agent, pass, item }) => [path?.at(-1).id, name, pass, item].join();
  const made = Map.groupBy(entries.filter((entry) => entry.call), keyOf);
  for (const stage of nested) {
    const tools = made.get(keyOf(stage))?.splice(0).map(({ id, call }) => ({ ...calls.get(id), name: call.name, ...call.result }));
    stagesAt(stage.path, stage.startedMs).push(newStage({ ...stage, tools: tools ?? [] }));
  }
}

/** Shows the server's summary of a thread's latest run. */
export function show({ id, run, turns, interrupts, isElsewhere }) {
  if (id !== thread) [thread, stages, calls] = [id, [], new Map()];
  const streamed = Map.groupBy(stages, (stage) => label(stage.name, stage));
  stages = (run?.stages ?? []).map((stage) => {
    const heard = streamed.get(label(stage.name, stage))?.shift()?.heard ?? unheard();
    const timed = Map.groupBy(heard.calls.filter((call) => call.durationMs !== undefined), (call) => call.name);
    const tools = stage.tools.map((call) => timed.get(call.name)?.shift() ?? call);
    return newStage({ ...stage, heard, tools, status: stage.neverRan ? "blocked" : stage.status });
  });
  addNested(run?.nested ?? [], turns.at(-1)?.entries ?? []);
  [transfers, totals] = [run?.transfers ?? [], run?.usage && run];
  ending = interrupts.length > 0 ? { text: "It waits for your answer." } : run && !isElsewhere ? endingOf(run) : null;
  render();
}

export function begin(isNewTurn) {
  if (isNewTurn) [stages, totals, calls] = [[], null, new Map()];
  [workedMs, totals, ending] = [totals?.durationMs ?? 0, null, null];
  render();
}

const everyStage = (among) => among.flatMap((stage) => [stage, ...[...stage.runs.values()].flatMap(everyStage)]);

/** For a stream that was lost. */
export function breakOff() {
  for (const stage of everyStage(stages)) if (stage.status === "running") stage.status = "pending";
  render();
}

/** The innermost member that is at work, and the tool that it waits for. */
export function busyWith() {
  const { name, tools = [] } = everyStage(stages).findLast((stage) => stage.status === "running") ?? {};
  return { name, tool: tools.find((call) => call.isError === undefined)?.name, isAgent: topology.isAgent(name) };
}

function startStage(among, stepName, atMs, { node: name = stepName, pass, item, items } = {}) {
  let stage = latest(among, name, item);
  const goesOn = ["paused", "pending", "failed", "blocked", "cancelled"].includes(stage?.status) && stage.pass === pass;
  if (!goesOn) among.push((stage = newStage({ name, pass, item })));
  Object.assign(stage, { stepName, items, status: "running", startedMs: stage.durationMs ? stage.startedMs : workedMs + atMs });
}

function finishStage(stage, { durationMs, ...details }) {
  if (stage) Object.assign(stage, details, { durationMs: stage.durationMs + durationMs });
}

function followEdge(among, { from, to, reason }) {
  const source = latest(among, from);
  source?.next.push(to);
  if (source && reason) source.heard.reason = `To ${nameOf(to)}: ${reason}`;
}

/** `path` has the nested runs that the event happened in, `atMs` after its request began. */
export function apply(event, path, atMs) {
  const [details, among] = [event.metadata?.foundry, stagesAt(path)];
  switch (event.type === "CUSTOM" ? event.name : event.type) {
    case "STEP_STARTED":
      startStage(among, event.stepName, atMs, details);
      break;
    case "STEP_FINISHED":
      finishStage(among.findLast((stage) => stage.stepName === event.stepName), details);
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
    default:
      return;
  }
  // Once a frame, since a long list sends thousands of events.
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(render);
}
