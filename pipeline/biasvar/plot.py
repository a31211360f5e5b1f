"""Figures of a result.

Each function takes a Dataset and returns a matplotlib Figure. Dimensions that a chart does not draw become
panels; select with `ds.sel(...)` to choose them. With an `ax`, one panel is drawn there, and the title names
the values at which the other dimensions are held: the data's at their first, and the model's at their best.
Wherever a curve takes `along`, that may also be "p/m", the number of parameters for each training point.
"""

import math
from collections.abc import Iterable
from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from biasvar.analysis.cells import grid_dims, prepared, require_dim, statistics_of, with_sample_size
from biasvar.analysis.metrics import chosen
from biasvar.analysis.peaks import crossing
from biasvar.errors import InputError
from biasvar.report import dimensions, refit
from biasvar.report.figures import charts, drawing
from biasvar.report.figures.boundaries import applies as has_boundaries
from biasvar.report.figures.sources import MEMBERS
from biasvar.report.topics import TOPICS
from biasvar.settings.document import Document
from biasvar.settings.section import suggest
from biasvar.study.study import StudyLike, objects_of

__all__ = [
    "boundaries",
    "coefficient_convergence",
    "coefficient_paths",
    "convergence",
    "decomposition",
    "degrees_of_freedom",
    "double_descent",
    "ensemble",
    "fits",
    "heatmap",
    "integration_errors",
    "learning_curves",
    "models",
    "pointwise",
    "rows",
    "scores",
    "segments",
    "spread",
    "statistic",
    "train_test",
    "variance_anova",
    "variance_sources",
    "weight_norm",
]

_NEEDS = {
    "row_error": "keep.rows = true",
    "curve_mean": "a study with one numeric input, and without folds or disjoint pairs",
    "coef_mean": "keep.coefficients = true",
    "variance_design": 'keep.variance_sources = true, "nested" or "anova"',
    "variance_seed": 'keep.variance_sources = "nested" or "anova"',
    "variance_anova": 'keep.variance_sources = "anova"',
    "degrees_of_freedom": "keep.degrees_of_freedom = true",
    "integration_error": "keep.integration_orders, such as [1, 2, 3]",
}


def _draw(ds: xr.Dataset, chart: charts.Chart, ax: Axes | None) -> Figure:
    if chart.needs and chart.needs not in ds:
        raise InputError(f"This figure needs {_NEEDS[chart.needs]}.")
    chart = charts.on_own_axis(ds, chart)
    for dim in chart.dims:
        require_dim(ds, dim)
    if ax is None:
        from matplotlib import pyplot

        return drawing.draw(ds, chart, pyplot.figure)
    drawing.draw_into(ds, chart, ax)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def _along(ds: xr.Dataset, along: str | None) -> str:
    """Empty for a single cell."""
    return along or dimensions.main_dim(ds)


def _refittable(ds: xr.Dataset, study: StudyLike | None) -> tuple[xr.Dataset, Document | None]:
    if study is not None:
        return ds, objects_of(study)
    plain = refit.without_objects(ds)
    if plain is None and ("curve_mean" in ds or has_boundaries(ds)):
        raise InputError(
            "This figure fits again, which needs the study's Python objects, and a result cannot hold those. "
            "Pass the study that contains them, as study=."
        )
    return ds if plain is None else plain, None


