// Draws tracks of intervals on a canvas, since a large run has too many for elements.

const GUTTER = 124;
const AXIS = 26;

/**
 * A track has a `label`, an `aside`, a `height`, and `items` of {start, end, colour, label, brief, span}.
 * Where it has `showsIdle`, the time between its items is hatched.
 */
class TimelineChart {
  constructor(tracks, elapsed, { tip, select }) {
    Object.assign(this, { tracks, elapsed, from: 0, to: elapsed, selected: null, stresses: null });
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
    this.element = html("canvas.chart", { "aria-label": "Timeline", style: { height: `${this.height}px` }, tip: itemTip });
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
    return (this.element.clientWidth - GUTTER) / (this.to - this.from);
  }

  show(from, length) {
    length = clamp(length, Math.min(1e-5, this.elapsed), this.elapsed);
    this.from = clamp(from, 0, this.elapsed - length);
    this.to = this.from + length;
    this.draw();
  }

  pan(dx, dy) {
    this.show(this.from - dx / this.perSecond, this.to - this.from);
    return Math.abs(dx) > Math.abs(dy);
  }

  zoom(factor, x = (this.element.clientWidth + GUTTER) / 2) {
    const offset = Math.max(0, x - GUTTER) / this.perSecond;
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
    if (!track || offsetX < GUTTER) return null;
    const time = this.from + (offsetX - GUTTER) / this.perSecond;
    const within = (slack) => track.items.findLast(({ start, end }) => start - slack <= time && time <= end + slack);
    const found = within(0) ?? within(2 / this.perSecond);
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
    for (const track of this.tracks) this.drawLabel(pen, colour, font, track);
    pen.beginPath();
    pen.rect(GUTTER, 0, width - GUTTER, height);
    pen.clip();
    pen.font = `11px ${font}`;
    this.drawAxis(pen, colour);
    for (const track of this.tracks) this.drawTrack(pen, colour, track, width);
  }

  drawLabel(pen, colour, font, { label, aside, top, height, showsIdle }) {
    const twoLines = aside && height >= 32;
    pen.font = `${showsIdle ? 600 : 400} 12px ${font}`;
    pen.fillStyle = colour(showsIdle ? "text" : "muted");
    pen.fillText(fitted(pen, label, GUTTER - 10), 0, top + height / 2 - (twoLines ? 8 : 0));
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
      const x = Math.round(GUTTER + (n * step - this.from) * this.perSecond);
      pen.fillStyle = colour("line");
      pen.fillRect(x, 6, 1, this.height);
      pen.fillStyle = colour("muted");
      pen.fillText(`${((n * step) / unit).toFixed(digits)} ${name}`, x + 5, 13);
    }
  }

  drawTrack(pen, colour, { items, top, height, showsIdle }, width) {
    const { from, to, perSecond } = this;
    if (showsIdle) {
      pen.fillStyle = hatching(pen, colour("idle"));
      pen.fillRect(GUTTER, top, width, height);
    }
    let outline = null;
    for (const item of items) {
      if (item.end < from || item.start > to) continue;
      const left = GUTTER + (Math.max(item.start, from) - from) * perSecond;
      const length = Math.max(item.least ?? 0.2, GUTTER + (Math.min(item.end, to) - from) * perSecond - left);
      const faint = this.stresses && !this.stresses(item.span);
      pen.globalAlpha = 1;
      pen.fillStyle = colour("surface");
      if (faint) pen.fillRect(left, top, length, height); // Hatching would show through, as if idle.
      pen.globalAlpha = faint ? 0.22 : 1;
      pen.fillStyle = colour(item.colour);
      pen.fillRect(left, top, length > 6 ? length - 1 : length, height);
      const label = height >= 14 && length > 24 && labelFor(pen, item, length - 10);
      if (label) {
        pen.fillStyle = colour(item.ink ?? "on-colour");
        pen.fillText(label, left + 5, top + height / 2 + 0.5);
      }
      if (item.span === this.selected) outline = [left, top, Math.max(2, length), height];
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
