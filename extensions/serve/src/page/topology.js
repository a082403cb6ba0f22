// Draws the hosted runner, and lights up what runs and the edges that were taken.

import { byId, element, shape } from "./dom.js";
import { HEIGHT, inColumn, inRows, longestPaths, shortestPaths } from "./layout.js";

const KINDS = {
  agent: "Single agent",
  handoff: "Handoffs",
  group_chat: "Group chat",
  sequence: "Sequence",
  graph: "Graph",
};
const MARKS = { completed: "✓", failed: "✕", paused: "!", skipped: "–", cancelled: "–" };
const MARGIN = 10;

let [kind, nodes, edges, picture] = ["", [], [], null];

const shorten = (text, most) => {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
};

function readShape(runner) {
  const ruler = element("canvas").getContext("2d");
  ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;
  kind = runner.kind;
  nodes = runner.nodes.map((node) => {
    const caption = shorten(node.name, 30);
    return { ...node, caption, width: Math.max(72, ruler.measureText(caption).width + 28) };
  });
  edges = nodes.flatMap((node, from) =>
    (node.edges ?? []).map(({ target, label, otherwise, optional }) => {
      const said = label ?? (otherwise ? "otherwise" : "");
      return { from, to: target, optional, said, caption: kind === "graph" && shorten(said, 16) };
    }),
  );
  if (kind === "group_chat" && nodes.length > 1) {
    edges = nodes.map((_, from) => ({ from, to: (from + 1) % nodes.length }));
  }
}

function arrange() {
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
  node.element = shape(
    "g",
    { class: `node ${node.kind}`, "data-name": name, transform: `translate(${x} ${y})` },
    shape("title", {}, `${name} (${node.kind}${join})`),
    shape("rect", { x: -width / 2, y: -HEIGHT / 2, width, height: HEIGHT, rx: node.kind === "agent" ? 10 : 2 }),
    shape("text", {}, node.caption),
    shape("g", { class: "mark" }, shape("circle", { cx: width / 2 - 3, cy: 2 - HEIGHT / 2, r: 8 }), node.mark),
  );
  return node.element;
}

function drawEdge(edge) {
  const { tip } = edge;
  edge.name = `${nodes[edge.from].name} → ${nodes[edge.to].name}`;
  edge.element = shape(
    "g",
    { class: edge.optional ? "edge optional" : "edge", "data-name": edge.name },
    shape("title", {}, edge.said ? `${edge.name}: ${edge.said}` : edge.name),
    shape("path", { class: "line", d: edge.path }),
    shape("path", { d: "M0 0L-8 -4V4Z", transform: `translate(${tip.x} ${tip.y}) rotate(${tip.angle})` }),
  );
  return edge.element;
}

export function draw(runner) {
  readShape(runner);
  arrange();
  const xs = [
    ...nodes.flatMap(({ x, width }) => [x - width / 2, x + width / 2]),
    ...edges.flatMap((edge) => edge.links?.map((link) => link.end) ?? edge.reach ?? []),
  ];
  const half = Math.max(...xs.map(Math.abs)) + MARGIN;
  const height = Math.max(...nodes.map(({ y }) => y)) + HEIGHT + 2 * MARGIN;
  picture = shape(
    "svg",
    { role: "img", viewBox: `${-half} ${-HEIGHT / 2 - MARGIN} ${2 * half} ${height}` },
    ...edges.map(drawEdge),
    ...edges.map((edge) => edge.caption && shape("text", { class: "caption", ...edge.middle }, edge.caption)),
    ...nodes.map(drawNode),
  );
  // It shrinks a little to fit, and scrolls past that.
  Object.assign(picture.style, { maxWidth: `${2 * half}px`, minWidth: `${1.5 * half}px` });
  byId("topology").replaceChildren(picture);
  byId("kind").textContent = KINDS[kind] ?? "Workflow";
  const key = (state, text) => element("span", { class: state }, text);
  byId("legend").replaceChildren(
    edges.length ? key("taken", "this turn") : "",
    kind === "handoff" ? key("earlier", "earlier") : "",
  );
}

/** `stages` are the latest turn's, and `transfers` the whole conversation's. */
export function light(stages, transfers) {
  const statuses = new Map(stages.map(({ name, status }) => [name, status]));
  const nextOf = (stage, index) => (kind === "group_chat" ? [stages[index + 1]?.name] : stage.next);
  const taken = new Set(stages.flatMap((stage, at) => nextOf(stage, at).map((to) => `${stage.name} → ${to}`)));
  const earlier = new Set(transfers.map(([from, to]) => `${from} → ${to}`));
  const speaker = kind === "handoff" ? stages.at(-1)?.name : null;
  for (const { name, element, mark } of nodes) {
    element.dataset.status = statuses.get(name) ?? "idle";
    element.classList.toggle("speaker", name === speaker);
    mark.textContent = MARKS[statuses.get(name)] ?? "";
    mark.parentNode.classList.toggle("shown", statuses.get(name) in MARKS);
  }
  for (const { name, element } of edges) {
    element.dataset.state = taken.has(name) ? "taken" : earlier.has(name) ? "earlier" : "idle";
  }
  const members = nodes.map(({ name }) => `${name} ${statuses.get(name) ?? "idle"}`);
  const ways = edges.map(({ name, element }) => `${name} ${element.dataset.state}`);
  picture.setAttribute("aria-label", [...members, ...ways].join(", ").replaceAll("→", "to"));
}
