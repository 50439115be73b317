// How the graph ran: on one core, in shards or in regions, and why. A planned graph says what could.
// A *way* is one of a pass's or a stage's placements: see graph/placement.py.

const PROGRAM_ANALYSIS = {
  regions: "No region could find this alone, so it was found on the summaries of the whole program, before any region began.",
  shards: "No shard could find this alone, so it was found across all of them.",
  planned: "The pass finds this for itself if it has the whole module. If its stage is split, this is found across the parts.",
};

/** The label on a stage's row. */
function chipOf({ how, ran, could }) {
  if (!could) return how && { text: how, kind: ran.every((way) => way.on === "module") ? "whole" : "parallel" };
  if (!could.whole) return { text: "can split", kind: "parallel" };
  return could.follows === undefined ? { text: "one core", kind: "whole" } : { text: "can follow", kind: "perhaps" };
}

function whyNotRun(item, graph) {
  const stage = item.ordinal ? item : (item.passes?.[0] ?? item).groups[0];
  if (stage.skipped) return "skipped";
  const ways = item.ran ?? stage.ran;
  return ways?.some((way) => way.cached) || (graph.cached && !stage.ran?.length) ? "cached" : "not run";
}

function wayInWords({ on, parts, cached, total, workers }) {
  if (on === "module") return parts > 1 ? `On ${integer(parts)} modules, each whole on one core` : "On one core, on the whole module";
  const all = counted(total, on.slice(0, -1));
  const where = `${on === "inputs" ? "On" : "In"} ${parts === total ? all : `${integer(parts)} of ${all}`}`;
  const rest = [cached > 0 && `${integer(cached)} came from the cache`, total > parts + cached && `${integer(total - parts - cached)} had nothing for it`];
  return [parts ? `${where}, on ${counted(workers, "worker")}` : `In none of ${all}`, ...rest].filter(Boolean).join("; ");
}

function couldInWords({ whole, follows, toCode }) {
  if (!whole) return "It can be cut into shards, if the module is large enough and the stage costly enough.";
  if (follows === undefined) return `With shards, it runs whole, as ${whole}.`;
  const condition = toCode ? ", if those go on to code generation" : "";
  return `No shards are cut for it, as ${whole}. It can follow on in those of stage ${follows + 1} or of a later one${condition}.`;
}

const placementLines = ({ ran, could }) => (could ? [couldInWords(could)] : ran.flatMap((way) => [wayInWords(way), way.why && `Why: ${way.why}`]));
const panelLine = (...content) => html("p.line", content);
const titled = (title, ...content) => html("section", { "aria-label": title }, html("h3", title), content);

/** For the panel of a pass or a stage. */
function placementOf(item, tools) {
  const { could, skipped } = item.ordinal ? item : item.groups[0];
  if (could) {
    const unless = [...new Set((item.passes ?? [item]).flatMap((pass) => pass.unless ?? []))];
    return titled(
      "What could be split",
      panelLine(couldInWords(could)),
      could.follows !== undefined && unless.length > 0 && panelLine("It needs the whole module after all if that has ", code(unless.join(", ")), "."),
      panelLine(regionsInWords(could)),
    );
  }
  if (skipped) return titled("Where it ran", panelLine(`It was skipped, as ${skipped}.`));
  return item.ran?.length > 0 && titled("Where it ran", item.ran.map((way) => aboutWay(way, tools)), whyNoRegions(item.ran, tools));
}

const regionsInWords = ({ regions }) => (regions ? `A link cannot go by regions, as ${regions}.` : "In a link by regions, it runs in every region.");

function whyNoRegions(ways, { graph, report }) {
  const merge = graph.role === "link" && graph !== report.other && report.timeline?.merge;
  const isExplained = merge?.merge === "whole" && ways.some((way) => way.on === "module");
  return isExplained && note(`The link took the whole merge and not regions, as ${merge.why}.`);
}

