// The Costs tab: the costliest passes, analyses and functions, and how each pass changed the size.

function costsView(report, place) {
  const graphs = report.graphs.filter((graph) => graph.recorded);
  if (!graphs.length && !report.timeline) {
    const advice = ["Add ", code("--report FILE.html"), " to a run, or give ", code("graphpm graph"), " an input."];
    return { element: emptyState("Nothing ran, so nothing was timed", advice) };
  }
  const visit = (item) => place.go("graph", placeInGraph(report, item));
  const cached = cachedNote(report.reuse.tally);
  // Where nothing ran, no option would have measured more.
  const ran = graphs.some((graph) => graph.passes.some((pass) => pass.runs));
  const missing = (what, purpose) => note(what, cached && !ran ? "It all came from the cache." : ran && purpose && detailAdvice(purpose));
  const tools = { graphs, visit, place, missing };
  const byName = ran && note("Times are by the clock, summed over the workers. By name: ×3 is a pass with three places in the pipeline, added up. The Graph tab ranks each place by itself.");
  const sized = graphs.filter((graph) => graph.hasGrowth);
  const growthNote = note("Instructions that each pass added or removed, in the order of the pipeline. Callees that the inliner deletes are not subtracted.");
  const growthCharts = sized.map((graph) => [
    sized.length > 1 && html("h3", graphName(graph)),
    growthChart(graph, visit),
  ]);
  const codegen = sum(report.timeline?.spans ?? [], (span) => (span.category === "codegen" ? span.seconds : 0));
  const element = html(
    "div.cards.costs",
    card("Passes", codegen > 0 && html("span.tally", `Code generation took another ${duration(codegen)}`), cached, byName, passTable(tools)),
    functionCard(report.functions, tools),
    card("IR growth by pass", null, sized.length ? [growthNote, growthCharts] : missing("No growth was recorded. ", !report.functions.count && "to count instructions")),
    card("Analyses", null, analysisTable(tools)),
  );
  return { element };
}

/** One row for each name, summing `fields`, with the costliest item of that name as its `main`. */
function totalsByName(items, fields) {
  const rows = [...groupBy(items, (item) => item.name).values()].map((own) => ({
    main: descending(own, (item) => item.seconds)[0],
    own,
    ...Object.fromEntries(fields.map((field) => [field, sum(own, (item) => item[field])])),
  }));
  return descending(rows, (row) => row.seconds || row.count / 1e12 || 0);
}

function passTable({ graphs, visit, place, missing }) {
  const ran = graphs.flatMap((graph) => graph.passes).filter((pass) => pass.runs);
  const rows = totalsByName(ran, ["seconds", "runs", "changes", "growth"]);
  if (!rows.length) return missing("No pass ran. ");
  const name = ({ main, own }) => [link(main.name, () => visit(main)), own.length > 1 && html("small", ` ×${own.length}`)];
  const columns = [
    { title: "Pass", kind: "name", cell: name },
    numberColumn("Time", (row) => row.seconds, duration),
    { kind: "share", cell: (row) => bar([row.seconds / rows[0].seconds, row.main.scope]) },
    numberColumn("Runs", (row) => row.runs),
    numberColumn("Changed", (row) => row.changes / row.runs, percent),
    graphs.some((graph) => graph.hasGrowth) && numberColumn("Growth", (row) => row.growth, growth),
  ];
  return table(columns, rows, 12, [place, "passes"]);
}

function analysisTable({ graphs, visit, place, missing }) {
  const rows = totalsByName(graphs.flatMap((graph) => graph.lanes), ["seconds", "count"]);
  if (!rows.length) return missing("No analysis was computed. ");
  const isTimed = graphs.some((graph) => graph.timesAnalyses);
  const weight = (item) => (isTimed ? item.seconds : item.count);
  const forced = (row) => row.own.flatMap((lane) => ofKind(lane.inputs, "invalidates"));
  const culprits = (row) => {
    const byPass = [...groupBy(forced(row), (edge) => edge.from.name)];
    const worst = descending(byPass, ([, edges]) => sum(edges, weight)).slice(0, 3);
    return worst.map(([name]) => name).join(", ");
  };
  const columns = [
    { title: "Analysis", kind: "name", cell: ({ main }) => link(main.name, () => visit(main)) },
    isTimed && numberColumn("Time", (row) => row.seconds, duration),
    { kind: "share", cell: (row) => bar([weight(row) / weight(rows[0]), "requires"]) },
    numberColumn("Computed", (row) => row.count),
    numberColumn("Recomputed", (row) => sum(forced(row), (edge) => edge.count)),
    { title: "Mostly because of", kind: "name", cell: culprits },
  ];
  return [table(columns, rows, 8, [place, "analyses"]), !isTimed && note(detailAdvice("to time the analyses"))];
}

