// Single fits at the chosen setting: curves along one input, or a classifier's regions over two.
const FAILED = 255;
const CLASS_COLOURS = [...data.colours, "#44546A", "#8C6D31", "#66A61E", "#D98CB3", "#555555"];

function rowOf(packed, row, length) {
  if (packed.values) return [...packed.values.subarray(row * length, (row + 1) * length)];
  const rank = packed.basis.length / length;
  const weights = packed.weights.subarray(row * rank, (row + 1) * rank);
  return range(length).map((point) => weights.reduce((sum, weight, k) => sum + weight * packed.basis[k * length + point], 0));
}

// The page may hold fits for only some settings. These are the nearest one's.
function fitsNear({ grid, at }) {
  const { fits } = grid;
  const within = fits.positions.map((own, d) => nearest(own, at[d]));
  const place = within.map((i, d) => fits.positions[d][i]);
  const cell = flatten(fits.positions.map((own) => own.length), within);
  const length = fits.axes.reduce((count, axis) => count * axis.length, 1);
  const stored = (name) => fits[name] && rowOf(fits[name], cell, length);
  const own = fits.cases?.[place.filter((_, d) => !grid.dims[d].choice).join(",")];
  const moved = place.some((i, d) => i !== at[d]);
  return {
    where: heldAt(grid, place, []),
    note: moved ? " The page has room for the fits of only some settings, and this is the nearest to the one that you chose." : "",
    curves: range(fits.samples).map((sample) => rowOf(fits.fits, cell * fits.samples + sample, length)),
    sets: own?.sets ?? [],
    truth: own?.truth ? [...own.truth] : stored("truth"),
    mean: stored("mean"),
    variance: stored("variance"),
    flagged: isFlagged(grid, cellOf(grid, place)),
  };
}

// A date is a number of days, and Bokeh counts milliseconds.
const onAxis = (fits, input) => (value) => (fits.dates[input] ? value * 864e5 : value);
const asGiven = (fits, input) => (value) => (fits.dates[input] ? new Date(value * 864e5).toISOString() : value);
const inputText = (fits, input, value) => `${fits.inputs[input]} ${fits.dates[input] ? asGiven(fits, input)(value).slice(0, 16).replace("T", " ") : format(value)}`;
const inputOf = (set, input) => [...set.x.subarray(input * set.y.length, (input + 1) * set.y.length)];
const somePoints = (set) => (set && set.size > set.y.length ? ` The first ${set.y.length} of its ${set.size.toLocaleString("en")} points are drawn.` : "");

function inputAxis(fits, input) {
  const places = fits.axes[input].map(onAxis(fits, input));
  return { ...padded(places[0], places.at(-1), false, 0.01), places, dates: fits.dates[input], label: fits.inputs[input] };
}

function pointsFile(fits, set) {
  const labels = [...set.y].map((y) => (fits.classes.length ? fits.classes[y] : y));
  return [...fits.inputs.map((name, input) => [name, inputOf(set, input).map(asGiven(fits, input))]), [fits.response, labels]];
}

function curvesPicture(view) {
  const { fits } = view.grid;
  const { where, note, curves, sets, truth, mean, variance, flagged } = fitsNear(view);
  const [x, set, chosen] = [inputAxis(fits, 0), sets[view.sample], curves[view.sample]];
  const seen = [...sets.flatMap((own) => [...own.y]), ...(truth ?? (sets.length ? [] : mean))].filter(Number.isFinite);
  const y = fits.classes.length
    ? { ...padded(0, 1, false), label: `probability of ${fits.classes.at(-1)}` }
    : { ...padded(least(seen), greatest(seen), false, 0.2), label: fits.response };
  const shown = [
    { ...data.looks.truth, name: "truth", values: truth },
    { ...data.looks.mean_fit, name: "mean_fit", values: mean },
    { ...data.looks.chosen_fit, label: "fit to the dots", values: chosen },
  ].filter((own) => own.values);
  const line = (values, more) => ({ xs: x.places, ys: values.map((value) => reachable(value, y)), ...more });
  const spread = (sign) => mean.map((value, i) => reachable(value + sign * Math.sqrt(Math.max(0, variance[i])), y));
  const layers = {
    bands: !chosen && variance ? [{ xs: [...x.places, ...x.places.toReversed()], ys: [...spread(1), ...spread(-1).reverse()], fill_color: data.looks.variance.colour }] : [],
    lines: [
      ...curves.map((values) => line(values, { key: "other fits", line_color: data.looks.fit.colour, line_width: 1, line_alpha: 0.7 })),
      ...shown.map((own) => line(own.values, { key: own.label, line_color: own.colour, line_dash: DASHES[own.dashes ?? "-"], line_width: 2.3 })),
    ],
    marks: set ? inputOf(set, 0).map((value, i) => ({ x: onAxis(fits, 0)(value), y: set.y[i], size: set.y.length > 80 ? 3.5 : 6, fill_color: data.looks.chosen_fit.colour, line_color: null })) : [],
  };
  const explained = chosen
    ? "The dots are one training set, and the thin lines are the fits to others. Their spread is the variance."
    : "The band is one standard deviation of the fits around their mean.";
  const files = {
    CSV: () => [
      [fits.inputs[0], fits.axes[0].map(asGiven(fits, 0))],
      ...shown.filter((own) => own.name).map((own) => [own.name, own.values]),
      ...(variance ? [["variance", variance]] : []),
      ...curves.map((values, sample) => [`fit_${sample + 1}`, values]),
    ],
    ...(set && { "Dots as CSV": () => pointsFile(fits, set) }),
  };
  return {
    title: data.topics.spread.title,
    setting: sentences(where, chosen && `(training set ${view.sample + 1})`),
    ends: endsOf({ positions: x.places }, shown),
    caption: explained + (truth && mean ? " The gap between the mean fit and the truth is the bias." : "") + somePoints(set) + note,
    x, y, layers, files,
    probe: { x: x.places },
    start: { x: Math.round(0.3 * x.places.length) },
    read({ x: i }) {
      const items = shown.map((own) => ({ ...own, text: format(own.values[i]) + (flagged && own.values === mean ? " ⚠" : "") }));
      const all = curves.map((values) => values[i]);
      if (chosen) items.push({ label: "other fits", colour: data.looks.fit.colour, text: `${format(least(all), 3)} to ${format(greatest(all), 3)}` });
      return { heading: inputText(fits, 0, fits.axes[0][i]), items };
    },
  };
}

