// The Compare tab: two graphs side by side, with their passes aligned.

function compareView(report, place) {
  const graphs = report.allGraphs;
  if (graphs.length < 2) {
    const example = code("graphpm graph -O2 --compare 'default<O3>' -o FILE.html");
    return { element: emptyState("There is one pipeline here", "To compare two, run ", example, ".") };
  }
  const pair = graphs.slice(-2).map((usual, n) => graphs[place.number(`side${n}`)] ?? usual);
  const [body, panel, tally] = [html("div.pairs", { tabindex: 0 }), html("aside.panel"), html("span.heading")];

  function draw() {
    const rows = pairPasses(...pair);
    const count = (change) => rows.filter((row) => row.change === change).length;
    const drawRow = (row) => pairRow(row, (pass) => place.go("graph", placeInGraph(report, pass)));
    const differs = rows.some((row) => row.change);
    setChildren(
      tally,
      html("span.added", `${integer(count("added"))} added`),
      html("span.removed", `${integer(count("removed"))} removed`),
      html("span.altered", `${integer(count("options"))} with other options`),
      html("span.rewired", `${integer(count("edges"))} with other edges`),
    );
    setChildren(body, place.get("all") || !differs ? rows.map(drawRow) : withContext(rows, (row) => row.change, drawRow, "passes in common", 2));
    setChildren(panel, comparePanel(...pair, differs));
  }

  const side = (label, n) =>
    chooser(label, graphs, pair[n], graphName, (graph) => {
      pair[n] = graph;
      place.push({ [`side${n}`]: graphs.indexOf(graph) });
      draw();
    });
  const all = checkbox("Show every pass", false, draw, [place, "all"]);
  draw();
  const toolbar = html("div.toolbar", tally, html("span.spacer"), all);
  const sides = html("div.sides", side("First pipeline", 0), side("Second pipeline", 1));
  return { element: html("div.split.compare", html("div.fill", toolbar, sides, body), panel) };
}

/** Rows of {left, right, change}. A planned graph's edges say nothing of a recorded one's. */
function pairPasses(first, second) {
  const keys = (graph) => graph.passes.map((pass) => `${pass.scope} ${pass.label}`);
  const comparable = first.recorded === second.recorded;
  const nest = (pass) => pass.within.join(" › ");
  const edges = (pass) => edgeChips(pass).map(({ key }) => key).join();
  return align(keys(first), keys(second)).flatMap(({ same, left, right }) => {
    const [old, fresh] = [left.map((n) => first.passes[n]), right.map((n) => second.passes[n])];
    if (!same) {
      return [
        ...old.map((pass) => ({ left: pass, change: "removed" })),
        ...fresh.map((pass) => ({ right: pass, change: "added" })),
      ];
    }
    return old.map((a, n) => {
      const b = fresh[n];
      const rewired = comparable && edges(a) !== edges(b);
      const change = a.text !== b.text || nest(a) !== nest(b) ? "options" : rewired && "edges";
      return { left: a, right: b, change, comparable };
    });
  });
}

/** The analyses that are computed for a pass, and those that it forces to be computed again. */
function edgeChips(pass) {
  const chips = (kind, nodes) =>
    [...new Set(nodes.map((node) => node.name))].sort().map((name) => ({ kind, name, key: `${kind} ${name}` }));
  return [...chips("requires", pass.computes), ...chips("invalidates", pass.outputs.map((edge) => edge.to))];
}

function pairRow({ left, right, change, comparable }, visit) {
  function half(pass, other) {
    if (!pass) return html("div.half");
    const theirs = new Set(other ? edgeChips(other).map(({ key }) => key) : []);
    const chips = other && !comparable ? [] : edgeChips(pass).filter(({ key }) => !theirs.has(key));
    const missingFrom = (own, others) => own.filter((one) => !others.includes(one));
    const options = other
      ? [...missingFrom(optionsOf(pass), optionsOf(other)), ...missingFrom(pass.within, other.within).map((a) => `in ${a}`)]
      : [];
    const tip = () => [pass.text, `stage ${pass.stage + 1}`, pass.within.join(" › ")];
    const node = html(
      "button.node",
      { "data-scope": pass.scope, tip, onclick: () => visit(pass) },
      html("span.label", pass.label),
      pass.seconds > 0 && html("small", duration(pass.seconds)),
    );
    const chip = ({ kind, name }) =>
      html("span.chip", { class: [kind], tip: () => (kind === "requires" ? `Has ${name} computed` : `Invalidates ${name}`) }, name);
    return html("div.half", node, html("div.chips", options.map((text) => html("span.chip.option", text)), chips.map(chip)));
  }

  const sign = { added: "+", removed: "−", options: "≠", edges: "~" }[change] ?? "";
  return html("div.pair", { class: [change] }, half(left, right), html("span.sign", sign), half(right, left));
}

function comparePanel(first, second, differs) {
  const edgeCount = (kind) => (graph) => ofKind(graph.edges, kind).length;
  const both = (name, of, format = integer) => ({ name, values: [of(first), of(second)], format });
  const totals = [
    both("stages", (graph) => graph.stages.length),
    both("passes", (graph) => graph.passes.length),
    both("analyses", (graph) => graph.analyses.length),
    both("requires", edgeCount("requires")),
    both("invalidates", edgeCount("invalidates")),
    first.recorded && second.recorded && both("time", (graph) => graph.seconds, duration),
  ].filter(Boolean);
  const names = new Set([...first.lanes, ...second.lanes].map((lane) => lane.name));
  const analyses = [...names]
    .map((name) => both(name, (graph) => graph.lanes.find((lane) => lane.name === name)?.nodes.length ?? 0))
    .filter(({ values: [a, b] }) => a !== b);
  const columns = (title) => [
    { title, kind: "name", cell: (row) => row.name },
    ...["First", "Second"].map((side, n) => ({ title: side, kind: "number", cell: (row) => row.format(row.values[n]) })),
  ];
  const comparable = first.recorded === second.recorded;
  return [
    html("h2.prose", differs ? "What differs" : "The graphs are the same"),
    note(
      "Beside a pass is what only its side has: ",
      html("span.chip.option", "an option"), ", ",
      html("span.chip.requires", "an analysis computed for it"), " or ",
      html("span.chip.invalidates", "one that it invalidates"), ".",
    ),
    note("LLVM does not print every setting, such as the inliner's thresholds, so those are not compared."),
    !comparable && note("One graph is planned and the other recorded, so their edges are not compared."),
    table(columns("In all"), totals),
    comparable && analyses.length > 0 && table(columns("Nodes of"), descending(analyses, ({ values: [a, b] }) => Math.abs(a - b)), 20),
  ];
}
