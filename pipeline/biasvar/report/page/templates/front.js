// The charts that belong to the answer. They show the setting that it speaks of, whatever the controls say.
const fixedCharts = new Map();

function forecastPicture({ dim, curves: given, constant, label, caption }) {
  const whole = (values) => values && dim.values.map((_, i) => values[i] ?? NaN);
  const curves = given.map((own) => ({ flagged: [], ...own, ...Object.fromEntries(["values", "errors", "below", "above"].map((name) => [name, whole(own[name])])) }));
  // A constant far above the models would flatten their curves.
  const isNear = constant && constant.value[0] < 3 * greatest(curves.flatMap((curve) => curve.values).filter(Number.isFinite));
  const all = isNear ? [...curves, { ...constant, flagged: [], values: dim.values.map(() => constant.value[0]) }] : curves;
  const y = { ...axisOfValues(all, false, false), label };
  const layers = curveLayers(dim, all, y);
  for (const { label: key, colour, values } of curves.filter((curve) => curve.forecast)) {
    const [first, measured] = [values.findIndex(Number.isFinite), curves.find((curve) => curve.label === key)];
    layers.lines.push({ key, xs: dim.positions.slice(first - 1, first + 1), ys: [measured.values[first - 1], values[first]], line_color: colour, line_dash: "dashed" });
  }
  const text = (curve, i) =>
    curve.forecast
      ? `forecast ${[0, -1, 1].map((sign) => format(intervalEnd(curve, i, sign), 3)).join(", ").replace(/, (.*), /, " ($1 to ")})`
      : withError(curve.values[i], curve.errors?.[i]) + (curve.flagged[i] ? " ⚠" : "");
  const rows = curves.flatMap((curve) => range(dim.values.length).filter((i) => Number.isFinite(curve.values[i])).map((i) => ({ curve, i })));
  const column = (name, pick) => [name, rows.map(({ curve, i }) => pick(curve, i))];
  return {
    title: data.topics.learning_curves.title, setting: "", caption, y,
    x: axisAlong(dim),
    layers,
    ends: endsOf(dim, all),
    probe: { x: dim.positions },
    start: { x: dim.start },
    read: ({ x }) => ({
      heading: named(dim, x),
      items: all.filter((curve) => !curve.forecast).map((measured) => {
        const curve = all.find((own) => own.label === measured.label && Number.isFinite(own.values[x]));
        return { ...measured, text: curve ? text(curve, x) : "n/a" };
      }),
    }),
    files: {
      CSV: () => [
        column("model", (curve) => curve.label),
        column("sample_size", (_, i) => dim.values[i]),
        ...[["expected_error", 0], ["low", -1], ["high", 1]].map(([name, sign]) => column(name, (curve, i) => intervalEnd(curve, i, sign))),
        column("kind", (curve) => (curve.forecast ? "forecast" : "measured")),
      ],
    },
  };
}

function firstPictures() {
  const view = viewOf(new URLSearchParams());
  const { standings, classes } = data.fixed;
  if (!standings) return {};
  if (data.isTable) return { standings: barsPicture(standings), classes: classes && barsPicture(classes) };
  const stacked = !data.models && stackedPicture(view);
  return { "first-fits": fitsPicture(view), "first-parts": stacked, standings: !stacked && barsPicture(standings) };
}

function drawFixed() {
  const first = Object.entries(firstPictures()).filter(([, picture]) => picture);
  const further = Object.entries(data.fixed).filter(([name]) => byId(`place-${name}`));
  const all = [
    ...first.map(([name, picture]) => [byId("front"), name, picture]),
    ...further.map(([name, own]) => [byId(`place-${name}`), own.bars ? name : "forecast", (own.bars ? barsPicture : forecastPicture)(own)]),
  ];
  byId("answer").classList.toggle("two", first.length > 1);
  for (const [parent, name] of all) if (!fixedCharts.has(name)) fixedCharts.set(name, new Chart(parent, name, { height: name === "forecast" ? 340 : 250 }));
  for (const [, name, picture] of all) {
    const chart = fixedCharts.get(name);
    for (const i of picture.probe?.x ? spaced(picture.probe.x.length, 12) : []) {
      chart.write({ ...picture, start: { ...picture.start, x: i } });
      keepHeights([chart.readout]);
    }
    chart.draw(picture);
  }
}
