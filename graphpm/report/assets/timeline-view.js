// The Timeline tab: a lane for each worker, and what kept the workers from being busy.

const KINDS_OF_WORK = {
  module: "module passes",
  cgscc: "CGSCC passes",
  function: "function passes",
  codegen: "code generation",
  split: "splitting and splicing",
  link: "clang and lld",
  cache: "the cache",
  other: "reading, writing and the rest",
};

const kindOfWork = (span) => (Object.hasOwn(KINDS_OF_WORK, span.category) ? span.category : "other");

/** An older trace has no CPU times. */
const workUnit = (timeline) => (timeline.hasCpu ? "in CPU time" : "by the clock");

/** The figures that the page's header shares with this tab. */
function summarize(timeline) {
  const workers = timeline.lanes.filter((lane) => lane.isWorker);
  const lookUps = timeline.spans.filter((span) => span.details?.cache);
  const busy = sum(workers, (lane) => lane.busy);
  return {
    workers,
    lookUps,
    idleShare: 1 - busy / (workers.length * timeline.elapsed),
  };
}

function timelineView(report, place) {
  const { timeline } = report;
  if (!timeline) {
    const advice = ["Add ", code("--report FILE.html"), " to ", code("graphpm opt"), " or ", code("graphpm link"), "."];
    return { element: emptyState("This page has a graph, and no run", advice) };
  }
  const summary = summarize(timeline);
  const panel = html("aside.panel", { tabindex: -1, "aria-live": "polite" });
  const chart = new TimelineChart(tracksOf(timeline, summary), timeline.elapsed || 1e-6, {
    tip: (item) => itemTip(item, report),
    select,
    moved: (range) => place.set({ range: range?.map((time) => Number(time.toFixed(7))).join() }),
  });

  /** Stepping from one to the next is a single entry of the history. */
  function select(span, isStep) {
    place[isStep && chart.selected ? "set" : "push"]({ step: span && timeline.spans.indexOf(span) });
    show(span);
  }

  function show(span) {
    chart.selected = span;
    chart.stresses = place.get("critical") && ((one) => one?.critical);
    chart.draw();
    setChildren(panel, span ? aboutSpan(span, timeline, place) : aboutRun(report, summary, place));
  }

  function visit(span) {
    select(span);
    chart.zoomTo(span.start, span.start + span.seconds);
    chart.element.scrollIntoView({ block: "nearest" });
  }

  const stress = checkbox("Stress the critical path", false, () => show(chart.selected), [place, "critical"]);
  const kinds = groupBy(timeline.spans, kindOfWork);
  const key = (kind, label) => html("span", html("i.swatch", { "data-scope": kind }), label);
  const legend = html(
    "div.legend",
    Object.entries(KINDS_OF_WORK).map(([kind, label]) => kinds.has(kind) && key(kind, label)),
    key("between", "between a task's steps"),
    summary.workers.length > 0 && key("idle", "idle"),
    timeline.spans.some((span) => span.details?.watching) && key("watching", "watching passes"),
    summary.lookUps.length > 0 && [key("hit", "cache hit"), key("miss", "cache miss")],
  );
  const [from, to] = place.list("range")?.map(Number) ?? [];
  if (from < to) chart.show(from, to - from);
  show(timeline.spans[place.number("step")] ?? null);
  const marker = html("i.marker");

  /** The address may come from a larger window. */
  function reveal() {
    const { selected, tracks } = chart;
    if (!selected) return;
    chart.reveal(selected);
    Object.assign(marker.style, { top: `${tracks[selected.lane].top}px`, height: `${tracks[selected.lane].height}px` });
    marker.scrollIntoView({ block: "nearest" });
  }

  const cards = html(
    "div.cards",
    card("Workers", [stress, zoomButtons(chart)], html("div.marked", chart.element, marker), legend),
    card("Why stages ran whole", null, wholeStages(timeline, visit, place)),
    card("On the critical path", null, criticalSteps(timeline, visit, place)),
  );
  return { element: html("div.split.timeline", cards, panel), reveal };
}

