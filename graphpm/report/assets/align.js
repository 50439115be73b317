// Aligns two sequences, by Myers's algorithm: lines of IR, words of a line, or passes.

const MOST_EDITS = 4000; // Memory grows with its square. Past it, everything counts as replaced.

/** Blocks of {same, left, right}, where `left` and `right` list positions in `a` and `b`. */
function align(a, b) {
  const blocks = [];
  const range = (from, to) => Array.from({ length: to - from }, (_, n) => from + n);
  let [x, y] = [0, 0];
  for (const [i, j] of [...commonPairs(a, b), [a.length, b.length]]) {
    if (i > x || j > y) blocks.push({ same: false, left: range(x, i), right: range(y, j) });
    if (i === a.length) break;
    if (!blocks.at(-1)?.same) blocks.push({ same: true, left: [], right: [] });
    blocks.at(-1).left.push(i);
    blocks.at(-1).right.push(j);
    [x, y] = [i + 1, j + 1];
  }
  return blocks;
}

function commonPairs(a, b) {
  // reach[d][i] is how far into `a` one gets with d edits, of which i are deletions.
  const reach = [];
  const inserts = (d, i) => i === 0 || (i < d && reach[d - 1][i - 1] < reach[d - 1][i]);
  const start = (d, i) => (d === 0 ? 0 : inserts(d, i) ? reach[d - 1][i] : reach[d - 1][i - 1] + 1);

  function traceBack(d, i) {
    const pairs = [];
    for (; d >= 0; d--) {
      for (let x = reach[d][i] - 1; x >= start(d, i); x--) pairs.push([x, x - (2 * i - d)]);
      if (!inserts(d, i)) i--;
    }
    return pairs.reverse();
  }

  for (let d = 0; d <= MOST_EDITS; d++) {
    reach.push(new Int32Array(d + 1));
    for (let i = 0; i <= d; i++) {
      let x = start(d, i);
      let y = x - (2 * i - d);
      for (; x < a.length && y < b.length && a[x] === b[y]; y++) x++;
      reach[d][i] = x;
      if (x >= a.length && y >= b.length) return traceBack(d, i);
    }
  }
  return [];
}

/**
 * Elements for `rows`, made by `draw`. Long runs that are not `isNews` wait behind a button, and so
 * does the end of a very long list.
 */
function withContext(rows, isNews, draw, noun, context = 3) {
  const CHUNK = 400;
  const near = rows.map((_, n) => rows.slice(Math.max(0, n - context), n + context + 1).some(isNews));

  function gap(label, reveal) {
    const onclick = () => {
      const [parent, focus] = [element.parentNode, markFocus(element.parentNode)];
      element.replaceWith(...reveal());
      restoreFocus(parent, focus);
    };
    const element = html("button.gap", { onclick }, label);
    return element;
  }

  function from(first) {
    const made = [];
    for (let n = first; n < rows.length; ) {
      if (made.length >= CHUNK) return [...made, gap("Show the rest", () => from(n))];
      let end = n;
      while (end < rows.length && !near[end]) end++;
      const hidden = rows.slice(n, end);
      const folds = hidden.length > 2;
      made.push(folds ? gap(`${integer(end - n)} ${noun}`, () => hidden.map(draw)) : draw(rows[n]));
      n = folds ? end : n + 1;
    }
    return made;
  }

  return from(0);
}
