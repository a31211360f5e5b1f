"""The charts: what each draws, and which dimensions it takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import xarray as xr

from biasvar.analysis.cells import choice_dims, grid_dims
from biasvar.analysis.standing import by_model
from biasvar.errors import InputError
from biasvar.report.dimensions import RATIO, axis_label, ratio_dim
from biasvar.report.figures import (
    boundaries,
    coefficients,
    comparison,
    convergence,
    curves,
    errors,
    heatmap,
    places,
    scores,
    sources,
    statistics,
)
from biasvar.report.figures.panel import Panel
from biasvar.settings.document import Document
from biasvar.settings.wording import shortened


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


def statistic(name: str, along: str) -> Chart:
    draw = partial(statistics.draw, name=name)
    return Chart(f"The statistic {shortened(name, 40)}", draw, along, needs="statistic")


def decomposition(ds: xr.Dataset, along: str) -> Chart:
    if not along:
        return Chart("Where the error comes from", errors.shares)
    return Chart(f"Error against {axis_label(ds, along)}", errors.decomposition, along)


def models(ds: xr.Dataset) -> Chart:
    return Chart(
        "Each model at its best",
        comparison.models,
        chooses=tuple(choice_dims(ds)),
        most_panels=12,
        panel_size=(6.6, 0.5 * len(by_model(ds)) + 0.7),
    )


def learning_curves(ds: xr.Dataset) -> Chart:
    chooses = tuple(choice_dims(ds))
    return Chart("Learning curves", comparison.learning_curves, "sample_size", chooses=chooses)


def score(ds: xr.Dataset, metric: str) -> Chart:
    along = "sample_size" if ds.sizes.get("sample_size", 1) > 1 else ""
    draw = partial(scores.draw, metric=metric)
    return Chart("Each model at its best score", draw, along, chooses=tuple(choice_dims(ds)), needs="score")


def segments(ds: xr.Dataset, by: Any = None) -> Chart:
    draw = partial(places.segments, by=by)
    return Chart(
        "Where the error is", draw, chooses=tuple(grid_dims(ds)), needs="row_error", panel_size=(8.0, 3.6)
    )


def rows(ds: xr.Dataset) -> Chart:
    return Chart(
        "How much each row's prediction varies", places.rows, chooses=tuple(grid_dims(ds)), needs="row_error"
    )


def train_test(along: str) -> Chart:
    return Chart("Training and test error", errors.train_test, along)


def double_descent(along: str) -> Chart:
    return Chart("Through the interpolation threshold", errors.double_descent, along)


def integration_errors(along: str) -> Chart:
    return Chart("Integration errors", errors.integration_errors, along, needs="integration_error")


def variance_sources(ds: xr.Dataset, along: str) -> Chart:
    if "variance_seed" in ds:
        return Chart("Sources of variance", sources.nested, along, needs="variance_seed")
    return Chart("Sources of variance", sources.noiseless, along, needs="variance_design")


def variance_anova(along: str) -> Chart:
    return Chart("Sources of variance and their interactions", sources.anova, along, needs="variance_anova")


def ensemble(members: tuple[int, ...]) -> Chart:
    draw = partial(sources.ensemble, members=members)
    return Chart("Averaging over seeds", draw, needs="variance_seed", most_panels=8)


def degrees_of_freedom(along: str) -> Chart:
    return Chart("Degrees of freedom", sources.degrees_of_freedom, along, needs="degrees_of_freedom")


def coefficient_paths(along: str) -> Chart:
    return Chart("Coefficient paths", coefficients.paths, along, needs="coef_mean", most_panels=3)


def weight_norm(along: str) -> Chart:
    return Chart("Size of the weights", coefficients.weight_norm, along, needs="coef_mean", most_panels=3)


def heat_map(along: str, across: str) -> Chart:
    return Chart("Error over the grid", heatmap.draw, along, across, most_panels=2)


def fits(objects: Document | None) -> Chart:
    draw = partial(curves.fits, objects=objects)
    return Chart("Data and fitted curves", draw, needs="curve_mean", most_panels=8)


def spread(objects: Document | None) -> Chart:
    draw = partial(curves.spread, objects=objects)
    return Chart("Fits of many replicates", draw, needs="curve_mean", most_panels=8)


def decision_boundaries(objects: Document | None) -> Chart:
    return Chart("Decision boundaries", partial(boundaries.draw, objects=objects), most_panels=8)


POINTWISE = Chart(
    "Bias² and variance along the input",
    curves.pointwise,
    needs="curve_mean",
    most_panels=8,
)
CONVERGENCE = Chart("Convergence of the errors", convergence.errors, most_panels=4)
COEFFICIENT_CONVERGENCE = Chart(
    "Convergence of the coefficients", convergence.coefficients, needs="coef_mean", most_panels=4
)
