// Draws the hosted runner and each workflow inside it, and lights up what runs and the edges that were taken.

import { byId, element, shape } from "./dom.js";
import { HEIGHT, inColumn, inRows, longestPaths, shortestPaths } from "./layout.js";
import { nameOf } from "./words.js";

const KINDS = {
  agent: "Single agent",
  handoff: "Handoffs",
  group_chat: "Group chat",
  sequence: "Sequence",
  graph: "Graph",
};
const MARKS = { completed: "✓", failed: "✕", paused: "!", skipped: "–", cancelled: "–", blocked: "–" };
/** A node shows the first of these that it has in any of the runs that share a drawing. */
const URGENT = ["running", "paused", "failed"];
const MARGIN = 10;

let drawing = null;
const codeNames = new Set();

export const isAgent = (name) => !codeNames.has(name);

const shorten = (text, most) => {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
};

function readShape(runner) {
  const ruler = element("canvas").getContext("2d");
  ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;
  const { kind } = runner;
  // Wide enough for a note on passes and items, where there can be one.
  const narrowest = runner.nodes.some((node) => node.inside || node.edges?.some((edge) => edge.repeat || edge.each)) ? 108 : 72;
  const nodes = runner.nodes.map((node) => {
    if (node.kind !== "agent") codeNames.add(node.name);
    const caption = shorten(nameOf(node.name), 30);
    return { ...node, caption, width: Math.max(narrowest, ruler.measureText(caption).width + 28) };
  });
  let edges = nodes.flatMap((node, from) =>
    (node.edges ?? []).map(({ target, label, otherwise, optional, repeat, each }) => {
      const said = label ?? (otherwise ? "otherwise" : "");
      const bound = repeat ? `repeat ≤ ${repeat}` : each && `each ≤ ${each}`;
      const caption = kind === "graph" && [from !== target && shorten(said, 16), bound].filter(Boolean).join(", ");
      nodes[target].hasItems ||= Boolean(each);
      return { from, to: target, optional, repeat, caption, said: [said, bound].filter(Boolean).join(", ") };
    }),
  );
  if (kind === "group_chat" && nodes.length > 1) {
    edges = nodes.map((_, from) => ({ from, to: (from + 1) % nodes.length }));
  }
  return { kind, nodes, edges };
}

function arrange({ kind, nodes, edges }) {
  if (kind === "graph") return inRows(nodes, edges, longestPaths(nodes, edges));
  const rows = shortestPaths(nodes, edges);
  const width = (row) => nodes.reduce((sum, node, at) => sum + (rows[at] === row ? node.width : 0), 0);
  const isTree = edges.every(({ from, to }) => Math.abs(rows[from] - rows[to]) === 1);
  if (isTree && rows.every((row) => width(row) < 400)) inRows(nodes, edges, rows);
  else inColumn(nodes, edges);
}

function drawNode(node) {
  const { x, y, width, name } = node;
  const join = node.join === "wait_any" ? ", starts on its first input" : "";
  node.mark = shape("text", { x: width / 2 - 3, y: 2 - HEIGHT / 2 });
  node.note = shape("text", { class: "note", y: 9 });
  const box = { x: -width / 2, y: -HEIGHT / 2, width, height: HEIGHT, rx: node.kind === "agent" ? 10 : 2 };
  node.element = shape(
    "g",
    { class: `node ${node.inside ? "workflow" : node.kind}`, "data-name": name, transform: `translate(${x} ${y})` },
    shape("title", {}, `${nameOf(name)} (${node.inside ? "workflow" : node.kind}${join})`),
    node.hasItems && shape("rect", { ...box, class: "copies", transform: "translate(4 4)" }),
    shape("rect", box),
    node.inside && shape("path", { class: "sides", d: `M${box.x + 6} ${box.y}v${HEIGHT}M${-box.x - 6} ${box.y}v${HEIGHT}` }),
    shape("text", { class: "name" }, node.caption),
    node.note,
    shape("g", { class: "mark" }, shape("circle", { cx: width / 2 - 3, cy: 2 - HEIGHT / 2, r: 8 }), node.mark),
  );
  return node.element;
}

function drawEdge(edge, nodes) {
  const { tip } = edge;
  edge.name = `${nodes[edge.from].name} → ${nodes[edge.to].name}`;
  edge.shown = `${nameOf(nodes[edge.from].name)} → ${nameOf(nodes[edge.to].name)}`;
  edge.element = shape(
    "g",
    { class: `edge ${edge.optional ? "optional" : ""} ${edge.repeat ? "repeat" : ""}`, "data-name": edge.name },
    shape("title", {}, edge.said ? `${edge.shown}: ${edge.said}` : edge.shown),
    shape("path", { class: "line", d: edge.path }),
    shape("path", { d: "M0 0L-8 -4V4Z", transform: `translate(${tip.x} ${tip.y}) rotate(${tip.angle})` }),
  );
  return edge.element;
}

const drawCaption = ({ caption, middle, repeat }) =>
  shape("text", repeat ? { class: "caption beside", dx: 7, ...middle } : { class: "caption", ...middle }, caption);

