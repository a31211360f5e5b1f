// A chart with its title, its buttons, and a legend that gives the values under the pointer or the keyboard's cursor.
//
// A picture has: title, setting, caption; the axes x and y, each with a label; layers, for the canvas, whose rows
// may have the key of a curve; ends, where curves get their labels; probe, the places on x, y or both that can be
// read; start, the one that is read at rest; read(spot), which gives {heading, items, caveat}; choose(spot), which
// may give the view that a click leads to; and files, the CSVs by their buttons' names. What depends on the
// chart's width comes from fitted(width).
class Chart {
  // `actions` are further buttons, by their names.
  constructor(parent, name, { go, height = HEIGHT, actions = {} } = {}) {
    Object.assign(this, { name, go, height, actions, hidden: new Set() });
    this.element = add(parent, "figure", { id: `chart-${name}` });
    this.header = add(this.element, "header");
    this.title = add(this.header, "h3");
    this.setting = add(this.header, "div", { class: "setting" });
    this.yLabel = add(this.header, "div", { class: "y-label" });
    this.plot = add(this.element, "div", { class: "plot", tabindex: 0, role: "application" });
    this.xLabel = add(this.element, "div", { class: "x-label" });
    this.readout = add(this.element, "div", { class: "readout" });
    this.caption = add(this.element, "figcaption");
    this.buttons = add(this.element, "div", { class: "tools" });
    for (const event of ["pointermove", "pointerdown"]) this.plot.addEventListener(event, (own) => this.point(own));
    this.plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.read(this.picture.start));
    this.plot.addEventListener("click", () => this.choose());
    this.plot.addEventListener("keydown", (event) => this.press(event));
    this.plot.addEventListener("focus", () => this.readout.setAttribute("aria-live", "polite"));
    this.plot.addEventListener("blur", () => this.readout.removeAttribute("aria-live"));
  }

  get large() {
    return this.element.classList.contains("large");
  }

  choose() {
    if (this.go && this.picture.choose) this.go(this.picture.choose(this.spot));
  }

  // All but the plot.
  write(picture) {
    this.picture = picture;
    const texts = [[this.title, picture.title], [this.setting, picture.setting], [this.xLabel, picture.x.label], [this.yLabel, picture.y.label], [this.caption, picture.caption]];
    for (const [element, text] of texts) element.textContent = text;
    this.legend(picture.start);
  }

  draw(source = this.source) {
    const zoom = this.large ? clamp(innerWidth / 750, 1, 2.4) : 1;
    const width = this.plot.clientWidth / zoom;
    this.write({ ...(this.source = source), ...source.fitted?.(width) });
    this.tools();
    const spare = () => innerHeight - 32 - [...this.element.children, ...(this.go ? [byId("controls")] : [])].reduce((sum, own) => sum + (own === this.plot ? 0 : own.offsetHeight + 6), 0);
    const height = Math.round(this.large ? Math.max(spare(), (this.picture.height ?? 160) * zoom) : (this.picture.height ?? this.height));
    const isShown = (row) => !this.hidden.has(row.key);
    const { x, y, layers } = (this.picture = withEndLabels(this.picture, (source.ends ?? []).filter(isShown), width, height / zoom));
    this.plot.style.height = `${height}px`;
    this.plot.setAttribute("aria-label", `${source.title} ${source.setting}. The arrow keys read its values.`);
    const build = JSON.stringify([width, height, ...[x, y].map((axis) => [axis.log, axis.ticks, axis.dates])]);
    if (build !== this.build) {
      this.canvas?.remove();
      [this.canvas, this.build] = [new Canvas(this.plot, x, y, height, zoom), build];
    }
    this.canvas.frame(x, y);
    for (const name in LAYERS) this.canvas.fill(name, layers[name]?.filter(isShown));
    this.read(source.start);
  }

  // The chart is one Tab stop, so each button has a letter.
  tools() {
    const stem = (more) => [data.stem, this.name, more, this.picture.setting].filter(Boolean).join(" ").replace(/[^\p{L}\p{N}.=+-]+/gu, "-").slice(0, 110);
    const files = Object.entries(this.picture.files).map(([label, columns], i) => [label, () => download(stem(i && "points"), columns())]);
    const actions = { [this.large ? "Exit" : "Enlarge"]: () => this.enlarge(!this.large), Image: () => saveImage(this, stem()), ...Object.fromEntries(files), ...this.actions };
    this.buttons.replaceChildren();
    for (const [label, action] of Object.entries(actions)) {
      const button = add(this.buttons, "button", { type: "button", tabindex: -1, "aria-label": label, "aria-keyshortcuts": label[0] });
      add(button, "u", {}, label[0]);
      button.append(label.slice(1));
      button.onclick = action;
    }
  }

  enlarge(large) {
    // The page keeps its place while the chart is out of it.
    this.stand?.remove();
    if (large) this.element.before((this.stand = add(this.element, "div", { style: `height: ${this.element.offsetHeight}px; order: ${getComputedStyle(this.element).order}` })));
    this.element.classList.toggle("large", large);
    this.draw();
    this.plot.focus({ preventScroll: true });
  }

  toggle(key) {
    if (!this.hidden.delete(key)) this.hidden.add(key);
    const spot = this.spot;
    this.draw();
    this.read(spot);
  }

  point(event) {
    if (!this.canvas.view) return;
    const box = this.plot.getBoundingClientRect();
    const pixels = { x: event.clientX - box.left, y: event.clientY - box.top };
    this.read(Object.fromEntries(Object.entries(this.picture.probe).map(([axis, places]) => [axis, this.canvas.nearest(axis, places, pixels[axis])])));
  }

  press(event) {
    if (event.altKey || event.metaKey || event.ctrlKey) return;
    if (event.key === "Enter") return this.choose();
    const button = [...this.buttons.children].find((own) => own.textContent[0] === event.key.toUpperCase());
    const pressed = button ?? this.readout.querySelectorAll("button")[event.key - 1];
    if (pressed) return pressed.click();
    const { probe } = this.picture;
    const moves = { ArrowLeft: ["x", -1], ArrowRight: ["x", 1], ArrowDown: ["y", -1], ArrowUp: ["y", 1], Home: ["x", -Infinity], End: ["x", Infinity] };
    if (!(event.key in moves)) return;
    const [wanted, by] = moves[event.key];
    const axis = wanted in probe ? wanted : Object.keys(probe)[0];
    event.preventDefault();
    this.read({ ...this.spot, [axis]: clamp(this.spot[axis] + by, 0, probe[axis].length - 1) });
  }

  read(spot) {
    const { x, y, probe } = this.picture;
    this.canvas.fill("cursor", [
      ...(probe.x ? [{ x0: probe.x[spot.x], x1: probe.x[spot.x], y0: y.low, y1: y.high }] : []),
      ...(probe.y && !y.hidden ? [{ y0: probe.y[spot.y], y1: probe.y[spot.y], x0: x.low, x1: x.high }] : []),
    ]);
    this.legend((this.spot = spot));
    keepHeights([this.header, this.readout, this.caption]);
  }

  legend(spot) {
    const { heading, items, caveat } = this.picture.read(spot);
    const keys = new Set(Object.values(this.picture.layers ?? {}).flatMap((rows) => rows.map((row) => row.key)));
    this.readout.replaceChildren();
    this.readout.classList.toggle("spoken", Boolean(this.picture.selfEvident));
    add(this.readout, "b", { class: caveat ? "caveat" : "" }, heading);
    const list = add(this.readout, "ul");
    for (const { label, text, colour, dashes = "-", swatch } of items) {
      let item = add(list, "li");
      if (keys.has(label)) {
        item = add(item, "button", { type: "button", tabindex: -1, "aria-pressed": this.hidden.has(label), title: "Hide or show it" });
        item.onclick = () => this.toggle(label);
      }
      if (colour) {
        const mark = add(item, "i", { class: `swatch ${swatch ?? ""}` });
        if (swatch) mark.style.background = colour;
        else mark.style.borderTop = `3px ${dashes === "-" ? "solid" : dashes === ":" ? "dotted" : "dashed"} ${colour}`;
      }
      item.append(label, text ? ": " : "");
      add(item, "span", { class: text?.endsWith("⚠") ? "caveat" : "" }, text);
    }
  }

  remove() {
    this.stand?.remove();
    this.canvas?.remove();
    this.element.remove();
  }
}

// Texts that change never shrink again, so that what lies below them stays in its place.
function keepHeights(elements) {
  const some = elements.filter((own) => !own.closest(".large"));
  const heights = some.map((own) => own.getBoundingClientRect().height);
  some.forEach((own, i) => own.style.setProperty("--least", `${heights[i]}px`));
}
