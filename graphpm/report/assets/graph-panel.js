// The panel beside the graph: what the selected pass or analysis did, and to whom.

function detailAdvice(purpose) {
  return ["Run with ", code("--report"), " or ", code("detail=True"), ` ${purpose}.`];
}

const costOf = (count, seconds) => `${integer(count)}×${seconds ? ` · ${duration(seconds)}` : ""}`;

/** `choose(item)` selects a pass or analysis, and brings it into sight. */
function graphPanel(graph, selected, choose, report, place) {
  const nameOf = (item) => [
    link(item.label, () => choose(item)),
    item.kind === "pass" && html("small", ` (pass ${item.index})`),
  ];
  // An entry of a ranking, for something that happened `count` times at a cost of `seconds`.
  const entry = (label, { count, seconds }) => ({
    label,
    value: count === undefined ? "" : costOf(count, seconds),
    weight: graph.timesAnalyses ? seconds : count,
  });
  const culprit = (pass) => [nameOf(pass), pass.endsEager && html("small", "†")];
  const tools = { graph, nameOf, culprit, entry, choose, report, place };
  if (!selected) return overview(tools);
  return { pass: aboutPass, analysis: aboutAnalysis, lane: aboutLane, group: aboutStage }[selected.kind](selected, tools);
}

const byWeight = (entries) => descending(entries, (entry) => entry.weight ?? 0);

function panelTitle(item, kind) {
  return [
    html("h2", item.label),
    html("p.badges", scopeBadge(item.scope), html("span.badge", kind), item.python && html("span.badge", "Python")),
    item.knownAs && note(item.knownAs),
  ];
}

function overview(tools) {
  const { graph, nameOf, entry } = tools;
  const costly = descending(graph.passes.filter((pass) => pass.seconds), (pass) => pass.seconds);
  const lanes = byWeight(graph.lanes.map((lane) => entry(nameOf(lane), lane)));
  return [
    html("h2.prose", graph.recorded ? "What happened" : "What may happen"),
    note(
      "Passes run from top to bottom, and each analysis has a lane. Select a stage's label to see ",
      graph.recorded ? "where it ran and why" : "whether it can be split",
      ", a pass to see what it required and invalidated, or an analysis to see who forced it to be recomputed.",
    ),
    placementSummary(tools),
    cachedNote(graph.cached),
    ranking(
      "Costliest passes, by place",
      costly.slice(0, 8).map((pass) => ({ label: nameOf(pass), value: duration(pass.seconds), weight: pass.seconds })),
    ),
    costly.length > 0 && note("Times are by the clock, summed over the workers. A pass counts here once for each place that it has in the pipeline. The Costs tab adds those up by name."),
    ranking(graph.timesAnalyses ? "Costliest analyses" : "Most often computed", lanes.slice(0, 8), "requires"),
    html("h3", "Keys"),
    facts([
      [html("kbd", "/"), "search; Enter for the next match"],
      [[html("kbd", "↑"), html("kbd", "↓")], "previous and next pass"],
      [html("kbd", "Esc"), "back"],
      [[html("kbd", "+"), html("kbd", "−"), html("kbd", "0")], "zoom, as does Ctrl with the wheel"],
    ]),
  ];
}

