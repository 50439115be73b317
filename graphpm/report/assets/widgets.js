// The controls, lists and tables that the views share. One that is given `[place, key]` keeps its
// state under that key of the address.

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

/**
 * A new search is a new entry of the history, and the keys that type it are not. A search is over
 * after Enter, when the box is left, or when its text is replaced, or is cut back after a pause.
 * Down calls `toResult`, which moves the focus there.
 */
function searchBox(placeholder, changed, pressed, [place, key], toResult) {
  const PAUSE = 700; // Milliseconds.
  const settings = { type: "search", placeholder, "aria-label": placeholder, spellcheck: "false" };
  let [isOver, typedAt] = [true, 0];
  const oninput = ({ target: { value }, timeStamp }) => {
    const before = place.get(key) ?? "";
    const goesOn = value.startsWith(before) || (value && before.startsWith(value) && timeStamp - typedAt < PAUSE);
    place[goesOn && !isOver ? "set" : "push"]({ [key]: value });
    [isOver, typedAt] = [false, timeStamp];
    changed();
  };
  const onkeydown = (event) => {
    isOver ||= event.key === "Enter";
    if (event.key !== "ArrowDown") return pressed?.(event);
    event.preventDefault();
    toResult?.();
  };
  return html("input", { ...settings, value: place.get(key), oninput, onkeydown, onblur: () => (isOver = true) });
}

/** The address has its key where the box is not as it usually is. */
function checkbox(label, usually, changed, [place, key]) {
  const onchange = ({ target }) => {
    place.set({ [key]: target.checked !== usually });
    changed();
  };
  const checked = Boolean(place.get(key)) !== usually;
  return html("label", html("input", { type: "checkbox", "data-key": label, checked, onchange }), label);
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
  const about = { class: [kind], "aria-label": title };
  return entries.length ? html("section", about, html("h3", title), rankedList(entries)) : null;
}

function rankedList(entries) {
  const heaviest = most(entries, (entry) => entry.weight);
  const rows = entries.map(({ label, value, weight }) =>
    html(
      "li",
      weight > 0 && html("i", { style: { width: `${(100 * weight) / heaviest}%` } }),
      html("span.label", label),
      html("span.value", value),
    ),
  );
  return html("ul.ranking", rows);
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
function table(columns, given, limit = 12, [place, key] = []) {
  const element = html("div.table");
  const [title, direction] = place?.list(`${key}-by`) ?? [];
  let sortedBy = columns.find((column) => column.rank && column.title === title);
  let sign = direction === "up" ? -1 : 1;
  limit = place?.number(`${key}-rows`) ?? limit;

  function heading(column) {
    const sort = () => {
      [sortedBy, sign] = [column, sortedBy === column ? -sign : 1];
      place?.set({ [`${key}-by`]: `${column.title},${sign > 0 ? "down" : "up"}` });
      draw();
    };
    const order = sortedBy === column && (sign > 0 ? "descending" : "ascending");
    const title = column.rank ? html("button", { onclick: sort }, column.title) : column.title;
    return html("th", { class: [column.kind], "aria-sort": order }, title);
  }

  function draw() {
    const shown = columns.filter(Boolean);
    const rows = sortedBy ? descending(given, (row) => sign * sortedBy.rank(row)) : given;
    const line = (row) => html("tr", shown.map((c) => html("td", { class: [c.kind] }, c.cell(row))));
    const more = () => {
      limit *= 4;
      place?.set({ [`${key}-rows`]: limit });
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
