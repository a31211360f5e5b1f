// Curves along one dimension of a grid, with their 95% intervals.
const Z = 1.96;
// The lower end of a curve's interval for the sign -1, and the upper for 1.
const intervalEnd = (curve, i, sign) => curve.values[i] + sign * ((sign < 0 ? curve.below : curve.above)?.[i] ?? Z * (curve.errors?.[i] || 0));

function padded(low, high, log, share = 0.05) {
  const [from, to] = log ? [Math.log(low), Math.log(high)] : [low, high];
  const room = to > from ? share * (to - from) : log ? 0.5 : Math.abs(to) / 2 || 1;
  const ends = [from - room, to + room].map((end) => (log ? Math.exp(end) : end));
  return { low: ends[0], high: ends[1], log };
}

function axisAlong(dim) {
  const room = dim.numeric ? 0.04 : 0.5 / dim.values.length;
  return { ...padded(dim.positions[0], dim.positions.at(-1), dim.log, room), ticks: dim.ticks, label: dim.label };
}

// A few wild cells must not flatten the rest, so the scale ends at a multiple of the first curve's typical value.
function axisOfValues(curves, log, whole) {
  const usable = (value) => Number.isFinite(value) && (!log || value > 0);
  const all = curves.flatMap((curve) => curve.values).filter(usable);
  if (!all.length) return log ? axisOfValues(curves, false, whole) : padded(0, 1, false);
  const calm = curves.flatMap((curve) => curve.values.filter((_, i) => !curve.flagged[i])).filter(usable);
  const first = curves[0].values.filter(usable);
  const guide = first.length ? first : all;
  if (whole) {
    const shown = calm.length && !log ? calm : all;
    if (log) return padded(least(all), greatest(shown), true);
    // A score such as the AUC would be a flat line on an axis from zero.
    const reach = curves.flatMap((curve) => curve.values.flatMap((_, i) => (curve.flagged[i] ? [] : [-1, 1].map((sign) => intervalEnd(curve, i, sign))))).filter(usable);
    const ends = [...shown, ...reach];
    return least(ends) > 0.5 * greatest(ends) ? padded(least(ends), greatest(ends), false) : padded(Math.min(0, least(shown)), greatest(shown), false);
  }
  if (log) {
    const high = Math.min(greatest(all), Math.max(1e3 * least(guide), greatest(calm), 3 * quantile(guide, 0.5)));
    const lower = curves.flatMap((curve) => curve.values.map((value, i) => Math.max(value / 1.5, intervalEnd(curve, i, -1)))).filter(usable);
    return padded(Math.max(least(lower), 1e-3 * least(guide)), high, true);
  }
  const reach = curves.flatMap((curve) => curve.values.map((_, i) => intervalEnd(curve, i, 1))).filter(usable);
  const high = Math.min(greatest(reach), Math.max(5 * quantile(guide, 0.25), quantile(calm.length ? calm : all, 0.9)));
  return padded(Math.max(-high, Math.min(0, least(calm))), high, false);
}

// Runs of neighbouring positions that all pass a test.
function runs(count, passes) {
  const found = [];
  for (const i of range(count).filter(passes)) found.at(-1)?.at(-1) === i - 1 ? found.at(-1).push(i) : found.push([i]);
  return found;
}

// Far enough off the scale to keep a line's direction, and near enough for a canvas.
function reachable(value, axis) {
  const span = 20 * (axis.high - axis.low);
  return axis.log ? clamp(value, axis.low / 100, axis.high * 1e6) : clamp(value, axis.low - span, axis.high + span);
}

// A curve has a look, and values, errors, flagged, failed and standing for each position.
function curveLayers(dim, curves, y) {
  const layers = { bands: [], strokes: [], lines: [], marks: [], labels: [] };
  const [xs, inside] = [dim.positions, padded(y.low, y.high, y.log, -0.02)];
  curves.forEach((curve) => {
    const { values, errors, flagged, failed, standing, colour, dashes, marked, label: key } = curve;
    const edge = (i, sign) => reachable(intervalEnd(curve, i, sign), y);
    const joined = dim.numeric && xs.length > 1;
    for (const run of runs(xs.length, (i) => !flagged[i] && Number.isFinite(values[i] + (curve.above ?? errors)?.[i]))) {
      const back = run.toReversed();
      if (joined && run.length > 1) layers.bands.push({ key, xs: [...run, ...back].map((i) => xs[i]), ys: [...run.map((i) => edge(i, 1)), ...back.map((i) => edge(i, -1))], fill_color: colour });
      else layers.strokes.push(...run.map((i) => ({ key, x0: xs[i], x1: xs[i], y0: edge(i, -1), y1: edge(i, 1), line_color: colour })));
    }
    if (joined) layers.lines.push({ key, xs, ys: values.map((value) => reachable(value, y)), line_color: colour, line_dash: DASHES[dashes] });
    values.forEach((value, i) => {
      const mark = (more) => layers.marks.push({ key, x: xs[i], y: value, line_color: colour, fill_color: flagged[i] ? "white" : colour, ...more });
      if (Number.isNaN(value)) return marked && failed[i] && mark({ y: inside.high, marker: "x", size: 9 });
      if (value > y.high) mark({ y: inside.high, marker: "triangle", size: 8 });
      else if (value < y.low) mark({ y: inside.low, marker: "inverted_triangle", size: 8 });
      // Along the data a star would say nothing of the curve that it sits on.
      else if (marked && dim.choice && standing[i]) mark({ marker: "star", size: xs.length > 60 ? 9 : 14, fill_color: standing[i] > 1 && !flagged[i] ? colour : "white" });
      else if (flagged[i] && errors) mark({});
      else if (!joined || (xs.length <= 20 && dashes === "-")) mark({ size: joined ? 3.5 : 7 });
    });
  });
  return layers;
}

