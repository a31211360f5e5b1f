// Text within a chart. No name is ever cut: a long one takes several lines.
const [PRINT, FAMILY] = [13, "helvetica, arial, sans-serif"];
const LINE = 1.2 * PRINT;
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${PRINT}px ${FAMILY}` });
const widthOf = (text) => ruler.measureText(text).width;

// Lines break at spaces, after brackets and commas, and within a word only if that is too long by itself.
function wrapped(text, room) {
  const lines = [""];
  for (const word of text.split(/(?<=[ (,])/).flatMap((own) => (widthOf(own) > room ? [...own] : [own]))) {
    if (lines.at(-1) && widthOf((lines.at(-1) + word).trim()) > room) lines.push("");
    lines[lines.length - 1] += word;
  }
  return lines.map((line) => line.trim());
}

const shareOf = (axis, value) => (axis.log ? Math.log(value / axis.low) / Math.log(axis.high / axis.low) : (value - axis.low) / (axis.high - axis.low));
const valueAt = (axis, share) => (axis.log ? axis.low * (axis.high / axis.low) ** share : axis.low + share * (axis.high - axis.low));

// `ends` are {key, x, y, colour}. The axis grows to make room for their labels, which move apart until none covers another.
function withEndLabels(picture, ends, width, height) {
  if (!ends.length) return picture;
  const [across, up] = [width - MARGINS.left - MARGINS.right, height - MARGINS.top - MARGINS.bottom];
  const room = Math.min(Math.max(0.28 * across, 72), 170);
  const labels = ends
    .map((end) => ({ ...end, lines: wrapped(end.key, room), at: up * clamp(shareOf(picture.y, end.y) || 0, 0, 1) }))
    .sort((a, b) => a.at - b.at);
  const half = (label) => (LINE * label.lines.length) / 2;
  labels.forEach((label, i) => (label.at = Math.max(label.at, half(label) + (i ? labels[i - 1].at + half(labels[i - 1]) : 0))));
  labels.reverse().forEach((label, i) => (label.at = Math.min(label.at, (i ? labels[i - 1].at - half(labels[i - 1]) : up) - half(label))));
  const widest = Math.min(room, greatest(picture.ends.map((end) => widthOf(end.key)))) + 11;
  const x = { ...picture.x, end: picture.x.high, high: valueAt(picture.x, across / (across - widest)) };
  const written = labels.map((label) => ({ x: label.x, y: valueAt(picture.y, label.at / up), text: label.lines.join("\n"), text_color: label.colour, x_offset: 9 }));
  return { ...picture, x, layers: { ...picture.layers, labels: [...(picture.layers.labels ?? []), ...written] } };
}
