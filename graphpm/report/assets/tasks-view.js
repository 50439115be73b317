// The Tasks tab: the graph that really ran. Tasks that do one step are a group, which unfolds to
// its tasks by worker. Arcs on the left are the edges between groups.

const STEPS = {
  inputs: ["other", "the files that are read"],
  resolve: ["link", "lld reads the inputs, and resolves their symbols"],
  link: ["link", "lld lays out and writes the output"],
  plan: ["other", "decides on the next tasks"],
  read: ["other", "parses a module"],
  convert: ["other", "prepares a ThinLTO module for the merge"],
  merge: ["other", "merges all inputs into one module"],
  "run-passes": ["module", "runs stages on the whole module"],
  write: ["codegen", "writes the whole module, or generates its code"],
  summarize: ["split", "lists the symbols, for the split"],
  partition: ["split", "works out what the shards share"],
  extract: ["split", "cuts a shard out of the module"],
  optimize: ["function", "runs function passes on a shard"],
  "optimize-sccs": ["cgscc", "runs CGSCC passes on a shard"],
  splice: ["split", "puts a shard back"],
  rejoin: ["split", "finishes the module after its shards"],
  compile: ["codegen", "takes a shard through its passes to an object"],
  release: ["split", "frees the module, and plans the join"],
  join: ["link", "joins the objects into one"],
  "summarize-input": ["split", "summarizes some of the inputs"],
  "merge-summaries": ["split", "resolves the program on the summaries"],
  "prepare-regions": ["split", "works out what the regions share"],
  "begin-views": ["split", "adds what has been found to the merged summaries"],
  "extract-views": ["split", "cuts some regions' views of the program"],
  "audit-cut": ["split", "compares the views with the merged module"],
  "look-up": ["split", "asks the cache for what Python has done to each part"],
  map: ["function", "runs a program analysis's map on some of the program"],
  reduce: ["module", "makes a program analysis's result of the map's values"],
  "python-passes": ["function", "runs Python passes on some inputs or regions"],
  "optimize-region": ["function", "takes a region as far as the next Python pass"],
  report: ["other", "runs the finalizers that take no module"],
  region: ["codegen", "takes a region through the pipeline to an object, or a large one as far as its shards"],
  "region-shard": ["codegen", "takes a shard of a large region through the passes after the inliner, to an object"],
  "release-summaries": ["split", "plans the join"],
};

/** Gives each node its number, its group and the nodes that follow it. It is done once. */
function linkTasks(tasks) {
  if (tasks.linked) return tasks;
  const { nodes, groups } = tasks;
  nodes.forEach((node, number) => Object.assign(node, { number, followers: [] }));
  for (const node of nodes) {
    node.after = (node.after ?? []).map((number) => nodes[number]);
    for (const earlier of node.after) earlier.followers.push(node);
  }
  groups.forEach((group, number) => {
    Object.assign(group, { number, members: group.members.map((n) => nodes[n]) });
    [group.scope, group.purpose] = Object.hasOwn(STEPS, group.step) ? STEPS[group.step] : ["other", ""];
    for (const node of group.members) node.group = group;
  });
  tasks.severalModules = new Set(nodes.map((node) => node.module).filter(Boolean)).size > 1;
  return Object.assign(tasks, { linked: true });
}

/** [name, seconds] for a list that has names and times in turn. */
const timedNames = (tasks, flat = []) =>
  Array.from({ length: flat.length / 2 }, (_, n) => [tasks.names[flat[2 * n]], flat[2 * n + 1]]);

function taskTitle(tasks, { name, module, group, stages }) {
  if (stages) name = `${name}: ${stages}`;
  const isAmbiguous = tasks.severalModules && group?.members.some((one) => one.module !== module);
  return isAmbiguous ? `${name}, ${fileName(module)}` : name;
}

const partsOf = (steps, module) => `${shortened([...new Set(steps.map((span) => span.part).filter(Boolean))].join(", "), 80)} of ${module}`;

function tasksView(report, place) {
  if (!report.tasks) {
    const why = report.timeline ? "All of this run came from the cache." : "This page has a graph, and no run.";
    return { element: emptyState("No task ran", why) };
  }
  const explorer = new TaskExplorer(report, place);
  return { element: explorer.element, shown: () => explorer.draw(), reveal: () => explorer.reveal() };
}

class TaskExplorer {
  static TILES = 150; // Of one worker in one group, until more are asked for.

