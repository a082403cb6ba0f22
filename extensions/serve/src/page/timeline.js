// The latest turn, stage by stage. Events build it up, and the server's summary has the last word.

import { byId, duration, element } from "./dom.js";
import * as topology from "./topology.js";

const STATES = { running: "running…", paused: "waits for approval", pending: "not finished" };

let [stages, transfers, totals, startedAt] = [[], [], null, 0];
/** This turn's calls and handoff reasons as they streamed. The store keeps no call's duration. */
let [calls, reasons] = [new Map(), new Map()];

const latest = (name) => stages.findLast((stage) => stage.name === name);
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

function stageRow(stage, index, span) {
  const bar = element("span");
  bar.style.marginLeft = `min(${(100 * stage.startedMs) / span}%, 100% - 6px)`;
  bar.style.width = `${(100 * stage.durationMs) / span}%`;
  const figures = element("span", { class: "figures" }, describe(stage));
  const output = element("p", { dir: "auto" }, stage.output);
  return element(
    "li",
    { "data-status": stage.status },
    element("p", { class: "row" }, element("b", {}, stage.name), figures),
    stage.status !== "skipped" && element("div", { class: "bar" }, bar),
    ...stage.tools.map(callRow),
    reasons.has(index) && element("p", { class: "reason" }, reasons.get(index)),
    stage.output && element("details", {}, element("summary", {}, "Output"), output),
  );
}

function render() {
  const span = Math.max(1, ...stages.map((stage) => stage.startedMs + stage.durationMs));
  byId("stages").replaceChildren(...stages.map((stage, index) => stageRow(stage, index, span)));
  const { inputTokens, outputTokens, totalTokens } = totals?.usage ?? {};
  const tokens = totalTokens ? ` · ${count(inputTokens)} in · ${count(outputTokens)} out` : "";
  byId("totals").textContent = totals ? duration(totals.durationMs) + tokens : "";
  topology.light(stages, transfers);
}

/** Shows the server's summary of a run, or none. */
export function show(run) {
  const timed = [...calls.values()].filter((call) => call.durationMs !== undefined);
  const withTime = (stage, call) => {
    const at = timed.findIndex(({ agent, name }) => agent === stage.name && name === call.name);
    return at < 0 ? call : timed.splice(at, 1)[0];
  };
  stages = run?.stages ?? [];
  for (const stage of stages) stage.tools = stage.tools.map((call) => withTime(stage, call));
  [transfers, totals] = [run?.transfers ?? [], run];
  render();
}

export function clear() {
  [calls, reasons] = [new Map(), new Map()];
  show(null);
}

export function begin(isNewTurn) {
  if (isNewTurn) [stages, totals, calls, reasons] = [[], null, new Map(), new Map()];
  startedAt = performance.now() - (totals?.durationMs ?? 0);
  totals = null;
  render();
}

function startStage(name) {
  const unfinished = ["paused", "pending", "failed", "cancelled"].includes(latest(name)?.status);
  if (!unfinished) stages.push({ name, durationMs: 0, next: [], tools: [] });
  Object.assign(latest(name), { status: "running", startedMs: performance.now() - startedAt });
}

function applyCustom({ name, value }) {
  if (name === "foundry.run") return show(value);
  if (name !== "foundry.handoff" && name !== "foundry.edge") return;
  const source = latest(value.from);
  source?.next.push(value.to);
  if (value.reason) reasons.set(stages.indexOf(source), `To ${value.to}: ${value.reason}`);
}

export function apply(event) {
  const details = event.metadata?.foundry;
  switch (event.type) {
    case "STEP_STARTED":
      startStage(event.stepName);
      break;
    case "STEP_FINISHED":
      Object.assign(latest(event.stepName), details);
      break;
    case "TOOL_CALL_START":
      calls.set(event.toolCallId, { agent: details.agent, name: event.toolCallName });
      latest(details.agent)?.tools.push(calls.get(event.toolCallId));
      break;
    case "TOOL_CALL_RESULT":
      Object.assign(calls.get(event.toolCallId) ?? {}, details);
      break;
    case "CUSTOM":
      applyCustom(event);
      break;
    default:
      return;
  }
  render();
}