function tracksOf(timeline, { lookUps }) {
  const { spans, lanes, elapsed } = timeline;
  const item = (span, more) => ({
    start: span.start,
    end: span.start + span.seconds,
    colour: kindOfWork(span),
    label: span.name,
    brief: span.passes && `${span.passes[0][0]}${span.passes.length > 1 ? ", …" : ""}`,
    span,
    ...more,
  });
  const watching = ({ start, seconds, details }) =>
    details?.watching ? [{ start: start + seconds, end: start + seconds + details.watching, colour: "watching", ink: "text", label: "watching" }] : [];
  const byLane = groupBy(spans, (span) => span.lane);
  const height = lanes.length <= 5 ? 56 : lanes.length <= 12 ? 32 : 16;
  const critical = spans.filter((span) => span.critical);
  const whole = spans.filter((span) => span.details?.whole);
  const remarks = [
    { label: "critical path", items: critical.map((span) => item(span, { colour: "critical" })) },
    { label: "ran whole", items: whole.map((span) => item(span, { colour: "whole", ink: "text", label: span.details.whole, brief: null })) },
    {
      label: "cache",
      items: lookUps.map((span) => item(span, { colour: span.details.cache, label: span.details.cache, least: 2 })),
    },
  ].filter((track) => track.items.length);
  return [
    ...lanes.map((lane, number) => ({
      label: lane.name,
      aside: lane.isWorker && `${percent(1 - lane.busy / elapsed)} idle`,
      height: lane.isWorker ? height : Math.min(height, 24),
      showsIdle: lane.isWorker,
      spans: byLane.get(number),
      tasks: lane.tasks.map(([start, end, task]) => ({ start, end, task, colour: "between" })),
      items: byLane.get(number).flatMap((span) => [item(span), ...watching(span)]),
    })),
    ...remarks.map((track, n) => ({ ...track, height: 20, spaceAbove: n ? 0 : 10 })),
  ];
}

function itemTip({ span, idle, task, start, end }, { timeline, tasks }) {
  if (idle) return [`${idle.label} is idle`, `for ${duration(end - start)}`];
  if (task !== undefined) return [tasks?.nodes[task]?.name ?? "A task", "The worker is busy, between two of this task's steps."];
  if (!span) return ["Watching", `for ${duration(end - start)}, spread over the step before`];
  const { whole, cache, skipped, again } = span.details ?? {};
  return [
    span.name,
    `${bothTimes(span, timeline)}${span.critical ? ", on the critical path" : ""}`,
    subjectOf(span, timeline),
    whole && `Ran whole: ${whole}`,
    skipped && `Skipped: ${skipped}`,
    again && `Again: ${again}`,
    cache && (cache === "hit" ? "It came from the cache" : "The cache did not have it"),
  ];
}

const bothTimes = ({ seconds, cpu }, { hasCpu }) => `${duration(seconds)} by the clock${hasCpu ? `, ${duration(cpu)} of CPU time` : ""}`;
const subjectOf = ({ part, module }, { modules }) => (part ? `${part} of ${modules[module]}` : modules[module]);
const timed = (label, seconds) => ({ label, value: duration(seconds), weight: seconds });

function aboutRun({ timeline, reuse }, { workers }, place) {
  const kinds = [...groupBy(timeline.spans, kindOfWork)].map(([kind, spans]) =>
    timed(KINDS_OF_WORK[kind], sum(spans, (span) => span.seconds)),
  );
  const gains = timeline.speedUps.map(([count, gain]) => ({ label: `${count} workers`, value: `${gain.toFixed(1)}×`, weight: gain }));
  return [
    html("h2.prose", "The run"),
    note("Select a step to see its passes and functions. Drag to pan; double-click, or turn the wheel with Ctrl, to zoom."),
    facts([
      [[html("kbd", "←"), html("kbd", "→")], "previous and next step; with Shift, pan"],
      [[html("kbd", "↑"), html("kbd", "↓")], "another worker"],
      [html("kbd", "Enter"), "zoom to the step"],
    ]),
    ranking("Work, by the clock", byWeight(kinds), "prose"),
    ranking("Idle time", workers.map((lane) => timed(lane.name, timeline.elapsed - lane.busy)), "prose"),
    workers.length > 0 && ranking("Predicted speed-up over one worker", gains, "prose"),
    html("h3", "Cache"),
    reuse.tally
      ? note(place.link(`${integer(reuse.tally[0])} of ${integer(reuse.tally[1])} ${reuse.tally[2]}`, "reuse", {}), " came from the cache.")
      : note(cacheAdvice(reuse)),
  ];
}