function regionsPicture(view) {
  const { fits } = view.grid;
  const { where, note, curves: maps, sets, truth } = fitsNear(view);
  const [x, y, set, chosen] = [inputAxis(fits, 0), inputAxis(fits, 1), sets[view.sample], maps[view.sample]];
  const [columns, rows] = [x.places.length, y.places.length];
  const edge = ({ places }, i) => places[0] + (i - 0.5) * (places[1] - places[0]);
  const pale = (own) => (own === FAILED ? "#eee" : `rgb(${[1, 3, 5].map((i) => Math.round(191 + parseInt(CLASS_COLOURS[own].substr(i, 2), 16) / 4))})`);
  const blocks = range(rows).flatMap((j) =>
    [...new Set(chosen)].flatMap((own) =>
      runs(columns, (i) => chosen[j * columns + i] === own).map((run) => (
        { left: edge(x, run[0]), right: edge(x, run.at(-1) + 1), bottom: edge(y, j), top: edge(y, j + 1), fill_color: pale(own), line_color: pale(own) }
      )),
    ),
  );
  const border = (map, look) =>
    map.flatMap((own, point) => {
      const [i, j] = [point % columns, Math.floor(point / columns)];
      const corner = { x0: edge(x, i), y0: edge(y, j), ...look };
      return [
        ...(i && own !== map[point - 1] ? [{ ...corner, x1: edge(x, i), y1: edge(y, j + 1) }] : []),
        ...(j && own !== map[point - columns] ? [{ ...corner, x1: edge(x, i + 1), y1: edge(y, j) }] : []),
      ];
    });
  const strokes = [...maps.flatMap((map) => border(map, { line_color: "#00000030", line_width: 1 })), ...(truth ? border(truth, {}) : [])];
  const [xs, ys] = [0, 1].map((input) => inputOf(set, input).map(onAxis(fits, input)));
  const marks = xs.map((_, i) => ({ x: xs[i], y: ys[i], size: 5.5, fill_color: CLASS_COLOURS[set.y[i]], line_color: null, marker: ["circle", "square", "diamond"][set.y[i] % 3] }));
  const className = (own) => (own === FAILED ? "failed" : fits.classes[own]);
  const everywhere = (input) => chosen.map((_, point) => fits.axes[input][input ? Math.floor(point / columns) : point % columns]).map(asGiven(fits, input));
  return {
    title: data.topics.boundaries.title,
    setting: sentences(where, `(training set ${view.sample + 1})`),
    caption: `The dots are one training set, and the colours are what its fit predicts. The faint lines are the borders of the fits to ${maps.length} training sets, and their spread is the variance.${truth ? " The bold line is the true border." : ""}${somePoints(set)}${note}`,
    x, y,
    layers: { blocks, strokes, marks },
    probe: { x: x.places, y: y.places },
    start: { x: columns >> 1, y: rows >> 1 },
    read(spot) {
      const point = spot.y * columns + spot.x;
      const votes = (own) => `${maps.filter((map) => map[point] === own).length} of ${maps.length} fits`;
      return {
        heading: `${inputText(fits, 0, fits.axes[0][spot.x])}, ${inputText(fits, 1, fits.axes[1][spot.y])}: this fit says ${className(chosen[point])}`,
        items: fits.classes.map((label, own) => ({ label, colour: CLASS_COLOURS[own], swatch: "block", text: votes(own) })),
      };
    },
    files: {
      CSV: () => [
        ...fits.inputs.map((name, input) => [name, everywhere(input)]),
        ...(truth ? [["truth", truth.map(className)]] : []),
        ...maps.map((map, sample) => [`fit_${sample + 1}`, map.map(className)]),
      ],
      "Dots as CSV": () => pointsFile(fits, set),
    },
  };
}

const fitsPicture = (view) => view.grid.fits && (view.grid.fits.axes.length === 1 ? curvesPicture : regionsPicture)(view);
