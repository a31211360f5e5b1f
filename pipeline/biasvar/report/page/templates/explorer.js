// Keeps the address, the controls, the charts and the table on one view.
const charts = new Map();
let view, controls;

function pictures(own) {
  const further = own.grid.charts.map((chart) => ["charts", chart.name, linePicture(own, chart)]);
  const isRepeated = data.fixed.learning_curves && data.models && swept(data.models).length <= 2;
  return [
    ["comparison", "models", data.models && modelsPicture(own)],
    ["comparison", "learning_curves", data.models && !isRepeated && learningPicture(own)],
    ["charts", "fits", fitsPicture(own)],
    ["charts", "decomposition", !(data.models && !swept(own.grid).length) && partsPicture(own)],
    ["charts", "stacked", !data.isTable && stackedPicture(own)],
    ["charts", "heatmap", heatmapPicture(own)],
    ...further,
  ].filter(([, , picture]) => picture);
}

function pin() {
  const unpin = () => {
    charts.get("pinned")?.remove();
    charts.delete("pinned");
  };
  unpin();
  const { source } = charts.get("fits");
  const actions = { Unpin: () => (unpin(), charts.get("fits")?.plot.focus({ preventScroll: true })) };
  charts.set("pinned", new Chart(byId("charts"), "pinned", { actions }));
  charts.get("pinned").draw({ ...source, title: `Pinned: ${source.title.toLowerCase()}` });
}

function chartOf(parent, name) {
  if (!charts.has(name)) charts.set(name, new Chart(byId(parent), name, { go: (chosen) => show(chosen, true), actions: name === "fits" ? { Pin: pin } : {} }));
  return charts.get(name);
}

// Every text gets the room that it takes at some places along each control, so that nothing moves when they do.
function makeRoom() {
  const { grid, at } = view;
  const places = swept(grid).flatMap((d) => spaced(grid.dims[d].values.length, 10).map((i) => at.with(d, i)));
  const ofCell = (cell) => grid.dims.map((dim, d) => Math.floor(cell / grid.dims.slice(d + 1).reduce((count, own) => count * own.values.length, 1)) % dim.values.length);
  places.push(...grid.flags.map((flag) => flag.cells.indexOf(1)).filter((cell) => cell >= 0).map(ofCell));
  for (const place of places) {
    byId("reading").textContent = reading({ grid, at: place });
    for (const [parent, name, picture] of pictures({ ...view, at: place })) chartOf(parent, name).write(picture);
    keepHeights([byId("reading"), ...[...charts.values()].flatMap((own) => [own.header, own.readout, own.caption])]);
  }
}

function reading({ grid, at }) {
  const cell = cellOf(grid, at);
  const [error, ...parts] = grid.parts;
  const place = [grid.name, placeName(grid, at, swept(grid))].filter(Boolean).join(", ");
  const opening = place ? `${grid.name === null ? "At" : "For"} ${place}, ` : "Here ";
  if (grid.failed[cell]) return `${opening}some fits failed.`;
  const split = parts.every((part) => !Number.isNaN(part.values[cell]));
  const sum = split ? `: ${parts.map((part) => `${part.label} ${withError(part.values[cell], part.errors?.[cell])}`).join(", ")}` : ", which is not split at this sample size";
  const standing = grid.standing[cell] ? ` That is ${standingOf(grid, cell)} among ${among(grid)} at this sample size.` : "";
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
    const classes = [isFlagged(grid, cell) && "flagged", grid.standing[cell] && grid.dims[along].choice && "lowest", i === at[along] && "chosen"];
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
    for (const chart of [...charts.values()].filter((own) => own.element.parentNode.id === "charts" && own.name !== "pinned")) {
      charts.delete(chart.name);
      chart.remove();
    }
    makeRoom();
  }
  controls.show(view);
  document.documentElement.style.setProperty("--controls", `${byId("controls").offsetHeight}px`);
  byId("reading").textContent = reading(view);
  byId("reading").className = isFlagged(view.grid, cellOf(view.grid, view.at)) ? "caveat" : "";
  byId("thinned").hidden = !view.grid.thinned;
  const shown = pictures(view);
  for (const chart of charts.values()) chart.element.hidden = chart.name !== "pinned" && !shown.some(([, name]) => name === chart.name);
  for (const [parent, name, picture] of shown) chartOf(parent, name).draw(picture);
  fillTable(view);
  if (settled) history.replaceState(null, "", `#${addressOf(view)}`);
}

const follow = () => show(viewOf(new URLSearchParams(location.hash.slice(1))), false);
const scrollToCharts = () => byId("options").scrollIntoView();
let drawnWidth = innerWidth;

addEventListener("hashchange", follow);
addEventListener("pageshow", (event) => event.persisted && follow());
const everyChart = () => [...fixedCharts.values(), ...charts.values()];
addEventListener("resize", () => {
  if (matchMedia("print").matches) return;
  for (const chart of everyChart().filter((own) => own.large || own.name === "pinned")) chart.draw();
  if (innerWidth === drawnWidth) return;
  drawnWidth = innerWidth;
  for (const own of document.querySelectorAll("[style*='--least']")) own.style.removeProperty("--least");
  drawFixed();
  makeRoom();
  show(view, false);
});
addEventListener("keydown", (event) => event.key === "Escape" && everyChart().find((own) => own.large)?.enlarge(false));
for (const link of document.querySelectorAll("a.view")) link.addEventListener("click", () => setTimeout(scrollToCharts));
// The address holds the view, so a link within the page must leave it alone.
for (const link of document.querySelectorAll("a.jump")) link.addEventListener("click", (event) => (event.preventDefault(), byId(link.hash.slice(1)).scrollIntoView()));
drawFixed();
follow();
if (location.hash.includes("=") && performance.getEntriesByType("navigation")[0]?.type === "navigate") scrollToCharts();
