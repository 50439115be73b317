// Draws a layout as SVG.

const CHARACTER = 7.25; // The width of one, in the labels' monospaced font.
const DROP = 15; // How far below its row's centre an invalidation runs.

const arrowDown = (x, y) => `M${x - 3.5},${y - 6}h7l-3.5,6z`;
const arrowLeft = (x, y) => `M${x + 7},${y - 3.5}v7l-7,-3.5z`;
const cross = (x, y) => `M${x - 3},${y - 3}l6,6m0,-6l-6,6`;
const dot = (x, y) => `M${x - 2.75},${y}a2.75,2.75 0 1 0 5.5,0a2.75,2.75 0 1 0 -5.5,0`;

/** `state` has the `selected` item, the `matches` of a search, and select() and toggle(). */
function drawGraph(graph, layout, state) {
  const { selected } = state;
  const lit = selected ? edgesAround(selected) : [];
  const cached = selected?.cached ?? [];
  const near = new Set([...lit, ...cached].flatMap((edge) => [edge.from, edge.to]).map((n) => layout.placeOf.get(n)));
  const own = new Set((selected ? (selected.nodes ?? [selected]) : []).map((n) => layout.placeOf.get(n)));
  const found = new Set(state.matches.map((item) => layout.placeOf.get(item) ?? item));
  const classesOf = (place) => [
    own.has(place) && "selected",
    near.has(place) && "near",
    (found.has(place) || found.has(place.lane)) && "match",
  ];
  const guide = ([lane, x]) =>
    svg("path.guide", { d: `M${x},0V${layout.height}`, class: [lane === selected && "selected"] });
  const scale = {
    pass: most(graph.passes, (pass) => pass.seconds),
    group: graph.seconds + sum(graph.stages, (stage) => (stage.passes.length ? 0 : stage.seconds)),
  };
  const links = linksOf(graph.edges.filter((edge) => edge.kind !== "order"), layout);
  const direct = new Set(links.filter((one) => one.to === one.from.row).map((one) => one.from));
  return svg(
    "g",
    { class: [selected && (!selected.ordinal || lit.length) && "focused"] },
    [...layout.laneX].map(guide),
    layout.frames.map(drawFrame),
    drawOrder(layout),
    svg("g.links", drawLinks(links)),
    layout.rows.filter(({ item }) => item.cut).map((row) => drawCut(row, layout, state)),
    svg("g.cached", drawLinks(linksOf(cached, layout))),
    svg("g.lit", drawLinks(linksOf(lit, layout))),
    layout.rows.map((row) => drawRow(row, graph, scale[row.item.kind], classesOf(row), state)),
    layout.marks.map((mark) => drawMark(mark, graph, direct.has(mark), classesOf(mark), state)),
  );
}

/** For a pass, this includes what the analyses that it has computed need in their turn. */
function edgesAround(item) {
  const indirect = (item.computes ?? []).flatMap((node) => ofKind(node.inputs, "requires"));
  return [...item.inputs, ...item.outputs, ...indirect];
}

function drawFrame({ item, left, right, top, bottom }) {
  const box = { x: left, y: top, width: right - left, height: bottom - top, rx: 7 };
  return svg("rect.frame", { ...box, "data-scope": item.scope });
}

/** An arrow into an open group ends at its frame, as does one out of it. */
function drawOrder({ rows }) {
  const x = LAYOUT.margin + LAYOUT.column / 2;
  const entered = rows.filter((_, n) => n && !rows[n - 1].open);
  return edgeGroup(
    "order",
    entered.map((row) => `M${x},${row.top - LAYOUT.gap * (row.item.cut ? 2 : 1)}V${row.top - 5}`),
    entered.map((row) => arrowDown(x, row.top)),
  );
}

/** A line above a stage that had to be cut from the one before it, and the edges that forced that. */
function drawCut({ item, left, top }, layout, state) {
  const { analysis, culprit, why, edges } = item.cut;
  const y = top - LAYOUT.gap - 1;
  const onclick = () => state.select(item);
  const tip = () => ["The stage is cut here", analysis && `${culprit?.label} invalidates ${analysis}`, sentence(why)];
  const start = LAYOUT.margin + LAYOUT.column / 2 + 12;
  return svg(
    "g.cut",
    drawLinks(linksOf(edges, layout)),
    svg(
      "g",
      { role: "button", tabindex: -1, onclick, tip },
      svg("path.scissors", { d: `M${left},${y}H${start - 24}` }),
      svg("text", { x: start, y }, shortened(analysis ? `cut for ${analysis}` : culprit ? `cut after ${culprit.label}` : "cut", 34)),
    ),
  );
}

function edgeGroup(kind, lines, heads, extra) {
  const paths = [svg("path.line", { d: lines.join("") }), svg("path.head", { d: heads.join("") })];
  return lines.length ? svg("g.edge", { class: [kind] }, paths, extra) : null;
}

