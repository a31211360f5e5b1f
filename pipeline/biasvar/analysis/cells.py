"""The grid of a result: its dimensions, its main variables, and names for its cells."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from biasvar.arrays import Index
from biasvar.errors import InputError
from biasvar.models.contender import Contender
from biasvar.recorders.errors import ROUNDING
from biasvar.settings.axes import Axis, as_text, is_number
from biasvar.settings.objects import hold
from biasvar.settings.section import suggest
from biasvar.stats.losses import SQUARED
from biasvar.stats.losses.loss import Loss
from biasvar.stats.uncertainty import Sampling
from biasvar.study.schema import Settings
from biasvar.study.stored import settings_of

_NEEDED = ("expected_error", "expected_error_sem", "variance", "heavy_tail", "n_failed")


Z = 1.96
"""Standard errors to each side of an even 95% interval."""

Cell = dict[str, Any]
"""A value for each of some dimensions."""


class Estimate(NamedTuple):
    value: float
    se: float | None
    low: float
    high: float

    @classmethod
    def even(cls, value: float, se: float) -> "Estimate":
        return cls(value, se, value - Z * se, value + Z * se)


def prepared(ds: xr.Dataset) -> xr.Dataset:
    """A user's Dataset, which may be lazy or selected from, in memory and with ascending numeric axes."""
    if lacking := [name for name in _NEEDED if name not in ds.variables]:
        raise InputError(
            f"This Dataset lacks {lacking[0]}. "
            "Pass a result of biasvar.run or biasvar.load with all its variables."
        )
    if not ds["expected_error"].size:
        raise InputError("This selection holds no cell. Select values that the grid has.")
    unordered = [
        dim for dim in grid_dims(ds) if is_numeric(ds, dim) and not ds.indexes[dim].is_monotonic_increasing
    ]
    return (ds.sortby(unordered) if unordered else ds).compute()


def with_sample_size(ds: xr.Dataset) -> xr.Dataset:
    """The sample size as a dimension again, where a user has selected one."""
    if "sample_size" in ds.dims or "sample_size" not in ds.coords:
        return ds
    of_cells = [name for name in ds if not str(name).startswith(("table_", "row_", "curve_truth"))]
    return ds.assign({name: ds[name].expand_dims("sample_size") for name in of_cells})


def is_numeric(ds: xr.Dataset, dim: str) -> bool:
    return ds[dim].dtype.kind in "iuf"


def axes_of(ds: xr.Dataset) -> dict[str, Axis]:
    """The model's axes and those of [vary], by dimension.

    A result of several models has `candidate` instead.
    """
    if "study" not in ds.attrs:
        return {}
    settings: Settings = settings_of(ds)
    own = () if settings.models else settings.contenders[0].axes
    return {axis.dim: axis for axis in (*own, *settings.vary_axes)}


def model_dims(ds: xr.Dataset) -> list[str]:
    """The dimensions of the model's own axes, or `candidate`."""
    if "study" not in ds.attrs:
        return [dim for dim in grid_dims(ds) if dim in ("degree", "lam", "candidate")]
    others = {"sample_size", *(axis.dim for axis in settings_of(ds).vary_axes)}
    return [dim for dim in grid_dims(ds) if dim not in others]


def choice_dims(ds: xr.Dataset) -> list[str]:
    """What a user can choose: those, and the model's settings under [vary]. The data are not a choice."""
    varied = {dim for dim, axis in axes_of(ds).items() if axis.key.startswith("model.")}
    return [dim for dim in grid_dims(ds) if dim in varied or dim in model_dims(ds)]


def loss_of(ds: xr.Dataset) -> Loss:
    return settings_of(ds).loss if "study" in ds.attrs else SQUARED


def parts_of(ds: xr.Dataset) -> list[str]:
    """The variables that add up to the expected error."""
    return [name for name in (bias_name(ds), "variance", "noise") if name in ds]


def statistics_of(ds: xr.Dataset) -> list[str]:
    """The names of the user's own."""
    return ds["statistic_name"].values.tolist() if "statistic_name" in ds.dims else []


def model_of(cell: xr.Dataset | xr.DataArray, ds: xr.Dataset) -> Contender:
    """For a selection from a result, which holds one model."""
    name = cell["model"].item() if "model" in cell.coords else None
    return next(contender for contender in settings_of(ds).contenders if contender.name == name)


def is_constant(ds: xr.Dataset, cell: Mapping[str, Any]) -> bool:
    """Whether the model has no parameter but its intercept at these values of the choices."""
    if "n_params" not in ds.coords or "study" not in ds.attrs:
        return False
    own = ds["n_failed"].sel(cell)
    return (
        model_of(own, ds).model.constant and "n_params" in own.coords and bool((own["n_params"] == 1).all())
    )


def interval_of(ds: xr.Dataset, name: str) -> tuple[xr.DataArray, xr.DataArray] | None:
    """The 95% interval. An older store, or a variable with only a SEM, gets one that is even."""
    if f"{name}_low" in ds:
        return ds[f"{name}_low"], ds[f"{name}_high"]
    error = error_of(ds, name)
    return None if error is None else (ds[name] - Z * error, ds[name] + Z * error)


def estimate_of(cell: xr.Dataset, name: str) -> Estimate:
    value, error, ends = cell[name].item(), error_of(cell, name), interval_of(cell, name)
    if error is None or ends is None:
        return Estimate(value, None, value, value)
    return Estimate(value, error.item(), ends[0].item(), ends[1].item())