// Of curves with one name, the last gets the label.
function endsOf(dim, curves) {
  const ends = curves.flatMap(({ label, values, colour, dashes }) => {
    const last = values.findLastIndex(Number.isFinite);
    return last < 0 ? [] : [[label, { key: label, text: dashes === ":" ? `${label}, dotted` : label, x: dim.positions[last], y: values[last], colour }]];
  });
  return [...new Map(ends).values()];
}

// Draws where the model has as many parameters as points, and gives what the caption should say of it.
function markThreshold(grid, dim, cells, y, layers) {
  const excess = dim.numeric && grid.excess ? cells.map((cell) => grid.excess[cell]) : [];
  const i = excess.findIndex((own, k) => k && own !== excess[k - 1] && own * excess[k - 1] <= 0);
  if (i < 0) return "";
  const x = valueAt({ low: dim.positions[i - 1], high: dim.positions[i], log: dim.log }, excess[i - 1] / (excess[i - 1] - excess[i]));
  layers.lines.push({ xs: [x, x], ys: [y.low, y.high], line_color: "#555", line_width: 1, line_dash: "dashdot" });
  // Near an end of the axis the words lie inwards, clear of the curves' labels.
  const share = shareOf({ low: dim.positions[0], high: dim.positions.at(-1), log: dim.log }, x);
  const side = share > 0.75 ? "right" : share < 0.25 ? "left" : "center";
  layers.labels.push({ x, y: valueAt(y, 0.1), text: "parameters\n= points", text_align: side });
  return data.notes.threshold;
}

const sentences = (...texts) => texts.filter(Boolean).join(" ");

// What the marks and the odd values of some curves mean.
function explained(grid, curves, layers) {
  const has = (name) => curves.some((curve) => curve.name === name && curve.values.some(Number.isFinite));
  const isNegative = curves.some((curve) => grid.parts.some((part) => part.name === curve.name) && curve.values.some((value) => value < -1e-12));
  return sentences(
    layers.marks.some((mark) => mark.marker === "star") && starsNote(grid),
    layers.marks.some((mark) => mark.marker?.endsWith("triangle")) && "A triangle lies off the scale.",
    isNegative && data.notes.negative,
    has("median_error") && data.notes.median,
    has("theory_error") && data.notes.theory,
  );
}

function curveOf(grid, series, cells) {
  const pick = (values) => values && cells.map((cell) => values[cell]);
  const flagged = cells.map((cell) => isFlagged(grid, cell));
  const marked = series.name === "expected_error";
  return { ...series, values: pick(series.values), errors: pick(series.errors), below: pick(series.below), above: pick(series.above), flagged, failed: pick(grid.failed), standing: pick(grid.standing), marked };
}

function cellReadout(grid, cell, name, items) {
  const said = remarks(grid, cell);
  return { heading: said ? `${name} (${said})` : name, items, caveat: isFlagged(grid, cell) };
}

function linePicture(view, { title, caption, series, scale = "error", label }) {
  const { grid, at, along } = view;
  const [dim, cells] = [grid.dims[along], cellsAlong(grid, at, along)];
  const curves = series.map((own) => curveOf(grid, own, cells));
  const y = { ...axisOfValues(curves, view.scale === "log" && scale !== "linear", scale !== "error"), label: label || data.error };
  const layers = curveLayers(dim, curves, y);
  return {
    title,
    setting: heldAt(grid, at, [along]),
    caption: sentences(caption, explained(grid, curves, layers), markThreshold(grid, dim, cells, y, layers)),
    x: axisAlong(dim),
    y,
    layers,
    ends: endsOf(dim, curves),
    probe: { x: dim.positions },
    start: { x: at[along] },
    read: ({ x }) => cellReadout(grid, cells[x], named(dim, x), series.map((own) => ({ ...own, text: valueText(grid, own, cells[x]) }))),
    choose: ({ x }) => ({ ...view, at: at.with(along, x) }),
    files: { CSV: () => columnsAt(grid, dim.values.map((_, i) => at.with(along, i)), series) },
  };
}

function medianAlong({ grid, at, along }) {
  const heavy = grid.flags.find((flag) => flag.word === "heavy tail");
  return heavy && cellsAlong(grid, at, along).some((cell) => heavy.cells[cell]) ? grid.median : null;
}

function partsPicture(view) {
  const { title, caption } = data.topics.decomposition;
  const series = [...view.grid.parts, medianAlong(view), view.grid.theory].filter(Boolean);
  return linePicture(view, { title, caption: `${caption} A band is a 95% interval.`, series });
}
