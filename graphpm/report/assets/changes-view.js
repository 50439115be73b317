// The IR changes tab: for each followed function, a diff for every pass that changed it.

const IR_TOKEN = /;.*|[%@]?"[^"]*"|[%@!#]?[-\w.$]+:?|\s+|./gu;
const IR_TYPE = /^(i\d+|ptr|void|half|float|double|fp128|x86_fp80|label|token|metadata)$/;

function changesView(report) {
  const { functions, texts, lines } = report.changes;
  if (!functions.length) {
    const advice = ["Name some with ", code("--follow main,parse"), ", or with ", code("follow=[...]"), " in Python, to see what each pass did to them."];
    return { element: emptyState("No followed function changed", advice) };
  }
  const steps = html("div.steps", { role: "listbox", "aria-label": "Passes", tabindex: 0, onkeydown: press });
  const [heading, diff] = [html("span.heading"), html("div.diff")];
  let [followed, at, ignoresNumbers] = [null, 0, true];

  function follow(one) {
    followed = one;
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
    const draw = (row) => diffLine(row, ignoresNumbers);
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
  const nameOf = (one) => (severalModules ? `${shortened(one.name, 50)} in ${one.module.split("/").at(-1)}` : one.name);
  const numbers = checkbox("Ignore renumbering", ignoresNumbers, (on) => {
    ignoresNumbers = on;
    go(at);
  });
  const turn = html("div.joined", button("↑", () => go(at - 1), "Previous pass"), button("↓", () => go(at + 1), "Next pass"));
  follow(functions[0]);
  const element = html(
    "div.split.changes",
    html("div.fill.history", html("div.toolbar", chooser("Function", functions, followed, nameOf, follow)), steps),
    html("div.fill", html("div.toolbar", heading, html("span.spacer"), numbers, turn), diff),
  );
  return { element };
}

/** LLVM numbers unnamed values in order, so deleting one renames all that follow it. */
function withoutNumbers(text) {
  return text.replace(/([%!#])\d+\b/g, "$1").replace(/^\d+:/, ":").replace(/\s+;/, " ;");
}

/** Rows of {same, left, right}, where a side is {number, text} or missing. */
function diffRows(before, after, ignoresNumbers) {
  const keys = (lines) => (ignoresNumbers ? lines.map(withoutNumbers) : lines);
  const side = (lines, n) => (n === undefined ? null : { number: n + 1, text: lines[n] });
  return align(keys(before), keys(after)).flatMap(({ same, left, right }) =>
    Array.from({ length: Math.max(left.length, right.length) }, (_, n) => ({
      same,
      left: side(before, left[n]),
      right: side(after, right[n]),
    })),
  );
}

function diffLine({ same, left, right }, ignoresNumbers) {
  const [old, fresh] = [left, right].map((side) => side?.text.match(IR_TOKEN) ?? []);
  const keys = (tokens) => (ignoresNumbers ? tokens.map(withoutNumbers) : tokens);
  const edits = !same && left && right ? align(keys(old), keys(fresh)).filter((block) => !block.same) : [];
  // Marking words helps only where the two lines are much alike.
  const alike = sum(edits, (block) => block.left.length + block.right.length) < (old.length + fresh.length) / 3;

  function cells(side, tokens, which, kind) {
    const marked = new Set(alike ? edits.flatMap((block) => block[which]) : []);
    const classes = { class: [!side ? "absent" : !same && kind] };
    const words = tokens.map((token, n) => {
      const style = tokenStyle(token);
      return style || marked.has(n) ? html(marked.has(n) ? "mark" : "span", { class: [style] }, token) : token;
    });
    return [html("span.number", classes, side && String(side.number)), html("span.code", classes, words)];
  }

  return html("div.line", cells(left, old, "left", "removed"), cells(right, fresh, "right", "added"));
}

function tokenStyle(token) {
  const byStart = { ";": "ir-remark", "!": "ir-remark", "#": "ir-remark", "%": "ir-local", "@": "ir-global" };
  if (token.endsWith(":") && token[0] !== ";") return "ir-label";
  return byStart[token[0]] ?? (IR_TYPE.test(token) ? "ir-type" : /^-?\d/.test(token) && "ir-number");
}
