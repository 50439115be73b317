// Draws tracks of intervals on a canvas, since a large run has too many for elements.

const GUTTER = 124; // At least: a cluster's workers have long names.
const AXIS = 26;

/**
 * A track has a `label`, an `aside`, a `height`, and `items` of {start, end, colour, label, brief, span}.
 * Its `tasks` are drawn behind those. Where it has `showsIdle`, the rest of its time is hatched.
 */
class TimelineChart {
  constructor(tracks, elapsed, { tip, select, moved }) {
    Object.assign(this, { tracks, elapsed, select, moved, gutter: GUTTER, from: 0, to: elapsed, selected: null, stresses: null });
    let top = AXIS + 6;
    for (const track of tracks) {
      track.top = top += track.spaceAbove ?? 0;
      top += track.height + 5;
    }
    this.height = top + 2;
    const itemTip = (event) => {
      const item = this.itemAt(event);
      return item && tip(item);
    };
    this.element = html("canvas.chart", { role: "application", "aria-label": "Timeline", style: { height: `${this.height}px` }, tip: itemTip });
    this.element.addEventListener("keydown", (event) => this.press(event));
    navigable(this.element, this);
    this.element.addEventListener("click", (event) => select(this.itemAt(event)?.span ?? null));
    this.element.addEventListener("dblclick", (event) => {
      const item = this.itemAt(event);
      if (item) this.zoomTo(item.start, item.end);
    });
    new ResizeObserver(() => this.draw()).observe(this.element);
    addEventListener("themechange", () => this.draw());
  }

  get perSecond() {
    return (this.element.clientWidth - this.gutter) / (this.to - this.from);
  }

  show(from, length) {
    length = clamp(length, Math.min(1e-5, this.elapsed), this.elapsed);
    this.from = clamp(from, 0, this.elapsed - length);
    this.to = this.from + length;
    this.moved(length < this.elapsed ? [this.from, this.to] : null);
    this.draw();
  }

