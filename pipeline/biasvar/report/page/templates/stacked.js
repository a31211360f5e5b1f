const fromTheFoot = (parts) => parts.toSorted((a, b) => (b.name === "noise") - (a.name === "noise"));

// The parts of the error on top of each other, on a linear axis, so that they are seen to add up.
function stackedPicture(view) {
  const { grid, at, along } = view;
  const [dim, cells] = [grid.dims[along], cellsAlong(grid, at, along)];
  const [error, ...rest] = grid.parts;
  const parts = fromTheFoot(rest);
  if (dim.values.length < 2 || !parts.length) return null;
  const lines = [error, medianAlong(view)].filter(Boolean);
  const plain = linePicture({ ...view, scale: "linear" }, { ...data.topics.stacked, series: [...lines, ...parts.toReversed().map((part) => ({ ...part, swatch: "block" }))] });
  const y = { ...plain.y, low: Math.min(0, plain.y.low + 0.06 * (plain.y.high - plain.y.low)) };
  const curves = lines.map((own) => curveOf(grid, own, cells));
  const [xs, layers] = [dim.positions, { ...curveLayers(dim, curves, y), areas: [], blocks: [] }];
  const ends = endsOf(dim, curves);
  markThreshold(grid, dim, cells, y, layers);
  let below = cells.map(() => 0);
  for (const { values, label: key, colour } of parts) {
    const above = cells.map((cell, i) => below[i] + values[cell]);
    for (const run of runs(xs.length, (i) => Number.isFinite(above[i]))) {
      const [top, foot] = [above, below].map((edge) => run.map((i) => reachable(edge[i], y)));
      if (dim.numeric && run.length > 1) layers.areas.push({ key, xs: [...run, ...run.toReversed()].map((i) => xs[i]), ys: [...top, ...foot.reverse()], fill_color: colour });
      else layers.blocks.push(...run.map((i, k) => ({ key, left: dim.numeric ? 0.97 * xs[i] : xs[i] - 0.3, right: dim.numeric ? 1.03 * xs[i] : xs[i] + 0.3, bottom: foot[k], top: top[k], fill_color: colour })));
    }
    ends.unshift(...endsOf(dim, [{ label: key, colour, values: above.map((value, i) => (Math.min(value, y.high) + Math.min(below[i], y.high)) / 2) }]));
    below = above;
  }
  return { ...plain, y, layers, ends };
}