def error_of(ds: xr.Dataset, name: str) -> xr.DataArray | None:
    """The standard error that people should see: the population's if there is one, else the SEM."""
    return ds.get(f"{name}_se", ds.get(f"{name}_sem"))


def grid_dims(ds: xr.Dataset) -> list[str]:
    return [str(dim) for dim in ds["expected_error"].dims]


def loss_name(ds: xr.Dataset) -> str:
    """The error that is kept for each replicate and has no avoidable noise in it."""
    return "risk" if "risk" in ds else "test_error"


def bias_name(ds: xr.Dataset) -> str:
    return "bias2" if "bias2" in ds else "bias2_plus_noise"


def kept(ds: xr.Dataset, variable: str | None = None) -> xr.DataArray:
    """The values of single replicates."""
    name = f"replicate_{variable or loss_name(ds)}"
    if name not in ds:
        present = (str(v).removeprefix("replicate_") for v in ds if str(v).startswith("replicate_"))
        raise InputError(
            f"This result keeps no single replicates of {variable}. {suggest(variable, present)}"
        )
    if "replicate" not in ds.dims:
        raise InputError("This needs the replicate dimension. Select cells, and leave the replicates in.")
    return ds[name]


def independent(ds: xr.Dataset, variable: str | None = None) -> xr.DataArray:
    """The same, with each pair of disjoint replicates as one value."""
    values = kept(ds, variable)
    if not sampling_of(ds).paired:
        return values
    pairs = values.sizes["replicate"] // 2
    first, second = (
        values.isel(replicate=slice(start, 2 * pairs, 2)).drop_vars("replicate") for start in (0, 1)
    )
    return ((first + second) / 2).assign_coords(replicate=np.arange(pairs))


def has_one_pair(ds: xr.Dataset) -> bool:
    """In each fold, so that the SEMs come from the folds."""
    return sampling_of(ds).paired and ds.sizes.get("replicate") == 2 and int(ds["n_replicates"].max()) == 2


def can_be_paired(ds: xr.Dataset) -> bool:
    """Whether enough replicates are kept to set cells against each other."""
    return kept(ds).sizes["replicate"] >= (4 if sampling_of(ds).paired else 2) or has_one_pair(ds)


def sampling_of(ds: xr.Dataset) -> Sampling:
    """Stores of formats 1 and 2 do not say, and their errors cover the replicates alone."""
    return Sampling(**json.loads(ds.attrs["sampling"])) if "sampling" in ds.attrs else Sampling(0)


def block_weights(ds: xr.Dataset) -> Any:
    return ds.get("block_weight", ds["block_size"]).values


def rounding(ds: xr.Dataset) -> float:
    """Errors that differ by less than this differ by rounding alone.

    A fit may lose many digits of the labels' spread, but few of a constant that is added to them all.
    """
    mean_square = ds.attrs.get("label_mean_square", 0)
    variance = ds.attrs.get("label_variance", ds["table_y"].var() if "table_y" in ds else mean_square)
    return float(ROUNDING * (variance + 1e-6 * mean_square)) or 1e-100


def require_dim(ds: xr.Dataset, dim: str) -> None:
    if dim not in grid_dims(ds):
        raise InputError(
            f"This needs the dimension {dim}, but the result has {', '.join(grid_dims(ds)) or 'none'}."
        )


def select(ds: xr.Dataset, wanted: Mapping[str, Sequence[Any]]) -> xr.Dataset:
    """Keep some values of some dimensions. The dimensions stay."""
    for dim, values in wanted.items():
        require_dim(ds, dim)
        axis = ds[dim].values.tolist()
        ds = ds.isel({dim: sorted({axis.index(value_on_axis(dim, axis, value)) for value in values})})
    return ds


def value_on_axis(name: str, axis: list[Any], wanted: Any) -> Any:
    """The axis value that was meant, as itself or as text, allowing for the rounding of what `show`
    prints."""
    wanted = wanted.item() if isinstance(wanted, np.generic | xr.DataArray) else wanted
    if not all(map(is_number, axis)):
        text = as_text(hold(wanted))
        if found := [own for own in axis if own == text] or [
            own for own in axis if own.lower() == text.lower()
        ]:
            return found[0]
        raise InputError(f"{name} = {text} is not in this study. {suggest(text, axis)}")
    with suppress(TypeError, ValueError):
        nearest = min(axis, key=lambda value: abs(value - float(wanted)))
        if np.isclose(nearest, float(wanted), rtol=0 if isinstance(nearest, int) else 5e-3, atol=0):
            return nearest
    shown = f"{wanted:g}" if is_number(wanted) else wanted
    raise InputError(
        f"{name} = {shown} is not in this study. {suggest('', (f'{value:g}' for value in axis))}"
    )


def slices(ds: xr.Dataset, dims: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Every combination of the values of some dimensions."""
    for values in itertools.product(*(ds[dim].values.tolist() for dim in dims)):
        yield dict(zip(dims, values, strict=True))


def spaced(count: int, most: int) -> Index:
    """All of `count` positions, or `most` of them from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def excess_parameters(ds: xr.Dataset) -> xr.DataArray | None:
    """p − m. With groups the sample size counts those, and says nothing of the number of rows."""
    if {"n_params", "sample_size"} <= set(ds.coords) and "table_groups" not in ds:
        return ds["n_params"] - ds["sample_size"]
    return None
