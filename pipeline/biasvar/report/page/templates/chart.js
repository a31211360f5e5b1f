"use strict";

// Text only ever enters the page through textContent, so a user's names cannot become markup.
function add(parent, tag, attributes = {}, text = "") {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const node = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function format(value, digits = 3) {
  if (value === null) return "n/a";
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  return (size && (size < 1e-4 || size >= 1e6) ? rounded.toExponential() : String(rounded)).replace(/^-/, "−");
}

// Places from 0 to 1: logarithmic if the values are, with zero a step to the left of the rest.
function places({ values, numeric }) {
  if (!numeric) return values.map((_, i) => (i + 0.5) / values.length);
  const positive = values.filter((value) => value > 0);
  const steps = values.slice(1).map((value, i) => value - values[i]);
  const even = steps.every((step) => Math.abs(step / steps[0] - 1) < 1e-6);
  const [low, high] = [positive[0], positive.at(-1)].map(Math.log);
  const logarithmic = values[0] >= 0 && !even && high - low >= Math.log(20);
  const raw = logarithmic ? values.map((value) => (value > 0 ? Math.log(value) : low - (high - low) / 9)) : values;
  return raw.map((value) => (raw.length > 1 ? (value - raw[0]) / (raw.at(-1) - raw[0]) : 0.5));
}

// Log limits around the first series, which one huge value cannot stretch.
function limits(series, depth) {
  const main = series[0].mean.filter((value) => value > 0).sort((a, b) => a - b);
  if (!main.length) return [0.1, 10];
  const ceiling = Math.max(300 * main[0], 30 * main[main.length >> 2]);
  const shown = series.flatMap((one) => one.shown).filter((value) => value >= depth * main[0] && value <= ceiling);
  return [shown.reduce((a, b) => Math.min(a, b)) / 1.6, shown.reduce((a, b) => Math.max(a, b)) * 1.6];
}

function shorten(text) {
  return text.length <= 44 ? text : `${text.slice(0, 21)}…${text.slice(-22)}`;
}

// The height that the labels need if they must stand upright. Text cannot be skipped as numbers can.
function uprightHeight(dim, width) {
  const longest = 6.6 * Math.max(...dim.texts.map((text) => shorten(text).length));
  return !dim.numeric && (longest + 10) * dim.texts.length > width ? longest : 0;
}

function drawAxes(svg, box, dim, xs, y, [bottom, top]) {
  const multiples = top < 8 * bottom ? [1, 1.5, 2, 3, 4, 5, 7] : top < 150 * bottom ? [1, 2, 5] : [1];
  for (let power = Math.floor(Math.log10(bottom)); power <= Math.log10(top); power++) {
    for (const tick of multiples.map((k) => k * 10 ** power).filter((value) => value >= bottom && value <= top)) {
      add(svg, "line", { x1: box.left, x2: box.right, y1: y(tick), y2: y(tick), stroke: "#e9e9e9" });
      add(svg, "text", { x: box.left - 6, y: y(tick) + 4, "text-anchor": "end" }, format(tick));
    }
  }
  let taken = -Infinity;
  xs.forEach((x, i) => {
    const half = box.upright ? 6 : dim.numeric ? 3.6 * dim.texts[i].length + 5 : 0;
    if (x - half < taken) return;
    taken = x + half;
    add(svg, "line", { x1: x, x2: x, y1: box.bottom, y2: box.bottom + 4, stroke: "#57606a" });
    const turned = { transform: `translate(${x + 4} ${box.bottom + 8}) rotate(-90)`, "text-anchor": "end" };
    add(svg, "text", box.upright ? turned : { x, y: box.bottom + 19, "text-anchor": "middle" }, shorten(dim.texts[i]));
  });
  add(svg, "path", { d: `M${box.left} ${box.top}V${box.bottom}H${box.right}`, fill: "none", stroke: "#57606a" });
  add(svg, "text", { x: (box.left + box.right) / 2, y: box.bottom + box.upright + 38, "text-anchor": "middle" }, dim.label);
  const upright = `translate(11 ${(box.top + box.bottom) / 2}) rotate(-90)`;
  add(svg, "text", { transform: upright, "text-anchor": "middle" }, data.error);
}

function drawSeries(svg, one, xs, y, [bottom, top], heavy, numeric) {
  const solid = (i) => i in xs && one.mean[i] !== null && !one.unresolved[i];
  // Text has no order, so no line joins its values.
  const joined = (i) => numeric && solid(i - 1) && solid(i);
  const alone = (i) => !joined(i) && !joined(i + 1);
  xs.forEach((x, i) => {
    if (!solid(i) || !alone(i) || heavy[i]) return;
    const [y1, y2] = [-1, 1].map((side) => y(one.mean[i] + side * 1.96 * one.error[i]));
    add(svg, "line", { x1: x, x2: x, y1, y2, stroke: one.colour, "stroke-width": 6, opacity: 0.3 });
  });
  for (let i = 1; i < xs.length; i++) {
    if (!joined(i)) continue;
    const corner = (j, side) => `${xs[j]},${y(one.mean[j] + side * 1.96 * one.error[j])}`;
    const band = [corner(i - 1, 1), corner(i, 1), corner(i, -1), corner(i - 1, -1)].join(" ");
    if (!heavy[i - 1] && !heavy[i]) add(svg, "polygon", { points: band, fill: one.colour, opacity: 0.18 });
    const stroke = { stroke: one.colour, "stroke-width": 2, "stroke-dasharray": one.dashes === "-" ? "none" : "5 4" };
    add(svg, "polyline", { points: `${corner(i - 1, 0)} ${corner(i, 0)}`, ...stroke });
  }
  one.shown.forEach((value, i) => {
    if (value === null) return;
    const [cx, cy] = [xs[i], y(value)];
    const tip = value > top ? -5 : 5;
    const triangle = { points: `${cx - 4},${cy - tip / 2} ${cx + 4},${cy - tip / 2} ${cx},${cy + tip}`, stroke: one.colour };
    let mark;
    if (value > top || value < bottom) mark = add(svg, "polygon", { ...triangle, fill: one.colour });
    else if (one.unresolved[i]) mark = add(svg, "polygon", { ...triangle, fill: "white" });
    else mark = add(svg, "circle", { cx, cy, r: !alone(i) && (xs.length > 30 || one.dashes !== "-") ? 1 : 3, fill: one.colour });
    add(mark, "title", {}, `${one.label} ${one.texts[i]}`);
  });
}

function drawChart(holder, dim, given, heavy, depth) {
  holder.replaceChildren();
  const series = given.map((one) => {
    const unresolved = one.mean.map((mean, i) => one.name === "bias2" && mean !== null && mean < 1.96 * one.error[i]);
    const shown = one.mean.map((mean, i) => (unresolved[i] ? Math.max(mean, 0) + 1.96 * one.error[i] : mean));
    return { ...one, unresolved, shown };
  });
  const width = holder.clientWidth;
  const box = { left: 64, right: width - 12, top: 12, bottom: Math.min(290, width * 0.7) };
  box.upright = uprightHeight(dim, box.right - box.left - 24);
  const label = `${series.map((one) => one.label).join(", ")} against ${dim.label}`;
  const svg = add(holder, "svg", { width, height: box.bottom + box.upright + 46, role: "img", "aria-label": label });
  const range = limits(series, depth);
  const xs = places(dim).map((place) => box.left + 12 + place * (box.right - box.left - 24));
  const y = (value) => {
    const inside = Math.min(Math.max(value, range[0]), range[1]);
    return box.bottom - ((box.bottom - box.top) * Math.log(inside / range[0])) / Math.log(range[1] / range[0]);
  };
  drawAxes(svg, box, dim, xs, y, range);
  for (const one of [...series].reverse()) drawSeries(svg, one, xs, y, range, heavy, dim.numeric);
  series[0].mean.forEach((mean, i) => {
    if (mean === null) add(svg, "text", { x: xs[i], y: box.top + 4, "text-anchor": "middle" }, "×");
    else if (heavy[i]) add(svg, "circle", { cx: xs[i], cy: y(mean), r: 7, fill: "none", stroke: "black" });
  });
  const legend = add(holder, "div", { class: "legend" });
  for (const one of series) {
    const entry = add(legend, "span");
    add(entry, "i", { style: `border-color: ${one.colour}; border-top-style: ${one.dashes === "-" ? "solid" : "dotted"}` });
    entry.append(one.label);
  }
}
