// Starts the page: the header, the tabs, the theme and the keys. A tab is built when first shown.

const VIEWS = {
  graph: { title: "Graph", build: graphView, has: (report) => report.graphs.length },
  timeline: { title: "Timeline", build: timelineView, has: (report) => report.timeline },
  costs: { title: "Costs", build: costsView, has: (report) => report.graphs.some((graph) => graph.recorded) },
  changes: { title: "IR changes", build: changesView, has: (report) => report.changes.functions.length },
  compare: { title: "Compare", build: compareView, has: (report) => report.allGraphs.length > 1 },
};

function headerFigures({ timeline, graphs }) {
  if (!timeline) {
    const [graph] = graphs;
    if (!graph) return [];
    return [
      ["stages", integer(graph.stages.length)],
      ["passes", integer(graph.passes.length)],
      ["analysis nodes", integer(graph.analyses.length)],
      graph.recorded ? ["in passes", duration(graph.seconds)] : ["edges", integer(graph.edges.length)],
    ];
  }
  const { workers, work, idleShare, lookUps, hits } = summarize(timeline);
  return [
    ["elapsed", duration(timeline.elapsed)],
    ["of work", duration(work)],
    ["critical path", duration(timeline.criticalPath)],
    workers.length > 0 && [`idle, on ${counted(workers.length, "worker")}`, percent(idleShare)],
    timeline.merge && [`merge: ${timeline.merge.why}`, timeline.merge.merge],
    lookUps.length > 0 && ["cache hits", `${integer(hits)} of ${integer(lookUps.length)}`],
  ].filter(Boolean);
}

function drawHeader(report) {
  const { timeline, graphs } = report;
  const modules = timeline?.modules ?? [];
  const about = [graphs.at(-1)?.triple, modules.length > 1 ? counted(modules.length, "module") : modules[0]];
  document.getElementById("about").textContent = about.filter(Boolean).join(" · ");
  const figure = ([name, value]) => html("div", html("dt", name), html("dd", value));
  setChildren(document.getElementById("figures"), headerFigures(report).map(figure));
}

function watchTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const announce = () => dispatchEvent(new Event("themechange"));
  dark.addEventListener("change", announce);
  document.getElementById("theme").addEventListener("click", () => {
    const { style } = document.documentElement;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : dark.matches;
    style.colorScheme = isDark ? "light" : "dark";
    announce();
  });
}

/** A run that came from the cache, or only generated code, has nothing to show in its graph. */
function firstView({ other, timeline, graphs }) {
  if (other) return "compare";
  return timeline && !graphs.some((graph) => graph.seconds) ? "timeline" : "graph";
}

function start() {
  const report = JSON.parse(document.getElementById("data").textContent);
  report.allGraphs = [...report.graphs, report.other].filter(Boolean).map(linkGraph);
  const names = Object.keys(VIEWS);
  const main = document.querySelector("main");
  const built = new Map();
  const tabs = Object.entries(VIEWS).map(([name, { title, has }]) =>
    html("button", { role: "tab", class: [!has(report) && "vacant"], onclick: () => show(name) }, title),
  );

  /** `wanted` is something for the view to bring into sight. */
  function show(name, wanted) {
    if (!built.has(name)) {
      const view = VIEWS[name].build(report, show);
      built.set(name, { ...view, holder: html("div.fill", { role: "tabpanel", id: `${name}-tab` }, view.element) });
      main.append(built.get(name).holder);
    }
    for (const [other, { holder }] of built) holder.hidden = other !== name;
    tabs.forEach((tab, n) => tab.setAttribute("aria-selected", names[n] === name));
    built.get(name).shown?.(wanted);
    hideTooltip();
    // A notebook's frame has no address of its own to change.
    if (location.protocol !== "about:") history.replaceState(null, "", `#${name}`);
  }

  function press(event) {
    if (event.target.matches("input[type=search], select") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/") {
      const visibleSearch = () => main.querySelector(":scope > :not([hidden]) input[type=search]");
      if (!visibleSearch()) show("graph");
      visibleSearch()?.select();
      event.preventDefault();
    } else if (/^[1-9]$/.test(event.key) && names[event.key - 1]) {
      show(names[event.key - 1]);
    }
  }

  const addressed = () => names.find((name) => location.hash === `#${name}`);
  drawHeader(report);
  watchTheme();
  setChildren(document.getElementById("tabs"), tabs);
  addEventListener("keydown", press);
  addEventListener("pointermove", showTooltip);
  addEventListener("pointerdown", hideTooltip);
  addEventListener("hashchange", () => addressed() && show(addressed()));
  document.documentElement.addEventListener("pointerleave", hideTooltip);
  show(addressed() ?? firstView(report));
}

start();
