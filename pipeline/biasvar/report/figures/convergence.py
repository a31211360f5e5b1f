"""Charts of how means settle as replicates are added."""

import numpy as np
import xarray as xr

from biasvar.analysis import running
from biasvar.analysis.cells import rounding
from biasvar.report.figures.panel import Panel, shades
from biasvar.report.figures.scales import plain_log_ticks
from biasvar.report.style import GREY, LOOKS, Look, legend_entry

MOST_TERMS = 4


def _draw(panel: Panel, curves: list[tuple[xr.Dataset, Look]], y_label: str) -> None:
    ax, exponents = panel.ax, []
    ax.set_xscale("log")
    if (count := panel.ds.sizes["replicate"]) < 100:
        plain_log_ticks(ax.xaxis, count)
    ax.set_xlabel("number of replicates")
    ax.set_ylabel(y_label)
    for found, look in curves:
        ax.plot(
            found["count"],
            abs(found["mean"]).where(found["mean"] != 0),
            color=look.colour,
            label=legend_entry(look.label),
        )
        ax.plot(found["count"], found["sem"].where(found["sem"] > 0), "--", color=look.colour, linewidth=1.3)
        if np.isfinite(found["exponent"]):
            exponents.append(f"{look.label} {float(found['exponent']):.2f}".replace(" -", " −"))
    ax.plot([], [], color=GREY, label="running mean")
    ax.plot([], [], "--", color=GREY, linewidth=1.3, label="its standard error, given the test set")
    if exponents:
        ax.set_yscale("log")
        heading = "SEM exponent (heavy tail)" if panel.ds["heavy_tail"] else "SEM exponent"
        panel.note("\n".join([heading, *exponents]))


def errors(panel: Panel) -> None:
    ds = panel.ds
    # An interpolating fit's training error is rounding alone, and would stretch the axis over 30 decades.
    names = [n for n in ("risk", "test_error", "train_error") if n in ds and not ds[n] < rounding(ds)]
    _draw(panel, [(running(ds, variable=name), LOOKS[name]) for name in names], panel.error_label)


def coefficients(panel: Panel) -> None:
    found = running(panel.ds, variable="coef").dropna("term", how="all").isel(term=slice(MOST_TERMS))
    terms = [found.isel(term=i) for i in range(found.sizes["term"])]
    looks = [
        Look(str(term["term_name"].item()), colour)
        for term, colour in zip(terms, shades(MOST_TERMS), strict=False)
    ]
    _draw(panel, list(zip(terms, looks, strict=True)), "|coefficient|")
