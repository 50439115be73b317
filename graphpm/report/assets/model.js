// Links up a graph's data: edges hold their nodes, and nodes their edges.

const SCOPES = ["module", "cgscc", "function", "loop"];

function linkGraph(graph) {
  const { nodes } = graph;
  for (const node of nodes) Object.assign(node, { inputs: [], outputs: [] });
  for (const edge of graph.edges) {
    [edge.from, edge.to] = [nodes[edge.from], nodes[edge.to]];
    if (edge.kind === "order") continue;
    edge.from.outputs.push(edge);
    edge.to.inputs.push(edge);
  }
  graph.passes = nodes.filter((node) => node.kind === "pass");
  graph.analyses = nodes.filter((node) => node.kind === "analysis");
  for (const pass of graph.passes) {
    pass.label = ["require", "invalidate"].includes(pass.name) ? pass.text : pass.name;
    pass.computes = [];
  }
  for (const analysis of graph.analyses) {
    analysis.label = `${analysis.name} #${analysis.generation}`;
    analysis.at = nodes[analysis.at];
    analysis.at.computes.push(analysis);
  }
  graph.lanes = lanesOf(graph.analyses);
  const lanes = new Map(graph.lanes.map((lane) => [lane.name, lane]));
  for (const pass of graph.passes) {
    pass.endsEager = pass.outputs.some((edge) => edge.eager);
    pass.cached = pass.runs ? cachedUses(pass, lanes) : [];
  }
  graph.stages = groupTree(graph);
  graph.seconds = sum(graph.passes, (pass) => pass.seconds);
  graph.timesAnalyses = graph.analyses.some((analysis) => analysis.seconds);
  graph.hasGrowth = graph.passes.some((pass) => pass.growth);
  return graph;
}

/** A run records no edge for a result that was found cached, so these lead from the latest. */
function cachedUses(pass, lanes) {
  return pass.uses
    .map((name) => lanes.get(name)?.nodes.findLast((node) => node.at.index <= pass.index))
    .filter((node) => node && node.at !== pass)
    .map((node) => ({ kind: "requires", from: node, to: pass }));
}

/** A lane is one analysis, with a node for each place where it is computed. Program analyses lead, and then the busiest. */
function lanesOf(analyses) {
  const lanes = [...groupBy(analyses, (node) => node.name)].map(([name, nodes]) => ({
    kind: "lane",
    name,
    label: name,
    knownAs: nodes[0].knownAs,
    nodes,
    scope: nodes[0].scope,
    python: nodes[0].python,
    count: sum(nodes, (node) => node.count ?? 1),
    seconds: sum(nodes, (node) => node.seconds),
    inputs: nodes.flatMap((node) => node.inputs),
    outputs: nodes.flatMap((node) => node.outputs),
  }));
  for (const lane of lanes) for (const node of lane.nodes) node.lane = lane;
  return descending(lanes, (lane) => (lane.scope === "program") * 1e6 + lane.inputs.length + lane.outputs.length);
}

const ofKind = (edges, kind) => edges.filter((edge) => edge.kind === kind);

/** What the address calls a stage, a pass, an analysis node or a lane. */
const idOf = (item) => (item.kind === "lane" ? item.name : item.ordinal ? `stage ${item.id}` : item.id);

/** The Graph tab's part of the address, with that item selected. */
function placeInGraph({ allGraphs }, item) {
  const pipeline = allGraphs.findIndex((graph) => graph.nodes.includes(item) || graph.lanes.includes(item));
  return { pipeline, node: idOf(item) };
}

function graphName(graph) {
  const role = graph.role === "compile" ? "" : `${graph.role}: `;
  return `${role}${graph.pipeline || "no passes"}${graph.triple ? ` for ${graph.triple}` : ""}`;
}

/**
 * The stages, as a tree of groups that can fold; only a stage has an `ordinal`. An adaptor is a
 * group, except that one which fills its parent only adds to the parent's labels, and one around a
 * single pass is left out.
 */
function groupTree(graph) {
  const group = (about) => ({ kind: "group", labels: [], children: [], passes: [], ...about });
  const stages = graph.stages.map(({ passes, ...about }, n) =>
    group({ ...about, how: about.label, label: `stage ${n + 1}`, ordinal: n + 1, id: String(n + 1), inputs: [], outputs: [] }),
  );
  for (const pass of graph.passes) {
    pass.groups = [stages[pass.stage]];
    pass.within.forEach((label, depth) => {
      const { children } = pass.groups.at(-1);
      const key = pass.path.slice(0, depth + 1).join();
      if (children.at(-1)?.key !== key) children.push(group({ key, labels: [label], id: `${pass.index}.${depth}` }));
      pass.groups.push(children.at(-1));
    });
    pass.groups.at(-1).children.push(pass);
    for (const around of pass.groups) around.passes.push(pass);
  }

  function simplified(item) {
    if (item.kind === "pass") return item;
    if (!item.ordinal && item.passes.length === 1) return item.passes[0];
    while (item.children.length === 1 && item.children[0].kind === "group") {
      item.labels.push(...item.children[0].labels);
      item.children = item.children[0].children;
    }
    item.scope ??= SCOPES.find((scope) => item.passes.some((pass) => pass.scope === scope));
    item.seconds = sum(item.passes.length ? item.passes : item.ran, (one) => one.seconds);
    item.children = item.children.map(simplified);
    return item;
  }

  for (const stage of stages) linkCut(stage, graph);
  // A part of a recorded graph still lists all the stages.
  return stages.filter((stage) => stage.passes.length || stage.scope === "codegen").map(simplified);
}

/** Gives a stage the edges that cut it from the one before. A run has only those that occurred. */
function linkCut(stage, { passes, lanes }) {
  if (!stage.cut) return;
  const { why, analysis } = stage.cut;
  const [culprit, user] = [stage.cut.culprit, stage.cut.user].map((id) => passes.find((pass) => pass.id === id));
  const lane = lanes.find((one) => one.name === analysis);
  const node = lane?.nodes.find((one) => one.at.stage === stage.ordinal - 1);
  const edges = node ? [...node.inputs.filter((edge) => edge.from === culprit), ...node.outputs.filter((edge) => edge.to === user)] : [];
  stage.cut = { why, analysis, culprit, user, lane, node, edges };
  stage.inputs = stage.cut.edges;
}
