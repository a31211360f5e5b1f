"""Charts of the coefficients."""

import numpy as np
from matplotlib import ticker

from biasvar.analysis.cells import Z
from biasvar.report.dimensions import terms_by_name
from biasvar.report.figures import quantities
from biasvar.report.figures.panel import Panel, shades
from biasvar.report.intervals import ErrorBar
from biasvar.report.quantities import Quantity
from biasvar.report.style import GREY, LOOKS, Look, legend_entry

MOST_NAMED = 12
MOST_DRAWN = 200


def paths(panel: Panel) -> None:
    if not panel.along:
        _of_one_cell(panel)
        return
    ax, coef = panel.ax, panel.ds["coef_mean"].dropna("term", how="all").isel(term=slice(MOST_DRAWN))
    panel.frame("mean coefficient")
    panel.intervals.append("coef")
    ax.axhline(0, color=GREY, linewidth=0.8)
    means, sems = (terms_by_name(panel.ds, name, MOST_DRAWN) for name in ("coef_mean", "coef_sem"))
    # Colours go by all the terms of the result, so that panels agree on them.
    names = list(filter(None, dict.fromkeys(panel.ds["term_name"].transpose("term", ...).values.ravel())))
    colours = dict(zip(names, shades(len(names)), strict=True))
    faint, firm = (":", "o-") if panel.joined else ("x", "o")
    for name, mean in means.items():
        resolved, label = abs(mean) >= Z * sems[name], legend_entry(name) if len(means) <= MOST_NAMED else ""
        ax.plot(panel.x, mean, faint, color=colours[name], linewidth=0.9, markersize=3, alpha=0.7)
        look = {"color": colours[name], "markersize": 2.5 if panel.joined else 5, "linewidth": 1.6}
        ax.plot(panel.x, mean.where(resolved), firm, label=label, **look)
    ax.plot([], [], faint, color=GREY, linewidth=0.9, label="within its error of zero")
    sizes = abs(coef).max("term").values if coef.size else np.zeros(0)
    sizes = sizes[sizes > 0]
    if len(sizes) and sizes.max() > 30 * np.quantile(sizes, 0.2):
        linear = 10 ** np.floor(np.log10(np.quantile(sizes, 0.2)))
        ax.set_yscale("symlog", linthresh=linear)
        ticks = ticker.SymmetricalLogLocator(linthresh=linear, base=10)
        ticks.set_params(numticks=9)
        ax.yaxis.set_minor_locator(ticker.NullLocator())
        ax.yaxis.set_major_locator(ticks)
        ax.set_ylabel("mean coefficient (symmetric log)")


def _of_one_cell(panel: Panel) -> None:
    means, sems = (terms_by_name(panel.ds, name, MOST_NAMED) for name in ("coef_mean", "coef_sem"))
    terms = [
        Quantity(Look(name, LOOKS["fit"].colour), mean, ErrorBar.even(sems[name]))
        for name, mean in means.items()
    ]
    panel.intervals.append("coef")
    quantities.bars(panel, "mean coefficient", terms)


def weight_norm(panel: Panel) -> None:
    if not panel.along:
        quantities.bars(panel, "mean ‖w‖₂", quantities.named(panel, ["weight_norm"]))
        return
    panel.frame("mean ‖w‖₂")
    # Growth over many decades is the very thing to see, so the axis is not capped.
    norm = panel.ds["weight_norm"]
    panel.line(norm, LOOKS["weight_norm"])
    panel.mark_doubts(norm)
    if (norm > 0).any():
        panel.ax.set_yscale("log")
