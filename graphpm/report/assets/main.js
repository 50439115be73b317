// Starts the page: its tabs and its keys. A tab is built when it is first shown.

const VIEWS = {
  graph: { title: "Graph", build: graphView, has: (report) => report.graphs.length },
  timeline: { title: "Timeline", build: timelineView, has: (report) => report.timeline },
  costs: { title: "Costs", build: costsView, has: (report) => report.graphs.some((graph) => graph.recorded) },
  changes: { title: "IR changes", build: changesView, has: (report) => report.changes.functions.length },
  compare: { title: "Compare", build: compareView, has: (report) => report.allGraphs.length > 1 },
  tasks: { title: "Tasks", build: tasksView, has: (report) => report.tasks },
  reuse: { title: "Reuse", build: reuseView, has: (report) => report.reuse.tally },
};

/** A run that came from the cache, or only generated code, has nothing to show in its graph. */
function firstView({ tab, other, timeline, graphs }) {
  if (tab || other) return tab || "compare";
  return timeline && !graphs.some((graph) => graph.seconds) ? "timeline" : "graph";
}

/** Scrolls to the card that a link names, or else to where the tab was left. */
function keepScrolling(holder, place) {
  const pane = holder.querySelector(".cards, .pairs");
  if (!pane) return;
  const wanted = [...pane.querySelectorAll(".card")].find((one) => one.getAttribute("aria-label") === place.get("at"));
  wanted?.classList.add("wanted");
  if (place.get("scroll")) pane.scrollTop = place.number("scroll");
  else wanted?.scrollIntoView({ block: "nearest" });
  pane.addEventListener("scroll", () => holder.hidden || place.set({ scroll: Math.round(pane.scrollTop) || null }));
}

/** Takes the keyboard to what a link has led to: the first row of its card, or else the panel. */
function focusResult(holder) {
  const card = holder.querySelector(".card.wanted");
  const result = card?.querySelector("td :is(summary, .link), canvas") ?? holder.querySelector(".panel, .card td :is(summary, .link)");
  (result ?? holder).focus({ preventScroll: true });
}

function start() {
  const report = JSON.parse(document.getElementById("data").textContent);
  report.allGraphs = [...report.graphs, report.other].filter(Boolean).map(linkGraph);
  for (const graph of report.allGraphs) graph.cached = graph !== report.other && report.reuse.tally?.[0] > 0 && report.reuse.tally;
  const names = Object.keys(VIEWS);
  const main = document.querySelector("main");
  const holders = new Map();
  const address = new Address(show);
  const tabs = Object.entries(VIEWS).map(([name, { title, has }]) =>
    html("button", { role: "tab", class: [!has(report) && "vacant"], onclick: () => address.go(name) }, title),
  );

  function show(focus, isLink) {
    if (!names.includes(address.tab)) address.tab = firstView(report);
    const [name, present] = [address.tab, markFocus(document.body)];
    const stays = holders.get(name)?.hidden === false;
    if (!address.isCurrent("findings")) drawFindings(report, address.of("findings"));
    for (const [other, holder] of holders) holder.hidden = other !== name;
    if (!address.isCurrent(name)) build(name);
    tabs.forEach((tab, n) => tab.setAttribute("aria-selected", names[n] === name));
    hideTooltip();
    const isLost = present && !focusables(document.body).includes(document.activeElement);
    if (isLink && !present?.signature.startsWith("SELECT")) focusResult(holders.get(name));
    else if (focus || (isLost && stays)) restoreFocus(document.body, focus ?? present);
    else if (isLost) holders.get(name).focus({ preventScroll: true });
  }

  function build(name) {
    const place = address.of(name);
    const view = VIEWS[name].build(report, place);
    const about = { role: "tabpanel", id: `${name}-tab`, tabindex: -1, "aria-describedby": "about" };
    holders.get(name)?.remove();
    holders.set(name, html("div.fill", about, view.element));
    main.append(holders.get(name));
    view.shown?.();
    keepScrolling(holders.get(name), place);
    if (!place.isReturn) view.reveal?.();
  }

  function press(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const isTyping = target.matches("input[type=search]");
    if (key === "Escape") {
      event.preventDefault();
      if (!isTyping) return address.back();
      if (!target.value) return target.closest("[role=tabpanel]").focus();
      target.value = "";
      target.dispatchEvent(new Event("input"));
    } else if (isTyping || target.matches("select")) {
      return;
    } else if (key === "/") {
      const visibleSearch = () => main.querySelector(":scope > :not([hidden]) input[type=search]");
      if (!visibleSearch()) address.go("graph");
      visibleSearch()?.focus();
      visibleSearch()?.select();
      event.preventDefault();
    } else if (/^[1-9]$/.test(key) && names[key - 1]) {
      address.go(names[key - 1]);
    } else if (tabs.includes(target) && (key === "ArrowLeft" || key === "ArrowRight")) {
      const next = tabs.at((tabs.indexOf(target) + (key === "ArrowLeft" ? -1 : 1)) % tabs.length);
      next.focus();
      next.click();
    }
  }

  drawHeader(report);
  watchTheme();
  setChildren(document.getElementById("tabs"), tabs);
  addEventListener("keydown", press);
  addEventListener("pointermove", showTooltip);
  addEventListener("pointerdown", hideTooltip);
  document.documentElement.addEventListener("pointerleave", hideTooltip);
  show();
}

start();