/** One runner's drawing. Its `parts` are its picture, and a frame for each member that is a workflow. */
function drawRunner(runner) {
  const { kind, nodes, edges } = readShape(runner);
  arrange({ kind, nodes, edges });
  const xs = [
    ...nodes.flatMap(({ x, width }) => [x - width / 2, x + width / 2]),
    ...edges.flatMap((edge) => edge.links?.map((link) => link.end) ?? edge.reach ?? []),
    // A loop's caption stands to the right of its edge, at about 6 pixels a letter.
    ...edges.filter((edge) => edge.repeat).map(({ middle, caption }) => middle.x + 6 * caption.length),
  ];
  const half = Math.max(...xs.map(Math.abs)) + MARGIN;
  const height = Math.max(...nodes.map(({ y }) => y)) + HEIGHT + 2 * MARGIN;
  const picture = shape(
    "svg",
    { role: "img", viewBox: `${-half} ${-HEIGHT / 2 - MARGIN} ${2 * half} ${height}` },
    ...edges.map((edge) => drawEdge(edge, nodes)),
    ...edges.filter((edge) => edge.caption).map(drawCaption),
    ...nodes.map(drawNode),
  );
  // It shrinks a little to fit, and scrolls past that.
  Object.assign(picture.style, { maxWidth: `${2 * half}px`, minWidth: `${1.5 * half}px` });
  const frames = nodes.filter((node) => node.inside).map((node) => {
    node.drawing = drawRunner(node.inside);
    const heading = element("p", { class: "row" }, element("b", {}, `Inside ${nameOf(node.name)}`), element("span", { class: "figures" }, KINDS[node.inside.kind]));
    return element("div", { class: "inside", "data-name": node.name }, heading, ...node.drawing.parts);
  });
  return { kind, nodes, edges, picture, parts: [picture, ...frames] };
}

export function draw(runner) {
  drawing = drawRunner(runner);
  const { kind, edges, parts } = drawing;
  byId("topology").replaceChildren(...parts);
  byId("kind").textContent = KINDS[kind] ?? "Workflow";
  const key = (state, text) => element("span", { class: state }, text);
  byId("legend").replaceChildren(
    edges.length ? key("taken", "this turn") : "",
    kind === "handoff" ? key("earlier", "earlier") : "",
  );
}

/** How far a node has come: its pass, its items, or who is at work inside it. */
function noteOn({ hasItems }, stages, loop) {
  const { pass, items, status } = stages.findLast(({ item }) => item === undefined) ?? {};
  const own = stages.filter((stage) => stage.item !== undefined && stage.pass === pass);
  const done = own.filter((stage) => stage.status === "completed").length;
  const nested = stages.flatMap(({ runs }) => [...runs.values()].flat());
  const inside = nested.findLast((stage) => stage.status === "running");
  const notes = [
    pass && !["skipped", "blocked"].includes(status) && `pass ${pass}`,
    loop?.hitBound && "at bound",
    hasItems && own.length > 0 && `${done} of ${items ?? own.length}`,
    inside && `› ${nameOf(inside.name)}`,
  ];
  return notes.filter(Boolean).join(" · ");
}

/** The names of the edges that one run took. Only a graph's and a handoff's are reported one by one. */
function edgesTaken(kind, stages) {
  const isInOrder = kind === "group_chat" || kind === "sequence";
  const hasBegun = (stage) => stage && stage.status !== "blocked" && (stage.status !== "pending" || stage.durationMs > 0);
  const nextOf = (stage, at) => (isInOrder && hasBegun(stages[at + 1]) ? [stages[at + 1].name] : stage.next);
  return stages.flatMap((stage, at) => nextOf(stage, at).map((to) => `${stage.name} → ${to}`));
}

/** `runs` are the stages of each run of this runner: it has one for each item, if it stands in a list. */
function lightRuns({ kind, nodes, edges, picture }, runs, transfers = [], loops = []) {
  const taken = new Set(runs.flatMap((stages) => edgesTaken(kind, stages)));
  const earlier = new Set(transfers.map(([from, to]) => `${from} → ${to}`));
  const speaker = kind === "handoff" ? runs.at(-1)?.at(-1)?.name : null;
  for (const node of nodes) {
    const { name, element, mark, note, width } = node;
    const own = runs.map((stages) => stages.filter((stage) => stage.name === name));
    const statuses = own.flatMap((stages) => stages.findLast(({ item }) => item === undefined)?.status ?? []);
    const status = URGENT.find((urgent) => statuses.includes(urgent)) ?? statuses.at(-1) ?? "idle";
    const done = statuses.filter((status) => status === "completed").length;
    node.said = runs.length > 1 ? `${done} of ${runs.length}` : noteOn(node, own.flat(), loops.find(({ target }) => target === name));
    note.textContent = shorten(node.said, Math.floor(width / 5));
    element.classList.toggle("noted", node.said !== "");
    element.dataset.status = status;
    element.classList.toggle("speaker", name === speaker);
    mark.textContent = MARKS[status] ?? "";
    mark.parentNode.classList.toggle("shown", status in MARKS);
    const inLastPass = (stages) => stages.filter(({ pass }) => pass === stages.at(-1).pass);
    if (node.drawing) lightRuns(node.drawing, own.flatMap(inLastPass).flatMap((stage) => [...stage.runs.values()]));
  }
  for (const { name, element } of edges) {
    element.dataset.state = taken.has(name) ? "taken" : earlier.has(name) ? "earlier" : "idle";
  }
  const members = nodes.map(({ name, element, said }) => `${nameOf(name)} ${element.dataset.status} ${said}`.trim());
  const ways = edges.map(({ shown, element, caption }) => `${shown} ${caption ? `(${caption}) ` : ""}${element.dataset.state}`);
  picture.setAttribute("aria-label", [...members, ...ways].join(", ").replaceAll("→", "to").replaceAll("blocked", "did not run"));
}

/** `stages` and `loops` are the latest turn's, and `transfers` the whole conversation's. */
export const light = (stages, transfers, loops) => lightRuns(drawing, [stages], transfers, loops);
