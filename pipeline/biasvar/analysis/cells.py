"""The grid of a result: its dimensions, its main variables, and names for its cells."""

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from biasvar.arrays import Index
from biasvar.errors import InputError
from biasvar.recorders.kinds import LOSSES
from biasvar.recorders.loss import ROUNDING, Loss
from biasvar.recorders.uncertainty import Sampling
from biasvar.settings.axes import Axis, as_text, is_number
from biasvar.settings.objects import hold
from biasvar.settings.section import suggest
from biasvar.study.schema import Settings
from biasvar.study.stored import settings_of
from biasvar.terminal import as_typed

_NEEDED = ("expected_error", "expected_error_sem", "variance", "heavy_tail", "n_failed")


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


def loss_of(ds: xr.Dataset) -> type[Loss]:
    return LOSSES[settings_of(ds).loss.kind if "study" in ds.attrs else "squared"]


def part_names(ds: xr.Dataset) -> dict[str, str]:
    """The variables that add up to the expected error, with what they are called under the result's loss."""
    words = loss_of(ds).words
    names = {
        "bias2": words.bias,
        "bias2_plus_noise": words.bias_plus_noise,
        "variance": words.variance,
        "noise": "noise",
    }
    return {name: word for name, word in names.items() if name in ds}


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


def median_label(ds: xr.Dataset) -> str:
    """A median covers only the kept replicates, and says so where those are not all."""
    count, name = ds.sizes["replicate"], f"median {loss_name(ds).replace('_', ' ')}"
    return name if count == ds["n_replicates"].max() else f"{name} of the first {count:,} replicates"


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


def sampling_of(ds: xr.Dataset) -> Sampling:
    """Stores of formats 1 and 2 do not say, and their errors cover the replicates alone."""
    return Sampling(**json.loads(ds.attrs["sampling"])) if "sampling" in ds.attrs else Sampling(0)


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


def label(ds: xr.Dataset, dim: str) -> str:
    """A dimension's name in a sentence or a table."""
    axis = axes_of(ds).get(dim)
    if axis and axis.mapped:
        return axis.label
    return {"lam": "λ", "sample_size": "sample size"}.get(dim) or (axis.key if axis else dim)


def number(value: Any) -> str:
    return str(value) if isinstance(value, int | np.integer | str) else f"{value:.3g}"


def rounded(value: float) -> str:
    """To three digits, and without an exponent where that is short."""
    return f"{float(f'{value:.3g}'):.6g}"


def with_error(value: float, error: float) -> str:
    """Both rounded to the second digit of the error. An error of rounding alone is shown as 0."""
    if not np.isfinite(value):
        return "failed"
    if not 1e-12 * abs(value) < error < np.inf:
        return f"{value:.6g} ± {0 if np.isfinite(error) else '∞'}"
    place = math.floor(math.log10(float(f"{error:.1e}"))) - 1
    if -7 <= place <= 4 and abs(value) < 1e7:
        return " ± ".join(f"{round(own, -place) + 0.0:.{max(0, -place)}f}" for own in (value, error))
    digits = math.floor(math.log10(abs(value))) - place if value else 0
    return f"{value:.{int(np.clip(digits, 1, 12))}e} ± {error:.1e}"


def describe(ds: xr.Dataset, cell: Mapping[str, Any]) -> str:
    return ", ".join(
        value if dim == "candidate" else f"{label(ds, dim)} {number(value)}" for dim, value in cell.items()
    )


def listed(names: list[str], most: int, total: int | None = None) -> str:
    """Semicolons part the names, which may hold commas. They may be only the first of a `total`."""
    left_out = (total or len(names)) - most
    return "; ".join(names[:most]) + (f"; and {left_out:,} more" if left_out > 0 else "")


def spaced(count: int, most: int) -> Index:
    """All of `count` positions, or `most` of them from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def every_cell() -> str:
    """What gives the table of all cells."""
    return as_typed("`biasvar.to_frame`", "`show --csv`")


def name_cells(ds: xr.Dataset, mask: xr.DataArray, most: int = 12) -> list[str]:
    """Short phrases that together name every marked cell: values that go together are joined into runs."""
    dims = [dim for dim in map(str, mask.dims) if ds.sizes[dim] > 1] or [str(dim) for dim in mask.dims]
    marked = mask.any([dim for dim in mask.dims if dim not in dims]).values
    blocks: list[tuple[tuple[int, ...], ...]] = [
        tuple((int(i),) for i in index) for index in np.argwhere(marked)
    ]
    for axis in range(len(dims)):
        joined: defaultdict[tuple[tuple[int, ...], ...], tuple[int, ...]] = defaultdict(tuple)
        for block in blocks:
            joined[block[:axis] + block[axis + 1 :]] += block[axis]
        blocks = [(*rest[:axis], tuple(sorted(own)), *rest[axis:]) for rest, own in joined.items()]
    phrases = [
        "; ".join(
            f"{label(ds, dim)} {_runs(ds[dim].values, own)}" for dim, own in zip(dims, block, strict=True)
        )
        for block in blocks[:most]
    ]
    return phrases + [f"and {len(blocks) - most} more groups; {every_cell()} lists every cell"] * (
        len(blocks) > most
    )


def _runs(axis: np.ndarray[Any, Any], indices: tuple[int, ...]) -> str:
    runs = [
        [i for _, i in run]
        for _, run in itertools.groupby(enumerate(indices), lambda pair: pair[1] - pair[0])
    ]
    if axis.dtype.kind not in "iuf":
        return ", ".join(str(axis[i]) for i in indices[:6]) + f" and {len(indices) - 6} more" * (
            len(indices) > 6
        )
    link = "–" if axis.dtype.kind == "i" else " to "
    return ", ".join(
        f"{number(axis[run[0]])}{link}{number(axis[run[-1]])}"
        if len(run) > 2
        else ", ".join(number(axis[i]) for i in run)
        for run in runs
    )