  constructor(report, place) {
    const tasks = linkTasks(report.tasks);
    Object.assign(this, { report, tasks, place, selected: tasks.nodes[place.number("task")] ?? null });
    this.open = new Set((place.list("open") ?? []).map((number) => tasks.groups[number]).filter(Boolean));
    if (this.selected?.group && !(place.isReturn && place.get("open"))) this.open.add(this.selected.group);
    this.rows = html("div.task-groups");
    this.arcs = svg("svg.arcs", { "aria-hidden": "true" });
    this.panel = html("aside.panel", { tabindex: -1 });
    const toResult = () => (this.panel.querySelector(".matches .link") ?? this.panel).focus();
    this.search = searchBox("Find a task or function", () => this.select(null), (event) => event.key === "Enter" && this.nextMatch(), [place, "find"], toResult);
    const fold = (groups) => () => this.unfold(new Set(groups));
    const folding = html("div.joined", button("Fold all", fold([])), button("Unfold all", fold(tasks.groups)));
    const toolbar = html("div.toolbar", this.search, html("button.skip", { onclick: toResult }, "Skip to the panel"), html("span.spacer"), folding);
    const flow = html("div.cards", html("div.flow", this.arcs, this.rows));
    this.element = html("div.split.tasks", html("div.fill", toolbar, flow), this.panel);
    new ResizeObserver(() => this.drawArcs()).observe(this.rows);
  }

  get query() {
    return this.search.value.trim();
  }

  nextMatch() {
    const nodes = [...new Set(this.matches.map(({ node }) => node))];
    if (nodes.length) this.select(nodes[(nodes.indexOf(this.selected) + 1) % nodes.length]);
  }

  reveal() {
    const group = this.heads[this.place.number("group")]?.parentElement;
    (this.rows.querySelector(".tile.selected") ?? group)?.scrollIntoView({ block: "nearest" });
  }

  unfold(groups) {
    this.open = groups;
    this.place.set({ open: this.openGroups });
    this.draw();
  }

  get openGroups() {
    return [...this.open].map((group) => group.number).join() || (this.selected && ",");
  }

  select(node) {
    this.selected = node;
    if (node?.group) this.open.add(node.group);
    this.place[node ? "push" : "set"]({ task: node?.number, open: this.openGroups, group: null });
    this.draw();
    this.reveal();
  }

  draw() {
    const { selected } = this;
    this.matches = findInTasks(this.tasks, this.query);
    this.found = new Set(this.matches.map(({ node }) => node));
    this.near = new Set(selected ? [...selected.after, ...selected.followers] : []);
    this.heads = this.tasks.groups.map((group) => this.head(group));
    const row = (group, n) =>
      html("section.task-group", { "data-scope": group.scope }, this.heads[n], this.open.has(group) && this.tiles(group));
    setChildren(this.rows, this.tasks.groups.map(row));
    setChildren(this.panel, selected ? this.aboutTask(selected) : this.overview());
    this.drawArcs();
  }

  head(group) {
    const { members, step } = group;
    const critical = sum(members, (node) => (node.critical ? node.seconds : 0));
    const reused = members.filter((node) => node.cache === "hit").length;
    const workers = new Set(members.map((node) => node.worker).filter(Boolean));
    const made = sum(members, (node) => node.bytes);
    const given = this.tasks.links
      .filter((link) => link.to === group.number && link.bytes)
      .map(({ from, bytes, moved }) => `${size(bytes)} from ${this.tasks.groups[from].step}${moved ? ` (${size(moved)} between workers)` : ""}`);
    const toggle = () => this.unfold(new Set(this.open.has(group) ? [...this.open].filter((g) => g !== group) : [...this.open, group]));
    const figures = [
      workers.size > 0 && `${duration(sum(members, (node) => node.seconds))} ${workUnit(this.report.timeline)}, on ${workers.size > 1 ? `${workers.size} workers` : [...workers][0]}`,
      given.length > 0 && `takes ${given.join(", ")}`,
      made > 0 && `${workers.size ? "gives " : ""}${size(made)}`,
    ];
    return html(
      "button.task-head",
      { "data-key": `group ${group.number}`, "aria-expanded": String(this.open.has(group)), onclick: toggle },
      html("b", step, members.length > 1 && ` ×${integer(members.length)}`),
      html("span.purpose", group.purpose),
      critical > 0 && html("span.badge", { "data-scope": "critical" }, `${duration(critical)} on the critical path`),
      reused > 0 && html("span.badge", { "data-scope": "hit" }, `${integer(reused)} from the cache`),
      html("span.figures", figures.filter(Boolean).join(" · ")),
    );
  }

  tiles(group) {
    const longest = most(group.members, (node) => node.seconds);
    const tile = (node) =>
      html(
        "button.tile",
        {
          class: [node === this.selected && "selected", this.near.has(node) && "near", this.found.has(node) && "match", node.critical && "critical", node.cache === "hit" && "reused"],
          "data-key": `task ${node.number}`,
          "aria-pressed": String(node === this.selected),
          onclick: () => this.select(node),
        },
        longest > 0 && html("i", { style: { width: `${(100 * (node.seconds ?? 0)) / longest}%` } }),
        html("span", node.worker ? taskTitle(this.tasks, node) : fileName(node.name)),
        html("small", node.cache === "hit" ? "cached" : node.worker ? duration(node.seconds) : size(node.bytes)),
      );
    const limit = this.place.number(`tiles${group.number}`) ?? TaskExplorer.TILES;
    const more = () => {
      this.place.set({ [`tiles${group.number}`]: 4 * limit });
      this.draw();
    };
    return [...groupBy(group.members, (node) => node.worker)].map(([worker, own]) => {
      const shown = descending(own, (node) => node.seconds ?? node.bytes ?? 0).filter((node, n) => n < limit || node === this.selected);
      const rest = own.length > shown.length && button(`Show more (${integer(own.length - shown.length)} left)`, more);
      return html("div.worker", worker && html("h3", worker), html("div.tiles", shown.map(tile), rest));
    });
  }

