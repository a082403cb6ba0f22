// Places a shape's nodes and routes its edges. Nodes are `{width}`, and edges `{from, to}` by index.
// Each layout adds `x` and `y` (the centre) to nodes, and `path`, `tip` and `middle` to edges.

export const HEIGHT = 34;
const GAP = 22;
const ARROW = 6;
/** The room beside a node for an edge to itself, with its caption. */
const EAR = 84;

/** The place of the `index`th of `count` things that are spread around 0. */
const spread = (index, count, step) => (index - (count - 1) / 2) * step;

/** Each node's row in a graph: one below the lowest of its sources. Only `repeat` edges make cycles. */
export function longestPaths(nodes, allEdges) {
  const edges = allEdges.filter((edge) => !edge.repeat);
  const rows = nodes.map(() => 0);
  const waiting = nodes.map((_, node) => edges.filter(({ to }) => to === node).length);
  const ready = [...nodes.keys()].filter((node) => waiting[node] === 0);
  for (const node of ready) {
    for (const { to } of edges.filter(({ from }) => from === node)) {
      rows[to] = Math.max(rows[to], rows[node] + 1);
      if (--waiting[to] === 0) ready.push(to);
    }
  }
  return rows;
}

/** Each node's distance from the entry. */
export function shortestPaths(nodes, edges) {
  const rows = new Map([[0, 0]]);
  for (const [node, row] of rows) {
    for (const { from, to } of edges) if (from === node && !rows.has(to)) rows.set(to, row + 1);
  }
  return nodes.map((_, node) => rows.get(node) ?? 0);
}

/** Rows from the top down. An edge that passes a row takes a narrow place in it. */
export function inRows(nodes, allEdges, rowOf) {
  const edges = allEdges.filter(({ from, to }) => from !== to);
  const ears = allEdges.filter(({ from, to }) => from === to);
  for (const { from } of ears) nodes[from].beside = EAR;
  const rows = [];
  const place = (row, item) => (rows[row] ??= []).push(Object.assign(item, { up: [], down: [] }));
  nodes.forEach((node, index) => place(rowOf[index], node));
  for (const edge of edges) {
    edge.rises = rowOf[edge.from] > rowOf[edge.to];
    const [upper, lower] = edge.rises ? [edge.to, edge.from] : [edge.from, edge.to];
    const stops = [nodes[upper]];
    for (let row = rowOf[upper] + 1; row < rowOf[lower]; row += 1) {
      stops.push({ width: 8 });
      place(row, stops.at(-1));
    }
    stops.push(nodes[lower]);
    edge.links = stops.slice(1).map((below, index) => ({ above: stops[index], below }));
    for (const link of edge.links) {
      link.above.down.push(link);
      link.below.up.push(link);
    }
  }
  for (const node of nodes) {
    const ports = Math.max(node.up.length, node.down.length);
    node.width = Math.max(node.width, Math.min(ports * 24, 200));
  }
  const step = HEIGHT + (edges.some((edge) => edge.rises) ? 66 : edges.some((edge) => edge.caption) ? 48 : 36);
  rows.forEach((row, depth) => {
    const pull = ({ up }) => up.reduce((sum, link) => sum + link.above.x, 0) / (up.length || 1);
    row.sort((a, b) => pull(a) - pull(b));
    let left = -row.reduce((sum, item) => sum + item.width + (item.beside ?? 0) + GAP, -GAP) / 2;
    for (const item of row) {
      Object.assign(item, { x: left + item.width / 2, y: depth * step });
      left += item.width + (item.beside ?? 0) + GAP;
    }
  });
  for (const item of rows.flat()) {
    for (const [links, other, end] of [[item.down, "below", "start"], [item.up, "above", "end"]]) {
      const room = Math.min(20, (item.width * 0.8) / links.length);
      links.sort((a, b) => a[other].x - b[other].x);
      links.forEach((link, index) => (link[end] = item.x + spread(index, links.length, room)));
    }
  }
  edges.forEach(routeThroughRows);
  for (const ear of ears) {
    const [x, y] = [nodes[ear.from].x + nodes[ear.from].width / 2, nodes[ear.from].y];
    ear.path = `M${x} ${y + 9}C${x + 30} ${y + 14} ${x + 30} ${y - 9} ${x + ARROW} ${y - 9}`;
    Object.assign(ear, { tip: { x, y: y - 9, angle: 180 }, middle: { x: x + 22, y } });
  }
}

