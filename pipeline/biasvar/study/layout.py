"""Laying the units' arrays out along the grid of a result."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from biasvar.arrays import Index
from biasvar.models.contender import Contender
from biasvar.settings.axes import Axis
from biasvar.study.names import COORDINATES
from biasvar.study.plan import Unit
from biasvar.study.schema import Settings

_PADDING: dict[str, Any] = {"f": np.nan, "O": ""}


class Layout:
    """It collects arrays with all models' cells along one axis. What no unit fills is NaN, or empty."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._contenders = settings, {own.name: own for own in settings.contenders}
        ends = np.cumsum([0, *(own.cells for own in settings.contenders)]).tolist()
        self._first_cell = dict(zip(self._contenders, ends, strict=False))
        self._shape = (
            ends[-1],
            len(settings.grid.sample_size),
            *(len(axis.values) for axis in settings.vary_axes),
        )
        self._arrays: dict[str, tuple[tuple[str, ...], NDArray[Any]]] = {}

    def put(self, unit: Unit, name: str, dims: tuple[str, ...], values: NDArray[Any]) -> None:
        """`values` are (row, column, *dims). A unit may have fewer terms than another."""
        own = values.shape[2:]
        if name not in self._arrays:
            self._arrays[name] = (
                dims,
                np.full((*self._shape, *own), _PADDING.get(values.dtype.kind, 0), values.dtype),
            )
        array = self._arrays[name][1]
        if any(np.greater(own, array.shape[len(self._shape) :])):
            more = [
                (0, max(0, new - old)) for new, old in zip((*self._shape, *own), array.shape, strict=True)
            ]
            padding = np.array(_PADDING[values.dtype.kind], values.dtype)  # Or "" becomes NumPy's own text.
            array = np.pad(array, more, constant_values=padding)
            self._arrays[name] = dims, array
        size = self._settings.grid.sample_size.index(unit.sample_size)
        varied = [unit.experiment.place[axis.dim] for axis in self._settings.vary_axes]
        where: tuple[Any, ...] = (self._cells(unit), size, *varied, *map(slice, own))
        array[where] = values

    def _cells(self, unit: Unit) -> Index:
        """(row, column)"""
        contender = self._contenders[unit.experiment.name]
        own = contender.cells_of(unit.experiment.place, unit.workload.subject.setup.axes)
        return own + int(self._first_cell[contender.name])

    def dataset(self) -> xr.Dataset:
        settings = self._settings
        outer = ("sample_size", *(axis.dim for axis in settings.vary_axes))
        ds = xr.Dataset(
            {name: (("candidate", *outer, *dims), array) for name, (dims, array) in self._arrays.items()}
        )
        ds = ds.assign_coords({axis.dim: _coordinate(axis) for axis in settings.vary_axes})
        ds.coords["sample_size"] = (
            "sample_size",
            settings.grid.sample_size,
            {"long_name": COORDINATES["sample_size"]},
        )
        if settings.models is None:
            return on_own_axes(ds, settings.contenders[0])
        labels = {
            "candidate": [label for own in settings.contenders for label in own.candidates()],
            "model": [own.name for own in settings.contenders for _ in range(own.cells)],
        }
        return ds.assign_coords(
            {
                name: ("candidate", np.array(texts, object), {"long_name": COORDINATES[name]})
                for name, texts in labels.items()
            }
        )


def on_own_axes(ds: xr.Dataset, contender: Contender) -> xr.Dataset:
    """Unfold `candidate`, which holds this model's cells in order and has no coordinate, into its axes."""
    dims, lengths = [axis.dim for axis in contender.axes], [len(axis.values) for axis in contender.axes]

    def unfolded(variable: xr.Variable) -> xr.Variable:
        if "candidate" not in variable.dims:
            return variable
        flat = variable.transpose("candidate", ...)
        return xr.Variable(
            (*dims, *flat.dims[1:]), flat.values.reshape((*lengths, *flat.shape[1:])), flat.attrs
        )

    own = {axis.dim: _coordinate(axis) for axis in contender.axes}
    return xr.Dataset(
        {name: unfolded(ds.variables[name]) for name in ds.data_vars},
        own | {name: unfolded(ds.variables[name]) for name in ds.coords},
        ds.attrs,
    )


def _coordinate(axis: Axis) -> tuple[Any, ...]:
    return (
        axis.dim,
        axis.coordinate,
        {"long_name": "penalty strength" if axis.dim == "lam" and axis.key == "lam" else axis.key},
    )


def with_model_labels(ds: xr.Dataset, settings: Settings) -> xr.Dataset:
    """Make `n_params` and `term_name` coordinates, along only the dimensions that they depend on."""
    joint = settings.models is not None
    if "n_params" in ds.variables:
        home = "candidate" if joint else settings.contenders[0].model.grows_along
        counts = ds.variables["n_params"]
        if home in ds.dims:
            counts = counts.set_dims({home: ds.sizes[home], **counts.sizes})  # type: ignore[no-untyped-call]
        counts = _without_idle_dims(counts, keep=home)
        known = counts.notnull().values
        ds = ds.drop_vars("n_params")
        if known.any():
            counts = counts.astype(int) if known.all() and not joint else counts
            ds = ds.assign_coords(
                n_params=(counts.dims, counts.values, {"long_name": COORDINATES["n_params"]})
            )
    if "term_name" in ds.variables:
        # The largest sample size has the most terms, if their number depends on it.
        names = ds.variables["term_name"].isel(sample_size=-1, missing_dims="ignore")
        names = _without_idle_dims(names, keep="term", also="candidate")
        ds = ds.drop_vars("term_name").assign_coords(
            term_name=(names.dims, names.values, {"long_name": "name of the term"})
        )
    return ds


def _without_idle_dims(values: xr.Variable, keep: str, also: str = "") -> xr.Variable:
    for dim in values.dims:
        first = values.isel({dim: 0})
        if dim not in (keep, also) and ((first == values) | (first.isnull() & values.isnull())).values.all():
            values = first
    return values
