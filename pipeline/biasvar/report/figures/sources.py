"""The chart of what averaging over seeds would remove."""

import numpy as np

from biasvar import analysis
from biasvar.report.figures.panel import Panel
from biasvar.report.figures.scales import plain_log_ticks
from biasvar.report.intervals import error_bar
from biasvar.report.style import LOOKS

MEMBERS = (1, 2, 3, 5, 10, 20, 50, 100)


def ensemble(panel: Panel, members: tuple[int, ...]) -> None:
    ax, averaged = panel.ax, analysis.ensemble(panel.ds, members=[*members, np.inf])
    some, limit = averaged.isel(members=slice(-1)), float(averaged["expected_error"][-1])
    counts, look = some["members"].values, LOOKS["expected_error"]
    panel.intervals.append("expected_error")
    panel.line(some["expected_error"], look, error=error_bar(some, "expected_error"), x=counts, main=True)
    unlimited = LOOKS["ensemble_limit"]._replace(label="with infinitely many")
    panel.line(np.full(len(counts), limit), unlimited, x=counts)
    ax.set(xlabel="fits that are averaged", ylabel=panel.error_label, xscale="log")
    plain_log_ticks(ax.xaxis, counts[-1] / counts[0])
    if panel.ds["heavy_tail"] or panel.ds["n_failed"]:
        panel.note("failed fits: no mean" if panel.ds["n_failed"] else "heavy tail: mean unreliable")
    elif panel.ds["variance_seed"] == 0:
        panel.note("the seed changes nothing, so averaging cannot help")
