// Makes elements, formats numbers and shows tooltips. A string only ever becomes a text node.

const TIPS = new WeakMap();

/** `html("td.number", {onclick}, "3")`. The attribute `tip` is a function that gives a tooltip. */
function html(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, rest);
}

function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function fill(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (isAbsent(value)) continue;
    if (key === "tip") TIPS.set(element, value);
    else if (key === "class") element.classList.add(...value.filter(Boolean));
    else if (key === "style") Object.assign(element.style, value);
    else if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else element.setAttribute(key, value);
  }
  return setChildren(element, rest);
}

/** Takes nested lists, and leaves out what is absent, so that `condition && child` works. */
function setChildren(element, ...children) {
  const focus = element.isConnected && markFocus(element);
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (!isAbsent(child)) element.append(child);
  restoreFocus(element, focus);
  return element;
}

const isAbsent = (value) => value === null || value === undefined || value === false;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (items, of) => items.reduce((total, item) => total + (of(item) ?? 0), 0);
const most = (items, of) => items.reduce((best, item) => Math.max(best, of(item) ?? 0), 0);
const descending = (items, of) => [...items].map((item) => [of(item), item]).sort(([a], [b]) => b - a).map(([, item]) => item);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function duration(seconds) {
  if (!seconds) return "0";
  const [value, unit] =
    seconds >= 1 ? [seconds, "s"] : seconds >= 1e-3 ? [seconds * 1e3, "ms"] : [seconds * 1e6, "µs"];
  return `${value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : 2)} ${unit}`;
}

function size(bytes = 0) {
  const power = clamp(Math.floor(Math.log10(bytes) / 3), 0, 3);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB"][power]}`;
}

const NUMBERS = new Intl.NumberFormat("en-US");
const integer = (value) => NUMBERS.format(value);
const signed = (value) => (value > 0 ? "+" : value < 0 ? "−" : "") + integer(Math.abs(value));
const percent = (share) => `${(100 * (share || 0)).toFixed(share && share < 0.1 ? 1 : 0)}%`;
const counted = (n, one, many = `${one}s`) => `${integer(n)} ${n === 1 ? one : many}`;
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
const isCramped = () => matchMedia("(max-width: 900px), (max-height: 760px)").matches;
const fileName = (path) => path.split("/").at(-1);
const shortened = (text, length) =>
  text.length > length ? `${text.slice(0, Math.max(0, length - 1))}…` : text;

function showTooltip(event) {
  const tooltip = document.getElementById("tooltip");
  const owner = event.buttons ? null : event.composedPath().find((node) => TIPS.has(node));
  const content = owner && TIPS.get(owner)(event);
  tooltip.hidden = !content;
  if (!content) return;
  const [title, ...lines] = [content].flat().filter(Boolean);
  setChildren(tooltip, html("b", shortened(title, 600)), lines.map((line) => html("div", line)));
  const { width, height } = tooltip.getBoundingClientRect();
  const below = event.clientY + 18;
  tooltip.style.left = `${clamp(event.clientX + 14, 4, innerWidth - width - 8)}px`;
  tooltip.style.top = `${below + height < innerHeight ? below : event.clientY - height - 10}px`;
}

function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}
