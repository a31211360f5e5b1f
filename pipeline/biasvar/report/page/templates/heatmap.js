// The expected error over two dimensions at once.
function spreadTicks(dim, most) {
  const step = Math.ceil(dim.values.length / most);
  return range(dim.values.length).filter((i) => i % step === 0).map((i) => [i, dim.texts[i]]);
}

function heatmapPicture(view) {
  const { grid, at, along } = view;
  const others = swept(grid).filter((d) => d !== along);
  if (!others.length) return null;
  const up = others.find((d) => grid.dims[d].choice) ?? others[0];
  const [across, upward, error] = [grid.dims[along], grid.dims[up], grid.parts[0]];
  const place = ({ x, y }) => at.with(along, x).with(up, y);
  const spots = range(upward.values.length).flatMap((y) => range(across.values.length).map((x) => ({ x, y, cell: cellOf(grid, place({ x, y })) })));
  const known = spots.map(({ cell }) => error.values[cell]).filter(Number.isFinite);
  const low = least(known);
  const log = view.scale === "log" && low > 0;
  const high = Math.min(greatest(known), low > 0 ? (log ? 30 : 5) * low : Infinity);
  const palette = range(64).map((i) => `hsl(270, 12%, ${97 - 62 * Math.sqrt(i / 63)}%)`);
  const share = (value) => (high > low ? (log ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low)) : 0);
  const colour = (value) => (Number.isNaN(value) ? "#f3d9c9" : palette[Math.round(63 * clamp(share(value), 0, 1))]);
  const size = clamp(Math.min(300 / across.values.length, 240 / upward.values.length), 2, 11);
  const marks = spots.flatMap(({ x, y, cell }) => {
    const flagged = isFlagged(grid, cell);
    if (grid.failed[cell]) return { x, y, size, marker: "x" };
    if (grid.standing[cell] && (across.choice || upward.choice)) return { x, y, size: size + 1, marker: "star", fill_color: grid.standing[cell] > 1 && !flagged ? "black" : "white" };
    return flagged ? { x, y, size: 0.6 * size, fill_color: "white" } : [];
  });
  const blocks = spots.map(({ x, y, cell }) => {
    const own = colour(error.values[cell]);
    return { left: x - 0.5, right: x + 0.5, bottom: y - 0.5, top: y + 0.5, fill_color: own, line_color: own };
  });
  const axis = (dim) => ({ low: -0.5, high: dim.values.length - 0.5, ticks: spreadTicks(dim, 8), label: dim.label });
  const key = { label: `${format(low, 3)} to ${format(high, 3)}${high < greatest(known) ? " or more" : ""}`, colour: `linear-gradient(to right, ${palette})`, swatch: "ramp" };
  return {
    title: data.topics.heatmap.title,
    setting: heldAt(grid, at, [along, up]),
    caption: sentences(data.topics.heatmap.caption, marks.some((mark) => mark.marker === "star") && starsNote(grid)),
    x: axis(across),
    y: axis(upward),
    layers: { blocks, marks },
    probe: { x: range(across.values.length), y: range(upward.values.length) },
    start: { x: at[along], y: at[up] },
    read(spot) {
      const cell = cellOf(grid, place(spot));
      return cellReadout(grid, cell, placeName(grid, place(spot), [along, up]), [{ label: error.label, text: valueText(grid, error, cell) }, key]);
    },
    choose: (spot) => ({ ...view, at: place(spot) }),
    files: { CSV: () => columnsAt(grid, spots.map(place), grid.parts) },
  };
}
