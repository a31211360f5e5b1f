"""Charts of errors along one grid dimension."""

from typing import Any

import numpy as np

from biasvar.analysis.cells import bias_name, kept, loss_name
from biasvar.arrays import Array
from biasvar.report.panel import Panel, Z, grid_axis, shades
from biasvar.report.style import GREY, LOOKS, Look

FAINT_LINES = 25


def _frame(panel: Panel, y_label: str = "mean squared error") -> None:
    grid_axis(panel.ax, panel.ds, panel.along)
    panel.ax.set_ylabel(y_label)


def _theory(panel: Panel, values: Array, colour: str) -> None:
    shown = np.isfinite(values) & (values > 0)
    if shown.any():
        look: dict[str, Any] = {"linestyle": "", "marker": "+", "markersize": 9, "markeredgewidth": 1}
        every = -(-len(values) // 30)
        panel.ax.plot(panel.x[shown][::every], values[shown][::every], color=colour, **look)
        panel.ax.plot([], [], color=GREY, label="theory", **look)


def decomposition(panel: Panel) -> None:
    ds, name = panel.ds, bias_name(panel.ds)
    _frame(panel)
    panel.variable("expected_error", main=True)
    bias, half = ds[name].values, Z * ds[f"{name}_sem"].values
    unresolved, bound = bias < half, np.maximum(bias, 0) + half
    panel.line(np.where(unresolved, np.nan, bias), LOOKS[name], sem=ds[f"{name}_sem"])
    panel.variable("variance")
    if "noise" in ds and ds["noise"].max() > 0:
        panel.variable("noise")
    hollow = {"marker": "v", "markersize": 5.5, "markerfacecolor": "white", "color": LOOKS[name].colour}
    panel.mark(unresolved, bound, "bias² unresolved: upper bound", **hollow)
    panel.series.append((panel.x[unresolved], bound[unresolved], LOOKS[name].colour))
    if "theory_bias2" in ds:
        _theory(panel, np.where(unresolved, np.nan, ds["theory_bias2"]), LOOKS["bias2"].colour)
        _theory(panel, ds["theory_variance"].values, LOOKS["variance"].colour)
        if panel.along == "sample_size" and (ds["theory_bias2"] == 0).all():
            textbook = ds["n_params"] * ds["noise"] / ds["sample_size"]
            panel.line(textbook, Look("pσ²/m", LOOKS["variance"].colour, ":"))
    if ds["heavy_tail"].any():
        median = kept(ds).median("replicate", skipna=False) + ds.get("noise", 0)
        panel.line(median, Look("median error", LOOKS["expected_error"].colour, ":"), linewidth=1.3)
    panel.mark_doubts(ds["expected_error"])


def shares(panel: Panel) -> None:
    """The decomposition of a single cell."""
    names = [
        name for name in (bias_name(panel.ds), "variance", "noise", "expected_error") if name in panel.ds
    ]
    errors = [Z * float(panel.ds.get(f"{name}_sem", 0)) for name in names]
    looks = [LOOKS[name] for name in names]
    values = [float(panel.ds[name]) for name in names]
    panel.ax.bar(
        [look.label for look in looks],
        values,
        yerr=errors,
        color=[look.colour for look in looks],
        ecolor=GREY,
    )
    panel.ax.set_ylabel("mean squared error")
    if panel.ds["heavy_tail"] or panel.ds["n_failed"]:
        panel.note("failed fits: no mean" if panel.ds["n_failed"] else "heavy tail: mean unreliable")


def train_test(panel: Panel) -> None:
    _frame(panel)
    panel.depth = 3e-2
    for name in ("train_error", "test_error"):
        single = kept(panel.ds, name).isel(replicate=slice(FAINT_LINES)).transpose(panel.along, ...)
        panel.ax.plot(panel.x, single, color=LOOKS[name].colour, alpha=0.16, linewidth=0.8)
        panel.variable(name, main=name == "test_error")
    panel.ax.plot([], [], color=GREY, alpha=0.4, linewidth=0.8, label="single replicates")
    if "noise" in panel.ds and panel.ds["noise"].max() > 0:
        panel.variable("noise")
    panel.mark_doubts(panel.ds["test_error"])


def variance_sources(panel: Panel) -> None:
    _frame(panel, "variance")
    for name in ("variance", "variance_design", "variance_noise"):
        panel.variable(name, main=name == "variance")
    panel.mark_doubts(panel.ds["variance"])


def integration_errors(panel: Panel) -> None:
    _frame(panel, "mean of |truth − fit|$^ν$")
    errors = panel.ds["integration_error"]
    for order, colour in zip(errors["order"].values, shades(errors.sizes["order"]), strict=True):
        panel.line(errors.sel(order=order), Look(f"ν = {order:g}", colour), main=True)
    panel.mark_doubts(errors.isel(order=-1))


def double_descent(panel: Panel) -> None:
    ds, name = panel.ds, loss_name(panel.ds)
    look = LOOKS[name]
    _frame(panel, look.label)
    low, median, high = kept(ds).quantile([0.1, 0.5, 0.9], "replicate").values
    panel.ax.fill_between(
        panel.x, low, high, color=look.colour, alpha=0.22, linewidth=0, label="10–90% of replicates"
    )
    panel.line(median, Look("median", look.colour), main=True, linewidth=2.2)
    panel.extent.append(low)
    panel.line(ds[name], Look("mean", "black", ""), marker="o", markersize=3)
    if "theory_bias2" in ds:
        theory = (ds["theory_bias2"] + ds["theory_variance"]).values
        panel.line(theory, Look("theory (mean)", "black"), marker="", linewidth=0.9)
    panel.mark_doubts(ds[name])
    if {"n_params", "sample_size"} <= set(ds.coords):
        excess = (ds["n_params"] - ds["sample_size"]).broadcast_like(ds[panel.along]).values
        if excess.min() <= 0 <= excess.max():
            order = np.argsort(excess)
            panel.ax.axvline(
                np.interp(0, excess[order], panel.x[order]),
                color=GREY,
                linestyle=":",
                linewidth=1.3,
                label="p = m",
            )