function aboutWay(way, { graph, report, place }) {
  const tasks = graph !== report.other && report.tasks && linkTasks(report.tasks);
  const listed = tasks ? way.tasks.filter(([task]) => tasks.nodes[task]).slice(0, 3) : [];
  const entry = ([task, seconds]) => ({
    label: place.link(tasks.nodes[task].name, "tasks", { task }),
    value: [tasks.nodes[task].critical && html("small", "critical path · "), seconds ? duration(seconds) : "cached"],
    weight: seconds,
  });
  const groups = [...new Set(way.tasks.map(([task]) => tasks?.nodes?.[task]?.group).filter(Boolean))];
  const hasMore = groups.length > 0 && way.parts + way.cached > listed.length;
  return [
    panelLine(html("b", `${wayInWords(way)}.`), way.why && ` Why: ${way.why}.`),
    listed.length > 0 && rankedList(listed.map(entry)),
    hasMore && panelLine(place.link("All of its tasks", "tasks", { open: groups.map((group) => group.number).join(), group: groups[0].number })),
  ];
}

function aboutCut({ cut, ordinal }, { graph, nameOf }) {
  const { why, analysis, culprit, user, lane, node } = cut;
  const blame = analysis && culprit && user
    ? [nameOf(culprit), " may invalidate ", lane ? nameOf(lane) : code(analysis), ", which ", nameOf(user), " requires. "]
    : culprit && ["It comes after ", nameOf(culprit), ". "];
  const inVain = analysis && graph.recorded && !node && " In this run, it did not have to be computed there.";
  return titled(`Why stage ${ordinal} is cut from stage ${ordinal - 1}`, panelLine(blame, sentence(why), inVain));
}

function aboutStage(stage, tools) {
  const { graph, nameOf } = tools;
  const needed = new Set(stage.passes.flatMap((pass) => ofKind(pass.inputs, "requires")).map((edge) => edge.from));
  const wide = [...needed].filter((node) => node.scope === "program" || (node.scope === "module" && node.python));
  const costly = descending(stage.passes, (pass) => pass.seconds ?? 0).slice(0, 12);
  return [
    html("h2.prose", `Stage ${stage.ordinal}`),
    html("p.badges", scopeBadge(stage.scope), stage.passes.length > 0 && html("span.badge", counted(stage.passes.length, "pass", "passes"))),
    facts([["Time", stage.seconds > 0 && `${duration(stage.seconds)} by the clock, summed over the workers`]]),
    placementOf(stage, tools) || note(!stage.ran ? "This run's file does not say where its stages ran." : whyNotRun(stage, graph) === "cached" ? "It all came from the cache." : "It had nothing to run on."),
    graph.stages.filter((one) => one.cut && [0, 1].includes(one.ordinal - stage.ordinal)).map((one) => aboutCut(one, tools)),
    ranking("Needs, of the whole program", wide.map((node) => ({ label: nameOf(node), value: "" })), "requires"),
    ranking(graph.recorded ? "Costliest passes" : "First passes", costly.map((pass) => ({ label: nameOf(pass), value: pass.seconds ? duration(pass.seconds) : "", weight: pass.seconds }))),
  ];
}

function aboutProgramAnalysis({ scope, python, found_for }) {
  return scope === "program" && !python && note(PROGRAM_ANALYSIS[found_for ?? "planned"]);
}

/** For the whole graph: its stages, by the label that they share. */
function placementSummary({ graph, choose }) {
  const labelled = graph.stages.filter(chipOf);
  const entries = [...groupBy(labelled, (stage) => chipOf(stage).text)].map(([text, stages]) => {
    const [main] = descending(stages, (stage) => stage.seconds || stage.passes.length / 1e9);
    const seconds = sum(stages, (stage) => stage.seconds);
    const label = [link(text, () => choose(main)), html("small", ` ${counted(stages.length, "stage")}`)];
    return { label, value: seconds ? duration(seconds) : "", weight: seconds };
  });
  const could = labelled[0]?.could;
  return [
    ranking(could ? "What could be split" : "Where the stages ran", entries, "prose"),
    could && note(could.regions ? regionsInWords(could) : "That is with shards. A link by regions would split every stage."),
  ];
}
