"""The chart of one of the user's own statistics."""

from biasvar.report.figures import quantities
from biasvar.report.figures.panel import Panel
from biasvar.report.quantities import statistic
from biasvar.report.style import literal
from biasvar.settings.wording import shortened


def draw(panel: Panel, name: str) -> None:
    """It may have any sign, and a heavy tail of the error says nothing of it."""
    own, mean = panel.ds.sel(statistic_name=name), statistic(panel.ds, name)
    panel.ds = own.assign(heavy_tail=own["heavy_tail"] & False)
    panel.intervals.append("statistic")
    quantities.draw(panel, literal(shortened(name, 40)), mean, main=[])
    if panel.scale == "log":
        panel.main.append(own["statistic"].values.ravel())
    else:
        panel.limits = panel.ax.get_ylim()
