// The Graph tab: what is folded, selected and searched for.

const LANE_HEADER = 104;
const SMALL_PIPELINE = 24; // Passes. A pipeline of no more starts with nothing folded.

function graphView(report, place) {
  const graphs = report.allGraphs.filter((graph) => graph.passes.length);
  if (!graphs.length) return { element: emptyState("No passes", "This pipeline is empty.") };
  const asked = graphs.find((one) => one === report.allGraphs[place.number("pipeline")]);
  const graph = asked ?? graphs.findLast((one) => one !== report.other) ?? graphs[0];
  const open = (other) => place.go("graph", { pipeline: report.allGraphs.indexOf(other) });
  const choice = graphs.length > 1 && chooser("Pipeline", graphs, graph, graphName, open);
  const explorer = new GraphExplorer(graph, choice, place);
  return { element: explorer.element, shown: () => explorer.start() };
}

class GraphExplorer {
  constructor(graph, choice, address) {
    Object.assign(this, { graph, address, stages: groupTree(graph), selected: null, matches: [] });
    this.drawing = svg("g");
    this.names = svg("g");
    const header = [
      svg("rect.header", { width: "100%", height: LANE_HEADER }),
      svg("path.rule", { d: `M0,${LANE_HEADER}H9999` }),
    ];
    const onclick = (event) => event.target.closest("[role=button]") || this.select(null);
    this.canvas = html("div.canvas", { "aria-label": "Pass graph" }, svg("svg", this.drawing, header, this.names));
    this.viewport = new Viewport(this.canvas, LANE_HEADER, () => this.place());
    this.canvas.addEventListener("click", onclick);
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    this.canvas.addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && this.viewport.revealElement(target));
    this.panel = html("aside.panel", { tabindex: -1 });
    this.tally = html("span.tally", { role: "status" });
    this.search = searchBox(
      "Find a pass or analysis",
      () => this.find(),
      (event) => event.key === "Enter" && this.nextMatch(event.shiftKey ? -1 : 1),
      [address, "find"],
    );
    const toolbar = html(
      "div.toolbar",
      this.search,
      this.tally,
      html("span.spacer"),
      choice,
      html("div.joined", button("Fold all", () => this.foldAll(this.stages)), button("Unfold all", () => this.foldAll([]))),
      zoomButtons(this.viewport),
      html("button.skip", { onclick: () => this.panel.focus() }, "Skip to the panel"),
    );
    this.element = html("div.split.graph", html("div.fill", toolbar, this.canvas, drawLegend(graph)), this.panel);
  }

  /** Unless the address says otherwise, only the weightiest stage of a long pipeline is open. */
  start() {
    const { address, graph, viewport } = this;
    const [folded, view] = [address.list("folded"), address.list("view")?.map(Number)];
    const wanted = [...graph.nodes, ...graph.lanes].find((item) => idOf(item) === address.get("node"));
    const [main] = descending(this.stages, (stage) => stage.seconds || stage.passes.length / 1e9);
    const small = this.graph.passes.length <= SMALL_PIPELINE;
    this.folded = new Set(small ? [] : this.stages.filter((stage) => stage !== main));
    if (folded) this.folded = new Set(graph.passes.flatMap((pass) => pass.groups).filter((group) => folded.includes(group.id)));
    else if (wanted) this.unfoldAround(wanted);
    this.show(wanted ?? null);
    viewport.fit();
    const { rows } = this.layout;
    const place = rows.findIndex((row) => row.item === main);
    if (!small && place > 8) this.viewport.pan(0, (LAYOUT.gap - rows[place - 3].top) * this.viewport.scale);
    this.find();
    if (wanted) this.reveal(wanted);
    if (view?.length >= 2 && view.every(Number.isFinite)) viewport.restore(...view);
    this.first = view ? null : viewport.state;
    this.started = true;
  }

  get foldedIds() {
    return [...this.folded].map((group) => group.id).join() || ",";
  }

  draw() {
    this.layout = layOut(this.graph, this.stages, this.folded);
    Object.assign(this.viewport, { width: this.layout.width, height: this.layout.height });
    this.laneNames = drawLaneNames(this.layout, this);
    setChildren(this.drawing, drawGraph(this.graph, this.layout, this));
    setChildren(this.names, this.laneNames.map(([, name]) => name));
    this.names.classList.toggle("focused", Boolean(this.selected));
    this.viewport.pan(0, 0);
  }

  place() {
    const { x, y, scale } = this.viewport;
    this.drawing.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
    if (this.started) this.address.set({ view: this.viewport.state !== this.first && this.viewport.state });
    const size = Math.min(1, scale * 1.6);
    for (const [laneX, name] of this.laneNames) {
      const at = `translate(${x + laneX * scale},${LANE_HEADER - 7})`;
      name.setAttribute("transform", `${at} rotate(-48) scale(${size})`);
    }
  }

  toggle(group) {
    if (!this.folded.delete(group)) this.folded.add(group);
    this.address.set({ folded: this.foldedIds });
    this.draw();
  }

  foldAll(groups) {
    this.folded = new Set(groups);
    this.address.set({ folded: this.foldedIds });
    this.draw();
    this.viewport.moveTo(0, LANE_HEADER);
  }

  /** Stepping from one to the next is a single entry of the history. */
  select(item, isStep) {
    this.address[isStep && this.selected ? "set" : "push"]({ node: item && idOf(item), folded: item ? this.foldedIds : this.address.get("folded") });
    this.show(item);
  }

  show(item) {
    this.selected = item;
    this.count();
    this.draw();
    setChildren(this.panel, graphPanel(this.graph, item, (next) => this.choose(next)));
    this.panel.scrollTop = 0;
  }

  /** Selects something that may be folded away, or out of sight. */
  choose(item, isStep) {
    this.unfoldAround(item);
    this.select(item, isStep);
    this.reveal(item);
  }

  unfoldAround(item) {
    const pass = item.kind === "pass" ? item : item.at;
    for (const group of pass?.groups ?? []) this.folded.delete(group);
  }

  reveal(item) {
    const { placeOf, laneX } = this.layout;
    const { x, y, left } = placeOf.get(item) ?? { x: laneX.get(item), y: this.nearestY(item) };
    this.viewport.reveal(x ?? left + 40, y);
  }

  /** Of a lane's marks, that which is closest to the middle of the window. */
  nearestY(lane) {
    const { y, scale } = this.viewport;
    const middle = ((this.canvas.clientHeight + LANE_HEADER) / 2 - y) / scale;
    const heights = lane.nodes.map((node) => this.layout.placeOf.get(node).y);
    return descending(heights, (height) => -Math.abs(height - middle))[0];
  }

  find() {
    const query = this.search.value.trim().toLowerCase();
    const bare = (text) => text.toLowerCase().replace(/[\s_-]/g, "");
    const has = (item) => bare(query) && (item.id === query || [item.text ?? item.name, item.knownAs].some((text) => bare(text).includes(bare(query))));
    const all = [...this.graph.passes, ...this.graph.lanes].filter(has);
    // Options mention other passes' names, so what has the query in its own name comes first.
    this.matches = descending(all, ({ name }) => (name === query) + name.includes(query) - name.length / 1e3);
    this.count();
    this.draw();
    if (all.length) this.reveal(this.matches[0]);
  }

  count() {
    const { matches } = this;
    const at = matches.indexOf(this.selected);
    const all = this.search.value.trim() ? counted(matches.length, "match", "matches") : "";
    this.tally.textContent = at < 0 ? all : `${at + 1} of ${matches.length}`;
  }

  nextMatch(step) {
    const { matches } = this;
    if (!matches.length) return;
    const at = matches.indexOf(this.selected);
    const next = at < 0 && step < 0 ? matches.length - 1 : (at + step + matches.length) % matches.length;
    this.choose(matches[next], true);
  }

  press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const { passes } = this.graph;
    const at = passes.indexOf(this.selected?.at ?? this.selected);
    this.choose(passes[clamp(at + step, 0, passes.length - 1)], true);
    this.canvas.querySelector(".row.selected").focus({ preventScroll: true });
  }
}
