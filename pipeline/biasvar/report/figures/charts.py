"""The charts as figures: what draws each, and which dimensions it takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import xarray as xr

from biasvar.analysis.cells import choice_dims, grid_dims
from biasvar.analysis.standing import by_model
from biasvar.errors import InputError
from biasvar.report.dimensions import RATIO, ratio_dim
from biasvar.report.figures import (
    bars,
    boundaries,
    coefficients,
    comparison,
    convergence,
    curves,
    errors,
    heatmap,
    places,
    quantities,
    scores,
    sources,
    statistics,
)
from biasvar.report.figures.panel import Panel
from biasvar.report.topics import TOPICS, Topic, of_score, of_statistic
from biasvar.settings.document import Document


@dataclass(frozen=True)
class Chart:
    title: str
    draw: Callable[[Panel], None]
    along: str = ""
    across: str = ""
    """The second dimension of a heat map."""
    chooses: tuple[str, ...] = ()
    """The dimensions among whose values the chart itself picks the best."""
    needs: str = ""
    """A variable that not every result, or not every model of one, has."""
    most_panels: int = 9
    panel_size: tuple[float, float] | None = None
    """In inches, where the usual size would not do."""
    as_ratio: bool = False
    """Whether `along` is drawn as p/m."""

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.along, self.across)))

    @property
    def dims(self) -> tuple[str, ...]:
        """Those that one panel takes whole. All others become panels, or are held at one value."""
        return (*self.axes, *self.chooses)


def on_own_axis(ds: xr.Dataset, chart: Chart) -> Chart:
    """A chart along p/m, with the dimension that this stands for."""
    if chart.along != RATIO:
        return chart
    if chart.across or not ratio_dim(ds):
        raise InputError(
            "Only a curve of a built-in model whose parameters or sample size vary can run along p/m."
        )
    return replace(chart, along=ratio_dim(ds), as_ratio=True)


def _chart(kind: str, draw: Callable[[Panel], None], along: str = "", **options: Any) -> Chart:
    return replace(Chart(TOPICS[kind].title, draw, along, needs=TOPICS[kind].needs), **options)


def curves_of(topic: Topic, along: str) -> Chart:
    return _chart(topic.kind, partial(quantities.of_topic, topic=topic), along)


def bars_of(ds: xr.Dataset, topic: Topic) -> Chart:
    draw = partial(bars.draw, topic=topic)
    return _chart(topic.kind, draw, chooses=tuple(grid_dims(ds)), panel_size=(7.2, 3.0))


def statistic(name: str, along: str) -> Chart:
    return Chart(of_statistic(name).title, partial(statistics.draw, name=name), along, needs="statistic")


def decomposition(along: str) -> Chart:
    return _chart("decomposition", errors.decomposition if along else errors.shares, along)


def stacked(along: str) -> Chart:
    return _chart("stacked", errors.stacked, along)


def models(ds: xr.Dataset) -> Chart:
    size = (6.6, 0.5 * len(by_model(ds)) + 0.7)
    return _chart(
        "models", comparison.models, chooses=tuple(choice_dims(ds)), most_panels=12, panel_size=size
    )


def learning_curves(ds: xr.Dataset) -> Chart:
    return _chart(
        "learning_curves", comparison.learning_curves, "sample_size", chooses=tuple(choice_dims(ds))
    )


def score(ds: xr.Dataset, metric: str) -> Chart:
    along = "sample_size" if ds.sizes.get("sample_size", 1) > 1 else ""
    draw, title = (
        partial(scores.draw, metric=metric),
        f"{of_score(ds, metric).title} of each model at its best",
    )
    return Chart(title, draw, along, chooses=tuple(choice_dims(ds)), needs="score")


def segments(ds: xr.Dataset, by: Any = None) -> Chart:
    draw = partial(places.segments, by=by)
    return _chart("segments", draw, chooses=tuple(grid_dims(ds)), panel_size=(8.0, 3.6))


def rows(ds: xr.Dataset) -> Chart:
    return _chart("rows", places.rows, chooses=tuple(grid_dims(ds)))


def train_test(along: str) -> Chart:
    return _chart("train_test", errors.train_test, along, needs="")


def double_descent(along: str) -> Chart:
    return _chart("double_descent", errors.double_descent, along)


def variance_sources(ds: xr.Dataset, along: str) -> Chart:
    needs = "variance_seed" if "variance_seed" in ds else "variance_design"
    return replace(curves_of(TOPICS["variance_sources"], along), needs=needs)


def ensemble(members: tuple[int, ...]) -> Chart:
    return _chart("ensemble", partial(sources.ensemble, members=members), most_panels=8)


def coefficient_paths(along: str) -> Chart:
    return _chart("coefficient_paths", coefficients.paths, along, most_panels=3)


def weight_norm(along: str) -> Chart:
    return _chart("weight_norm", coefficients.weight_norm, along, most_panels=3)


def heat_map(along: str, across: str) -> Chart:
    return _chart("heatmap", heatmap.draw, along, across=across, most_panels=2)


def fits(objects: Document | None) -> Chart:
    return _chart("fits", partial(curves.fits, objects=objects), most_panels=8)


def spread(objects: Document | None) -> Chart:
    return _chart("spread", partial(curves.spread, objects=objects), most_panels=8)


def decision_boundaries(objects: Document | None) -> Chart:
    return _chart("boundaries", partial(boundaries.draw, objects=objects), most_panels=8)


POINTWISE = _chart("pointwise", curves.pointwise, most_panels=8)
CONVERGENCE = _chart("convergence", convergence.errors, most_panels=4)
COEFFICIENT_CONVERGENCE = _chart("coefficient_convergence", convergence.coefficients, most_panels=4)