function aboutSpan(span, timeline, place) {
  const NAMES = { whole: "Ran whole", inputs: "After shards", sent: "Analyses sent", without_ir: "Without IR", found: "Program analyses", shards: span.details?.merge === "regions" ? "Regions" : "Shards" };
  const spelled = (value) => (typeof value === "number" ? integer(value) : [value].flat().join(", "));
  const details = Object.entries(span.details ?? {})
    .map(([key, value]) => [Object.hasOwn(NAMES, key) ? NAMES[key] : key[0].toUpperCase() + key.slice(1), key === "watching" ? `another ${duration(value)}` : spelled(value)])
    .filter(([, value]) => value);
  const listed = (pairs = []) => pairs.map(([name, seconds]) => timed(name, seconds));
  return [
    html("h2", span.name),
    html(
      "p.badges",
      html("span.badge", { "data-scope": kindOfWork(span) }, span.category),
      span.critical && html("span.badge", { "data-scope": "critical" }, "critical path"),
    ),
    facts([
      ["Time", bothTimes(span, timeline)],
      ["Start", duration(span.start)],
      ["Worker", timeline.lanes[span.lane].name],
      ["Task", !isAbsent(span.task) && place.link("its functions and passes", "tasks", { task: span.task })],
      ["Works on", subjectOf(span, timeline)],
      ...details,
    ]),
    ranking("Costliest passes, by the clock", listed(span.passes)),
    ranking("Costliest functions, by the clock", listed(span.functions)),
  ];
}

/** Rows that sum the spans of each key, the greatest `measure` first. */
function spanTotals(spans, keyOf, measure) {
  const rows = [...groupBy(spans, keyOf).values()].map((own) => ({
    longest: descending(own, (span) => span.seconds)[0],
    count: own.length,
    seconds: sum(own, (span) => span.seconds),
    cpu: sum(own, (span) => span.cpu),
  }));
  return descending(rows, (row) => row[measure]);
}

function spanColumns(rows, measure, { hasCpu }) {
  return [
    numberColumn("Steps", (row) => row.count),
    hasCpu && numberColumn("CPU time", (row) => row.cpu, duration),
    numberColumn("By the clock", (row) => row.seconds, duration),
    { kind: "share", cell: (row) => bar([row[measure] / rows[0][measure], kindOfWork(row.longest)]) },
  ];
}

const stepColumn = (title, visit) => ({
  title,
  kind: "name",
  cell: ({ longest }) => link(longest.name, () => visit(longest)),
});

function wholeStages(timeline, visit, place) {
  const whole = timeline.spans.filter((span) => span.details?.whole);
  const rows = spanTotals(whole, (span) => `${span.name}\n${span.details.whole}`, "seconds");
  if (!rows.length) return note("No stage ran whole.");
  const reason = { title: "Reason", kind: "reason", cell: (row) => row.longest.details.whole };
  return table([stepColumn("Stage", visit), reason, ...spanColumns(rows, "seconds", timeline)], rows, 6, [place, "whole"]);
}

function criticalSteps(timeline, visit, place) {
  const rows = spanTotals(timeline.spans.filter((span) => span.critical), (span) => span.name, "cpu");
  if (!rows.length) return note("No task ran.");
  return [
    note(`The longest chain of tasks that wait for one another: ${duration(timeline.criticalPath)} ${workUnit(timeline)}. No number of workers makes the run shorter.`),
    table([stepColumn("Step", visit), ...spanColumns(rows, "cpu", timeline)], rows, 6, [place, "path"]),
  ];
}
