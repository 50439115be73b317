// Places the graph. Time runs down: each pass has a row, and each analysis a lane to its right.
// So an analysis reads like a live range, and no edge needs more than one bend.

const WIDTHS = innerWidth > 0 && innerWidth <= 900 ? { column: 340, lane: 20, firstLane: 384 } : { column: 432, lane: 25, firstLane: 486 };
const LAYOUT = { margin: 14, indent: 9, box: 23, gap: 11, ...WIDTHS };

/** A folded group takes one row, and the nodes of a lane that share a row become one mark. */
function layOut(graph, stages, folded) {
  const { margin, column, indent, box, gap, lane, firstLane } = LAYOUT;
  const [rows, frames, placeOf] = [[], [], new Map()];
  let top = margin;

  function place(item, depth) {
    const [left, right] = [margin + depth * indent, margin + column - depth * 5];
    const open = item.children?.length > 0 && !folded.has(item);
    const height = item.ordinal ? box + 4 : box;
    const row = { item, open, left, right, top, bottom: top + height, y: top + height / 2 };
    rows.push(row);
    if (item.ordinal) placeOf.set(item, row);
    top = row.bottom + (open ? 3 : gap);
    if (!open) return (item.passes ?? [item]).forEach((pass) => placeOf.set(pass, row));
    const frame = { item, left, right, top: row.top };
    frames.push(frame);
    for (const child of item.children) place(child, depth + 1);
    top += 6;
    frame.bottom = top - gap;
  }
  for (const stage of stages) {
    if (stage.cut) top += gap; // Room for the line that marks it.
    place(stage, 0);
  }

  const laneX = new Map(graph.lanes.map((one, n) => [one, firstLane + n * lane]));
  const costliest = most(graph.analyses, (node) => node.seconds);
  const marks = graph.lanes.flatMap((one) =>
    [...groupBy(one.nodes, (node) => placeOf.get(node.at))].map(([row, nodes]) => {
      const seconds = sum(nodes, (node) => node.seconds);
      const weight = costliest ? Math.min(1, Math.sqrt(seconds / costliest)) : 0.4;
      const radius = nodes.length > 1 ? 9 : 4 + 5 * weight;
      const mark = { lane: one, row, nodes, seconds, radius, x: laneX.get(one), y: row.y };
      for (const node of nodes) placeOf.set(node, mark);
      return mark;
    }),
  );
  const width = firstLane + graph.lanes.length * lane + 60;
  return { rows, frames, marks, laneX, placeOf, width, height: top + margin };
}

/** The distinct lines that these edges come to, once folding has merged their ends. */
function linksOf(edges, { placeOf }) {
  const links = [];
  for (const [from, own] of groupBy(edges, (edge) => placeOf.get(edge.from))) {
    for (const [to, [{ kind }]] of groupBy(own, (edge) => placeOf.get(edge.to))) {
      const insideFold = from === to || (kind === "invalidates" && from === to.row);
      if (!insideFold) links.push({ kind, from, to });
    }
  }
  return links;
}