  drawArcs() {
    const { top, width } = this.arcs.getBoundingClientRect();
    if (!width) return;
    const heights = this.heads.map((head) => head.getBoundingClientRect().top - top + 17);
    const heaviest = most(this.tasks.links, (link) => link.bytes);
    const arc = ({ from, to, bytes, critical }) => {
      const [start, end] = [heights[from] + 5, heights[to] - 3];
      const x = width - Math.min(width - 4, 12 + 9 * Math.abs(to - from));
      const thickness = 1 + (heaviest && 3 * Math.sqrt(bytes / heaviest));
      return svg(
        "g",
        { class: [critical && "critical"] },
        svg("path.line", { d: `M${width},${start}H${x + 6}q-6,0,-6,6V${end - 6}q0,6,6,6H${width - 6}`, "stroke-width": thickness }),
        svg("path.head", { d: `M${width - 7},${end - 4}v8l7,-4z` }),
      );
    };
    setChildren(this.arcs, descending(this.tasks.links, (link) => !link.critical).map(arc));
  }

  /** A table of tasks, each of which can be selected. */
  list(title, nodes) {
    const name = (node) => link(taskTitle(this.tasks, node), () => this.select(node));
    const amount = (node) => (node.worker ? duration(node.seconds) : size(node.bytes));
    const columns = [{ title, kind: "name", cell: name }, { title: "", kind: "number", cell: amount }];
    return nodes.length > 0 && html("section", { "aria-label": title }, table(columns, nodes, 12));
  }

  overview() {
    const { nodes, moved } = this.tasks;
    if (this.query) return matchList(this.tasks, this.matches, (node) => this.select(node));
    const ran = nodes.filter((node) => node.worker);
    const undrawn = ran.filter((node) => !node.group);
    return [
      html("h2.prose", "What ran"),
      note("Tasks run from top to bottom. Unfold a step and select a task to see its functions and passes. A thicker arc carries more bytes, and the red ones are the critical path."),
      facts([
        ["Tasks", integer(ran.length)],
        ["Between workers", moved > 0 && size(moved)],
        ["Not drawn", undrawn.length > 0 && `${counted(undrawn.length, "brief plan")}, ${duration(sum(undrawn, (node) => node.seconds))} in all`],
      ]),
      note(`Tasks are timed ${workUnit(this.report.timeline)}. `, "Threads share their memory, so there nothing is copied between workers."),
      this.list("The critical path", ran.filter((node) => node.critical && node.group)),
    ];
  }

  aboutTask(node) {
    const { tasks, place, report } = this;
    const functions = descending(timedNames(tasks, node.functions), ([name]) => closeness(name, this.query));
    const passes = timedNames(tasks, node.passes);
    const steps = report.timeline.spans.filter((span) => span.task === node.number);
    const longest = report.timeline.spans.indexOf(descending(steps, (span) => span.seconds)[0]);
    const isLinked = node.module === report.timeline.merged;
    const pipeline = Math.max(0, report.graphs.findIndex((graph) => (graph.role === "link") === isLinked));
    const timed = (title, rows, target) => {
      const time = { title: "By the clock", kind: "number", cell: ([, seconds]) => (seconds ? duration(seconds) : "") };
      const name = { title, kind: "name", cell: ([text, seconds]) => (seconds ? place.link(text, ...target(text)) : text) };
      return rows.length > 0 && html("section", { "aria-label": title }, table([name, time], rows, 10));
    };
    return [
      html("h2", taskTitle(tasks, node)),
      html("p.badges", node.worker && pathBadge(node)),
      facts([
        ["Works on", node.module && (steps.some((span) => span.part) ? partsOf(steps, node.module) : node.module)],
        ["Worker", node.worker],
        [report.timeline.hasCpu ? "CPU time" : "Time", longest >= 0 && place.link(duration(node.seconds), "timeline", { step: longest })],
        ["Takes", node.given && size(node.given)],
        [node.worker ? "Gives" : "Size", node.bytes && size(node.bytes)],
        ["Cache", node.cache && place.link(node.cache === "hit" ? "it came from the cache" : "why it was not reused", "reuse", { task: node.number })],
      ]),
      timed("Functions", functions, (filter) => ["costs", { at: "Functions", filter }]),
      node.functionCount > functions.length && note(`The page has ${integer(functions.length)} of its ${integer(node.functionCount)} functions, and the trace has all.`),
      timed("Passes", passes, (find) => ["graph", { pipeline, find }]),
      this.list("Waits for", node.after),
      this.list("Followed by", node.followers),
    ];
  }
}