/** Edges that share a pass share a line along its row, and those that share a mark, its lane. */
function drawLinks(links) {
  const requires = ofKind(links, "requires");
  const invalidates = ofKind(links, "invalidates");
  const toPasses = requires.filter(({ to }) => !to.lane);
  const byUser = [...groupBy(toPasses, ({ to }) => to)];
  const lives = [...groupBy(requires, ({ from }) => from)].map(
    ([mark, own]) => `M${mark.x},${mark.y}V${most(own, ({ to }) => to.y)}`,
  );
  const along = byUser.map(([row, own]) => `M${most(own, ({ from }) => from.x)},${row.y}H${row.right + 6}`);
  const arcs = requires
    .filter(({ to }) => to.lane)
    .map(({ from, to }) => {
      const rise = Math.min(26, 10 + Math.abs(to.x - from.x) / 8);
      return `M${from.x},${to.y}Q${(from.x + to.x) / 2},${to.y - rise} ${to.x},${to.y}`;
    });

  const out = [...groupBy(invalidates, ({ from }) => from)].map(
    ([row, own]) =>
      `M${row.right},${row.y + 6}h8l${DROP - 6},${DROP - 6}H${most(own, ({ to }) => to.x)}`,
  );
  const byTarget = [...groupBy(invalidates, ({ to }) => to)];
  const down = byTarget.map(([mark, own]) => {
    const first = Math.min(...own.map(({ from }) => from.y));
    return `M${mark.x},${mark.y - mark.radius}V${first + DROP}`;
  });
  return [
    edgeGroup(
      "invalidates",
      [...out, ...down],
      byTarget.map(([mark]) => arrowDown(mark.x, mark.y - mark.radius)),
      svg("path.cross", { d: invalidates.map(({ from, to }) => cross(to.x, from.y + DROP)).join("") }),
    ),
    edgeGroup(
      "requires",
      along.concat(lives),
      [...byUser.map(([row]) => arrowLeft(row.right, row.y)), ...toPasses.map(({ from, to }) => dot(from.x, to.y))],
      [svg("path.life", { d: lives.join("") }), svg("path.arc", { d: arcs.join("") })],
    ),
  ];
}

function drawRow(row, graph, fullScale, classes, state) {
  const { item, left, right, top, bottom, y } = row;
  const isPass = item.kind === "pass";
  const box = { x: left, y: top, width: right - left, height: bottom - top, rx: isPass ? 4 : 7 };
  const idle = graph.recorded && isPass && !item.runs;
  const none = graph.recorded && (item.passes?.length === 0 ? !item.ran.some((way) => way.parts) : (item.passes ?? [item]).every((pass) => !pass.runs));
  const aside = none ? whyNotRun(item, graph) : graph.recorded ? duration(item.seconds) : !isPass && counted(item.passes.length, "pass", "passes");
  const chip = item.ordinal && chipOf(item);
  const [chipWidth, chipEnd] = [chip ? 12 + 6.2 * chip.text.length : 0, right - 72];
  const start = left + (isPass ? 9 : 22);
  const room = chip ? Math.floor((chipEnd - chipWidth - start - 4) / CHARACTER) : Math.floor((right - start - 14) / CHARACTER) - (aside ? aside.length : 0);
  const [label, rest] = isPass ? passLabel(item) : groupLabel(item, row.open);
  const folds = item.children?.length > 0;
  const explain = (event) => {
    event.stopPropagation();
    state.select(item);
  };
  const heat = !row.open && item.seconds > 0 && (box.width * item.seconds) / fullScale;
  return svg(
    "g.row",
    {
      class: [isPass ? "pass" : "group", item.ordinal && "stage", row.open && "open", idle && "idle", ...classes],
      "data-scope": item.scope,
      "data-name": isPass && item.name,
      "data-key": item.id,
      "aria-expanded": folds && String(row.open),
      ...asButton(null, () => (folds ? state.toggle(item) : state.select(item))),
      tip: () => (isPass ? passTip(item, graph) : groupTip(item, graph, row.open)),
    },
    svg("rect.box", box),
    heat && svg("rect.heat", { ...box, width: heat }),
    folds && svg("path.chevron", { d: row.open ? `M${left + 8},${y - 2}l4,4l4,-4` : `M${left + 10},${y - 4}l4,4l-4,4` }),
    svg(
      "text",
      { x: start, y },
      svg("tspan.name", shortened(label, room)),
      room - label.length > 4 && svg("tspan.rest", shortened(rest, room - label.length)),
    ),
    aside && svg("text.aside", { x: right - 8, y }, aside),
    chip &&
      svg(
        "g.how",
        { class: [chip.kind], onclick: explain, tip: () => [...placementLines(item), "Click for more"] },
        svg("rect", { x: chipEnd - chipWidth, y: y - 8.5, width: chipWidth, height: 17, rx: 8.5 }),
        svg("text", { x: chipEnd - chipWidth / 2, y }, chip.text),
      ),
  );
}

