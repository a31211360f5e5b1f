"""Charts of errors along one grid dimension."""

from math import ceil
from typing import Any

import numpy as np

from biasvar.analysis.cells import bias_name, kept, loss_name
from biasvar.arrays import Array
from biasvar.errors import InputError
from biasvar.report.figures import quantities
from biasvar.report.figures.panel import Panel
from biasvar.report.names import median_label
from biasvar.report.quantities import is_asymptotic, median, stacked_parts
from biasvar.report.style import GREY, LOOKS, Look, look_of

FAINT_LINES = 25


def _theory_label(panel: Panel) -> str:
    return "theory, in the limit of large p and m" if is_asymptotic(panel.ds) else "theory"


def _theory(panel: Panel, values: Array, colour: str) -> None:
    shown = np.isfinite(values) & (values > 0)
    if shown.any():
        look: dict[str, Any] = {"linestyle": "", "marker": "+", "markersize": 9, "markeredgewidth": 1}
        every = ceil(len(values) / 30)
        panel.ax.plot(panel.x[shown][::every], values[shown][::every], color=colour, **look)
        panel.ax.plot([], [], color=GREY, label=_theory_label(panel), **look)


def decomposition(panel: Panel) -> None:
    ds, name = panel.ds, bias_name(panel.ds)
    panel.frame(panel.error_label)
    panel.variable("expected_error", main=True)
    error = panel.error(name)
    assert error is not None
    bias = ds[name].values
    # Only a logarithmic axis cannot show an interval that reaches zero.
    unresolved, bound = (
        (bias < error.below.values) & panel.logarithmic,
        np.maximum(bias, 0) + error.above.values,
    )
    panel.line(np.where(unresolved, np.nan, bias), look_of(ds, name), error=error)
    panel.variable("variance")
    if "noise" in ds and ds["noise"].max() > 0:
        panel.variable("noise")
    if "noise_at_most" in ds:
        panel.variable("noise_at_most")
    hollow = {"marker": "v", "markersize": 5.5, "markerfacecolor": "white", "color": LOOKS[name].colour}
    panel.mark(unresolved, bound, f"{look_of(ds, name).label} unresolved: upper bound", **hollow)
    panel.series.append((panel.x[unresolved], bound[unresolved], LOOKS[name].colour))
    if "theory_bias2" in ds:
        _theory(panel, np.where(unresolved, np.nan, ds["theory_bias2"]), LOOKS["bias2"].colour)
        _theory(panel, ds["theory_variance"].values, LOOKS["variance"].colour)
        if panel.along == "sample_size" and (ds["theory_bias2"] == 0).all():
            textbook = ds["n_params"] * ds["noise"] / ds["sample_size"]
            panel.line(textbook, Look("pσ²/m", LOOKS["variance"].colour, ":"))
    if typical := median(ds):
        panel.line(
            typical.values,
            typical.look._replace(label=f"{typical.look.label}, for a typical fit"),
            linewidth=1.3,
        )
    panel.mark_overlap()
    panel.mark_doubts(ds["expected_error"])


def shares(panel: Panel) -> None:
    """The decomposition of a single cell."""
    names = (bias_name(panel.ds), "variance", "noise", "noise_at_most", "expected_error")
    quantities.bars(panel, panel.error_label, quantities.named(panel, names))


def train_test(panel: Panel) -> None:
    if "train_error" not in panel.ds:
        raise InputError("Predictions alone give no training error. Draw the decomposition instead.")
    if not panel.along:
        quantities.bars(
            panel, panel.error_label, quantities.named(panel, ("train_error", "test_error", "noise"))
        )
        return
    panel.frame(panel.error_label)
    panel.depth = 3e-2
    faint: dict[str, Any] = {"linewidth": 0.8} if panel.joined else {"linestyle": "", "marker": "_"}
    for name in ("train_error", "test_error"):
        single = kept(panel.ds, name).isel(replicate=slice(FAINT_LINES)).transpose(panel.along, ...)
        panel.ax.plot(panel.x, single, color=LOOKS[name].colour, alpha=0.16 if panel.joined else 0.3, **faint)
        panel.variable(name, main=name == "test_error")
    panel.ax.plot([], [], color=GREY, alpha=0.4, label="single replicates", **faint)
    if "noise" in panel.ds and panel.ds["noise"].max() > 0:
        panel.variable("noise")
    panel.mark_doubts(panel.ds["test_error"])


def stacked(panel: Panel) -> None:
    ds, ax = panel.ds, panel.ax
    panel.frame(panel.error_label)
    panel.scale = "linear"
    below = np.zeros(len(panel.x))
    for own in stacked_parts(ds):
        look: dict[str, Any] = {"color": own.look.colour, "alpha": 0.65, "label": own.look.label}
        if panel.joined:
            ax.fill_between(panel.x, below, below + own.values.values, linewidth=0, **look)
        else:
            ax.bar(panel.x, own.values, 0.6, below, **look)
        below = below + own.values.values
    panel.variable("expected_error", main=True)
    panel.mark_overlap()
    panel.mark_doubts(ds["expected_error"])


def double_descent(panel: Panel) -> None:
    ds, name = panel.ds, loss_name(panel.ds)
    look = LOOKS[name]
    panel.frame(look.label)
    low, middle, high = kept(ds).quantile([0.1, 0.5, 0.9], "replicate").values
    count = ds.sizes["replicate"]
    among = "replicates" if count == ds["n_replicates"].max() else f"the first {count:,} replicates"
    panel.band(panel.x, low, high, look.colour, f"10–90% of {among}")
    panel.line(middle, Look(median_label(ds), look.colour), main=True, linewidth=2.2)
    panel.extent.append(low)
    panel.line(ds[name], Look("mean", "black", ""), marker="o", markersize=3)
    if "theory_bias2" in ds:
        theory = (ds["theory_bias2"] + ds["theory_variance"]).values
        panel.line(
            theory,
            Look(f"{_theory_label(panel)} (mean)", "black", "-" if panel.joined else "--"),
            marker="",
            linewidth=0.9,
        )
    panel.mark_doubts(ds[name])
