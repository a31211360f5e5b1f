// A chart with its title, its CSV, and a legend that gives the values under the pointer or the keyboard's cursor.
//
// A picture has: title, caption; the axes x and y, each with a label; layers, for the canvas; probe, the places
// on x, y or both that can be read; start, the one that is read at rest; read(spot), which gives {heading, items,
// caveat}; choose(spot), which may give the view that a click leads to; and files, the CSVs by their buttons' names.
class Chart {
  constructor(parent, name, go) {
    this.name = name;
    this.element = add(parent, "figure", { id: `chart-${name}` });
    const header = add(this.element, "header");
    this.title = add(header, "h3");
    this.buttons = add(header, "span");
    this.yLabel = add(this.element, "div", { class: "y-label" });
    this.plot = add(this.element, "div", { class: "plot", tabindex: 0, role: "application" });
    this.xLabel = add(this.element, "div", { class: "x-label" });
    this.readout = add(this.element, "div", { class: "readout" });
    this.caption = add(this.element, "figcaption");
    const choose = () => this.picture.choose && go(this.picture.choose(this.spot));
    for (const event of ["pointermove", "pointerdown"]) this.plot.addEventListener(event, (own) => this.point(own));
    this.plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.read(this.picture.start));
    this.plot.addEventListener("click", choose);
    this.plot.addEventListener("keydown", (event) => (event.key === "Enter" ? choose() : this.step(event)));
    this.plot.addEventListener("focus", () => this.readout.setAttribute("aria-live", "polite"));
    this.plot.addEventListener("blur", () => this.readout.removeAttribute("aria-live"));
  }

  draw(picture) {
    const { x, y, layers } = (this.picture = picture);
    this.title.textContent = picture.title;
    this.plot.setAttribute("aria-label", `${picture.title}. The arrow keys read its values.`);
    [this.xLabel.textContent, this.yLabel.textContent, this.caption.textContent] = [x.label, y.label, picture.caption];
    const build = JSON.stringify([this.plot.clientWidth, ...[x, y].map((axis) => [axis.log, axis.ticks, axis.dates])]);
    if (build !== this.build) {
      this.canvas?.remove();
      [this.canvas, this.build] = [new Canvas(this.plot, x, y), build];
    }
    this.canvas.frame(x, y);
    for (const name in LAYERS) this.canvas.fill(name, layers[name]);
    this.buttons.replaceChildren();
    Object.entries(picture.files).forEach(([label, columns], i) => {
      add(this.buttons, "button", { type: "button" }, label).onclick = () => download(this.name + (i ? `-${i + 1}` : ""), columns());
      this.buttons.append(" ");
    });
    this.read(picture.start);
  }

  point(event) {
    if (!this.canvas.view) return;
    const box = this.plot.getBoundingClientRect();
    const pixels = { x: event.clientX - box.left, y: event.clientY - box.top };
    this.read(Object.fromEntries(Object.entries(this.picture.probe).map(([axis, places]) => [axis, this.canvas.nearest(axis, places, pixels[axis])])));
  }

  step(event) {
    const { probe } = this.picture;
    const moves = { ArrowLeft: ["x", -1], ArrowRight: ["x", 1], ArrowDown: ["y", -1], ArrowUp: ["y", 1], Home: ["x", -Infinity], End: ["x", Infinity] };
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    const [wanted, by] = moves[event.key];
    const axis = wanted in probe ? wanted : Object.keys(probe)[0];
    event.preventDefault();
    this.read({ ...this.spot, [axis]: clamp(this.spot[axis] + by, 0, probe[axis].length - 1) });
  }

  read(spot) {
    const { x, y, probe } = this.picture;
    const { heading, items, caveat } = this.picture.read((this.spot = spot));
    this.canvas.fill("cursor", [
      ...(probe.x ? [{ x0: probe.x[spot.x], x1: probe.x[spot.x], y0: y.low, y1: y.high }] : []),
      ...(probe.y ? [{ y0: probe.y[spot.y], y1: probe.y[spot.y], x0: x.low, x1: x.high }] : []),
    ]);
    this.readout.replaceChildren();
    add(this.readout, "b", { class: caveat ? "caveat" : "" }, heading);
    const list = add(this.readout, "ul");
    for (const { label, text, colour, dashes = "-", swatch } of items) {
      const item = add(list, "li");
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
    this.canvas?.remove();
    this.element.remove();
  }
}
