"""From a Dataset back to the study that made it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from biasvar.errors import InputError
from biasvar.settings.document import Document, assign, flatten
from biasvar.settings.section import suggest
from biasvar.study.experiment import Experiment, Table
from biasvar.study.plan import Plan
from biasvar.study.vary import dimension_name


def study_of(ds: xr.Dataset) -> Document:
    if "study" not in ds.attrs:
        raise InputError("This Dataset has no `study` attribute. Pass one from biasvar.run or biasvar.load.")
    return dict(json.loads(ds.attrs["study"]))


def table_of(ds: xr.Dataset) -> Table | None:
    if "table_x" not in ds:
        return None
    return Table(tuple(map(str, ds["input"].values)), ds["table_x"].values, ds["table_y"].values)


def with_objects(stored: Document, plan: Plan) -> Document:
    """The stored study, with the Python objects that it names taken from a study that has them."""
    own = flatten(plan.settings.model_dump())
    for key in flatten(stored).keys() & own.keys():
        if key.endswith(".held"):
            stored = assign(stored, key, own[key])
    return stored


def replan(stored: Document, plan: Plan) -> Plan:
    return Plan.of(with_objects(stored, plan), plan.origin, Path(), plan.table)


def value_on_axis(name: str, axis: list[Any], wanted: float) -> Any:
    """The axis value that was meant, allowing for the rounding of what `show` prints."""
    nearest = min(axis, key=lambda value: abs(value - wanted))
    if not np.isclose(nearest, wanted, rtol=0 if isinstance(nearest, int) else 5e-3, atol=0):
        raise InputError(
            f"{name} = {wanted:g} is not in this study. {suggest('', (f'{value:g}' for value in axis))}"
        )
    return nearest


def experiment_at(document: Document, table: Table | None, cell: dict[str, Any]) -> Experiment:
    """The experiment cut down to one sample size and `[vary]` point, and to the degree and λ if given."""
    keys = {dimension_name(key): key for key in document["vary"]}
    keys |= {name: f"grid.{name}" for name in ("degree", "lam", "sample_size")}
    narrowed = document | {"vary": {}, "keep": {"replicates": 1}}
    for name, value in cell.items():
        narrowed = assign(narrowed, keys[name], value)
    return Plan.of(narrowed, "the stored study", Path(), table).experiments[0]
