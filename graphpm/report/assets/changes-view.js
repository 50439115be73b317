// The IR changes tab: for each followed function, a diff for every pass that changed it.

function changesView(report) {
  const { functions, texts, lines } = report.changes;
  const demangled = new Map(report.changes.demangled);
  if (!functions.length) {
    const advice = ["Name some with ", code("--follow main,parse"), ", or with ", code("follow=[...]"), " in Python, to see what each pass did to them."];
    return { element: emptyState("No followed function changed", advice) };
  }
  const steps = html("div.steps", { role: "listbox", "aria-label": "Passes", tabindex: 0, onkeydown: press });
  const [heading, subject, diff] = [html("span.heading"), html("div.subject"), html("div.diff")];
  let [followed, at, ignoresNumbers] = [null, 0, true];

  function follow(one) {
    followed = one;
    setChildren(subject, one.name, html("small", ` in ${one.module}`));
    const option = (step, n) =>
      html(
        "div",
        { role: "option", "data-scope": step.scope, onclick: () => go(n) },
        html("small", String(n + 1)),
        html("span.label", step.name),
        growth(texts[step.after].length - texts[step.before].length),
      );
    setChildren(steps, one.steps.map(option));
    go(0);
  }

  function go(place) {
    at = clamp(place, 0, followed.steps.length - 1);
    [...steps.children].forEach((option, n) => option.setAttribute("aria-selected", n === at));
    steps.children[at].scrollIntoView({ block: "nearest" });
    const step = followed.steps[at];
    const [before, after] = [step.before, step.after].map((text) => texts[text].map((n) => lines[n]));
    const rows = diffRows(before, after, ignoresNumbers);
    const news = rows.filter((row) => !row.same);
    const count = (side) => news.filter((row) => row[side]).length;
    setChildren(
      heading,
      html("b", step.name),
      html("span.added", `+${integer(count("right"))}`),
      html("span.removed", `−${integer(count("left"))}`),
      !after.length && html("span.badge", "deleted the function"),
      !news.length && html("span.badge", "only numbers changed"),
    );
    const draw = (row) => diffLine(row, demangled);
    setChildren(diff, withContext(rows, (row) => !row.same, draw, "unchanged lines"));
    diff.scrollTop = 0;
  }

  function press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    go(at + step);
  }

  const severalModules = functions.some((one) => one.module !== functions[0].module);
  const nameOf = (one) => (severalModules ? `${shortened(one.name, 50)} in ${fileName(one.module)}` : one.name);
  const numbers = checkbox("Ignore renumbering", ignoresNumbers, (on) => {
    ignoresNumbers = on;
    go(at);
  });
  const turn = html("div.joined", button("↑", () => go(at - 1), "Previous pass"), button("↓", () => go(at + 1), "Next pass"));
  const caption = html("div.caption", html("span", "Passes that changed it"), html("span", "Lines"));
  follow(functions[0]);
  const element = html(
    "div.split.changes",
    html("div.fill.history", html("div.toolbar", chooser("Function", functions, followed, nameOf, follow)), caption, steps),
    html("div.fill", html("div.toolbar", heading, html("span.spacer"), numbers, turn), subject, diff),
  );
  return { element };
}