function routeThroughRows(edge) {
  const { links, rises } = edge;
  const pieces = links.map(({ above, below, start, end }, index) => {
    const top = above.y + HEIGHT / 2 + (rises && index === 0 ? ARROW : 0);
    const bottom = below.y - HEIGHT / 2 - (!rises && index === links.length - 1 ? ARROW : 0);
    const y = (top + bottom) / 2;
    edge.middle ??= { x: start + (end - start) * 0.7, y: y + (rises ? -12 : 3) };
    return `${index ? "L" : "M"}${start} ${top}C${start} ${y} ${end} ${y} ${end} ${bottom}`;
  });
  edge.path = pieces.join("");
  edge.tip = rises
    ? { x: links[0].start, y: links[0].above.y + HEIGHT / 2, angle: -90 }
    : { x: links.at(-1).end, y: links.at(-1).below.y - HEIGHT / 2, angle: 90 };
}

/** One column, which suits any cycles: edges that skip ahead pass on the right, and back on the left. */
export function inColumn(nodes, edges) {
  const width = Math.max(...nodes.map((node) => node.width));
  nodes.forEach((node, index) => Object.assign(node, { width, x: 0, y: index * (HEIGHT + 24) }));
  const span = ({ from, to }) => Math.abs(from - to);
  for (const edge of edges.filter((edge) => span(edge) === 1)) {
    const down = Math.sign(edge.to - edge.from);
    const isTwoWay = edges.some(({ from, to }) => from === edge.to && to === edge.from);
    const [x, y] = [isTwoWay ? down * 10 : 0, nodes[edge.to].y - (down * HEIGHT) / 2];
    edge.path = `M${x} ${nodes[edge.from].y + (down * HEIGHT) / 2}V${y - down * ARROW}`;
    edge.tip = { x, y, angle: down * 90 };
  }
  for (const side of [1, -1]) {
    const arcs = edges.filter((edge) => span(edge) !== 1 && edge.to > edge.from === side > 0);
    routeArcs(nodes, arcs.sort((a, b) => span(a) - span(b)), side);
  }
}

/** Gives each arc, shortest first, the innermost lane that is free. */
function routeArcs(nodes, arcs, side) {
  const ends = ({ from, to }) => [Math.min(from, to), Math.max(from, to)];
  const overlap = (a, b) => ends(a)[0] < ends(b)[1] && ends(b)[0] < ends(a)[1];
  for (const arc of arcs) {
    let lane = 0;
    while (arcs.some((other) => other.lane === lane && overlap(arc, other))) lane += 1;
    arc.lane = lane;
  }
  const port = (arc, node) => {
    const order = (other) => (other.from + other.to > 2 * node ? 1e6 - other.lane : other.lane);
    const here = arcs.filter(({ from, to }) => from === node || to === node);
    const index = here.sort((a, b) => order(a) - order(b)).indexOf(arc);
    return nodes[node].y + spread(index, here.length, Math.min(9, 27 / here.length));
  };
  for (const arc of arcs) {
    const x = (side * nodes[0].width) / 2;
    const far = x + side * (26 + arc.lane * 16);
    const [start, end] = [port(arc, arc.from), port(arc, arc.to)];
    const [corner, bend] = [far - side * 14, Math.sign(end - start) * 14];
    arc.path =
      `M${x} ${start}H${corner}Q${far} ${start} ${far} ${start + bend}` +
      `V${end - bend}Q${far} ${end} ${corner} ${end}H${x + side * ARROW}`;
    arc.tip = { x, y: end, angle: side > 0 ? 180 : 0 };
    arc.reach = far;
  }
}
