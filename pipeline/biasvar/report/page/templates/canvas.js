// A Bokeh plot with a fixed set of layers, whose contents are replaced as the reader moves the controls.
const HEIGHT = 290;
const MARGINS = { left: 52, right: 14, top: 6, bottom: 28 };
Bokeh.logger.set_level("warn");

// Bokeh reads dollar signs in an axis's overrides as TeX, and trips when those change quickly. A formatter gives plain text.
const labelling = (text) => Object.assign(new Bokeh.BasicTickFormatter(), { doFormat: (places) => places.map((place) => text(place)) });

// Each layer: Bokeh's glyph, and its properties with their defaults.
const LAYERS = {
  blocks: ["quad", { left: 0, right: 0, bottom: 0, top: 0, fill_color: "black", line_color: null, line_width: 0.7 }],
  areas: ["patches", { xs: [], ys: [], fill_color: "black", fill_alpha: 0.7, line_color: null }],
  bands: ["patches", { xs: [], ys: [], fill_color: "black", fill_alpha: 0.16, line_color: null }],
  strokes: ["segment", { x0: 0, y0: 0, x1: 0, y1: 0, line_color: "black", line_width: 1.5 }],
  lines: ["multi_line", { xs: [], ys: [], line_color: "black", line_width: 2, line_alpha: 1, line_dash: "solid" }],
  marks: ["scatter", { x: 0, y: 0, marker: "circle", size: 6, line_color: "black", fill_color: "black" }],
  labels: ["text", { x: 0, y: 0, text: "", text_color: "#1b1f24", text_align: "left", text_baseline: "middle", x_offset: 0 }],
  cursor: ["segment", { x0: 0, y0: 0, x1: 0, y1: 0, line_color: "#777", line_width: 1, line_dash: "dotted" }],
};
const DASHES = { "-": "solid", "--": "dashed", ":": "dotted", "-.": "dashdot" };

class Canvas {
  // An axis is {low, high, log, ticks, dates, hidden, end}, and has no ticks beyond its end. `zoom` enlarges all print and lines.
  constructor(parent, x, y, height, zoom) {
    const kind = (axis) => (axis.dates ? "datetime" : axis.log ? "log" : "linear");
    // Bokeh's own elements would each take a Tab.
    const holder = (this.holder = add(parent, "div", { inert: "" }));
    this.zoom = zoom;
    this.figure = Bokeh.Plotting.figure({
      width: parent.clientWidth, height, tools: [], toolbar_location: null, outline_line_color: null,
      ...Object.fromEntries(Object.entries(MARGINS).map(([side, room]) => [`min_border_${side}`, zoom * (side === "left" && y.hidden ? 8 : room)])),
      x_axis_type: kind(x), y_axis_type: kind(y), x_range: [x.low, x.high], y_range: [y.low, y.high],
    });
    this.sources = {};
    for (const [name, [glyph, defaults]] of Object.entries(LAYERS)) {
      const keys = Object.keys(defaults);
      const print = glyph === "text" ? { text_font_size: `${PRINT * zoom}px`, text_font: FAMILY, text_line_height: 1.1, background_fill_color: "#ffffffd0" } : {};
      this.sources[name] = new Bokeh.ColumnDataSource({ data: Object.fromEntries(keys.map((key) => [key, []])) });
      this.figure[glyph]({ ...Object.fromEntries(keys.map((key) => [key, { field: key }])), ...print, source: this.sources[name] });
    }
    this.style(this.figure.xaxes[0], this.figure.xgrids[0], x, parent.clientWidth / zoom);
    this.style(this.figure.yaxes[0], this.figure.ygrids[0], y);
    this.shown = Bokeh.Plotting.show(this.figure, holder).then((view) => (this.view = view));
  }

  style(axis, grid, { ticks, log, hidden }, width) {
    axis.visible = grid.visible = !hidden;
    axis.setv({ major_label_text_font_size: `${12 * this.zoom}px`, major_label_text_color: "#333", minor_tick_line_color: null, axis_line_color: "#999", major_tick_line_color: "#999" });
    if (!ticks && !log) axis.ticker.desired_num_ticks = width < 420 ? 4 : 6;
    if (!ticks) return;
    axis.ticker = grid.ticker = new Bokeh.FixedTicker({ ticks: ticks.map(([place]) => place) });
    const texts = new Map(ticks.map(([place, text]) => [place, wrapped(text, 140).join("\n")]));
    axis.formatter = labelling((place) => texts.get(place) ?? "");
    const longest = greatest(ticks.map(([, text]) => Math.min(140, widthOf(text))));
    if (width && longest * ticks.length > 0.7 * width - 60) axis.major_label_orientation = 0.7;
  }

  frame(x, y) {
    this.figure.x_range.setv({ start: x.low, end: x.high });
    this.figure.y_range.setv({ start: y.low, end: y.high });
    this.figure.xaxes[0].bounds = this.figure.xgrids[0].bounds = [x.low, x.end ?? x.high];
    if (!y.log || y.ticks) return;
    // Over a decade or two, Bokeh's own ticks leave the lower part of the axis bare.
    const first = Math.floor(Math.log10(y.low));
    const round = range(4).flatMap((power) => [1, 2, 5].map((digit) => Number(`${digit}e${first + power}`))).filter((tick) => tick >= y.low && tick <= y.high);
    const few = y.high < 300 * y.low && round.length >= 3;
    this.figure.yaxes[0].ticker = this.figure.ygrids[0].ticker = few ? new Bokeh.FixedTicker({ ticks: round }) : new Bokeh.LogTicker();
    this.figure.yaxes[0].formatter = few ? labelling(format) : new Bokeh.LogTickFormatter();
  }

  fill(name, rows = []) {
    const zoomed = (key, value) => (["size", "line_width", "x_offset"].includes(key) ? value * this.zoom : value);
    const columns = Object.entries(LAYERS[name][1]).map(([key, usual]) => [key, rows.map((row) => zoomed(key, key in row ? row[key] : usual))]);
    this.sources[name].data = Object.fromEntries(columns);
  }

  // Which of `places` lies nearest to a number of pixels from the plot's left or top.
  nearest(axis, places, pixels) {
    return nearest(places.map((place) => this.view.frame[`${axis}_scale`].compute(place)), pixels);
  }

  remove() {
    this.holder.hidden = true;
    this.shown.then((view) => (view.remove(), this.holder.remove()));
  }
}
