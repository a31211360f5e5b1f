// What the reader looks at. The address holds it as dimension=value, and the page's own keys start with a hyphen.
function positionIn(dim, wanted) {
  if (wanted === null) return dim.start;
  if (dim.numeric) return Number.isFinite(parseFloat(wanted)) ? nearest(dim.values, parseFloat(wanted)) : dim.start;
  return dim.values.includes(wanted) ? dim.values.indexOf(wanted) : dim.start;
}

function viewOf(address) {
  const grid = data.grids.find((own) => own.name !== null && own.name === address.get("-model")) ?? data.grids[data.model];
  const dimNamed = (name) => grid.dims.findIndex((dim) => dim.name === name);
  const along = dimNamed(address.get("-along"));
  const sample = clamp(parseInt(address.get("-sample")) || 0, 0, Math.max(0, (grid.fits?.samples ?? 0) - 1));
  return {
    grid,
    at: grid.dims.map((dim) => positionIn(dim, address.get(dim.name))),
    along: swept(grid).includes(along) ? along : dimNamed(grid.along),
    scale: ["linear", "log"].includes(address.get("-scale")) ? address.get("-scale") : data.scale,
    sample,
  };
}

function addressOf({ grid, at, along, scale, sample }) {
  const address = new URLSearchParams(swept(grid).map((d) => [grid.dims[d].name, grid.dims[d].values[at[d]]]));
  if (grid.name !== null) address.set("-model", grid.name);
  address.set("-along", grid.dims[along].name);
  address.set("-scale", scale);
  address.set("-sample", sample);
  return address;
}

// The position in `grid` of the same data.
function sameData(view, grid) {
  const address = addressOf(view);
  return grid.dims.map((dim) => (dim.choice ? dim.start : positionIn(dim, address.get(dim.name))));
}

function withModel(view, grid) {
  return { ...view, grid, at: lowestFor(grid, sameData(view, grid)), along: grid.dims.findIndex((dim) => dim.name === grid.along), sample: 0 };
}
