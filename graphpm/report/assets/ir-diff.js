// Compares two texts of a function, and draws the lines.
//
// LLVM numbers unnamed values in order, so deleting one renames all that follow it. Lines are
// therefore aligned without their numbers. That alignment says which value became which, and a line
// has changed if an operand is no longer the same value.

const IR_TOKEN = /;.*|[%@]?"[^"]*"|[%@!#]?[-\w.$]+:?|\s+|./gu;
const IR_NUMBERED = /^(%\d+|\d+:)$/;
const IR_TYPE = /^(i\d+|ptr|void|half|float|double|fp128|x86_fp80|label|token|metadata)$/;

const tokensOf = (text) => text.match(IR_TOKEN) ?? [];

function withoutNumbers(text) {
  const isLabel = /^\S+:(\s|$)/.test(text); // Its comment only repeats the branches to it.
  return (isLabel ? text.replace(/\s+;.*/, "") : text).replace(/([%!#])\d+\b/g, "$1").replace(/^\d+:/, ":");
}

/** Rows of {same, left, right}. A side is missing, or has a `number`, `tokens`, and their `keys`. */
function diffRows(before, after, ignoresNumbers) {
  const keys = (lines) => (ignoresNumbers ? lines.map(withoutNumbers) : lines);
  const side = (lines, n) => {
    if (n === undefined) return null;
    const tokens = tokensOf(lines[n]);
    return { number: n + 1, tokens, keys: tokens };
  };
  const rows = align(keys(before), keys(after)).flatMap(({ same, left, right }) =>
    Array.from({ length: Math.max(left.length, right.length) }, (_, n) => ({
      same,
      left: side(before, left[n]),
      right: side(after, right[n]),
    })),
  );
  if (ignoresNumbers) compareOperands(rows);
  return rows;
}

/** Names each numbered value for the row that defines it, which both sides share. */
function compareOperands(rows) {
  const valueOf = (token) => (token.endsWith(":") ? `%${token.slice(0, -1)}` : token);
  for (const which of ["left", "right"]) {
    const definedIn = new Map();
    rows.forEach((row, n) => {
      const first = row[which]?.tokens.find((token) => token.trim());
      if (IR_NUMBERED.test(first)) definedIn.set(valueOf(first), `row ${n}`);
    });
    const key = (token) =>
      IR_NUMBERED.test(token) ? (definedIn.get(valueOf(token)) ?? token) : withoutNumbers(token);
    for (const { [which]: side } of rows) if (side) side.keys = side.tokens.map(key);
  }
  const operands = ({ tokens, keys }) => keys.filter((_, n) => IR_NUMBERED.test(tokens[n])).join();
  for (const row of rows) row.same &&= operands(row.left) === operands(row.right);
}

function diffLine({ same, left, right }, demangled) {
  const edits = !same && left && right ? align(left.keys, right.keys).filter((block) => !block.same) : [];
  const edited = sum(edits, (block) => block.left.length + block.right.length);
  // Marking words helps only where the two lines are much alike.
  const alike = edited && edited < (left.keys.length + right.keys.length) / 3;

  function cells(side, which, kind) {
    const marked = new Set(alike ? edits.flatMap((block) => block[which]) : []);
    const classes = { class: [!side ? "absent" : !same && kind] };
    const words = side?.tokens.map((token, n) => {
      const style = tokenStyle(token);
      const about = { class: [style], tip: demangled.has(token) && (() => demangled.get(token)) };
      return style || marked.has(n) ? html(marked.has(n) ? "mark" : "span", about, token) : token;
    });
    return [html("span.number", classes, side && String(side.number)), html("span.code", classes, words)];
  }

  return html("div.line", cells(left, "left", "removed"), cells(right, "right", "added"));
}

function tokenStyle(token) {
  const byStart = { ";": "ir-remark", "!": "ir-remark", "#": "ir-remark", "%": "ir-local", "@": "ir-global" };
  if (token.endsWith(":") && token[0] !== ";") return "ir-label";
  return byStart[token[0]] ?? (IR_TYPE.test(token) ? "ir-type" : /^-?\d/.test(token) && "ir-number");
}