  /** The arrows go through a lane's steps, and to the step of another lane that is nearest in time. */
  press(event) {
    const { selected } = this;
    const [along, across] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
    if (event.key === "Enter" && selected) return this.zoomTo(selected.start, selected.start + selected.seconds);
    if (along === undefined || event.shiftKey || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const lanes = this.tracks.filter((track) => track.spans);
    const { spans } = lanes[selected ? clamp(selected.lane + across, 0, lanes.length - 1) : 0];
    const time = selected ? selected.start + selected.seconds / 2 : this.from;
    const distance = (span) => Math.max(0, span.start - time, time - span.start - span.seconds);
    const next = spans.includes(selected)
      ? spans[clamp(spans.indexOf(selected) + along, 0, spans.length - 1)]
      : descending(spans, (span) => -distance(span))[0];
    this.select(next, true);
    this.reveal(next);
  }

  reveal({ start, seconds }) {
    if (start > this.to || start + seconds < this.from) this.show(start - (this.to - this.from) / 2, this.to - this.from);
  }

  pan(dx, dy) {
    this.show(this.from - dx / this.perSecond, this.to - this.from);
    return Math.abs(dx) > Math.abs(dy);
  }

  zoom(factor, x = (this.element.clientWidth + this.gutter) / 2) {
    const offset = Math.max(0, x - this.gutter) / this.perSecond;
    this.show(this.from + offset - offset / factor, (this.to - this.from) / factor);
  }

  zoomTo(start, end) {
    this.show(start - (end - start) / 2, 2 * (end - start));
  }

  fit() {
    this.show(0, this.elapsed);
  }

  /** The item under the pointer, or failing that one within two pixels, or the idle time there. */
  itemAt({ offsetX, offsetY }) {
    const track = this.tracks.find(({ top, height }) => offsetY >= top && offsetY <= top + height);
    if (!track || offsetX < this.gutter) return null;
    const time = this.from + (offsetX - this.gutter) / this.perSecond;
    const within = (slack) => track.items.findLast(({ start, end }) => start - slack <= time && time <= end + slack);
    const found = within(0) ?? within(2 / this.perSecond) ?? track.tasks?.find(({ start, end }) => start <= time && time <= end);
    if (found || !track.showsIdle) return found;
    const start = most(track.items, (item) => (item.end < time ? item.end : 0));
    return { start, end: track.items.find((item) => item.start > time)?.start ?? this.elapsed, idle: track };
  }

  draw() {
    const { element, height } = this;
    const width = element.clientWidth;
    if (width <= GUTTER) return;
    [element.width, element.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = element.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    const colour = themeColours(element);
    const font = getComputedStyle(element).fontFamily;
    pen.font = `600 12px ${font}`;
    this.gutter = clamp(most(this.tracks, ({ label }) => pen.measureText(label).width) + 12, GUTTER, Math.max(GUTTER, 0.6 * width));
    for (const track of this.tracks) this.drawLabel(pen, colour, font, track);
    pen.beginPath();
    pen.rect(this.gutter, 0, width - this.gutter, height);
    pen.clip();
    pen.font = `11px ${font}`;
    this.drawAxis(pen, colour);
    for (const track of this.tracks) this.drawTrack(pen, colour, track, width);
  }

  drawLabel(pen, colour, font, { label, aside, top, height, showsIdle }) {
    const twoLines = aside && height >= 32;
    pen.font = `${showsIdle ? 600 : 400} 12px ${font}`;
    pen.fillStyle = colour(showsIdle ? "text" : "muted");
    pen.fillText(fitted(pen, label, this.gutter - 10), 0, top + height / 2 - (twoLines ? 8 : 0));
    pen.font = `11px ${font}`;
    pen.fillStyle = colour("muted");
    if (twoLines) pen.fillText(aside, 0, top + height / 2 + 9);
  }

  drawAxis(pen, colour) {
    const rough = 90 / this.perSecond;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const [unit, name] = this.to < 1 ? [1e-3, "ms"] : [1, "s"];
    const digits = Math.max(0, -Math.floor(Math.log10(step / unit) + 1e-9));
    for (let n = Math.ceil(this.from / step); n * step <= this.to; n++) {
      const x = Math.round(this.gutter + (n * step - this.from) * this.perSecond);
      pen.fillStyle = colour("line");
      pen.fillRect(x, 6, 1, this.height);
      pen.fillStyle = colour("muted");
      pen.fillText(`${((n * step) / unit).toFixed(digits)} ${name}`, x + 5, 13);
    }
  }

  drawTrack(pen, colour, { tasks = [], items, top, height, showsIdle }, width) {
    const { from, to, perSecond } = this;
    if (showsIdle) {
      pen.fillStyle = hatching(pen, colour("idle"));
      pen.fillRect(this.gutter, top, width, height);
    }
    let outline = null;
    for (const item of [...tasks, ...items]) {
      if (item.end < from || item.start > to) continue;
      const left = this.gutter + (Math.max(item.start, from) - from) * perSecond;
      const length = Math.max(item.least ?? 0.2, this.gutter + (Math.min(item.end, to) - from) * perSecond - left);
      const faint = this.stresses && !this.stresses(item.span);
      pen.globalAlpha = 1;
      pen.fillStyle = colour("surface");
      if (faint) pen.fillRect(left, top, length, height); // Hatching would show through, as if idle.
      pen.globalAlpha = faint ? 0.22 : 1;
      pen.fillStyle = colour(item.colour);
      pen.fillRect(left, top, length > 6 && item.label ? length - 1 : length, height);
      const label = item.label && height >= 14 && length > 24 && labelFor(pen, item, length - 10);
      if (label) {
        pen.fillStyle = colour(item.ink ?? "on-colour");
        pen.fillText(label, left + 5, top + height / 2 + 0.5);
      }
      if (item.span && item.span === this.selected) outline = [left, top, Math.max(2, length), height];
    }
    pen.globalAlpha = 1;
    pen.strokeStyle = colour("text");
    pen.lineWidth = 2;
    if (outline) pen.strokeRect(...outline);
  }
}

/** A canvas cannot read `light-dark()`, so an element has to resolve each colour for it. */
function themeColours(element) {
  const known = new Map();
  return (name) => {
    if (!known.has(name)) {
      element.style.color = `var(--${name})`;
      known.set(name, getComputedStyle(element).color);
    }
    return known.get(name);
  };
}

function hatching(pen, colour) {
  const tile = html("canvas", { width: 6, height: 6 }).getContext("2d");
  tile.strokeStyle = colour;
  tile.stroke(new Path2D("M0,6L6,0M-1,1L1,-1M5,7L7,5"));
  return pen.createPattern(tile.canvas, "repeat");
}

/** A few letters of a name say nothing, so a narrow item gets its brief label, or none. */
function labelFor(pen, { label, brief }, room) {
  const whole = [label, brief].find((text) => text && pen.measureText(text).width <= room);
  return whole ?? (room > 50 && fitted(pen, brief ?? label, room));
}

function fitted(pen, text, room) {
  const { width } = pen.measureText(text);
  return width <= room ? text : shortened(text, Math.floor((text.length * room) / width) - 1);
}
