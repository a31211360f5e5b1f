"""For two inputs: the decision boundaries of several fits, over a map of where the fits disagree."""

import json
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from biasvar.arrays import Array, highest
from biasvar.report.figures.panel import Panel
from biasvar.report.refit import numeric_inputs, refit, span
from biasvar.report.style import LOOKS, legend_entry, literal
from biasvar.settings.document import Document
from biasvar.study import stored

FITS, LINES = 24, 4
"""So many fits make the map, and the first few get their lines."""
STEPS = 120
MOST_CLASSES = 21
"""Beyond this many, the training points have no look of their own, and are left out."""


def applies(ds: xr.Dataset) -> bool:
    return "classes" in ds.attrs and numeric_inputs(ds) == 2


def draw(panel: Panel, objects: Document | None) -> None:
    ax, experiment = panel.ax, stored.experiment_at(panel.ds, objects)
    source, names = experiment.source, experiment.inputs.names
    axes = span(experiment, STEPS)
    points = np.stack(np.meshgrid(*axes), axis=-1)
    found = refit(panel.ds, experiment, points.reshape(-1, 2), FITS)
    answers = found.predictions[0].T.reshape(len(found.y), STEPS, STEPS, -1)
    answers = answers[np.isfinite(answers).all(axis=(1, 2, 3))]
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    ax.grid(False)
    if not len(answers):
        panel.note("failed fits: no boundary")
        return
    disagreement = 1 - highest(answers).mean(axis=0).max(axis=-1)
    ax.pcolormesh(*axes, disagreement, cmap="Greys", vmin=0, vmax=1, rasterized=True)
    for share in (0.1, 0.5):
        label = f"{share:.0%} of fits differ from their majority"
        ax.fill([], [], color=str(1 - 0.85 * share), label=label)
    for own in answers[:LINES]:
        _outline(ax, axes, own, LOOKS["fit"].colour, "-", 0.8)
    ax.plot([], [], color=LOOKS["fit"].colour, linewidth=0.8, label=f"{len(answers[:LINES])} single fits")
    if source.law and source.law.probabilities:
        _outline(ax, axes, source.law.probabilities(points), "black", "--", 1.4)
        ax.plot([], [], "--", color="black", linewidth=1.4, label="best possible rule")
    _training_points(ax, found.x[0][:400], found.y[0][:400], json.loads(panel.ds.attrs["classes"]))
    ax.set(xlim=axes[0, [0, -1]], ylim=axes[1, [0, -1]])


def _outline(ax: Axes, axes: Array, scores: Array, colour: str, dashes: str, width: float) -> None:
    """Where each class's lead over the best other one is zero. (row, column, class)"""
    ordered = np.sort(scores, axis=-1)
    winners = np.unique(scores.argmax(axis=-1))
    # The last region's border is that of the others.
    for own in np.moveaxis(scores, -1, 0)[winners[:-1]]:
        lead = own - np.where(own == ordered[..., -1], ordered[..., -2], ordered[..., -1])
        ax.contour(*axes, lead, [-1e-12], colors=[colour], linestyles=[dashes], linewidths=width)


def _training_points(ax: Axes, x: Array, y: Array, classes: list[object]) -> None:
    colours = ["#D55E00", "#332288", "#009E73", "#E69F00", "#CC79A7", "#0072B2", "black"]
    for number, label in enumerate(classes if len(classes) <= MOST_CLASSES else []):
        look: dict[str, Any] = {
            "color": colours[number % 7],
            "marker": "o^s"[number % 3],
            "markeredgewidth": 0,
        }
        ax.plot(*x[y == number].T, linestyle="", markersize=3, label=legend_entry(f"class {label}"), **look)
