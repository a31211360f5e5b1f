// The controls of one model's grid. They keep no state: `show` sets each from the view.
class Controls {
  // `change(edit, settled)` applies `edit` to the view. A slider that is being dragged has not settled.
  constructor(grid, change) {
    [this.grid, this.change, this.setters] = [grid, change, []];
    const [options, controls] = [byId("options"), byId("controls")];
    for (const form of [options, controls]) form.replaceChildren();
    const dims = swept(grid);
    if (data.models) {
      const names = data.grids.map((own) => own.name);
      this.select(options, "model", "model", names, () => data.grids.indexOf(grid), (view, i) => withModel(view, data.grids[i]));
    }
    if (dims.length > 1) {
      const labels = dims.map((d) => grid.dims[d].label);
      this.select(options, "along", "horizontal axis", labels, (view) => dims.indexOf(view.along), (view, i) => ({ ...view, along: dims[i] }));
    }
    const scales = ["linear", "log"];
    this.select(options, "scale", "scale of the error", ["linear", "logarithmic"], (view) => scales.indexOf(view.scale), (view, i) => ({ ...view, scale: scales[i] }));
    for (const d of dims) {
      const dim = grid.dims[d];
      const control = dim.numeric ? this.slider : this.select;
      control.call(this, controls, `axis-${dim.name}`, dim.label, dim.texts, (view) => view.at[d], (view, i) => ({ ...view, at: view.at.with(d, i) }));
    }
    const buttons = add(controls, "div");
    if (dims.some((d) => grid.dims[d].choice)) this.button(buttons, "lowest", "Lowest error", (view) => ({ ...view, at: lowestFor(grid, view.at) }));
    if (grid.fits?.samples > 1) this.button(buttons, "another", "Another training set", (view) => ({ ...view, sample: (view.sample + 1) % grid.fits.samples }));
    controls.hidden = !dims.length && !buttons.childElementCount;
  }

  select(form, id, label, texts, chosen, edit) {
    const select = add(add(form, "label", {}, label), "select", { id });
    for (const text of texts) add(select, "option", {}, text);
    select.onchange = () => this.change((view) => edit(view, select.selectedIndex), true);
    this.setters.push((view) => (select.selectedIndex = chosen(view)));
  }

  slider(form, id, label, texts, chosen, edit) {
    const holder = add(form, "label");
    const value = add(add(holder, "span", {}, `${label}: `), "b");
    const input = add(holder, "input", { id, type: "range", min: 0, max: texts.length - 1 });
    input.oninput = input.onchange = (event) => this.change((view) => edit(view, input.valueAsNumber), event.type === "change");
    this.setters.push((view) => {
      input.value = chosen(view);
      input.ariaValueText = value.textContent = texts[chosen(view)];
    });
  }

  button(holder, id, label, edit) {
    add(holder, "button", { id, type: "button" }, label).onclick = () => this.change(edit, true);
    holder.append(" ");
  }

  show(view) {
    for (const set of this.setters) set(view);
  }
}
