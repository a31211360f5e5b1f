// Keeps the address, the controls, the charts and the table on one view.
const charts = new Map();
let view, controls;

function pictures() {
  const further = view.grid.charts.map((chart) => ["charts", chart.name, linePicture(view, chart)]);
  return [
    ["comparison", "models", data.models && barsPicture(view)],
    ["comparison", "learning_curves", data.models && learningPicture(view)],
    ["charts", "fits", fitsPicture(view)],
    ["charts", "parts", partsPicture(view)],
    ["charts", "heatmap", heatmapPicture(view)],
    ...further,
  ].filter(([, , picture]) => picture);
}

function reading({ grid, at }) {
  const cell = cellOf(grid, at);
  const [error, ...parts] = grid.parts;
  const place = [grid.name, placeName(grid, at, swept(grid))].filter(Boolean).join(", ");
  const opening = place ? `At ${place}, ` : "Here ";
  if (grid.failed[cell]) return `${opening}some fits failed.`;
  const split = parts.every((part) => !Number.isNaN(part.values[cell]));
  const sum = split ? `: ${parts.map((part) => `${part.label} ${withError(part.values[cell], part.errors?.[cell])}`).join(", ")}` : ", which is not split at this sample size";
  const whose = grid.name === null ? "the lowest" : "this model's lowest";
  const standing = ["", ` That is tied for ${whose} with these data.`, ` That is ${whose} with these data.`][grid.standing[cell]];
  const excess = grid.excess?.[cell];
  const side = excess === undefined ? "" : ` The model has ${excess < 0 ? "fewer parameters than" : excess ? "more parameters than" : "as many parameters as"} training points.`;
  const doubt = isFlagged(grid, cell) ? ` ⚠ ${caveat(grid, cell)}` : "";
  return `${opening}the expected error is ${withError(error.values[cell], error.errors[cell])}${sum}.${standing}${side}${doubt}`;
}

function fillTable({ grid, at, along }) {
  const table = byId("table");
  table.replaceChildren();
  const head = add(add(table, "thead"), "tr");
  const header = [grid.dims[along].label, ...grid.parts.map((part) => part.label), ""];
  for (const text of header) add(head, "th", { scope: "col" }, text);
  const body = add(table, "tbody");
  cellsAlong(grid, at, along).forEach((cell, i) => {
    const classes = [isFlagged(grid, cell) && "flagged", grid.standing[cell] && "lowest", i === at[along] && "chosen"];
    const row = add(body, "tr", { class: classes.filter(Boolean).join(" ") });
    add(row, "th", { scope: "row", "data-label": header[0] }, grid.dims[along].texts[i]);
    const texts = [...grid.parts.map((part) => valueText(grid, part, cell)), remarks(grid, cell)];
    texts.forEach((text, j) => add(row, "td", { "data-label": header[j + 1] }, text));
  });
}

function show(next, settled) {
  view = next;
  if (controls?.grid !== view.grid) {
    const focused = document.activeElement.id;
    controls = new Controls(view.grid, (edit, done) => show(edit(view), done));
    byId(focused)?.focus({ preventScroll: true });
    for (const chart of [...charts.values()].filter((own) => own.element.parentNode.id === "charts")) {
      charts.delete(chart.name);
      chart.remove();
    }
  }
  controls.show(view);
  byId("reading").textContent = reading(view);
  byId("reading").className = isFlagged(view.grid, cellOf(view.grid, view.at)) ? "caveat" : "";
  byId("thinned").hidden = !view.grid.thinned;
  for (const [parent, name, picture] of pictures()) {
    if (!charts.has(name)) charts.set(name, new Chart(byId(parent), name, (chosen) => show(chosen, true)));
    charts.get(name).draw(picture);
  }
  fillTable(view);
  if (settled) history.replaceState(null, "", `#${addressOf(view)}`);
}

const follow = () => show(viewOf(new URLSearchParams(location.hash.slice(1))), false);
const scrollToCharts = () => byId("options").scrollIntoView();
let drawnWidth = innerWidth;

addEventListener("hashchange", follow);
addEventListener("pageshow", (event) => event.persisted && follow());
addEventListener("resize", () => {
  if (innerWidth === drawnWidth || matchMedia("print").matches) return;
  drawnWidth = innerWidth;
  show(view, false);
});
for (const link of document.querySelectorAll("a.view")) link.addEventListener("click", () => setTimeout(scrollToCharts));
follow();
if (location.hash && performance.getEntriesByType("navigation")[0]?.type === "navigate") scrollToCharts();
