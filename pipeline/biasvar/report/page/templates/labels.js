// Text within a chart. No name is ever cut: a long one takes several lines.
const [PRINT, FAMILY] = [13, "helvetica, arial, sans-serif"];
const LINE = 1.2 * PRINT;
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${PRINT}px ${FAMILY}` });
const widthOf = (text) => ruler.measureText(text).width;

// Lines break at spaces, after the marks in a name like tree(max_depth=4), and within a word only if that is too long by itself.
function wrapped(text, room) {
  const lines = [""];
  for (const word of text.split(/(?<=[ (,=_])/).flatMap((own) => (widthOf(own) > room ? [...own] : [own]))) {
    if (lines.at(-1) && widthOf((lines.at(-1) + word).trim()) > room) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines.map((line) => line.trim());
}

const shareOf = (axis, value) => (axis.log ? Math.log(value / axis.low) / Math.log(axis.high / axis.low) : (value - axis.low) / (axis.high - axis.low));
const valueAt = (axis, share) => (axis.log ? axis.low * (axis.high / axis.low) ** share : axis.low + share * (axis.high - axis.low));

// The heights between which a line runs, in some stretch of the horizontal axis. All are shares of the axes.
function heightsOf(line, picture, from, to) {
  const points = line.xs.map((x, i) => [shareOf(picture.x, x), shareOf(picture.y, line.ys[i])]);
  const heights = points.slice(1).flatMap(([x, y], i) => {
    const [x0, y0] = points[i];
    return x <= from || x0 >= to ? [] : [Math.max(from, x0), Math.min(to, x)].map((own) => y0 + ((y - y0) * (own - x0)) / (x - x0));
  }).filter(Number.isFinite);
  return [least(heights), greatest(heights)];
}

// `ends` are {key, x, y, colour}, with a text if it is not the key. The axis grows to make room for their labels, which move apart until none covers another,
// or a line that goes on beyond it.
function withEndLabels(picture, ends, width, height) {
  if (!ends.length) return picture;
  const [across, up] = [width - MARGINS.left - MARGINS.right, height - MARGINS.top - MARGINS.bottom];
  const room = Math.min(Math.max(0.28 * across, 72), 170);
  const labels = ends.map((end) => ({ ...end, lines: wrapped(end.text ?? end.key, room), at: up * clamp(shareOf(picture.y, end.y) || 0, 0, 1) }));
  const half = (label) => (LINE * label.lines.length) / 2 + (label.lines.length > 1 ? 3 : 0);
  for (const label of labels) {
    const from = shareOf(picture.x, label.x);
    const to = from + (greatest(label.lines.map(widthOf)) + 9) / (across - room);
    const crossed = picture.layers.lines?.filter((line) => line.key).map((line) => heightsOf(line, picture, from + 0.01, to).map((share) => up * share)) ?? [];
    const isClear = (at) => at >= half(label) && at <= up - half(label) && crossed.every(([low, high]) => at + half(label) < low || at - half(label) > high);
    const places = crossed.flatMap(([low, high]) => [low - half(label) - 2, high + half(label) + 2]).filter(isClear);
    if (!isClear(label.at) && places.length) label.at = places[nearest(places, label.at)];
  }
  labels.sort((a, b) => a.at - b.at);
  labels.forEach((label, i) => (label.at = Math.max(label.at, half(label) + (i ? labels[i - 1].at + half(labels[i - 1]) : 0))));
  labels.reverse().forEach((label, i) => (label.at = Math.min(label.at, (i ? labels[i - 1].at - half(labels[i - 1]) : up) - half(label))));
  const widest = Math.min(room, greatest(picture.ends.map((end) => widthOf(end.text ?? end.key)))) + 11;
  const x = { ...picture.x, end: picture.x.high, high: valueAt(picture.x, across / (across - widest)) };
  const written = labels.map((label) => ({ x: label.x, y: valueAt(picture.y, label.at / up), text: label.lines.join("\n"), text_color: label.colour, x_offset: 9 }));
  return { ...picture, x, layers: { ...picture.layers, labels: [...(picture.layers.labels ?? []), ...written] } };
}
