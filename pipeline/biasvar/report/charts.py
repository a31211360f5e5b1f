"""The catalogue: which charts apply to a result, what each draws, and what it says."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import xarray as xr

from biasvar.analysis.cells import grid_dims
from biasvar.analysis.findings import crossing
from biasvar.report import coefficients, convergence, curves, errors, heatmap
from biasvar.report.panel import Panel, axis_label
from biasvar.settings.objects import has_objects
from biasvar.study.stored import study_of


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    draw: Callable[[Panel], None]
    along: str = ""
    also: tuple[str, ...] = ()
    """Further dimensions that one panel shows. All others become panels, or are held at one value."""
    most_panels: int = 9

    @property
    def dims(self) -> tuple[str, ...]:
        return (self.along, *self.also) if self.along else ()


def swept(ds: xr.Dataset) -> list[str]:
    return [dim for dim in grid_dims(ds) if ds.sizes[dim] > 1]


def main_dim(ds: xr.Dataset) -> str:
    """The degree if it has a curve's worth of values, else the longest dimension."""
    return max(swept(ds), key=lambda dim: (dim == "degree" and ds.sizes[dim] > 3, ds.sizes[dim]), default="")


def applicable(ds: xr.Dataset) -> dict[str, Chart]:
    charts = {
        f"decomposition_{dim}": decomposition(ds, dim)
        for dim in sorted(swept(ds), key=lambda d: d != main_dim(ds))
    }
    return (charts or {"decomposition": decomposition(ds, "")}) | dict(_others(ds, main_dim(ds)))


def decomposition(ds: xr.Dataset, along: str) -> Chart:
    parts = "bias² + variance + noise" if "bias2" in ds else "(bias² + noise) + variance"
    if not along:
        return Chart(
            "Where the error comes from", f"Expected error = {parts}, with 95% intervals.", errors.shares
        )
    caption = f"Expected error = {parts}. Bands are 95% Monte Carlo intervals, often thinner than the line."
    return Chart(f"Error against {axis_label(ds, along)}", caption, errors.decomposition, along)


def train_test(along: str) -> Chart:
    caption = "Both are measured against noisy labels. Faint lines are single replicates."
    return Chart("Training and test error", caption, errors.train_test, along)


def double_descent(along: str) -> Chart:
    caption = (
        "Near p = m a few replicates dominate the mean, so the median and the band are the better guide."
    )
    return Chart("Through the interpolation threshold", caption, errors.double_descent, along)


def integration_errors(along: str) -> Chart:
    caption = "The mean over test inputs of |truth − fit| to the power ν. Order 2 is the risk."
    return Chart("Integration errors", caption, errors.integration_errors, along)


def variance_sources(along: str) -> Chart:
    caption = "The variance that noiseless labels would leave, and the rest."
    return Chart("Sources of variance", caption, errors.variance_sources, along)


def coefficient_paths(along: str) -> Chart:
    return Chart(
        "Coefficient paths",
        "Means over the replicates, dotted where the 95% interval includes zero.",
        coefficients.paths,
        along,
        most_panels=3,
    )


def weight_norm(along: str) -> Chart:
    return Chart(
        "Size of the weights",
        "The mean Euclidean norm of the coefficients.",
        coefficients.weight_norm,
        along,
        most_panels=3,
    )


def heat_map(along: str) -> Chart:
    caption = "Each cell's mean, or its median where tails are heavy. Colours are logarithmic."
    return Chart("Error over the grid", caption, heatmap.draw, along, ("degree",), most_panels=2)


_SETTLING = "The standard error falls with exponent −½, unless tails are heavy."
FITS = Chart(
    "Data and fitted curves", "The first replicate's training data and its fits.", curves.fits, most_panels=8
)
SPREAD = Chart(
    "Fits of many replicates",
    "The mean fit's distance from the truth is bias; the spread is variance.",
    curves.spread,
    most_panels=8,
)
POINTWISE = Chart(
    "Bias² and variance along the input",
    "Their means over the test inputs are the totals.",
    curves.pointwise,
    most_panels=8,
)
CONVERGENCE = Chart("Convergence of the errors", _SETTLING, convergence.errors, most_panels=4)
COEFFICIENT_CONVERGENCE = Chart(
    "Convergence of the coefficients", _SETTLING, convergence.coefficients, most_panels=4
)


def _others(ds: xr.Dataset, along: str) -> Iterator[tuple[str, Chart]]:
    if through := crossing(ds):
        yield "double_descent", double_descent(through)
    if along:
        yield "train_test", train_test(along)
    # Single fits are computed again from the study, which cannot be done without its Python objects.
    if "x" in ds.dims and not has_objects(study_of(ds)):
        yield from (("fits", FITS), ("spread", SPREAD))
    if "x" in ds.dims:
        yield "pointwise", POINTWISE
    for dim in ("sample_size", "lam"):
        if {"degree", dim} <= set(swept(ds)):
            yield f"heatmap_{dim}", heat_map(dim)
    optional = {
        "variance_design": ("variance_sources", variance_sources(along)),
        "integration_error": ("integration_errors", integration_errors(along)),
        "coef_mean": ("coefficient_paths", coefficient_paths("lam" if "lam" in swept(ds) else along)),
        "weight_norm": ("weight_norm", weight_norm(along)),
    }
    yield from (entry for variable, entry in optional.items() if along and variable in ds)
    if ds.sizes["replicate"] >= 8:
        yield "convergence", CONVERGENCE
        if "replicate_coef" in ds:
            yield "coefficient_convergence", COEFFICIENT_CONVERGENCE
