// The controls, and the charts and tables that follow them. Arrays are flat, in row-major order of the grid.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const state = { along: data.along, at: data.dims.map((dim) => dim.start) };
const swept = [...data.dims.keys()].filter((d) => data.dims[d].values.length > 1);

function cells() {
  return data.dims[state.along].values.map((_, position) =>
    data.dims.reduce((flat, dim, d) => flat * dim.values.length + (d === state.along ? position : state.at[d]), 0),
  );
}

function control(id, label, texts, chosen, change) {
  const holder = add(byId("controls"), "label", {}, label);
  // An axis may have the name of one of the page's own elements.
  const select = add(holder, "select", { id: byId(id) ? `axis-${id}` : id });
  texts.forEach((text) => add(select, "option", {}, text));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => {
    change(select.selectedIndex);
    draw();
  });
  return holder;
}

function fillTable(table, header, rows, highlighted) {
  table.replaceChildren();
  const head = add(add(table, "thead"), "tr");
  header.forEach((text) => add(head, "th", { scope: "col" }, text));
  const body = add(table, "tbody");
  rows.forEach((row, i) => {
    const line = add(body, "tr", highlighted[i] ? { class: "best" } : {});
    row.forEach((text, j) => add(line, j ? "td" : "th", j ? {} : { scope: "row" }, text));
  });
}

function sum(series, parts, i) {
  if (parts.some((one) => one.mean[i] === null)) return `${series[0].texts[i]}, which is not split here`;
  return `${series[0].texts[i]} = ${parts.map((one) => `${one.label} ${one.texts[i].split(" ± ")[0]}`).join(" + ")}`;
}

// `close` marks the lowest cell and those that cannot be told from it. It is empty along the data's dimensions.
function reading(dim, series, parts, close) {
  const { mean, texts } = series[0];
  const known = [...mean.keys()].filter((i) => mean[i] !== null);
  const name = (i) => (dim.name === "candidate" ? dim.texts[i] : `${dim.noun} ${dim.texts[i]}`);
  if (!known.length) return "Every cell here has failed fits.";
  if (mean.length === 1) return `Here the expected error is ${sum(series, parts, 0)}.`;
  if (!dim.lowest) {
    const ends = [...new Set([known[0], known.at(-1)])];
    return `Here the expected error is ${ends.map((i) => `${texts[i]} at ${name(i)}`).join(", and ")}.`;
  }
  const tied = known.filter((i) => close[i]).sort((a, b) => mean[a] - mean[b]);
  if (tied.length === 1) return `Here the expected error is lowest at ${name(tied[0])}: ${sum(series, parts, tied[0])}.`;
  const listed = tied.slice(0, 3).map(name).join("; ") + (tied.length > 3 ? `; and ${tied.length - 3} more` : "");
  return `Here these are too close to tell apart: ${listed}. At the first, the expected error is ${sum(series, parts, tied[0])}.`;
}

function drawCoefficients(dim, flat, close) {
  const { terms, total, values } = data.coefficients;
  const some = terms.length < total ? ` (the first ${terms.length} of ${total} terms)` : "";
  byId("coefficients-title").textContent = `Mean coefficients by ${dim.label}${some}`;
  const rows = flat.map((cell, i) => [
    dim.texts[i],
    ...values.slice(cell * terms.length, (cell + 1) * terms.length).map((value) => (value === null ? "" : format(value, 4))),
  ]);
  fillTable(byId("coefficients"), [dim.label, ...terms], rows, close);
}

function draw() {
  const dim = data.dims[state.along];
  const flat = cells();
  const pick = (values) => flat.map((cell) => values[cell]);
  const series = data.series.map((one) => ({ ...one, mean: pick(one.mean), error: pick(one.error), texts: pick(one.texts) }));
  const named = (...names) => names.flatMap((name) => series.filter((one) => one.name === name));
  const [heavy, inaccurate, median] = [data.heavy, data.inaccurate, data.median.values].map(pick);
  for (const d of swept) controls[d].hidden = d === state.along;

  const close = dim.lowest && flat.length > 1 ? pick(dim.lowest) : [];
  const parts = named("bias2", "bias2_plus_noise", "variance", "noise");
  byId("reading").textContent = reading(dim, series, parts, close);

  drawChart(byId("parts"), dim, [series[0], ...parts], heavy, 1e-3);
  drawChart(byId("errors"), dim, named("test_error", "train_error", "noise"), heavy, 3e-2);
  const notes = (i) => [heavy[i] && "heavy tail", inaccurate[i] && "inaccurate"].filter(Boolean).join(", ");
  const rows = flat.map((_, i) => [dim.texts[i], ...series.map((one) => one.texts[i]), format(median[i]), notes(i)]);
  fillTable(byId("table"), [dim.label, ...series.map((one) => one.label), data.median.label, ""], rows, close);
  if (data.coefficients) drawCoefficients(dim, flat, close);
}

if (swept.length > 1) {
  const labels = swept.map((d) => data.dims[d].label);
  control("along", "horizontal axis", labels, swept.indexOf(state.along), (i) => (state.along = swept[i]));
}
const controls = {};
for (const d of swept) {
  const dim = data.dims[d];
  controls[d] = control(dim.name, dim.label, dim.texts, state.at[d], (i) => (state.at[d] = i));
}
let drawnWidth = window.innerWidth;
window.addEventListener("resize", () => {
  if (window.innerWidth !== drawnWidth) draw();
  drawnWidth = window.innerWidth;
});
draw();
