"""Figures of a result.

Each function takes a Dataset and returns a matplotlib Figure. Dimensions that a chart does not draw become
panels; select with `ds.sel(...)` to choose them. With an `ax`, one panel is drawn there, and the other
dimensions are held at their best cell and named in the title.
"""

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from biasvar.analysis.cells import prepared, require_dim
from biasvar.analysis.findings import crossing
from biasvar.errors import InputError
from biasvar.report import charts, figures

__all__ = [
    "coefficient_convergence",
    "coefficient_paths",
    "convergence",
    "decomposition",
    "double_descent",
    "fits",
    "heatmap",
    "integration_errors",
    "pointwise",
    "spread",
    "train_test",
    "variance_sources",
    "weight_norm",
]

_NEEDS = {
    "curve_mean": "a study with one input",
    "coef_mean": "keep.coefficients = true",
    "variance_design": "keep.variance_sources = true",
    "integration_error": "keep.integration_orders, such as [1, 2, 3]",
}


def _draw(ds: xr.Dataset, chart: charts.Chart, ax: Axes | None, needs: str | None = None) -> Figure:
    ds = prepared(ds)
    if needs and needs not in ds:
        raise InputError(f"This figure needs {_NEEDS[needs]}.")
    for dim in chart.dims:
        require_dim(ds, dim)
    if ax is None:
        from matplotlib import pyplot

        return figures.draw(ds, chart, pyplot.figure)
    figures.draw_into(ds, chart, ax)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def _along(ds: xr.Dataset, along: str | None) -> str:
    if not (along := along or charts.main_dim(ds)):
        raise InputError("This figure needs a grid dimension with more than one value.")
    require_dim(ds, along)
    return along


def decomposition(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """Bias², variance, noise and their sum against any grid dimension, with theory where there is one."""
    return _draw(ds, charts.decomposition(ds, _along(ds, along) if along or charts.swept(ds) else ""), ax)


def train_test(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """Training and test error, with single replicates as faint lines."""
    return _draw(ds, charts.train_test(_along(ds, along)), ax)


def double_descent(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """Median, quantile band, mean and theory of the risk, with p = m marked."""
    return _draw(ds, charts.double_descent(_along(ds, along or crossing(ds))), ax)


def heatmap(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The risk over degree and another dimension: sample size if it has several values, else λ."""
    return _draw(
        ds, charts.heat_map(along or ("sample_size" if "sample_size" in charts.swept(ds) else "lam")), ax
    )


def integration_errors(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The mean of |truth − fit|^ν for each kept order ν."""
    return _draw(ds, charts.integration_errors(_along(ds, along)), ax, "integration_error")


def variance_sources(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The variance from the inputs and from the noise."""
    return _draw(ds, charts.variance_sources(_along(ds, along)), ax, "variance_design")


def coefficient_paths(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """Mean coefficients, against λ if it has several values."""
    along = along or ("lam" if "lam" in charts.swept(ds) else None)
    return _draw(ds, charts.coefficient_paths(_along(ds, along)), ax, "coef_mean")


def weight_norm(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The mean norm of the coefficients."""
    return _draw(ds, charts.weight_norm(_along(ds, along)), ax, "coef_mean")


def fits(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """The first replicate's data, the truth and the fitted curve."""
    return _draw(ds, charts.FITS, ax, "curve_mean")


def spread(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Many replicates' fits, with their mean and standard deviation."""
    return _draw(ds, charts.SPREAD, ax, "curve_mean")


def pointwise(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Bias² and variance along the input."""
    return _draw(ds, charts.POINTWISE, ax, "curve_mean")


def convergence(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Running mean and standard error of the errors, with the fitted exponent."""
    return _draw(ds, charts.CONVERGENCE, ax)


def coefficient_convergence(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """The same for the first coefficients."""
    return _draw(ds, charts.COEFFICIENT_CONVERGENCE, ax, "coef_mean")