function functionCard({ count, costliest }, { place, missing }) {
  if (!count) return card("Functions", null, missing("No function was timed. ", "to time each"));
  const total = (one) => one.passes + one.codegen;
  const longest = total(costliest[0]);
  const hasCode = costliest.some((one) => one.codegen);
  const namesakes = groupBy(costliest, (one) => one.name);
  const opened = (one, isOpen) => {
    const number = costliest.indexOf(one);
    if (isOpen || place.number("open") === number) place.set({ open: isOpen && number });
  };
  const name = (one) =>
    html(
      "details",
      { open: place.number("open") === costliest.indexOf(one), ontoggle: ({ target }) => opened(one, target.open) },
      html("summary", one.name, namesakes.get(one.name).length > 1 && html("small", ` ${fileName(one.module)}`)),
      facts([["Module", one.module], ["For its diffs", `--follow ${one.symbol ?? one.name}`]]),
    );
  const columns = [
    { title: "Function", kind: "name", cell: name },
    numberColumn("Passes", (one) => one.passes, duration),
    hasCode && numberColumn("Codegen", (one) => one.codegen, duration),
    { kind: "share", cell: (one) => bar([one.passes / longest, "function"], [one.codegen / longest, "codegen"]) },
  ];
  const list = html("div");
  const filter = searchBox(`Filter ${counted(costliest.length, "function")}`, draw, null, [place, "filter"], () => list.querySelector("summary")?.focus());

  function draw() {
    const query = filter.value.trim().toLowerCase();
    const has = (text) => text?.toLowerCase().includes(query);
    const fitting = costliest.filter((one) => has(one.name) || has(one.symbol));
    const rows = query ? descending(fitting, (one) => closeness(one.name, filter.value.trim())) : fitting;
    setChildren(list, rows.length ? table(columns, rows, 12, [place, "functions"]) : note("No function matches."));
  }

  draw();
  const cut = count > costliest.length && note(`The ${integer(costliest.length)} costliest of ${integer(count)}.`);
  return card("Functions", filter, list, cut);
}

/** A waterfall: each pass's bar starts where the one before it ended. */
function growthChart(graph, visit) {
  let level = 0;
  const steps = graph.passes.map((pass, place) => ({ pass, place, from: level, to: (level += pass.growth) }));
  const [high, low] = [most(steps, (step) => step.to), -most(steps, (step) => -step.to)];
  const down = (value) => `${(100 * (high - value)) / (high - low)}%`;
  const labelled = [];
  for (const step of descending(steps, ({ pass }) => Math.abs(pass.growth)).slice(0, 12)) {
    const clear = (other) => Math.abs(other.place - step.place) > steps.length / 9;
    if (step.pass.growth && labelled.every(clear)) labelled.push(step);
  }

  function column(step) {
    const { pass, from, to, place } = step;
    const top = down(Math.max(from, to));
    const height = `${(100 * Math.abs(pass.growth)) / (high - low)}%`;
    const tip = () => [pass.label, `${signed(pass.growth)} instructions`, `${signed(to)} with the passes before it`];
    const side = place > steps.length * 0.85 && "leftward";
    return html(
      "div.step",
      { "data-scope": pass.scope, "data-name": pass.name, tip, ...asButton(`${pass.label}, ${signed(pass.growth)} instructions`, () => visit(pass)), tabindex: pass.growth ? 0 : -1 },
      html("i", { class: [pass.growth > 0 && "grew", pass.growth < 0 && "shrank"], style: { top, height } }),
      labelled.includes(step) && html("span.callout", { class: [side], style: { top } }, `${pass.label} `, growth(pass.growth)),
    );
  }

  const levels = [0, high, low].filter((value, n) => !n || Math.abs(value) > (high - low) / 12);
  const rules = levels.map((value) => html("div.level", { style: { top: down(value) } }, html("span", signed(value))));
  return html("div.waterfall", rules, steps.map(column));
}
