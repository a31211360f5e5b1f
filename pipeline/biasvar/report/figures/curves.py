"""Charts along the input: fits, their spread, and the pointwise decomposition."""

from typing import Any

import numpy as np
from matplotlib import dates

from biasvar.analysis.cells import bias_name
from biasvar.arrays import Array
from biasvar.report.figures.panel import Panel
from biasvar.report.refit import refit
from biasvar.report.style import LOOKS, literal
from biasvar.settings.document import Document
from biasvar.study import stored

REPLICATES = 20


def _frame(panel: Panel, labels: Array) -> None:
    """Axes that follow the data, so that a wild fit leaves the picture and does not flatten it."""
    ds = panel.ds
    _input_axis(panel)
    panel.ax.set_ylabel(literal(stored.study_of(ds)["data"].get("y", "y")))
    low, high = np.quantile(labels, [0.002, 0.998] if len(labels) > 500 else [0, 1])
    if "curve_truth" in ds:
        panel.line(ds["curve_truth"], LOOKS["truth"], x=ds["x"], linewidth=1.3, zorder=5)
        low, high = (
            min(low, float(ds["curve_truth"].quantile(0.01))),
            max(high, float(ds["curve_truth"].quantile(0.99))),
        )
    margin = 0.25 * (high - low) or 1
    panel.limits = (low - margin, high + margin)
    if ds["n_failed"]:
        panel.note(f"{int(ds['n_failed']):,} fits failed")


def _input_axis(panel: Panel) -> None:
    table = stored.table_of(panel.ds)
    panel.ax.set_xlabel(literal(table.columns[0].name) if table else "x")
    if table and table.columns[0].kind == "date":
        # A date is held as its days since 1970, which is how matplotlib counts too.
        locator = dates.AutoDateLocator(minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
        panel.ax.xaxis.set_major_locator(locator)
        panel.ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _curves(panel: Panel, count: int, objects: Document | None) -> tuple[Array, Array, Array]:
    """The training points of all the replicates together, and the fits as (point, replicate)."""
    found = refit(panel.ds, stored.experiment_at(panel.ds, objects), panel.ds["x"].values[:, None], count)
    return np.concatenate(found.x), np.concatenate(found.y), found.predictions[0]


def fits(panel: Panel, objects: Document | None) -> None:
    x, y, curves = _curves(panel, 1, objects)
    _frame(panel, y)
    panel.line(curves[:, 0], LOOKS["fit"], x=panel.ds["x"], linewidth=2.4)
    few = len(y) <= 100
    look: dict[str, Any] = {
        "markersize": 5 if few else 2,
        "markerfacecolor": "white",
        "alpha": 1 if few else 0.4,
        "zorder": 6 if few else 2,
    }
    panel.ax.plot(x[:5000], y[:5000], "o", color="black", label="training data", **look)


def spread(panel: Panel, objects: Document | None) -> None:
    ds, (_, y, curves) = panel.ds, _curves(panel, REPLICATES, objects)
    _frame(panel, y)
    mean, sd = ds["curve_mean"], np.sqrt(ds["curve_variance"])
    panel.ax.plot(ds["x"], curves, color=LOOKS["fit"].colour, alpha=0.45, linewidth=0.8)
    panel.ax.plot([], [], color=LOOKS["fit"].colour, linewidth=0.8, label=f"{curves.shape[1]} single fits")
    panel.ax.fill_between(
        ds["x"],
        mean - sd,
        mean + sd,
        color=LOOKS["variance"].colour,
        alpha=0.2,
        linewidth=0,
        label="± 1 sd of the fits",
    )
    panel.line(mean, LOOKS["mean_fit"], x=ds["x"], linewidth=2.2)
    if ds["heavy_tail"]:
        panel.note("heavy tail: mean and sd unreliable")


def pointwise(panel: Panel) -> None:
    ds = panel.ds
    _input_axis(panel)
    panel.ax.set_ylabel("squared error at x")
    panel.depth = 1e-4
    panel.line(ds["curve_variance"], LOOKS["variance"], x=ds["x"], main=True)
    if "curve_truth" in ds:
        # The mean fit's own variance is taken off, and is also the least bias² that can be told from zero.
        blur = ds["curve_variance"] / ds["n_replicates"]
        bias, look = (ds["curve_mean"] - ds["curve_truth"]) ** 2 - blur, LOOKS[bias_name(ds)]
        resolved = bias > 3 * blur
        panel.ax.plot(ds["x"], bias.where(resolved), color=look.colour, label=look.label)
        panel.ax.plot(
            ds["x"],
            (4 * blur).where(~resolved),
            ":",
            color=look.colour,
            linewidth=1.2,
            label="bias² below this resolution",
        )
        panel.extent.append(np.array([float(bias.max()), float(blur.median())]))
    if ds["heavy_tail"] or ds["n_failed"]:
        panel.note("failed fits: no mean" if ds["n_failed"] else "heavy tail: means unreliable")
