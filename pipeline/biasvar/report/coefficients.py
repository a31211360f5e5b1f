"""Charts of the coefficients."""

import numpy as np
from matplotlib import ticker

from biasvar.report.panel import Panel, Z, grid_axis, shades
from biasvar.report.style import GREY, LOOKS, literal

MOST_NAMED = 12
MOST_DRAWN = 200


def paths(panel: Panel) -> None:
    ax, coef = panel.ax, panel.ds["coef_mean"].dropna("term", how="all").isel(term=slice(MOST_DRAWN))
    grid_axis(ax, panel.ds, panel.along)
    ax.set_ylabel("mean coefficient")
    ax.axhline(0, color=GREY, linewidth=0.8)
    colours = shades(panel.ds.sizes["term"])
    for term in coef["term"].values:
        mean, colour = coef.sel(term=term), colours[term]
        resolved = abs(mean) >= Z * panel.ds["coef_sem"].sel(term=term)
        # A leading space keeps matplotlib from hiding a name that starts with an underscore.
        name = f" {literal(str(mean['term_name'].item()))}" if coef.sizes["term"] <= MOST_NAMED else ""
        ax.plot(panel.x, mean, ":", color=colour, linewidth=0.9, alpha=0.7)
        ax.plot(panel.x, mean.where(resolved), "o-", color=colour, markersize=2.5, linewidth=1.6, label=name)
    ax.plot([], [], ":", color=GREY, linewidth=0.9, label="within its error of zero")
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


def weight_norm(panel: Panel) -> None:
    grid_axis(panel.ax, panel.ds, panel.along)
    panel.ax.set_ylabel("mean ‖w‖₂")
    # Growth over many decades is the very thing to see, so the axis is not capped.
    norm = panel.ds["weight_norm"]
    panel.line(norm, LOOKS["weight_norm"])
    panel.mark_doubts(norm)
    if (norm > 0).any():
        panel.ax.set_yscale("log")
