"""The charts: what each draws, which dimensions it takes, and what it says."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import xarray as xr

from biasvar.analysis.cells import choice_dims, part_names
from biasvar.report.figures import boundaries
from biasvar.report.figures import coefficients
from biasvar.report.figures import comparison
from biasvar.report.figures import convergence
from biasvar.report.figures import curves
from biasvar.report.figures import errors
from biasvar.report.figures import heatmap
from biasvar.report.figures import sources
from biasvar.report.dimensions import axis_label
from biasvar.report.figures.panel import Panel
from biasvar.analysis.standing import by_model
from biasvar.settings.document import Document


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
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

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.along, self.across)))

    @property
    def dims(self) -> tuple[str, ...]:
        """Those that one panel takes whole. All others become panels, or are held at one value."""
        return (*self.axes, *self.chooses)


def _parts(ds: xr.Dataset) -> str:
    return " + ".join(f"({word})" if "+" in word else word for word in part_names(ds).values())


def decomposition(ds: xr.Dataset, along: str) -> Chart:
    if not along:
        return Chart("Where the error comes from", f"Expected error = {_parts(ds)}.", errors.shares)
    caption = f"Expected error = {_parts(ds)}. The intervals are often too narrow to see."
    return Chart(f"Error against {axis_label(ds, along)}", caption, errors.decomposition, along)


def models(ds: xr.Dataset) -> Chart:
    return Chart(
        "Each model at its best",
        f"Expected error = {_parts(ds)}. Each model is at its settings of lowest error, which others of its "
        "settings may tie. Ties are judged by paired differences, so models can differ although their "
        "intervals overlap.",
        comparison.models,
        chooses=tuple(choice_dims(ds)),
        most_panels=12,
        panel_size=(6.6, 0.5 * len(by_model(ds)) + 0.7),
    )


def learning_curves(ds: xr.Dataset) -> Chart:
    caption = (
        "Each model's lowest expected error at each sample size. Its settings may change along the curve."
    )
    chooses = tuple(choice_dims(ds))
    return Chart("Learning curves", caption, comparison.learning_curves, "sample_size", chooses=chooses)


def train_test(along: str) -> Chart:
    caption = "Both are measured against noisy labels. Faint marks are single replicates."
    return Chart("Training and test error", caption, errors.train_test, along)


def double_descent(along: str) -> Chart:
    caption = (
        "Near p = m a few replicates dominate the mean, so the median and the band are the better guide."
    )
    return Chart("Through the interpolation threshold", caption, errors.double_descent, along)


def integration_errors(along: str) -> Chart:
    caption = "The mean over test inputs of |truth − fit| to the power ν. Order 2 is the risk."
    return Chart("Integration errors", caption, errors.integration_errors, along, needs="integration_error")


def variance_sources(ds: xr.Dataset, along: str) -> Chart:
    if "variance_seed" in ds:
        caption = "Each source adds its part with the earlier ones held fixed, and the parts add up."
        return Chart("Sources of variance", caption, sources.nested, along, needs="variance_seed")
    caption = "The variance that noiseless labels would leave, with a learner's own randomness, and the rest."
    return Chart("Sources of variance", caption, sources.noiseless, along, needs="variance_design")


def variance_anova(along: str) -> Chart:
    caption = "What each source gives alone, and what sources give only together. The parts add up."
    return Chart(
        "Sources of variance and their interactions", caption, sources.anova, along, needs="variance_anova"
    )


def ensemble(members: tuple[int, ...]) -> Chart:
    caption = "The expected error of the mean of several fits to the same data, which differ in their seeds."
    draw = partial(sources.ensemble, members=members)
    return Chart("Averaging over seeds", caption, draw, needs="variance_seed", most_panels=8)


def degrees_of_freedom(along: str) -> Chart:
    caption = "How closely the fit follows its own labels. For least squares it is the number of parameters."
    return Chart("Degrees of freedom", caption, sources.degrees_of_freedom, along, needs="degrees_of_freedom")


def coefficient_paths(along: str) -> Chart:
    caption = "Means over the replicates, faint where the 95% interval includes zero."
    return Chart("Coefficient paths", caption, coefficients.paths, along, needs="coef_mean", most_panels=3)


def weight_norm(along: str) -> Chart:
    caption = "The mean Euclidean norm of the coefficients."
    return Chart(
        "Size of the weights", caption, coefficients.weight_norm, along, needs="coef_mean", most_panels=3
    )


def heat_map(along: str, across: str) -> Chart:
    caption = (
        "Each cell's mean, or the median of its kept replicates where tails are heavy. Colours are "
        "logarithmic. The lowest error is sought among the model's settings only."
    )
    return Chart("Error over the grid", caption, heatmap.draw, along, across, most_panels=2)


def fits(objects: Document | None) -> Chart:
    caption = "The first replicate's training data and its fits."
    draw = partial(curves.fits, objects=objects)
    return Chart("Data and fitted curves", caption, draw, needs="curve_mean", most_panels=8)


def spread(objects: Document | None) -> Chart:
    caption = "The mean fit's distance from the truth is bias; the spread is variance."
    draw = partial(curves.spread, objects=objects)
    return Chart("Fits of many replicates", caption, draw, needs="curve_mean", most_panels=8)


def decision_boundaries(objects: Document | None) -> Chart:
    caption = (
        "Each line parts the classes for one training set. The darker a place, the more the fits disagree."
    )
    return Chart("Decision boundaries", caption, partial(boundaries.draw, objects=objects), most_panels=8)


_SETTLING = "Over the kept replicates. The standard error falls with exponent −½, unless tails are heavy."
POINTWISE = Chart(
    "Bias² and variance along the input",
    "Their means over the test inputs are the totals.",
    curves.pointwise,
    needs="curve_mean",
    most_panels=8,
)
CONVERGENCE = Chart("Convergence of the errors", _SETTLING, convergence.errors, most_panels=4)
COEFFICIENT_CONVERGENCE = Chart(
    "Convergence of the coefficients", _SETTLING, convergence.coefficients, needs="coef_mean", most_panels=4
)
