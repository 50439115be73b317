// Pan and zoom, by pointer, wheel and keys, for the graph and the timeline alike.

/** `target` has pan(dx, dy), which says whether it moved, zoom(factor, x, y) and fit(). */
function navigable(element, target) {
  const SLACK = 4; // Pixels that a click may wander before it is a drag.
  const KEYS = {
    "+": () => target.zoom(1.4),
    "=": () => target.zoom(1.4),
    "-": () => target.zoom(1 / 1.4),
    0: () => target.fit(),
    ArrowLeft: () => target.pan(80, 0),
    ArrowRight: () => target.pan(-80, 0),
    PageUp: () => target.pan(0, element.clientHeight * 0.7),
    PageDown: () => target.pan(0, -element.clientHeight * 0.7),
  };
  let [last, dragged] = [null, false];

  element.tabIndex = 0;
  element.addEventListener("pointerdown", (event) => {
    [last, dragged] = [event.button ? null : event, false];
  });
  element.addEventListener("pointermove", (event) => {
    if (!last || !event.buttons) return;
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (!dragged && Math.hypot(dx, dy) < SLACK) return;
    [last, dragged] = [event, true];
    element.setPointerCapture(event.pointerId);
    target.pan(dx, dy);
  });
  element.addEventListener("pointerup", () => (last = null));
  const swallowAfterDrag = (event) => {
    if (dragged) event.stopImmediatePropagation();
    dragged = false;
  };
  element.addEventListener("click", swallowAfterDrag, { capture: true });

  const turn = (event) => {
    const unit = event.deltaMode ? 30 : 1;
    const { left, top } = element.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(-clamp(event.deltaY * unit, -40, 40) / 150);
      target.zoom(factor, event.clientX - left, event.clientY - top);
    } else if (!target.pan(-event.deltaX * unit, -event.deltaY * unit)) {
      return; // At its end, so whatever is around it may scroll.
    }
    event.preventDefault();
    hideTooltip();
  };
  element.addEventListener("wheel", turn, { passive: false });
  element.addEventListener("keydown", (event) => {
    if (!KEYS[event.key] || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    KEYS[event.key]();
  });
}

function zoomButtons(target) {
  return html(
    "div.joined",
    button("−", () => target.zoom(1 / 1.4), "Zoom out"),
    button("+", () => target.zoom(1.4), "Zoom in"),
    button("Fit", () => target.fit()),
  );
}

/** A window on a drawing. `top` pixels of the window are covered by a header.
    `resized` is called when the window has changed its width. */
class Viewport {
  constructor(element, top, moved, resized) {
    Object.assign(this, { element, top, moved, x: 0, y: top, scale: 1, width: 1, height: 1 });
    navigable(element, this);
    // A notebook may lay its frame out only after the page has started.
    const refit = () => {
      if (!element.clientWidth || element.clientWidth === this.fitted) return;
      if (!this.zoomed) this.fit();
      resized();
    };
    new ResizeObserver(refit).observe(element);
  }

  /** For the address. The scale follows the window's width, unless the reader has chosen one. */
  get state() {
    const parts = [Math.round(this.x / this.scale), Math.round((this.y - this.top) / this.scale)];
    return [...parts, ...(this.zoomed ? [this.scale.toFixed(3)] : [])].join();
  }

  get selectionY() {
    const box = this.element.querySelector(".row.selected .box, .analysis.selected")?.getBoundingClientRect();
    const y = box ? box.top - this.element.getBoundingClientRect().top : 0;
    return y > this.top && y < this.element.clientHeight ? y : this.top;
  }

  restore(x, y, scale) {
    if (scale) Object.assign(this, { scale: clamp(scale, 0.2, 3), zoomed: true });
    this.moveTo(x * this.scale, this.top + y * this.scale);
  }

  revealElement(target) {
    if (target === this.element) return;
    const [own, window] = [target, this.element].map((one) => one.getBoundingClientRect());
    const [x, y] = [own.left - window.left + 12, own.top - window.top + own.height / 2];
    this.reveal((x - this.x) / this.scale, ((target.matches(".lane") ? this.top + 30 : y) - this.y) / this.scale);
  }

  /** Keeps at least part of the drawing in sight. */
  moveTo(x, y) {
    const { clientWidth, clientHeight } = this.element;
    const [spareX, spareY] = [clientWidth - this.width * this.scale, clientHeight - this.height * this.scale];
    const before = [this.x, this.y];
    this.x = clamp(x, Math.min(0, spareX) - clientWidth / 3, Math.max(0, spareX) + clientWidth / 3);
    this.y = clamp(y, Math.min(this.top, spareY - clientHeight / 2), this.top);
    this.moved();
    return this.x !== before[0] || this.y !== before[1];
  }

  pan(dx, dy) {
    return this.moveTo(this.x + dx, this.y + dy);
  }

  /** By default about the selection, which so stays in sight. */
  zoom(factor, x = 0, y = this.selectionY) {
    const ratio = clamp(this.scale * factor, 0.2, 3) / this.scale;
    this.scale *= ratio;
    this.zoomed = true;
    this.moveTo(x - (x - this.x) * ratio, y - (y - this.y) * ratio);
  }

  /** To the width only: a whole pipeline is too long to read at once, except by folding it. */
  fit() {
    const ratio = clamp(this.element.clientWidth / this.width, 0.75, 1.1) / this.scale;
    this.scale *= ratio;
    [this.zoomed, this.fitted] = [false, this.element.clientWidth];
    this.moveTo(0, this.top - (this.top - this.y) * ratio);
  }

  /** Brings a point of the drawing into sight, a `share` of the way down if it has to move. */
  reveal(x, y, share = 0.4) {
    const { clientWidth, clientHeight } = this.element;
    const [atX, atY] = [this.x + x * this.scale, this.y + y * this.scale];
    const inX = atX > 20 && atX < clientWidth - 20;
    const inY = atY > this.top + 20 && atY < clientHeight - 40;
    const wantedY = this.top + (clientHeight - this.top) * share;
    const wantedX = Math.min(0, this.x + clientWidth / 2 - atX);
    this.moveTo(inX ? this.x : wantedX, inY ? this.y : this.y + wantedY - atY);
  }
}
