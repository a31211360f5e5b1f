"""Charts of where the variance comes from, and of what averaging would remove."""

import numpy as np

from biasvar import analysis
from biasvar.report.figures import quantities
from biasvar.report.figures.panel import Panel
from biasvar.report.figures.quantities import Quantity
from biasvar.report.figures.scales import plain_log_ticks
from biasvar.report.intervals import error_bar
from biasvar.report.style import GREY, LOOKS, Look, source_looks

MEMBERS = (1, 2, 3, 5, 10, 20, 50, 100)


def noiseless(panel: Panel) -> None:
    _with_total(panel, quantities.named(panel, ("variance_design", "variance_noise")))


def nested(panel: Panel) -> None:
    names = ("variance_inputs", "variance_data", "variance_labels", "variance_seed")
    _with_total(panel, quantities.named(panel, names))


def anova(panel: Panel) -> None:
    values, errors = panel.ds["variance_anova"], panel.error("variance_anova")
    parts = []
    for source, look in source_looks(values["source"].values.tolist()).items():
        error = None if errors is None else errors.sel(source=source)
        parts.append(Quantity(look, values.sel(source=source), error))
    # The smallest parts are lost in their errors, and their bands would fill the panel.
    panel.depth = 1e-2
    _with_total(panel, parts)


def _with_total(panel: Panel, parts: list[Quantity]) -> None:
    total = quantities.named(panel, ["variance"])
    quantities.draw(panel, "variance", total + parts, main=total)
    if panel.along:
        panel.mark_overlap()


def ensemble(panel: Panel, members: tuple[int, ...]) -> None:
    ax, averaged = panel.ax, analysis.ensemble(panel.ds, members=[*members, np.inf])
    some, limit = averaged.isel(members=slice(-1)), float(averaged["expected_error"][-1])
    counts, look = some["members"].values, LOOKS["expected_error"]
    panel.intervals.append("expected_error")
    panel.line(some["expected_error"], look, error=error_bar(some, "expected_error"), x=counts, main=True)
    unlimited = Look("with infinitely many", LOOKS["variance_seed"].colour, ":")
    panel.line(np.full(len(counts), limit), unlimited, x=counts)
    ax.set(xlabel="fits that are averaged", ylabel=panel.error_label, xscale="log")
    plain_log_ticks(ax.xaxis, counts[-1] / counts[0])
    if panel.ds["heavy_tail"] or panel.ds["n_failed"]:
        panel.note("failed fits: no mean" if panel.ds["n_failed"] else "heavy tail: mean unreliable")
    elif panel.ds["variance_seed"] == 0:
        panel.note("the seed changes nothing, so averaging cannot help")


def degrees_of_freedom(panel: Panel) -> None:
    ds, (freedom,) = panel.ds, quantities.named(panel, ["degrees_of_freedom"])
    shown = [freedom]
    if "n_params" in ds.coords and ds["n_params"].notnull().any():
        counts = ds["n_params"].broadcast_like(freedom.values)
        shown.append(Quantity(Look("number of parameters", GREY, "--"), counts, None))
    # A count is best read on a linear axis, so no quantity is named to set a logarithmic one.
    quantities.draw(panel, "degrees of freedom", shown, main=[])
