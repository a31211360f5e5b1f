"""The training data of one replicate, and the closed forms without any replicates."""

from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import prepared, value_on_axis
from biasvar.data.table import input_names
from biasvar.errors import InputError
from biasvar.recorders.theory import CONDITIONS
from biasvar.report.names import number
from biasvar.runtime.threads import one_thread
from biasvar.settings.section import naming, suggest
from biasvar.study import result, stored
from biasvar.study.plan import experiments_of
from biasvar.study.study import StudyLike, objects_of, plan_of


def replay(
    ds: xr.Dataset,
    *,
    replicate: int,
    sample_size: int | None = None,
    study: StudyLike | None = None,
    fold: int | None = None,
    **vary: Any,
) -> xr.Dataset:
    """Draw one replicate's training data again.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.
    replicate : int
        Its number, from 0.
    sample_size, fold : int, optional
        Needed where the result has several.
    study : optional
        For a result that was made with Python objects: the study that holds them, or the `model` that
        `decompose` was given.
    **vary
        A value of each setting of the data under `[vary]`, by the name of its dimension.

    Returns
    -------
    xarray.Dataset
        `x` and `y` along `point`. For a table, `row` says which rows these are, and `test_rows` on which they
        were tested. A category is then its position among the sorted values, and a date its days since 1970.

    Examples
    --------
    >>> biasvar.replay(ds, replicate=3, sample_size=30)["y"].shape
    (30,)
    """
    ds = prepared(ds)
    cell = _data_cell(ds, vary | ({} if sample_size is None else {"sample_size": sample_size}))
    count = int(ds["n_replicates"].max())
    if replicate not in range(count):
        raise InputError(f"There is no replicate {replicate}. Choose from 0 to {count - 1}.")
    document = stored.with_objects_of(stored.study_of(ds), objects_of(study))
    table, replicates = stored.table_of(ds), range(int(replicate), int(replicate) + 1)
    with naming("the stored study"):
        settings, experiments = experiments_of(document)
        place = {axis.dim: axis.coordinate.tolist().index(cell[axis.dim]) for axis in settings.vary_axes}
        experiment = next(own for own in experiments if place.items() <= own.place.items())
        if not settings.data.trains:
            raise InputError("These predictions were made elsewhere, so there is no training set to replay.")
        # The data do not depend on the model, which may be a Python object that is not at hand.
        sources = experiment.settings.data.sources(
            experiment.settings.test, settings.seed, settings.loss, table
        )
        source = sources[_fold(fold, len(sources))].with_shares(
            settings.grid.shares, rounds_up=settings.grid.economize
        )
        sample = source.sample(cell["sample_size"], replicates)
    if sample.raw is not None:
        raise InputError("This generator's inputs are no table, so a Dataset cannot hold them.")
    x, names = sample.x[0], table.names if table else input_names(sample.x.shape[2])
    inputs = (
        xr.DataArray(x[:, 0], dims="point")
        if len(names) == 1
        else xr.DataArray(x, {"input": names}, ("point", "input"))
    )
    found = xr.Dataset(
        {
            "x": inputs.assign_attrs(long_name="training inputs"),
            "y": (("point", "output")[: sample.y.ndim - 1], sample.y[0], {"long_name": "training labels"}),
        },
        {"replicate": replicate} | cell,
    )
    if table and sample.rows is not None and source.holdout.rows is not None:
        rows = sample.rows[0]
        if source.classes:
            found["y"] = found["y"].copy(data=np.unique(table.y)[sample.y[0].astype(int)])
        found = found.assign_coords(output=list(table.outputs)) if table.outputs else found
        found = found.assign_coords(row=("point", rows, {"long_name": "row of the table"}))
        found["test_rows"] = (
            "test_point",
            np.sort(source.holdout.rows),
            {"long_name": "rows on which it is tested"},
        )
    return found


def _data_cell(ds: xr.Dataset, given: dict[str, Any]) -> dict[str, Any]:
    """A value of each dimension that the data may depend on."""
    settings = stored.settings_of(ds)
    axes = {"sample_size": settings.grid.sample_size} | {
        axis.dim: axis.coordinate.tolist() for axis in settings.vary_axes
    }
    if unknown := sorted(given.keys() - axes.keys()):
        raise InputError(
            f"{unknown[0]} is not a dimension that the data depend on. {suggest(unknown[0], axes)}"
        )
    cell = {}
    for name, axis in axes.items():
        present = ds[name].values.ravel().tolist() if name in ds.coords else axis
        if name not in given and len(present) > 1 and not name.startswith("model_"):
            raise InputError(f"Say which {name} to replay. {suggest('', map(number, present))}")
        cell[name] = value_on_axis(name, axis, given.get(name, present[0]))
    return cell


def _fold(fold: int | None, count: int) -> int:
    if fold is None and count > 1:
        raise InputError(f"Say which fold to replay. Choose from 0 to {count - 1}.")
    if fold is not None and fold not in range(count):
        raise InputError(f"There is no fold {fold}. Choose from 0 to {count - 1}.")
    return int(fold or 0)


def theory(study: StudyLike) -> xr.Dataset:
    """Give bias² and variance in closed form, without simulation.

    Parameters
    ----------
    study : path, dict or Study
        One for which there is a closed form, such as ridge on fixed inputs.

    Returns
    -------
    xarray.Dataset
        `theory_bias2`, `theory_variance` and `noise` over the study's grid.

    Examples
    --------
    >>> study = {
    ...     "data": {
    ...         "target": "sin(2*pi*x)",
    ...         "inputs": {"kind": "grid", "low": 0, "high": 1},
    ...         "noise": {"kind": "gaussian", "sd": 0.3},
    ...     },
    ...     "grid": {"degree": [1, 3, 9], "sample_size": 20, "replicates": 100},
    ... }
    >>> int(biasvar.theory(study)["theory_variance"].idxmax("degree").item())
    9
    """
    plan = plan_of(study)
    with naming(plan.origin), one_thread():
        ds = result.closed_forms(plan)
    if "theory_bias2" not in ds:
        raise InputError(f"{plan.origin} has no closed form. {CONDITIONS}")
    return ds
