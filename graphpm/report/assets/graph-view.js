// The Graph tab: what is folded, selected and searched for.

const SMALL_PIPELINE = 24; // Passes. A pipeline of no more starts with nothing folded.

function graphView(report, place) {
  const graphs = report.allGraphs.filter((graph) => graph.passes.length);
  if (!graphs.length) return { element: emptyState("No passes", "This pipeline is empty.") };
  const asked = graphs.find((one) => one === report.allGraphs[place.number("pipeline")]);
  const graph = asked ?? graphs.findLast((one) => one !== report.other) ?? graphs[0];
  const open = (other) => place.go("graph", { pipeline: report.allGraphs.indexOf(other) });
  const choice = graphs.length > 1 && chooser("Pipeline", graphs, graph, graphName, open);
  const explorer = new GraphExplorer(report, graph, choice, place);
  return { element: explorer.element, shown: () => explorer.start(), reveal: () => explorer.revealSelection() };
}

class GraphExplorer {
  constructor(report, graph, choice, address) {
    Object.assign(this, { report, graph, address, stages: graph.stages, selected: null, matches: [] });
    this.header = isCramped() ? 80 : 104; // The height of the lanes' names.
    this.drawing = svg("g");
    this.names = svg("g");
    const header = [
      svg("rect.header", { width: "100%", height: this.header }),
      svg("path.rule", { d: `M0,${this.header}H9999` }),
    ];
    const onclick = (event) => event.target.closest("[role=button]") || this.select(null);
    this.canvas = html("div.canvas", { "aria-label": "Pass graph" }, svg("svg", this.drawing, header, this.names));
    this.viewport = new Viewport(this.canvas, this.header, () => this.place(), () => this.selected && this.reveal(this.selected));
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
      () => this.toResult(),
    );
    const toolbar = html(
      "div.toolbar",
      this.search,
      html("button.skip", { onclick: () => this.toResult() }, "Skip to the panel"),
      this.tally,
      html("span.spacer"),
      choice,
      html("div.joined", button("Fold all", () => this.foldAll(this.stages)), button("Unfold all", () => this.foldAll([]))),
      zoomButtons(this.viewport),
    );
    this.element = html("div.split.graph", html("div.fill", toolbar, this.canvas, drawLegend(graph)), this.panel);
  }

  /** Unless the address says otherwise, only the weightiest stage of a long pipeline is open. */
  start() {
    const { address, graph, viewport } = this;
    const [folded, view] = [address.list("folded"), address.list("view")?.map(Number)];
    const wanted = [...graph.nodes, ...graph.lanes, ...this.stages].find((item) => idOf(item) === address.get("node"));
    const [main] = descending(this.stages, (stage) => stage.passes.length && (stage.seconds || stage.passes.length / 1e9));
    const small = this.graph.passes.length <= SMALL_PIPELINE;
    this.folded = new Set(small ? [] : this.stages.filter((stage) => stage !== main));
    if (folded) this.folded = new Set(graph.passes.flatMap((pass) => pass.groups).filter((group) => folded.includes(group.id)));
    if (wanted && !(folded && address.isReturn)) this.unfoldAround(wanted);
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

  /** The address may come from a larger window. In a narrow one, the page itself scrolls. */
  revealSelection() {
    if (!this.selected) return;
    this.reveal(this.selected);
    this.canvas.scrollIntoView({ block: "nearest" });
  }

  toResult() {
    if (this.matches.length && !this.matches.includes(this.selected)) this.nextMatch(1);
    this.panel.focus();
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
    this.names.classList.toggle("focused", Boolean(this.selected && !this.selected.ordinal));
    this.viewport.pan(0, 0);
  }

  place() {
    const { x, y, scale } = this.viewport;
    this.drawing.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
    if (this.started) this.address.set({ view: this.viewport.state !== this.first && this.viewport.state });
    const size = Math.min(this.header / 104, scale * 1.6);
    for (const [laneX, name] of this.laneNames) {
      const at = `translate(${x + laneX * scale},${this.header - 7})`;
      name.setAttribute("transform", `${at} rotate(-48) scale(${size})`);
    }
  }

  /** The panel turns to a stage, unless the reader is following the edges of something else. */
  toggle(group) {
    if (!this.folded.delete(group)) this.folded.add(group);
    if (group.ordinal && (!this.selected || this.selected.ordinal)) return this.select(group, true);
    this.address.set({ folded: this.foldedIds });
    this.draw();
  }

  foldAll(groups) {
    this.folded = new Set(groups);
    this.address.set({ folded: this.foldedIds });
    this.draw();
    this.viewport.moveTo(0, this.header);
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
    setChildren(this.panel, graphPanel(this.graph, item, (next) => this.choose(next), this.report, this.address));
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
    const middle = ((this.canvas.clientHeight + this.header) / 2 - y) / scale;
    const heights = lane.nodes.map((node) => this.layout.placeOf.get(node).y);
    return descending(heights, (height) => -Math.abs(height - middle))[0];
  }

  find() {
    const query = this.search.value.trim().toLowerCase();
    const bare = (text) => text.toLowerCase().replace(/[\s_-]/g, "");
    const has = (item) => bare(query) && (item.id === query || [item.text ?? item.name, item.knownAs].some((text) => bare(text).includes(bare(query))));
    const all = [...this.graph.passes, ...this.graph.lanes].filter(has);
    // Options mention other passes' names, so what has the query in its own name comes first.
    this.matches = descending(all, ({ name, text }) => (text === query) + (name === query) + name.includes(query) - name.length / 1e3);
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
    const first = this.selected?.passes?.[0];
    const at = first ? passes.indexOf(first) - (step > 0) : passes.indexOf(this.selected?.at ?? this.selected);
    this.choose(passes[clamp(at + step, 0, passes.length - 1)], true);
    this.canvas.querySelector(".row.selected").focus({ preventScroll: true });
  }
}
