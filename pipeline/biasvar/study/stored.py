"""From a result back to the study and the table that made it."""

import json
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from biasvar.data.raw import Raw
from biasvar.data.table import PER_ROW, Column, Predictions, Table
from biasvar.errors import InputError
from biasvar.formats import current_study
from biasvar.settings.document import Document
from biasvar.settings.objects import object_names, with_objects
from biasvar.settings.section import naming, validate
from biasvar.study.experiment import Experiment
from biasvar.study.names import COORDINATES
from biasvar.study.plan import experiments_of
from biasvar.study.schema import Settings

_OF_ROWS = PER_ROW | {
    "y": "labels of the table",
    "sorted_groups": "group of each row, numbered in the order of the groups' names",
    "places": "position of each row in the user's data",
    "row_names": "the user's name for each row",
}


def study_of(ds: xr.Dataset) -> Document:
    if "study" not in ds.attrs:
        raise InputError("This Dataset has no `study` attribute. Pass one from biasvar.run or biasvar.load.")
    return current_study(json.loads(ds.attrs["study"]), ds.attrs.get("format_version"))


def settings_of(ds: xr.Dataset) -> Settings:
    """They describe the result. Python objects in them are names only."""
    if "study" not in ds.attrs:
        study_of(ds)
    return _settings(ds.attrs["study"])


@lru_cache(maxsize=16)
def _settings(text: str) -> Settings:
    with naming("the stored study"):
        return validate(Settings, json.loads(text))


def with_objects_of(stored: Document, objects: Document | None) -> Document:
    """The stored study, with the Python objects that it names taken from the dump of one that has them."""
    if objects is None:
        return stored
    if "model" in stored and "models" in objects:
        # One model's part of a joint result, or a lone model that others have joined since.
        models = objects["models"]
        alike = [
            name for name in models if set(object_names(stored["model"])) <= set(object_names(models[name]))
        ]
        alike.sort(key=lambda name: not stored["name"].endswith(f": {name}"))
        objects = objects | {"model": models[alike[0]] if alike else None}
    return dict(with_objects(stored, objects))


def experiment_at(cell: xr.Dataset, objects: Document | None) -> Experiment:
    """The experiment of a Dataset's one selected cell, with each axis cut down to that cell's value."""
    with naming("the stored study"):
        settings, experiments = experiments_of(with_objects_of(study_of(cell), objects), table_of(cell))

    def position(dim: str, values: list[Any]) -> int:
        if dim not in cell.variables:
            raise InputError(f"Fits are computed again from the cell's {dim}. Select it without drop=True.")
        return values.index(cell[dim].item())

    place = {axis.dim: position(axis.dim, axis.coordinate.tolist()) for axis in settings.vary_axes}
    position("sample_size", settings.grid.sample_size)
    contender = settings.contenders[0]
    if settings.models:
        contender = settings.contenders[position("model", list(settings.models))]
        lengths = [len(axis.values) for axis in contender.axes]
        own = np.unravel_index(position("candidate", contender.candidates()), lengths) if lengths else ()
        place |= {axis.dim: int(i) for axis, i in zip(contender.axes, own, strict=True)}
    else:
        place |= {axis.dim: position(axis.dim, axis.coordinate.tolist()) for axis in contender.axes}
    found = next(
        own for own in experiments if own.name == contender.name and own.place.items() <= place.items()
    )
    return replace(
        found, axes=tuple(replace(axis, values=(axis.values[place[axis.dim]],)) for axis in found.axes)
    )


def with_table(ds: xr.Dataset, table: Table) -> xr.Dataset:
    """The table's numbers as variables, and what they stand for in an attribute."""
    names = {"input": ("input", np.array(table.names, object), {"long_name": COORDINATES["input"]})}
    arrays = {
        "table_x": xr.DataArray(table.x, names, ("row", "input"), attrs={"long_name": "inputs of the table"})
    }
    for name, meaning in _OF_ROWS.items():
        if (values := getattr(table, name)) is not None:
            dims = ("row", "table_fold" if name == "splits" else "table_output")[: values.ndim]
            arrays[f"table_{name}"] = xr.DataArray(values, dims=dims, attrs={"long_name": meaning})
    for number, (name, own) in enumerate(table.predictions.items()):
        dims = (f"table_cell_{number}", "table_run", "row", f"table_output_{number}")
        attrs = {"long_name": f"predictions of {name}"}
        arrays[f"table_predictions_{number}"] = xr.DataArray(own.values, dims=dims, attrs=attrs)
    record = {"columns": [*map(asdict, table.columns)], "response": asdict(table.response)}
    record |= {name: getattr(table, name) for name in ("named", "from_frame", "dropped")}
    further: dict[str, Any] = {
        "outputs": table.outputs,
        "given": table.given,
        "raw": table.raw and [table.raw.digest, table.raw.description],
        "predictions": {name: own.cells for name, own in table.predictions.items()},
    }
    record |= {name: value for name, value in further.items() if value}
    return ds.assign(arrays).assign_attrs(table=json.dumps(record, ensure_ascii=False))


def table_of(ds: xr.Dataset) -> Table | None:
    if "table_x" not in ds:
        return None
    # Stores of formats 1 and 2 hold plain numbers, and have no such record.
    plain = {"columns": [{"name": str(name)} for name in np.ravel(ds["input"])], "response": {"name": "y"}}
    record: dict[str, Any] = json.loads(ds.attrs["table"]) if "table" in ds.attrs else plain
    record |= {name: ds[f"table_{name}"].values for name in _OF_ROWS if f"table_{name}" in ds}

    def predictions(number: int, cells: list[str]) -> Predictions:
        values = ds[f"table_predictions_{number}"].values
        return Predictions(values.reshape(len(cells), ds.sizes["table_run"], ds.sizes["row"], -1), cells)

    by_model = enumerate(record.pop("predictions", {}).items())
    return Table(
        columns=tuple(Column(**column) for column in record.pop("columns")),
        response=Column(**record.pop("response")),
        # `squeeze` takes the dimension from a table of one input.
        x=ds["table_x"].values.reshape(ds.sizes["row"], -1),
        outputs=tuple(record.pop("outputs", ())),
        raw=Raw(*record.pop("raw")) if "raw" in record else None,
        predictions={name: predictions(number, cells) for number, (name, cells) in by_model},
        **record,
    )
