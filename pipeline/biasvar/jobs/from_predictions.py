"""From predictions that were made elsewhere to a finished study."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from biasvar.data.raw import length
from biasvar.data.table import POSITION, Predictions, Table
from biasvar.data.tables.arrays import from_arrays
from biasvar.data.tables.frames import to_pandas
from biasvar.data.tables.predictions import Runs, usual_loss, with_predictions
from biasvar.data.tables.rows import index_of
from biasvar.data.tables.values import as_floats, is_numbers, output_names
from biasvar.errors import InputError
from biasvar.jobs.decompose import loss_kind
from biasvar.jobs.keeping import noise_column, with_usual_keep
from biasvar.jobs.run import run_plan, warn_of_gaps
from biasvar.runtime.driver import Silent
from biasvar.runtime.placement import Placement
from biasvar.settings.axes import is_number
from biasvar.settings.document import Document, plain
from biasvar.store.folder import Location
from biasvar.study.plan import Plan

ORIGIN = "from_predictions"
LONE = "the model"


class Given(NamedTuple):
    runs: Runs
    axes: dict[str, list[Any]]
    sizes: list[int]


def from_predictions(
    predictions: Any,
    y: Any,
    *,
    runs: str = "resampled",
    loss: str | Mapping[str, Any] | None = None,
    truth: Any = None,
    x: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    scoring: Any = None,
    noise: Any = None,
    name: str | None = None,
    store: Location | None = None,
    overwrite: bool = False,
) -> xr.Dataset:
    """Split the error of predictions that several runs made for the same test rows. Nothing is fitted.

    Parameters
    ----------
    predictions : array, DataArray or dict of those
        Along (run, row), or (run, row, class or output). A dict names several models. A DataArray with the
        dimensions `run` and `row` may have further ones, such as `width` or `sample_size`, which become the
        result's. Its classes or outputs lie along `class` or `output`.
    y : array, list, series or data frame
        The labels of the test rows.
    runs : "resampled", "independent" or "seeds"
        Whether the runs had training sets that overlap, independent ones, or the same one. This decides
        what the variance and the standard errors are said to cover.
    loss : str
        By default "squared" for numbers, "zero_one" for text or booleans, and "brier" for a column per class,
        in sorted order. With labels of 0 and 1 and a loss for classes, one number is the probability of 1.
    truth : array, optional
        The noiseless values, or the true probabilities. The result then has `bias2` and `noise`.
    x : array or data frame, optional
        The test rows' inputs, for segments only.
    groups : array or column name, optional
        Rows of one group are not independent.
    sample_weight : array or column name, optional
        It weighs every loss and score.
    scoring : str, scorer, list or dict, optional
        Scores as in scikit-learn. The first decides which model is best.
    noise : number, array or column name, optional
        The known noise variance, under squared error. The result then has `bias2` and `noise`.
    name : str, optional
        What the summary and the page call the result. By default it is the name of y.
    store : path or URL, optional
        A folder that keeps the result, with the predictions.
    overwrite : bool
        Discard what the store holds.

    Returns
    -------
    xarray.Dataset
        As from `decompose`, but without a training error. `sample_size` is 0 where it is unknown.

    Examples
    --------
    >>> result = biasvar.from_predictions([[1, 2, 3], [3, 4, 5]], [2, 3, 4])
    >>> round(result["expected_error"].item(), 9), round(result["variance"].item(), 9)
    (1.0, 2.0)
    """
    several = isinstance(predictions, Mapping | xr.Dataset)
    named = {str(key): own for key, own in predictions.items()} if several else {LONE: predictions}
    if not named:
        raise InputError("predictions is empty. Give at least one model's.")
    given = {key: _given(own, f"The predictions{f' of {key}' * several}") for key, own in named.items()}
    loss = loss or usual_loss([own.runs for own in given.values()], bool(output_names(y)))
    table = _table(
        x,
        y,
        loss_kind(loss, ORIGIN).of_classes,
        groups=groups,
        weights=sample_weight,
        noise=noise_column(noise),
    )
    study = {"name": table.response.name if name is None else name, "loss": loss}
    study |= {} if scoring is None else {"scoring": scoring}
    plan = plan_for(given, table, plain(study), runs, truth=truth, noise=noise, several=several)
    ds = run_plan(plan, store, Placement(workers=0), Silent(), overwrite=overwrite)
    warn_of_gaps(ds)
    return ds


def _table(x: Any, y: Any, labels: bool, **roles: Any) -> Table:
    """No row may be dropped, since the predictions are paired with the rows by position."""
    y = to_pandas(y)
    for role in (role for role, value in roles.items() if isinstance(value, str) and x is None):
        raise InputError(f"{role} names a column, but there is no x. Give a value for each row instead.")
    inputs = np.arange(float(length(y))) if x is None else x
    table = from_arrays(inputs, y, labels=labels, for_studies=True, missing="keep", drops_rows=False, **roles)
    if x is None:
        table = replace(table, columns=(POSITION,), named=False)
    return replace(table, row_names=index_of(y)) if table.row_names is None else table


def plan_for(
    given: dict[str, Given],
    table: Table,
    study: Document,
    runs: str,
    *,
    several: bool,
    truth: Any = None,
    noise: Any = None,
    origin: str = ORIGIN,
) -> Plan:
    """`study` has the name and the loss."""
    loss, first = loss_kind(study["loss"], origin), next(iter(given.values()))
    if any(own.sizes != first.sizes for own in given.values()):
        raise InputError("The models differ in their sample_size dimension. Give all of them the same sizes.")
    table = with_predictions(table, {name: own.runs for name, own in given.items()}, loss, truth)
    models = {name: {"predictions": name, "axes": own.axes} for name, own in given.items()}
    study = study | ({"models": models} if several else {"model": models[LONE]})
    study["data"] = {"runs": runs, "y": list(table.outputs) or table.response.name}
    study["grid"] = {"sample_size": first.sizes, "replicates": first.runs.values.shape[1]}
    if noise_column(noise) is None and not (noise is None or noise is False or is_number(noise)):
        raise InputError(
            "Nothing is fitted here, so noise must be known. Give its variance, or leave it out."
        )
    return Plan.of(with_usual_keep(study, table, noise, origin)[0], origin, table)


def _given(given: Any, title: str) -> Given:
    if not isinstance(given, xr.DataArray):
        return Given(Runs(title, _array(given, title)[None], [Predictions.key(0, {})], [""]), {}, [0])
    if not {"run", "row"} <= set(given.dims):
        raise InputError(f"{title} have the dimensions {given.dims}. Name two of them run and row.")
    last = [dim for dim in given.dims if dim in ("class", "output")]
    if "class" in given.coords and "class" in last and not given.indexes["class"].is_monotonic_increasing:
        given = given.sortby("class")
    axes = {str(dim): given[dim].values.tolist() for dim in given.dims if dim not in ("run", "row", *last)}
    for dim, values in axes.items():
        is_plain = all(isinstance(value, str) for value in values) or given[dim].dtype.kind in "iuf"
        if len(set(values)) < len(values) or not is_plain:
            raise InputError(
                f"{title} have the {dim} values {values}. Give distinct numbers, or distinct texts."
            )
    values = _array(given.transpose(*axes, "run", "row", *last).values, title)
    cells = [dict(zip(axes, own, strict=True)) for own in itertools.product(*axes.values())]
    places = [", ".join(f"{dim} = {value}" for dim, value in cell.items()) for cell in cells]
    keys = [Predictions.key(int(cell.pop("sample_size", 0)), cell) for cell in cells]
    names = [*map(str, given["run"].values)]
    runs = Runs(title, values.reshape(len(cells), *values.shape[len(axes) :]), keys, places, names)
    sizes = sorted(axes.pop("sample_size", [0]))
    return Given(runs, axes, sizes)


def _array(given: Any, title: str) -> np.ndarray[Any, Any]:
    if isinstance(given, list | tuple):
        shapes = [
            np.shape(run) if hasattr(run, "shape") else np.shape(np.array(run, object)) for run in given
        ]
        for run in (run for run, shape in enumerate(shapes) if shape != shapes[0]):
            raise InputError(
                f"{title}: run {run} has shape {shapes[run]}, but run 0 has {shapes[0]}. Every run must "
                "predict the same rows."
            )
    if np.ma.isMaskedArray(given):
        given = np.ma.filled(given.astype(float), np.nan)
    try:
        values = np.asarray(to_pandas(given))
    except ValueError:
        raise InputError(
            f"{title} have rows of different lengths. Give each a value for every class."
        ) from None
    if (
        values.dtype == object
        and not any(isinstance(own, str | bool) for own in values.flat)
        and is_numbers(values)
    ):
        return as_floats(values)
    return values
