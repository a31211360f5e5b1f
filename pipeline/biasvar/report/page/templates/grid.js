// The page's data. Arrays are flat, in row-major order of a grid, and `at` is a position on each of its dimensions.
const data = JSON.parse(byId("data").textContent, (_, value) => {
  if (typeof value?.base64 !== "string") return value;
  const bytes = Uint8Array.from(atob(value.base64), (letter) => letter.charCodeAt(0));
  return new { f8: Float64Array, f4: Float32Array, u1: Uint8Array }[value.kind](bytes.buffer);
});

const flatten = (lengths, at) => lengths.reduce((flat, length, d) => flat * length + at[d], 0);
const cellOf = (grid, at) => flatten(grid.dims.map((dim) => dim.values.length), at);
const cellsAlong = (grid, at, d) => grid.dims[d].values.map((_, i) => cellOf(grid, at.with(d, i)));
const swept = (grid) => range(grid.dims.length).filter((d) => grid.dims[d].values.length > 1);
const flagsOf = (grid, cell) => grid.flags.filter((flag) => flag.cells[cell]);
const isFlagged = (grid, cell) => flagsOf(grid, cell).length > 0;
const named = (dim, i) => `${dim.noun} ${dim.texts[i]}`;
const placeName = (grid, at, dims) => dims.map((d) => named(grid.dims[d], at[d])).join(", ");

// What the other dimensions are held at, for a chart that runs along some.
function heldAt(grid, at, running) {
  const held = swept(grid).filter((d) => !running.includes(d));
  return [grid.name, held.length && `at ${placeName(grid, at, held)}`].filter(Boolean).join(" ");
}

// A lowest error is the lowest among the choices, for one sample size and one setting of the data.
const among = (grid) => (grid === data.models ? "the models" : grid.name === null ? "all settings" : `the settings of ${grid.name}`);
const standingOf = (grid, cell) => ["", "tied for lowest", "lowest"][grid.standing[cell]];

function remarks(grid, cell) {
  const standing = grid.standing[cell] && `${standingOf(grid, cell)} among ${among(grid)} at this sample size`;
  return [standing, grid.failed[cell] && "failed fits", ...flagsOf(grid, cell).map((flag) => flag.word)].filter(Boolean).join("; ");
}

const caveat = (grid, cell) => flagsOf(grid, cell).map((flag) => flag.caveat).join(" ");

function valueText(grid, series, cell) {
  if (Number.isNaN(series.values[cell])) return grid.failed[cell] ? "failed" : grid.parts.includes(series) ? "not split" : "n/a";
  return withError(series.values[cell], series.errors?.[cell]) + (isFlagged(grid, cell) ? " ⚠" : "");
}

// The best choice for the data at `at`.
function lowestFor(grid, at) {
  let places = [at];
  grid.dims.forEach((dim, d) => {
    if (dim.choice) places = places.flatMap((place) => dim.values.map((_, i) => place.with(d, i)));
  });
  const errors = places.map((place) => grid.parts[0].values[cellOf(grid, place)]).map((error) => (Number.isNaN(error) ? Infinity : error));
  return places[errors.indexOf(least(errors))];
}

// For a CSV: the store's dimensions and variables under their own names, at some places.
function columnsAt(grid, places, series) {
  const cells = places.map((place) => cellOf(grid, place));
  const pick = (values) => cells.map((cell) => values[cell]);
  return [
    ...grid.dims.map((dim, d) => [dim.name, dim.name === "candidate" ? pick(grid.labels) : places.map((place) => dim.values[place[d]])]),
    ...series.flatMap((own) => [[own.name, pick(own.values)], ...(own.errors ? [[own.errorName, pick(own.errors)]] : [])]),
    ["remarks", cells.map((cell) => remarks(grid, cell))],
  ];
}

const starsNote = (grid) => `★ has the lowest expected error among ${among(grid)} at its sample size, and ☆ is tied for that.`;
