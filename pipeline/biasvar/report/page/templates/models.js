// Several models side by side, each at its own best setting.
function bestsAt(view) {
  const grid = data.models;
  const dimNamed = (name) => grid.dims.findIndex((dim) => dim.name === name);
  return { grid, at: sameData(view, grid), models: dimNamed("candidate"), sizes: dimNamed("sample_size") };
}

function barsPicture(view) {
  const { grid, at, models } = bestsAt(view);
  const [error, ...parts] = grid.parts;
  const cells = cellsAlong(grid, at, models);
  const rank = (model) => (Number.isNaN(error.values[cells[model]]) ? Number.MAX_VALUE : error.values[cells[model]]);
  const order = range(cells.length).sort((a, b) => rank(b) - rank(a));
  const curve = curveOf(grid, error, cells);
  const x = { ...axisOfValues([curve], false, false), low: 0, label: data.error };
  const layers = { blocks: [], strokes: [], marks: [] };
  order.forEach((model, y) => {
    const [cell, value, flagged] = [cells[model], curve.values[model], curve.flagged[model]];
    const split = parts.every((part) => Number.isFinite(part.values[cell]));
    let left = 0;
    for (const part of split ? parts.toReversed() : [{ values: error.values, colour: "#bbb" }]) {
      // A negative part shortens the bar that the others make.
      const right = clamp(left + Math.max(0, part.values[cell]), 0, Math.min(value, x.high));
      layers.blocks.push({ left, right, bottom: y - 0.3, top: y + 0.3, fill_color: part.colour });
      left = right;
    }
    if (!flagged) layers.strokes.push({ x0: intervalEnd(curve, model, -1), x1: intervalEnd(curve, model, 1), y0: y, y1: y });
    const fill_color = flagged || grid.standing[cell] === 1 ? "white" : "black";
    if (Number.isNaN(value)) layers.marks.push({ x: 0.02 * x.high, y, marker: "x", size: 9 });
    else if (value > x.high) layers.marks.push({ x: 0.98 * x.high, y, marker: "triangle", size: 10, fill_color });
    else layers.marks.push({ x: value, y, fill_color, ...(grid.standing[cell] && { marker: "star", size: 14 }) });
  });
  const names = order.map((model, y) => [y, (curve.flagged[model] ? "⚠ " : "") + grid.dims[models].values[model]]);
  return {
    title: `The models at their best${heldAt(grid, at, [models])}`,
    caption: "Each bar is a model at its best setting. The line at its end is a 95% interval. Models are compared on the same training sets, so they can differ clearly although their intervals overlap.",
    x,
    y: { low: -0.6, high: cells.length - 0.4, ticks: names, label: "" },
    layers,
    probe: { y: range(cells.length) },
    start: { y: order.indexOf(data.grids.indexOf(view.grid)) },
    read({ y }) {
      const cell = cells[order[y]];
      return cellReadout(grid, cell, grid.labels[cell], grid.parts.map((own) => ({ ...own, swatch: "block", text: valueText(grid, own, cell) })));
    },
    choose: ({ y }) => withModel(view, data.grids[order[y]]),
    files: { CSV: () => columnsAt(grid, order.toReversed().map((model) => at.with(models, model)), grid.parts) },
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
    title: `Learning curves${heldAt(grid, at, [models, sizes])}`,
    caption: "The expected error of each model as it gets more data, at its best setting for each sample size. A band is a 95% interval.",
    x: axisAlong(dim),
    y,
    layers: curveLayers(dim, curves, y),
    probe: { x: dim.positions },
    start: { x: at[sizes] },
    read: ({ x }) => ({ heading: named(dim, x), items: curves.map((curve) => ({ ...curve, label: grid.labels[curve.cells[x]], text: valueText(grid, error, curve.cells[x]) })) }),
    choose: ({ x }) => ({ ...view, at: lowestFor(view.grid, view.at.with(own, nearest(view.grid.dims[own].values, dim.values[x]))) }),
    files: { CSV: () => columnsAt(grid, curves.flatMap((_, model) => dim.values.map((_, i) => at.with(models, model).with(sizes, i))), grid.parts) },
  };
}
