// Elements, numbers and CSV. Whatever a user has named goes into the page as text, never as markup.
const byId = (id) => document.getElementById(id);
const range = (count) => [...Array(count).keys()];
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const greatest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))];
const spaced = (count, most) => [...new Set(range(most).map((i) => Math.round((i * (count - 1)) / (most - 1))))];

function nearest(values, wanted) {
  const distances = values.map((value) => Math.abs(value - wanted));
  return Math.max(0, distances.indexOf(least(distances)));
}

function add(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function format(value, digits = 4) {
  if (!Number.isFinite(value)) return "n/a";
  const rounded = Number(value.toPrecision(digits));
  return rounded && (Math.abs(rounded) >= 1e7 || Math.abs(rounded) < 1e-4) ? rounded.toExponential() : String(rounded);
}

// Both to the second digit of the error, as in the tables.
function withError(value, error) {
  if (error === undefined || !Number.isFinite(value)) return format(value);
  if (!(1e-12 * Math.abs(value) < error && error < Infinity)) return `${format(value, 6)} ± ${Number.isFinite(error) ? 0 : "∞"}`;
  const place = Number(error.toExponential(1).split("e")[1]) - 1;
  if (place >= -7 && place <= 4 && Math.abs(value) < 1e7) {
    const fixed = (own) => (place > 0 ? String(Math.round(own / 10 ** place) * 10 ** place) : own.toFixed(-place));
    return `${fixed(value).replace(/^-(?=[0.]*$)/, "")} ± ${fixed(error)}`;
  }
  const digits = value ? Math.floor(Math.log10(Math.abs(value))) - place : 0;
  const power = (own, count) => own.toExponential(count).replace(/e([+-])(\d)$/, "e$10$2");
  return `${power(value, clamp(digits, 1, 12))} ± ${power(error, 1)}`;
}

function csvField(value) {
  if (typeof value === "number") return Number.isNaN(value) ? "" : String(value);
  // A spreadsheet would run text that starts like a formula.
  const text = /^[=+\-@\t\r]/.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save(name, blob) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// `columns` are pairs of a name and its values.
function download(name, columns) {
  const rows = [columns.map(([title]) => title), ...columns[0][1].map((_, i) => columns.map(([, values]) => values[i]))];
  const text = rows.map((row) => `${row.map(csvField).join(",")}\r\n`).join("");
  save(`${name}.csv`, new Blob(["\ufeff", text], { type: "text/csv" }));
}

for (const code of document.querySelectorAll("pre")) {
  const button = add(code.parentNode, "button", { type: "button", class: "copy" }, "Copy");
  code.before(button);
  button.onclick = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard.writeText(code.textContent).then(() => (button.textContent = "Copied"), () => (button.textContent = "Press Ctrl+C"));
  };
}
