"""The chart of a score: each model's learning curve, or its value where there is one sample size."""

import numpy as np

from biasvar.analysis.cells import choice_dims
from biasvar.analysis.metrics import as_error, is_error, of_metric
from biasvar.analysis.paired import at_lowest
from biasvar.analysis.standing import by_model
from biasvar.report import scores
from biasvar.report.figures.panel import Panel
from biasvar.report.style import LOOKS, distinct_look, legend_entry, literal
from biasvar.settings.wording import shortened


def draw(panel: Panel, metric: str) -> None:
    ax, ds, flips = panel.ax, panel.ds, is_error(panel.ds, metric)
    label = scores.label(ds, metric)
    panel.intervals.append("expected_error")
    models = by_model(ds)
    for position, (name, own) in enumerate(models.items()):
        best = at_lowest(as_error(own, metric))
        ends = np.array([best[f"expected_error{end}"].values for end in ("", "_low", "_high")]).reshape(3, -1)
        value, low, high = ends if flips else 1 - ends[[0, 2, 1]]
        look = distinct_look(legend_entry(name or "the model"), position)
        if panel.along:
            ax.plot(
                panel.x,
                value,
                "o",
                linestyle=look.dashes,
                color=look.colour,
                label=look.label,
                markersize=3.5,
            )
            panel.band(panel.x, low, high, look.colour)
        else:
            ax.errorbar(
                value,
                [position],
                xerr=np.abs([value - low, high - value]),
                fmt="o",
                color=look.colour,
                capsize=3,
            )
    constant = of_metric(ds, metric)["constant_score"].max([*choice_dims(ds), *filter(None, [panel.along])])
    line, look = ax.axhline if panel.along else ax.axvline, LOOKS["constant"]
    line(float(constant) * (-1 if flips else 1), color=look.colour, linestyle=look.dashes, label=look.label)
    if panel.along:
        panel.frame(literal(label))
        panel.limits = ax.get_ylim()
    else:
        ax.set_yticks(range(len(models)), [literal(shortened(name or "the model", 34)) for name in models])
        ax.set(xlabel=literal(label), ylabel="model")
        panel.limits = (len(models) - 0.4, -0.6)
