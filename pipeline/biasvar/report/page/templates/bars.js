// A bar for each model, class or segment, with its name and value above it.
//
// A bar has: name, text, colour, mark, flagged; its estimate, as [value, error, low, high]; and parts, each a name and an estimate.
const [BAR, GAP] = [15, 11];

function barsPicture({ title, setting, label, caption, bars }) {
  const known = bars.filter((bar) => Number.isFinite(bar.estimate[0]));
  const reach = known.flatMap(({ estimate, flagged }) => (flagged ? [estimate[0]] : [estimate[0], estimate[2], estimate[3]])).filter(Number.isFinite);
  // One wild bar must not flatten the rest.
  const most = 8 * quantile(known.map((bar) => Math.abs(bar.estimate[0])), 0.5) || Infinity;
  const limit = label.includes("in 100") ? 100 : most;
  const [low, high] = [Math.max(-limit, least([0, ...reach])), Math.min(limit, greatest([0, ...reach]))];
  const x = { low, high: low + (1.03 * (high - low) || 1), label };
  const inside = (value) => clamp(value, low, high);
  const written = (bar) => `${bar.mark} ${bar.name}: ${bar.text}${bar.flagged ? " ⚠" : ""}`.trim();
  const partNames = [...new Set(bars.flatMap((bar) => bar.parts.map((part) => part.name)))];
  const isNegative = bars.some((bar) => bar.parts.some((part) => part.estimate[0] < -1e-12));

  function fitted(width) {
    const [layers, places] = [{ blocks: [], strokes: [], marks: [], labels: [] }, []];
    let top = 0;
    for (const bar of bars) {
      const [lines, [value, , from, to]] = [wrapped(written(bar), width - 34), bar.estimate];
      layers.labels.push({ x: low, y: top, text: lines.join("\n"), text_baseline: "top", x_offset: 1 });
      top -= LINE * lines.length + 1;
      const [y, block] = [top - BAR / 2, { top, bottom: top - BAR }];
      let left = 0;
      for (const { name, estimate } of bar.parts) {
        // A negative part shortens the bar that the others make.
        const right = clamp(left + Math.max(0, estimate[0]), 0, inside(value));
        layers.blocks.push({ ...block, left, right, fill_color: data.looks[name].colour });
        left = right;
      }
      if (!bar.parts.length && Number.isFinite(value)) layers.blocks.push({ ...block, left: 0, right: inside(value), fill_color: `${bar.colour}99` });
      if (!bar.flagged && from < to) layers.strokes.push({ x0: inside(from), x1: inside(to), y0: y, y1: y });
      if (inside(value) !== value && Number.isFinite(value)) layers.marks.push({ x: inside(value), y, marker: "triangle", size: 10 });
      places.unshift(y);
      top -= BAR + GAP;
    }
    return { layers, probe: { y: places }, y: { low: top, high: 2, hidden: true, label: "" }, height: 2 - top + MARGINS.top + MARGINS.bottom };
  }

  const column = (name, pick) => [name, bars.map(pick)];
  const partOf = (bar, name) => bar.parts.find((part) => part.name === name)?.estimate ?? [NaN, NaN];
  return {
    title, setting, x, fitted,
    y: { label: "" },
    caption: sentences(caption, isNegative && data.notes.negative, known.some((bar) => inside(bar.estimate[0]) !== bar.estimate[0]) && "▲ lies off the scale."),
    selfEvident: !partNames.length,
    start: { y: bars.length - 1 },
    read({ y }) {
      const bar = bars.at(-1 - y);
      const text = (name) => (bar.parts.length ? withError(...partOf(bar, name).slice(0, 2).map((own, i) => (i && Number.isNaN(own) ? undefined : own))) : "not split");
      return { heading: written(bar), caveat: bar.flagged, items: partNames.map((name) => ({ ...data.looks[name], swatch: "block", text: text(name) })) };
    },
    files: {
      CSV: () => [
        column("name", (bar) => bar.name),
        ...[label, "se", "low", "high"].map((name, i) => column(name, (bar) => bar.estimate[i])),
        ...partNames.map((name) => column(name, (bar) => partOf(bar, name)[0])),
      ],
    },
  };
}