function aboutPass(pass, tools) {
  const { graph, nameOf, entry } = tools;
  const { recorded } = graph;
  const direct = new Set(pass.inputs.map((edge) => edge.from));
  const required = [...new Set([...direct, ...pass.computes])].map((node) => {
    const isReused = node.at !== pass && direct.has(node);
    const how = !direct.has(node) ? " indirectly" : node.found_for ? ` for the ${node.found_for}` : isReused && " already computed";
    return entry([nameOf(node), how && html("small", how)], isReused || node.found_for ? {} : node);
  });
  const unasked = pass.runs ? (pass.declares ?? []).filter((name) => ![...direct].some((node) => node.name === name)) : [];
  required.push(...unasked.map((name) => entry([name, html("small", " declared, and never asked for")], {})));
  const cached = pass.cached.map(({ from }) => entry(nameOf(from), {}));
  const forced = groupBy(pass.outputs, (edge) => edge.to.name);
  const invalidated = Object.keys(pass.invalidated ?? Object.fromEntries(forced)).map((name) => {
    const edges = forced.get(name) ?? [];
    const seconds = sum(edges, (edge) => edge.seconds);
    const label = edges.length ? nameOf(edges[0].to) : [name, html("small", " no later use")];
    return entry(label, { count: pass.invalidated?.[name], seconds });
  });
  const analysisSeconds = sum(pass.computes, (node) => node.seconds);
  const unrun = whyNotRun(pass, graph) === "cached" ? "it did not run: what it would have run on came from the cache" : "it did not run";
  const skipped = Object.entries(pass.skipped ?? {});
  const forcedSeconds = sum(pass.outputs, (edge) => edge.seconds);
  return [
    panelTitle(pass, "pass"),
    facts([
      ["Id", [code(pass.id), ", in ", nameOf(pass.groups[0])]],
      ["Inside", pass.within.length > 0 && code(pass.within.join(" › "))],
      ["Options", /<.+>/.test(pass.text) && pass.text !== pass.label && code(optionsOf(pass).join("; "))],
      ["Attached at", pass.point && code(pass.point)],
      ["Only if", pass.guard && code(pass.guard)],
      ["Time", recorded && (pass.runs ? `${duration(pass.seconds)} by the clock, ${percent(pass.seconds / graph.seconds)} of all passes` : unrun)],
      ["In analyses", pass.runs > 0 && analysisSeconds > 0 && `${duration(analysisSeconds)} of that`],
      ["Changed IR", pass.runs > 0 && `in ${integer(pass.changes)} of ${counted(pass.runs, "run")}`],
      ...skipped.map(([reason, count]) => ["Skipped", `${integer(count)}×: ${reason}`]),
      ["Growth", graph.hasGrowth && [growth(pass.growth), " instructions"]],
      ["Cost to others", forcedSeconds > 0 && `${duration(forcedSeconds)} of recomputation`],
    ]),
    placementOf(pass, tools),
    graph.stages.filter(({ cut }) => cut && [cut.culprit, cut.user].includes(pass)).map((stage) => aboutCut(stage, tools)),
    ranking(recorded ? "Required" : "Requires", byWeight(required), "requires"),
    ranking("May have used, as already computed", cached, "requires"),
    ranking(recorded ? "Invalidated" : "Invalidates", byWeight(invalidated), "invalidates"),
    pass.endsEager && note("It ends a ", code("function<eager-inv>"), ", which drops every analysis of the function, changed or not."),
    pass.runs !== 0 && !required.length && !cached.length && note(recorded ? "It had no analysis computed." : "It requires no analysis."),
    pass.runs !== 0 && !invalidated.length && note(recorded ? "It invalidated nothing." : "It invalidates nothing that is needed again."),
  ];
}

function optionsOf(pass) {
  return pass.text.slice(pass.name.length + 1, -1).split(";").filter(Boolean);
}

function aboutAnalysis(node, tools) {
  const { graph, nameOf, culprit, entry } = tools;
  const culprits = ofKind(node.inputs, "invalidates");
  const plain = (item) => ({ label: nameOf(item), value: "" });
  return [
    panelTitle(node, "analysis"),
    facts([
      ["Computed for", nameOf(node.at)],
      ["Cost", graph.recorded && !node.found_for && costOf(node.count, node.seconds)],
    ]),
    aboutProgramAnalysis(node),
    ranking("Recomputed because of", byWeight(culprits.map((edge) => entry(culprit(edge.from), edge))), "invalidates"),
    !culprits.length && !node.found_for && note("No earlier pass forced this. It was computed where there was no result yet."),
    ranking("Required by", node.outputs.map((edge) => plain(edge.to)), "requires"),
    ranking("Built on", ofKind(node.inputs, "requires").map((edge) => plain(edge.from)), "requires"),
    html("hr"),
    html("h2.prose", nameOf(node.lane), " in the whole pipeline"),
    laneCosts(node.lane, tools),
  ];
}

function aboutLane(lane, tools) {
  const { nameOf, entry } = tools;
  const places = lane.nodes.map((node) => entry(nameOf(node.at), node));
  return [panelTitle(lane, "analysis"), aboutProgramAnalysis(lane.nodes[0]), laneCosts(lane, tools), ranking("Computed for", places, "requires")];
}

function laneCosts(lane, { graph, culprit, entry }) {
  if (lane.nodes[0].found_for) return note("Its time is in the tasks that found it, and in no pass.");
  const edges = ofKind(lane.inputs, "invalidates");
  const total = (own) => ({ count: sum(own, (edge) => edge.count ?? 1), seconds: sum(own, (edge) => edge.seconds) });
  const culprits = [...groupBy(edges, (edge) => edge.from)].map(([pass, own]) =>
    entry(culprit(pass), graph.recorded ? total(own) : {}),
  );
  const forced = total(edges);
  return [
    facts([
      ["Computed", costOf(lane.count, lane.seconds)],
      ["Recomputed", costOf(forced.count, forced.seconds)],
    ]),
    ranking("Forced to be recomputed by", byWeight(culprits), "invalidates"),
    edges.some((edge) => edge.from.endsEager) && note("† ends a ", code("function<eager-inv>"), ", which drops every analysis."),
    graph.recorded && edges.length > 0 && note("Each recomputation is charged to the latest invalidation, at the average cost."),
    !graph.recorded && note("For costs in seconds, run the pipeline with ", code("--report"), "."),
    graph.recorded && !graph.timesAnalyses && note(detailAdvice("for costs in seconds")),
  ];
}
