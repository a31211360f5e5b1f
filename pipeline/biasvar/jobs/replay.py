"""The training data of one replicate, and the closed forms without any replicates."""

from typing import Any

import xarray as xr

from biasvar.analysis.cells import prepared
from biasvar.data.observations import input_names
from biasvar.errors import InputError
from biasvar.runtime.tasks import one_thread
from biasvar.settings.section import naming, suggest
from biasvar.store import dataset, rebuild
from biasvar.study.closed_forms import CONDITIONS
from biasvar.study.study import StudyLike, plan_of
from biasvar.study.vary import dimension_name


def replay(
    ds: xr.Dataset,
    *,
    replicate: int,
    sample_size: int | None = None,
    study: StudyLike | None = None,
    **vary: float,
) -> xr.Dataset:
    """That replicate's `x` and `y`. Name the sample size and `[vary]` values, where there are several.

    Results made with a Python target need the `study` that contains it.
    """
    ds, document = prepared(ds), rebuild.study_of(ds)
    axes = {"sample_size": document["grid"]["sample_size"]} | {
        dimension_name(k): v for k, v in document["vary"].items()
    }
    given = vary | ({} if sample_size is None else {"sample_size": sample_size})
    for name in given.keys() - axes.keys():
        raise InputError(f"{name} is not a dimension that the data depend on. {suggest(name, axes)}")
    cell = {}
    for name, axis in axes.items():
        present = ds[name].values.ravel().tolist() if name in ds.coords else axis
        if name not in given and len(present) > 1 and not name.startswith("model_"):
            raise InputError(
                f"Say which {name} to replay. {suggest('', (f'{value:g}' for value in present))}"
            )
        cell[name] = rebuild.value_on_axis(name, axis, given.get(name, present[0]))
    count = int(ds["n_replicates"].max())
    if replicate not in range(count):
        raise InputError(f"There is no replicate {replicate}. Choose from 0 to {count - 1}.")
    if study is not None:
        document = rebuild.with_objects(document, plan_of(study))
    # The data do not depend on the model, which may be a Python object that is not at hand.
    data_only: dict[str, Any] = document | {"model": {}, "grid": document["grid"] | {"degree": 0, "lam": 0}}
    table = rebuild.table_of(ds)
    experiment = rebuild.experiment_at(
        data_only, table, {k: v for k, v in cell.items() if not k.startswith("model_")}
    )
    sample = experiment.source.sample(cell["sample_size"], range(int(replicate), int(replicate) + 1))
    x, names = sample.x[0], list(table.names) if table else input_names(sample.x.shape[2])
    inputs = (
        xr.DataArray(x[:, 0], dims="point")
        if len(names) == 1
        else xr.DataArray(x, {"input": names}, ("point", "input"))
    )
    return xr.Dataset(
        {
            "x": inputs.assign_attrs(long_name="training inputs"),
            "y": ("point", sample.y[0], {"long_name": "training labels"}),
        },
        {"replicate": replicate} | cell,
    )


def theory(study: StudyLike) -> xr.Dataset:
    """`theory_bias2`, `theory_variance` and `noise` over the study's grid, without simulation."""
    plan = plan_of(study)
    with naming(plan.origin), one_thread():
        ds = dataset.closed_forms(plan)
    if "theory_bias2" not in ds:
        raise InputError(f"{plan.origin} has no closed form. {CONDITIONS}")
    return ds