function passLabel(pass) {
  const parameters = pass.text.slice(pass.label.length).replace(/^<>$/, "");
  return [pass.label, pass.python ? ` (Python)${parameters}` : parameters];
}

function groupLabel(group, open) {
  const adaptors = group.labels.join(" › ");
  // A folded group is best known by its costliest passes.
  const names = new Set(descending(group.passes, (pass) => pass.seconds ?? 0).map((p) => p.label));
  const inside = open ? "" : ` ${[...names].join(", ")}`;
  if (!group.ordinal) return [adaptors, inside];
  const title = `${group.ordinal} ${group.scope}`;
  if (!open) return [title, inside];
  const telling = group.labels.filter((label) => !SCOPES.includes(label)).join(" › ");
  return [title, telling.startsWith(`${group.scope}<`) ? telling.slice(group.scope.length) : ` ${telling}`];
}

function passTip(pass, graph) {
  return [
    pass.text,
    `${pass.scope} pass, in stage ${pass.stage + 1}`,
    graph.recorded && pass.runs > 0 && `${duration(pass.seconds)} by the clock; changed IR in ${integer(pass.changes)} of ${counted(pass.runs, "run")}`,
    ...(pass.ran ?? []).map(wayInWords),
  ];
}

function groupTip(group, graph, open) {
  const size = group.passes.length ? counted(group.passes.length, "pass", "passes") : "code generation";
  return [
    group.ordinal ? `Stage ${group.ordinal}: ${group.scope}` : group.labels.join(" › "),
    group.seconds ? `${size}, ${duration(group.seconds)} by the clock` : size,
    group.children.length > 0 && (open ? "Click to fold" : "Click to unfold"),
  ];
}

function drawMark(mark, graph, direct, classes, state) {
  const { nodes, lane, x, y, radius } = mark;
  const [first] = nodes;
  const merged = nodes.length > 1;
  const tip = () => [
    merged ? lane.name : first.label,
    merged ? `computed for ${nodes.length} passes in this group` : `computed for ${first.at.label}`,
    graph.recorded && costOf(sum(nodes, (node) => node.count), mark.seconds),
  ];
  return svg(
    "g.analysis",
    {
      class: [!direct && "indirect", lane.scope === "program" && "program", ...classes],
      "data-name": lane.name,
      ...asButton(first.label, () => state.select(merged ? lane : first)),
      tip,
    },
    svg("circle.target", { cx: x, cy: y, r: 11 }),
    svg("circle.disc", { cx: x, cy: y, r: radius }),
    merged && svg("text", { x, y }, String(nodes.length)),
  );
}

/** Long names of analyses tend to differ at their ends. */
const laneLabel = (name) => (name.length > 19 ? `${name.slice(0, 7)}…${name.slice(-10)}` : name);

/** The lanes' names, which stay in sight above the drawing. Gives [x, element] for each. */
function drawLaneNames(layout, state) {
  const { selected, matches } = state;
  const edges = selected ? [...edgesAround(selected), ...(selected.cached ?? [])] : [];
  const near = new Set(edges.flatMap(({ from, to }) => [from.lane, to.lane]));
  return [...layout.laneX].map(([lane, x]) => {
    const classes = [
      (lane === selected || lane === selected?.lane) && "selected",
      near.has(lane) && "near",
      matches.includes(lane) && "match",
      lane.scope === "program" && "program",
    ];
    const tip = () => [lane.name, `${lane.scope} analysis`, `computed in ${counted(lane.nodes.length, "place")}`];
    const about = { class: classes, "data-name": lane.name, tip, ...asButton(lane.name, () => state.select(lane)) };
    return [x, svg("text.lane", about, laneLabel(lane.name))];
  });
}

function drawLegend(graph) {
  const entry = (label, ...shapes) =>
    html("span", svg("svg", { width: 26, height: 18 }, shapes), label);
  const disc = (kind) => svg("g.analysis", { class: [kind] }, svg("circle.disc", { cx: 16, cy: 9, r: 5.5 }));
  const edge = (kind, extra) => edgeGroup(kind, ["M26,9H6"], [arrowLeft(0, 9)], extra);
  const box = svg("rect.box", { x: 1, y: 2, width: 24, height: 14, rx: 3 });
  return html(
    "div.legend",
    entry("pass", svg("g.row", { "data-scope": "function" }, box)),
    entry("analysis", disc()),
    entry("for another analysis", disc("indirect")),
    graph.lanes.some((lane) => lane.scope === "program") && entry("program analysis", disc("program")),
    entry("order", edge("order")),
    entry("requires", edge("requires")),
    entry("invalidates", edge("invalidates", svg("path.cross", { d: cross(21, 9) }))),
  );
}
