// The address holds the whole view, as in #graph?graph.node=53:gvn&costs.filter=parse, so that a
// reload, Back or a pasted link returns to it. A view reads its keys when it is built, and writes
// them as it changes. If they change in any other way, it is built anew.

class Address {
  static PAUSE = 100; // Milliseconds between writes. Browsers refuse a page that writes too often.

  /** `changed(focus, isLink)` is called when the address has come to say something else. */
  constructor(changed) {
    Object.assign(this, { changed, written: new Map(), timer: null, pending: false });
    this.isReturn = false; // The reader has gone back, and so gets a view just as it was left.
    // A notebook's frame has no address of its own, and must leave the notebook's history alone.
    this.stack = location.protocol === "about:" ? [] : null;
    this.read(location.hash);
    addEventListener("popstate", () => {
      [this.pending, this.isReturn] = [false, Boolean(history.state)];
      this.read(location.hash);
      changed(history.state?.focus);
    });
  }

  read(hash) {
    const [tab, ...query] = hash.slice(1).split("?");
    [this.tab, this.values] = [tab, new URLSearchParams(query.join("?"))];
  }

  get hash() {
    this.values.sort();
    const query = String(this.values).replaceAll("%3A", ":").replaceAll("%2C", ",");
    return `#${this.tab}${query && "?"}${query}`;
  }

  keysOf(view) {
    return [...this.values.keys()].filter((key) => key.startsWith(`${view}.`)).sort();
  }

  signature(view) {
    return JSON.stringify(this.keysOf(view).map((key) => [key, this.values.get(key)]));
  }

  /** Whether the view still shows what the address says of it. */
  isCurrent(view) {
    return this.written.get(view) === this.signature(view);
  }

  /** A view's own part. `set` amends the present entry of the history, and `push` makes a new one. */
  of(view) {
    const write = (changes, isNew) => {
      const before = this.hash;
      this.assign(view, changes);
      this.written.set(view, this.signature(view));
      if (this.hash !== before) isNew ? this.push(before) : this.replace();
    };
    const get = (key) => this.values.get(`${view}.${key}`);
    this.written.set(view, this.signature(view));
    return {
      get,
      isReturn: this.isReturn,
      number: (key) => (get(key) && Number.isFinite(Number(get(key))) ? Number(get(key)) : null),
      list: (key) => get(key)?.split(",").filter(Boolean),
      set: (changes) => write(changes, false),
      push: (changes) => write(changes, true),
      link: (text, tab, shows) => this.link(text, tab, shows),
      go: (tab, shows) => this.go(tab, shows),
    };
  }

  assign(view, changes) {
    for (const [key, value] of Object.entries(changes)) {
      if (isAbsent(value) || value === "") this.values.delete(`${view}.${key}`);
      else this.values.set(`${view}.${key}`, value === true ? 1 : value);
    }
  }

  /** To a tab as it was left, or with `shows` in place of all that it had. */
  go(tab, shows) {
    const before = this.hash;
    [this.tab, this.isReturn] = [tab, false];
    if (shows) {
      for (const key of this.keysOf(tab)) this.values.delete(key);
      this.assign(tab, shows);
    }
    if (this.hash !== before) this.push(before);
    this.changed(null, Boolean(shows));
  }

  /** A real link, so that it can be copied or opened in another window. */
  link(text, tab, shows) {
    const query = new URLSearchParams(Object.entries(shows).map(([key, value]) => [`${tab}.${key}`, value]));
    const onclick = (event) => {
      if (!this.stack && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
      event.preventDefault();
      this.go(tab, shows);
    };
    return html("a.link", { href: `#${tab}?${query}`, onclick }, text);
  }

  push(before) {
    const focus = markFocus(document.body);
    if (this.stack) return void this.stack.push({ hash: before, focus });
    const depth = history.state?.depth ?? 0;
    history.replaceState({ depth, focus }, "", before);
    history.pushState({ depth: depth + 1 }, "", this.hash);
  }

  replace() {
    this.pending = Boolean(this.timer);
    if (this.stack || this.timer) return;
    history.replaceState(history.state, "", this.hash);
    const later = () => {
      this.timer = null;
      if (this.pending) this.replace();
    };
    this.timer = setTimeout(later, Address.PAUSE);
  }

  /** Never out of the report. Where a pasted link has led, it drops the selection. */
  back() {
    if (!this.stack && history.state?.depth) return history.back();
    const earlier = this.stack?.pop();
    this.isReturn = Boolean(earlier);
    if (earlier) this.read(earlier.hash);
    else this.assign(this.tab, { node: null, step: null, task: null });
    this.replace();
    this.changed(earlier?.focus);
  }
}
