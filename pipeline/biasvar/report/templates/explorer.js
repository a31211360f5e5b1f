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
  const select = add(holder, "select", { id });
  texts.forEach((text) => add(select, "option", {}, text));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => {
    change(select.selectedIndex);
    draw();
  });
}

function fillTable(table, header, rows, highlighted) {
  table.replaceChildren();
  const head = add(add(table, "thead"), "tr");
  header.forEach((text) => add(head, "th", { scope: "col" }, text));
  const body = add(table, "tbody");
  rows.forEach((row, i) => {
    const line = add(body, "tr", i === highlighted ? { class: "best" } : {});
    row.forEach((text, j) => add(line, j ? "td" : "th", j ? {} : { scope: "row" }, text));
  });
}

function withError(one, i) {
  if (one.mean[i] === null) return "failed";
  if (one.name === "noise") return format(one.mean[i], 4);
  return `${format(one.mean[i], 5)} ± ${format(one.sem[i], 2)}`;
}

function drawCoefficients(dim, flat, lowest) {
  const { terms, total, values } = data.coefficients;
  const some = terms.length < total ? ` (the first ${terms.length} of ${total} terms)` : "";
  byId("coefficients-title").textContent = `Mean coefficients by ${dim.label}${some}`;
  const rows = flat.map((cell, i) => [
    dim.texts[i],
    ...values.slice(cell * terms.length, (cell + 1) * terms.length).map((value) => (value === null ? "" : format(value, 4))),
  ]);
  fillTable(byId("coefficients"), [dim.label, ...terms], rows, lowest);
}

function draw() {
  const dim = data.dims[state.along];
  const flat = cells();
  const pick = (values) => flat.map((cell) => values[cell]);
  const series = data.series.map((one) => ({ ...one, mean: pick(one.mean), sem: pick(one.sem) }));
  const named = (...names) => names.flatMap((name) => series.filter((one) => one.name === name));
  const [heavy, inaccurate, median] = [data.heavy, data.inaccurate, data.median.values].map(pick);
  for (const d of swept) byId(data.dims[d].name).parentElement.hidden = d === state.along;

  const errors = series[0].mean.map((value) => value ?? Infinity);
  const lowest = errors.indexOf(Math.min(...errors));
  const parts = named("bias2", "bias2_plus_noise", "variance", "noise");
  const sum = parts.map((one) => `${one.label} ${format(one.mean[lowest])}`).join(" + ");
  const place = flat.length > 1 ? `is lowest at ${dim.label} ${dim.texts[lowest]}:` : "is";
  byId("reading").textContent =
    errors[lowest] === Infinity
      ? "Every cell here has failed fits."
      : `Here the expected error ${place} ${withError(series[0], lowest)} = ${sum}.`;

  drawChart(byId("parts"), dim, [series[0], ...parts], heavy, 1e-3);
  drawChart(byId("errors"), dim, named("test_error", "train_error", "noise"), heavy, 3e-2);
  const notes = (i) => [heavy[i] && "heavy tail", inaccurate[i] && "inaccurate"].filter(Boolean).join(", ");
  const rows = flat.map((_, i) => [dim.texts[i], ...series.map((one) => withError(one, i)), format(median[i]), notes(i)]);
  fillTable(byId("table"), [dim.label, ...series.map((one) => one.label), data.median.label, ""], rows, lowest);
  if (data.coefficients) drawCoefficients(dim, flat, lowest);
}

if (swept.length > 1) {
  const labels = swept.map((d) => data.dims[d].label);
  control("along", "horizontal axis", labels, swept.indexOf(state.along), (i) => (state.along = swept[i]));
}
for (const d of swept) {
  const dim = data.dims[d];
  control(dim.name, dim.label, dim.texts, state.at[d], (i) => (state.at[d] = i));
}
let drawnWidth = window.innerWidth;
window.addEventListener("resize", () => {
  if (window.innerWidth !== drawnWidth) draw();
  drawnWidth = window.innerWidth;
});
draw();
