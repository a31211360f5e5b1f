// Several models side by side, each at its own best setting.
function bestsAt(view) {
  const grid = data.models;
  const dimNamed = (name) => grid.dims.findIndex((dim) => dim.name === name);
  return { grid, at: sameData(view, grid), models: dimNamed("candidate"), sizes: dimNamed("sample_size") };
}

function modelsPicture(view) {
  const { grid, at, models } = bestsAt(view);
  const [error, ...parts] = grid.parts;
  const cells = cellsAlong(grid, at, models);
  const rank = (model) => (Number.isNaN(error.values[cells[model]]) ? Number.MAX_VALUE : error.values[cells[model]]);
  const order = range(cells.length).sort((a, b) => rank(a) - rank(b));
  const estimate = (own, cell) => [own.values[cell], own.errors?.[cell] ?? NaN, intervalEnd(own, cell, -1), intervalEnd(own, cell, 1)];
  const bars = order.map((model) => cells[model]).map((cell) => ({
    name: grid.labels[cell],
    estimate: estimate(error, cell),
    text: valueText(grid, error, cell).replace(" ⚠", ""),
    parts: parts.every((part) => Number.isFinite(part.values[cell])) ? fromTheFoot(parts).map((part) => ({ name: part.name, estimate: estimate(part, cell) })) : [],
    colour: data.looks.risk.colour,
    mark: ["", "☆", "★"][grid.standing[cell]],
    flagged: isFlagged(grid, cell),
  }));
  const caption = `Each model has the setting that gives it the lowest expected error. ${starsNote(grid)} The line at a bar's end is a 95% interval.`;
  return {
    ...barsPicture({ title: data.topics.models.title, setting: heldAt(grid, at, [models]), label: data.error, caption, bars }),
    selfEvident: false,
    start: { y: order.length - 1 - order.indexOf(data.grids.indexOf(view.grid)) },
    choose: ({ y }) => withModel(view, data.grids[order.at(-1 - y)]),
    files: { CSV: () => columnsAt(grid, order.map((model) => at.with(models, model)), grid.parts) },
  };
}

function learningPicture(view) {
  const { grid, at, models, sizes } = bestsAt(view);
  const [dim, error] = [grid.dims[sizes], grid.parts[0]];
  if (dim.values.length < 2) return null;
  const curves = grid.dims[models].values.map((label, model) => {
    const cells = cellsAlong(grid, at.with(models, model), sizes);
    const dashes = ["-", "--", ":"][Math.floor(model / data.colours.length) % 3];
    return { ...curveOf(grid, error, cells), cells, label, colour: data.colours[model % data.colours.length], dashes };
  });
  const y = { ...axisOfValues(curves, view.scale === "log", false), label: data.error };
  const own = view.grid.dims.findIndex((other) => other.name === dim.name);
  return {
    title: data.topics.learning_curves.title,
    setting: heldAt(grid, at, [models, sizes]),
    caption: `${data.topics.learning_curves.caption} At each sample size a model has its best setting.`,
    x: axisAlong(dim),
    y,
    layers: curveLayers(dim, curves, y),
    ends: endsOf(dim, curves),
    probe: { x: dim.positions },
    start: { x: at[sizes] },
    read: ({ x }) => ({ heading: named(dim, x), items: curves.map((curve) => ({ ...curve, text: valueText(grid, error, curve.cells[x]) })) }),
    choose: ({ x }) => ({ ...view, at: lowestFor(view.grid, view.at.with(own, nearest(view.grid.dims[own].values, dim.values[x]))) }),
    files: { CSV: () => columnsAt(grid, curves.flatMap((_, model) => dim.values.map((_, i) => at.with(models, model).with(sizes, i))), grid.parts) },
  };
}
