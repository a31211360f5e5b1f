// A chart as a picture file that stands alone, with the page's title, its own, its axes' names and its key.
function saveImage(chart, name) {
  const { picture, canvas } = chart;
  const plot = canvas.view.export("png", true).canvas;
  const width = chart.plot.clientWidth / canvas.zoom;
  const [scale, margin] = [plot.width / width, 14];
  const lines = (text, style = {}) => (text ? wrapped(text, (style.bold ? 0.9 : 1) * width - 22).map((line) => ({ line, ...style })) : []);
  const above = [...lines(`${byId("subject").previousElementSibling.textContent}: ${picture.title}`, { bold: true }), ...lines(picture.setting), ...lines(picture.y.label)];
  const labelled = new Set(picture.ends?.map((end) => end.key));
  const keys = picture.read(picture.start).items.filter((item) => item.colour && item.swatch !== "ramp" && !labelled.has(item.label) && !chart.hidden.has(item.label));
  const below = [...lines(picture.x.label, { centred: true }), ...keys.flatMap((item) => lines(item.label, { colour: item.colour })), ...lines(picture.caption)];
  const [step, height] = [1.15 * LINE, plot.height / scale];
  const image = Object.assign(document.createElement("canvas"), {
    width: scale * (width + 2 * margin),
    height: scale * (height + step * (above.length + below.length) + 2 * margin),
  });
  const pen = Object.assign(image.getContext("2d"), { fillStyle: "white", textBaseline: "top" });
  pen.fillRect(0, 0, image.width, image.height);
  pen.setTransform(scale, 0, 0, scale, scale * margin, scale * margin);
  pen.drawImage(plot, 0, step * above.length, width, height);
  [...above, ...below].forEach(({ line, bold, centred, colour }, i) => {
    const top = step * i + (i < above.length ? 0 : height);
    if (colour) Object.assign(pen, { fillStyle: colour }).fillRect(0, top, 12, 12);
    Object.assign(pen, { fillStyle: "#1b1f24", font: `${bold ? "bold " : ""}${PRINT}px ${FAMILY}` });
    pen.fillText(line, centred ? (width - widthOf(line)) / 2 : colour ? 18 : 0, top);
  });
  image.toBlob((blob) => save(`${name}.png`, blob));
}
