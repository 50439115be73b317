// The IR changes tab: for each followed function, a diff for every pass that changed it.

const hasDiff = (step) => step.after !== undefined;

function changesView(report, place) {
  const { functions, texts, lines } = report.changes;
  const demangled = new Map(report.changes.demangled);
  if (!functions.length) {
    const advice = ["Name some with ", code("--follow main,parse"), ", or with ", code("follow=[...]"), " in Python, to see what each pass did to them."];
    return { element: emptyState("No followed function changed", advice) };
  }
  const steps = html("div.steps", { role: "listbox", "aria-label": "Passes", tabindex: 0, onkeydown: press });
  const [heading, subject, diff] = [html("span.heading"), html("div.subject"), html("div.diff", { tabindex: 0 })];
  let [followed, at] = [null, 0];

  function follow(one, first = 0) {
    followed = one;
    setChildren(subject, one.name, html("small", ` in ${one.module}`));
    const option = (step, n) =>
      html(
        "div",
        { role: "option", id: `change-${n}`, "data-scope": step.scope, onclick: () => go(n, "push") },
        html("small", String(n + 1)),
        html("span.label", step.node ?? step.name),
        hasDiff(step) && texts[step.after].length ? growth(texts[step.after].length - texts[step.before].length) : step.into ? "inlined" : "deleted",
      );
    setChildren(steps, one.steps.map(option));
    go(first);
  }

  function go(wanted, how = "set") {
    at = clamp(Math.trunc(wanted), 0, followed.steps.length - 1);
    place[how]({ step: at || null });
    steps.setAttribute("aria-activedescendant", `change-${at}`);
    [...steps.children].forEach((option, n) => option.setAttribute("aria-selected", n === at));
    steps.children[at].scrollIntoView({ block: "nearest" });
    const step = followed.steps[at];
    if (!hasDiff(step)) {
      setChildren(heading, title(step), html("span.badge", step.into ? "inlined the function" : "deleted the function"));
      return void setChildren(diff, html("div.fate", fate(step), ending()));
    }
    const [before, after] = [step.before, step.after].map((text) => texts[text].map((n) => lines[n]));
    const rows = diffRows(before, after, !place.get("numbers"));
    const news = rows.filter((row) => !row.same);
    const count = (side) => news.filter((row) => row[side]).length;
    setChildren(
      heading,
      title(step),
      html("span.added", `+${integer(count("right"))}`),
      html("span.removed", `−${integer(count("left"))}`),
      !after.length && html("span.badge", "deleted the function"),
      !news.length && html("span.badge", "only numbers changed"),
    );
    const draw = (row) => diffLine(row, demangled);
    setChildren(diff, withContext(rows, (row) => !row.same, draw, "unchanged lines"), at === followed.steps.length - 1 && html("div.fate", ending()));
    diff.scrollTop = 0;
  }

  /** The pass's id, as a link to its node. A link's own pipeline has the last graph. */
  function title({ name, node }) {
    const graphs = followed.merged ? report.graphs.slice(-1) : report.graphs;
    const pass = graphs.flatMap((graph) => graph.passes).find((one) => one.id === node && one.runs);
    return html("b", pass ? place.link(node, "graph", placeInGraph(report, pass)) : (node ?? name));
  }

  function fate({ into }) {
    if (!into) return html("p", "No shard or region had a use of it left, so it was dropped when they were put together.");
    const caller = (name) => {
      const known = functions.findIndex((one) => one.name === name);
      return html("li", known < 0 ? code(name) : place.link(code(name), "changes", { function: known }));
    };
    return [html("p", "Its code went into:"), html("ul", into.map(caller)), note("Follow a caller to see what became of it there.")];
  }

  /** So that a history never just stops. */
  function ending() {
    if (at < followed.steps.length - 1) return null;
    const last = followed.steps[at];
    const callers = [...new Set(followed.steps.flatMap((step) => step.into ?? []))];
    const isGone = !last.into && !(hasDiff(last) && texts[last.after].length);
    const inlined = callers.length > 0 && ["It was inlined into ", callers.map((name, n) => [n > 0 && ", ", code(name)]), ". "];
    return note(!last.into && inlined, isGone ? "It ends here." : "No later pass changed it.");
  }

  function press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    go(at + step);
  }

  const severalModules = functions.some((one) => one.module !== functions[0].module);
  const nameOf = (one) => (severalModules ? `${shortened(one.name, 50)} in ${fileName(one.module)}` : one.name);
  const numbers = checkbox("Ignore renumbering", true, () => go(at), [place, "numbers"]);
  const turn = html("div.joined", button("↑", () => go(at - 1), "Previous pass"), button("↓", () => go(at + 1), "Next pass"));
  const caption = html("div.caption", html("span", "Passes that changed it"), html("span", "Lines"));
  const choose = (one) => {
    place.push({ function: functions.indexOf(one), step: null });
    follow(one);
  };
  follow(functions[place.number("function")] ?? functions[0], place.number("step") ?? 0);
  const element = html(
    "div.split.changes",
    html("div.fill.history", html("div.toolbar", chooser("Function", functions, followed, nameOf, choose)), caption, steps),
    html("div.fill", html("div.toolbar", heading, html("span.spacer"), numbers, turn), subject, diff),
  );
  return { element };
}
