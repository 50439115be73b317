// What stands above the tabs: the run's figures, its findings, and the theme.

function headerFigures({ timeline, graphs, reuse }) {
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
  const { workers, idleShare } = summarize(timeline);
  const [hits, total, kinds] = reuse.tally ?? [];
  return [
    ["elapsed, by the clock", duration(timeline.elapsed)],
    [`of work, ${workUnit(timeline)}`, duration(timeline.work)],
    timeline.criticalPath > 0 && [`critical path, ${workUnit(timeline)}`, duration(timeline.criticalPath)],
    workers.length > 0 && [`idle, on ${counted(workers.length, "worker")}`, percent(idleShare)],
    timeline.merge && [`merge: ${timeline.merge.why}`, timeline.merge.merge],
    reuse.tally && [`cache hits, of ${kinds}`, `${integer(hits)} of ${integer(total)}`],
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

/** In a small window they start folded, to the first one's figure and claim. */
function drawFindings({ findings }, place) {
  const section = document.getElementById("findings");
  const item = ({ figure, claim, advice, tab, shows }) =>
    html("li", html("b", figure), html("span", place.link(claim, tab, shows), ". ", html("span.advice", advice)));
  const isFolded = Boolean(place.number("folded") ?? isCramped());
  const list = html("ul", { class: [isFolded && "folded"] }, (isFolded ? findings.slice(0, 1) : findings).map(item));
  const fold = () => {
    place.set({ folded: isFolded === isCramped() && Number(!isFolded) });
    drawFindings({ findings }, place);
  };
  const about = { "aria-expanded": String(!isFolded), "data-key": "findings", onclick: fold };
  const title = html("button", about, isFolded ? `Findings (${findings.length})` : "Findings");
  section.hidden = !findings.length;
  setChildren(section, html("h2", title), list);
}

/** The choice is the reader's, so the browser keeps it, and a shared address does not. */
function watchTheme() {
  const KEY = "graphpm-theme";
  const { style } = document.documentElement;
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const announce = () => dispatchEvent(new Event("themechange"));
  const stored = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null; // A sandboxed frame has no storage.
    }
  };
  style.colorScheme = stored((storage) => storage.getItem(KEY)) ?? "";
  dark.addEventListener("change", announce);
  document.getElementById("theme").addEventListener("click", () => {
    const isDark = style.colorScheme ? style.colorScheme === "dark" : dark.matches;
    style.colorScheme = isDark ? "light" : "dark";
    stored((storage) => storage.setItem(KEY, style.colorScheme));
    announce();
  });
}