def models(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """The models side by side, each at its best cell, with its bias², variance and noise.

    There is a panel for each sample size. The total has a 95% interval, and the models that cannot be told
    from the lowest are marked.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = {"target": "x**2", "inputs": {"kind": "uniform", "low": 0, "high": 1}}
    >>> result = biasvar.run({
    ...     "data": data | {"noise": {"kind": "gaussian", "sd": 0.1}},
    ...     "test": {"size": 100},
    ...     "models": {"line": {"axes": {"degree": 1}}, "curve": {"axes": {"degree": [2, 3]}}},
    ...     "grid": {"sample_size": 20, "replicates": 10},
    ... })
    >>> figure = biasvar.plot.models(result)
    >>> [label.get_text().split()[0] for label in figure.axes[0].get_yticklabels()]
    ['line', 'curve']
    """
    ds = prepared(ds)
    return _draw(ds, charts.models(ds), ax)


def learning_curves(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Each model's lowest expected error against the sample size.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = biasvar.plot.learning_curves(ds)
    >>> figure.axes[0].get_xlabel()
    'sample size m'
    """
    ds = prepared(ds)
    return _draw(ds, charts.learning_curves(ds), ax)


def scores(ds: xr.Dataset, *, metric: str | None = None, ax: Axes | None = None) -> Figure:
    """Each model's best score against the sample size, beside that of a constant.

    Parameters
    ----------
    ds : xarray.Dataset
        A result with `scoring`, or a selection from one.
    metric : str, optional
        Which score. By default it is the first.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> scored = biasvar.decompose({"line": {}}, range(60), [row % 7 for row in range(60)], scoring="r2")
    >>> biasvar.plot.scores(scored).axes[0].get_ylabel()
    'R² (higher is better)'
    """
    ds = prepared(ds)
    if (metric := chosen(ds, metric)) is None:
        raise InputError("This figure needs a score. Give scoring, or draw learning_curves for the loss.")
    return _draw(ds, charts.score(ds, metric), ax)


def segments(ds: xr.Dataset, *, by: Any = None, ax: Axes | None = None) -> Figure:
    """The best model's error in each segment, split into its parts.

    Parameters
    ----------
    ds : xarray.Dataset
        A result with `keep.rows`, or a selection from one. Select a model to draw another than the best.
    by : column name or array, optional
        As in `biasvar.analysis.segments`. By default the segments are those that a search finds.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = biasvar.from_predictions([[1, 2, 3, 4], [2, 2, 3, 5]], [1, 2, 5, 6])
    >>> biasvar.plot.segments(result, by=list("aabb")).axes[0].get_ylabel()
    'segment'
    """
    ds = with_sample_size(prepared(ds))
    return _draw(ds, charts.segments(ds, by), ax)


def rows(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """The spread of each row's predictions against its typical one. Rows that stand out are named.

    Parameters
    ----------
    ds : xarray.Dataset
        A result with `keep.rows`, or a selection from one. Select a model to draw another than the best.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = biasvar.from_predictions([[1, 2, 3, 4], [2, 2, 3, 5]], [1, 2, 5, 6])
    >>> biasvar.plot.rows(result).axes[0].get_ylabel()
    'standard deviation of the predictions'
    """
    ds = with_sample_size(prepared(ds))
    return _draw(ds, charts.rows(ds), ax)


def decomposition(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """Bias², variance, noise and their sum against any grid dimension, with theory where there is one.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one.
    along : str, optional
        The grid dimension on the horizontal axis. By default it is the model's leading axis if that has
        more than three values, and else the longest dimension. A single cell is drawn as bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> curve = ds.isel(lam=0, sample_size=0)
    >>> figure = biasvar.plot.decomposition(curve, along="degree")
    >>> figure.axes[0].get_xlabel()
    'degree'
    """
    ds = prepared(ds)
    return _draw(ds, charts.decomposition(_along(ds, along)), ax)


def train_test(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """Training and test error, with single replicates as faint lines.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one.
    along : str, optional
        The grid dimension on the horizontal axis. By default it is the model's leading axis if that has
        more than three values, and else the longest dimension. A single cell is drawn as bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> curve = ds.isel(lam=0, sample_size=0)
    >>> figure = biasvar.plot.train_test(curve)
    >>> figure.axes[0].get_ylabel()
    'mean squared error'
    """
    ds = prepared(ds)
    return _draw(ds, charts.train_test(_along(ds, along)), ax)


def double_descent(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """Median, quantile band, mean and theory of the risk, with p = m marked.

    The median and the band are of the kept replicates.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one.
    along : str, optional
        The grid dimension on the horizontal axis. By default it is the one that passes through p = m.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> curve = ds.isel(lam=0, sample_size=0)
    >>> figure = biasvar.plot.double_descent(curve)
    >>> figure.axes[0].get_ylabel()
    'risk'
    """
    ds = prepared(ds)
    if not (along := _along(ds, along or crossing(ds))):
        raise InputError("This figure needs a grid dimension with more than one value.")
    return _draw(ds, charts.double_descent(along), ax)


def heatmap(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The risk over the model's leading axis and one other dimension.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one.
    along : str, optional
        The grid dimension on the vertical axis. By default it is the sample size if that has several
        values, and else another dimension that has.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = biasvar.plot.heatmap(ds.isel(sample_size=0), along="lam")
    >>> figure.axes[0].get_xlabel()
    'degree'
    """
    ds = prepared(ds)
    leading = dimensions.across_dim(ds, "sample_size")
    others = [dim for dim in grid_dims(ds) if dim != leading]
    along = along or max(others, key=lambda dim: (ds.sizes[dim] > 1, dim == "sample_size"), default="")
    if not along or not (across := dimensions.across_dim(ds, along)):
        raise InputError("This figure needs two grid dimensions.")
    return _draw(ds, charts.heat_map(along, across), ax)


def integration_errors(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The mean of |truth − fit|^ν for each kept order ν.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with ``keep.integration_orders``.
    along : str, optional
        The grid dimension on the horizontal axis. By default it is the model's leading axis if that has
        more than three values, and else the longest dimension. A single cell is drawn as bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> curve = ds.isel(lam=0, sample_size=0)
    >>> figure = biasvar.plot.integration_errors(curve)
    >>> figure.axes[0].get_xlabel()
    'degree'
    """
    ds = prepared(ds)
    return _draw(ds, charts.curves_of(TOPICS["integration_errors"], _along(ds, along)), ax)


def variance_sources(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The variance and its parts.

    With ``keep.variance_sources = true`` they are the variance that noiseless labels would leave, and the
    rest. With ``"nested"`` or ``"anova"`` they are the parts of the inputs, the labels and the seed.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with ``keep.variance_sources``.
    along : str, optional
        The grid dimension on the horizontal axis. By default it is the model's leading axis if that has
        more than three values, and else the longest dimension. A single cell is drawn as bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> curve = ds.isel(lam=0, sample_size=0)
    >>> figure = biasvar.plot.variance_sources(curve)
    >>> figure.axes[0].get_ylabel()
    'variance'
    """
    ds = prepared(ds)
    return _draw(ds, charts.variance_sources(ds, _along(ds, along)), ax)


def variance_anova(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The variance that each source gives alone, and that sources give only together.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with ``keep.variance_sources = "anova"``.
    along : str, optional
        The grid dimension on the horizontal axis. By default it is the model's leading axis if that has
        more than three values, and else the longest dimension. A single cell is drawn as bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = {"target": "x**2", "inputs": {"kind": "uniform", "low": 0, "high": 1}}
    >>> result = biasvar.run({
    ...     "data": data | {"noise": {"kind": "gaussian", "sd": 0.1}},
    ...     "test": {"size": 100},
    ...     "model": {"axes": {"degree": 1}},
    ...     "grid": {"sample_size": 20, "replicates": 10},
    ...     "keep": {"variance_sources": "anova"},
    ... })
    >>> figure = biasvar.plot.variance_anova(result)
    >>> figure.axes[0].get_ylabel()
    'variance'
    """
    ds = prepared(ds)
    return _draw(ds, charts.curves_of(TOPICS["variance_anova"], _along(ds, along)), ax)


def ensemble(ds: xr.Dataset, *, members: Iterable[int] = MEMBERS, ax: Axes | None = None) -> Figure:
    """The expected error of an average of fits that differ only in their seed, against their number.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with ``keep.variance_sources = "nested"`` or ``"anova"``.
    members : iterable of int
        The numbers of fits to average. The limit of infinitely many is drawn too.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = {"target": "x**2", "inputs": {"kind": "uniform", "low": 0, "high": 1}}
    >>> result = biasvar.run({
    ...     "data": data | {"noise": {"kind": "gaussian", "sd": 0.1}},
    ...     "test": {"size": 100},
    ...     "model": {"basis": "relu", "axes": {"degree": 3, "lam": 0.1}},
    ...     "grid": {"sample_size": 20, "replicates": 10},
    ...     "keep": {"variance_sources": "nested"},
    ... })
    >>> figure = biasvar.plot.ensemble(result, members=[1, 3, 10])
    >>> figure.axes[0].get_xlabel()
    'fits that are averaged'
    """
    ds = prepared(ds)
    counts = tuple(members)
    if not counts or math.inf in counts:
        raise InputError("members takes whole numbers, such as [1, 10]. The limit is drawn in any case.")
    return _draw(ds, charts.ensemble(counts), ax)


def degrees_of_freedom(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The degrees of freedom, beside the number of parameters where the model has one.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with ``keep.degrees_of_freedom = true``.
    along : str, optional
        The grid dimension on the horizontal axis. By default it is the model's leading axis if that has
        more than three values, and else the longest dimension. A single cell is drawn as bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> data = {"target": "x**2", "inputs": {"kind": "uniform", "low": 0, "high": 1}}
    >>> result = biasvar.run({
    ...     "data": data | {"noise": {"kind": "gaussian", "sd": 0.1}},
    ...     "test": {"size": 100},
    ...     "model": {"axes": {"degree": [1, 2]}},
    ...     "grid": {"sample_size": 20, "replicates": 10},
    ...     "keep": {"degrees_of_freedom": True},
    ... })
    >>> figure = biasvar.plot.degrees_of_freedom(result)
    >>> figure.axes[0].get_ylabel()
    'degrees of freedom'
    """
    ds = prepared(ds)
    return _draw(ds, charts.curves_of(TOPICS["degrees_of_freedom"], _along(ds, along)), ax)


def coefficient_paths(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The mean coefficients, faint where they cannot be told from zero.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with ``keep.coefficients = true``.
    along : str, optional
        The grid dimension on the horizontal axis. By default it is an axis along which the model keeps
        its terms, such as λ, if one has several values. A single cell is drawn as bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> curve = ds.isel(lam=0, sample_size=0)
    >>> figure = biasvar.plot.coefficient_paths(curve, along="degree")
    >>> figure.axes[0].get_xlabel()
    'degree'
    """
    ds = prepared(ds)
    return _draw(ds, charts.coefficient_paths(along or dimensions.path_dim(ds)), ax)


def weight_norm(ds: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The mean norm of the coefficients.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with ``keep.coefficients = true``.
    along : str, optional
        The grid dimension on the horizontal axis. By default it is the model's leading axis if that has
        more than three values, and else the longest dimension. A single cell is drawn as bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> curve = ds.isel(lam=0, sample_size=0)
    >>> figure = biasvar.plot.weight_norm(curve)
    >>> figure.axes[0].get_ylabel()
    'mean ‖w‖₂'
    """
    ds = prepared(ds)
    return _draw(ds, charts.weight_norm(_along(ds, along)), ax)


def statistic(ds: xr.Dataset, name: str, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The mean of one of your own statistics, with its 95% interval.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with ``keep.statistics``.
    name : str
        Which statistic.
    along : str, optional
        The grid dimension on the horizontal axis, as in `decomposition`.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> keep = {"statistics": {"slope": lambda fit, x, y: fit.coef_[0]}}
    >>> result = biasvar.decompose({"line": {}}, range(60), [row % 7 for row in range(60)], keep=keep)
    >>> biasvar.plot.statistic(result, "slope").axes[0].get_ylabel()
    'slope'
    """
    ds = prepared(ds)
    if name not in (names := statistics_of(ds)):
        raise InputError(
            f"This result has no statistic {name!r} under keep.statistics. {suggest(name, names)}"
        )
    return _draw(ds, charts.statistic(name, _along(ds, along)), ax)


def fits(ds: xr.Dataset, *, study: StudyLike | None = None, ax: Axes | None = None) -> Figure:
    """The first replicate's data, the truth and the fitted curve.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with one input.
    study : Study, dict or path, optional
        The study that holds the result's Python objects, since the fits are computed again. Without it,
        the models that need an object are left out.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> cell = ds.isel(degree=-1, lam=0, sample_size=0)
    >>> figure = biasvar.plot.fits(cell)
    >>> figure.axes[0].get_xlabel()
    'x'
    """
    ds = prepared(ds)
    ds, objects = _refittable(ds, study)
    return _draw(ds, charts.fits(objects), ax)


def spread(ds: xr.Dataset, *, study: StudyLike | None = None, ax: Axes | None = None) -> Figure:
    """Twenty replicates' fits, with the mean and the standard deviation of all.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with one input.
    study : Study, dict or path, optional
        The study that holds the result's Python objects, since the fits are computed again. Without it,
        the models that need an object are left out.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> cell = ds.isel(degree=-1, lam=0, sample_size=0)
    >>> figure = biasvar.plot.spread(cell)
    >>> figure.axes[0].get_xlabel()
    'x'
    """
    ds = prepared(ds)
    ds, objects = _refittable(ds, study)
    return _draw(ds, charts.spread(objects), ax)


def boundaries(ds: xr.Dataset, *, study: StudyLike | None = None, ax: Axes | None = None) -> Figure:
    """The decision boundaries of several fits, over a map of where the fits disagree.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with classes and two numeric inputs.
    study : Study, dict or path, optional
        The study that holds the result's Python objects, since the fits are computed again. Without it,
        the models that need an object are left out.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> inputs = {"kind": "gaussian", "dimension": 2}
    >>> data = {"target": "1/(1 + exp(-3*x1))", "inputs": inputs, "noise": "bernoulli"}
    >>> grid = {"degree": 1, "sample_size": 30, "replicates": 10}
    >>> figure = biasvar.plot.boundaries(biasvar.run({"loss": "zero_one", "data": data, "grid": grid}))
    >>> figure.axes[0].get_xlabel()
    'x1'
    """
    ds = prepared(ds)
    if not has_boundaries(ds):
        raise InputError("This figure needs a loss for classes, and exactly two numeric inputs.")
    ds, objects = _refittable(ds, study)
    return _draw(ds, charts.decision_boundaries(objects), ax)


def pointwise(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Bias² and variance along the input.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with one input.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> cell = ds.isel(degree=-1, lam=0, sample_size=0)
    >>> figure = biasvar.plot.pointwise(cell)
    >>> figure.axes[0].get_ylabel()
    'squared error at x'
    """
    ds = prepared(ds)
    return _draw(ds, charts.POINTWISE, ax)


def convergence(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """The running mean and standard error of the errors, with the fitted exponent.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with 8 or more kept replicates.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> cell = ds.isel(degree=-1, lam=0, sample_size=0)
    >>> figure = biasvar.plot.convergence(cell)
    >>> figure.axes[0].get_xlabel()
    'number of replicates'
    """
    ds = prepared(ds)
    return _draw(ds, charts.CONVERGENCE, ax)


def coefficient_convergence(ds: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """The running mean and standard error of the first coefficients, with the fitted exponent.

    Parameters
    ----------
    ds : xarray.Dataset
        A result, or a selection from one, with ``keep.coefficients = true`` and 8 or more kept replicates.
    ax : matplotlib.axes.Axes, optional
        Where to draw one panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> cell = ds.isel(degree=-1, lam=0, sample_size=0)
    >>> figure = biasvar.plot.coefficient_convergence(cell)
    >>> figure.axes[0].get_ylabel()
    '|coefficient|'
    """
    ds = prepared(ds)
    return _draw(ds, charts.COEFFICIENT_CONVERGENCE, ax)
