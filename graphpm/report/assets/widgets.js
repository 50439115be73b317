// The controls, lists and tables that the views share.

const code = (text) => html("code", text);
const note = (...content) => html("p.note", content);
const scopeBadge = (scope) => html("span.badge", { "data-scope": scope }, scope);
const link = (text, onclick) => html("button.link", { onclick }, text);
const growth = (value) =>
  html("span", { class: [value > 0 && "grew", value < 0 && "shrank"] }, signed(value));

function button(text, onclick, label) {
  return html("button", { onclick, "aria-label": label, tip: label && (() => label) }, text);
}

/** Stands where data is missing, and says how to get it. */
function emptyState(title, ...advice) {
  return html("div.empty", html("h2", title), html("p", advice));
}

function card(title, controls, ...content) {
  const top = html("div.card-top", html("h2", title), controls);
  return html("section.card", { "aria-label": title }, top, content);
}

function searchBox(placeholder, oninput, onkeydown) {
  const settings = { type: "search", placeholder, "aria-label": placeholder, spellcheck: "false" };
  return html("input", { ...settings, oninput, onkeydown });
}

function checkbox(label, checked, onchange) {
  const box = html("input", { type: "checkbox", checked, onchange: () => onchange(box.checked) });
  return html("label", box, label);
}

function chooser(label, items, chosen, nameOf, onchange) {
  const options = items.map((item) =>
    html("option", { selected: item === chosen }, shortened(nameOf(item), 90)),
  );
  const changed = (event) => onchange(items[event.target.selectedIndex]);
  return html("select", { "aria-label": label, onchange: changed }, options);
}

/** `pairs` are [name, value]. Those with no value are left out. */
function facts(pairs) {
  const known = pairs.filter(([, value]) => !isAbsent(value));
  return html("dl.facts", known.map(([name, value]) => [html("dt", name), html("dd", value)]));
}

/** A titled list of {label, value, weight}, with a bar behind each for its weight. */
function ranking(title, entries, kind = "plain") {
  if (!entries.length) return null;
  const heaviest = most(entries, (entry) => entry.weight);
  const rows = entries.map(({ label, value, weight }) =>
    html(
      "li",
      weight > 0 && html("i", { style: { width: `${(100 * weight) / heaviest}%` } }),
      html("span.label", label),
      html("span.value", value),
    ),
  );
  const about = { class: [kind], "aria-label": title };
  return html("section.ranking", about, html("h3", title), html("ul", rows));
}

/** `parts` are [share of the full width, scope]. */
function bar(...parts) {
  const piece = ([share, scope]) =>
    html("i", { "data-scope": scope, style: { width: `${100 * (share || 0)}%` } });
  return html("div.bar", parts.map(piece));
}

/**
 * Each column has a `title`, a `cell(row)`, a `kind` (its class), and a `rank(row)` if the table
 * can be sorted by it. Rows start in the order given, and `limit` of them show at first.
 */
function table(columns, rows, limit = 12) {
  const element = html("div.table");
  let [sortedBy, sign] = [null, 1];

  function heading(column) {
    const sort = () => {
      [sortedBy, sign] = [column, sortedBy === column ? -sign : 1];
      rows = descending(rows, (row) => sign * column.rank(row));
      draw();
    };
    const order = sortedBy === column && (sign > 0 ? "descending" : "ascending");
    const title = column.rank ? html("button", { onclick: sort }, column.title) : column.title;
    return html("th", { class: [column.kind], "aria-sort": order }, title);
  }

  function draw() {
    const shown = columns.filter(Boolean);
    const line = (row) => html("tr", shown.map((c) => html("td", { class: [c.kind] }, c.cell(row))));
    const more = () => {
      limit *= 4;
      draw();
    };
    const head = html("thead", html("tr", shown.map(heading)));
    setChildren(
      element,
      html("table", head, html("tbody", rows.slice(0, limit).map(line))),
      rows.length > limit &&
        html("button.more", { onclick: more }, `Show more (${integer(rows.length - limit)} left)`),
    );
  }

  draw();
  return element;
}

const numberColumn = (title, rank, format = integer) => ({
  title,
  rank,
  kind: "number",
  cell: (row) => format(rank(row)),
});
