"""The grid of a result: its dimensions, its main variables, and names for its cells."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from biasvar.errors import InputError
from biasvar.settings.section import suggest
from biasvar.store.rebuild import value_on_axis


def prepared(ds: xr.Dataset) -> xr.Dataset:
    """A user's Dataset, which may be lazy or selected from, in memory and with ascending axes."""
    for name in {"expected_error", "expected_error_sem", "variance", "heavy_tail", "n_failed"} - set(
        ds.variables
    ):
        raise InputError(
            f"This Dataset lacks {name}. Pass a result of biasvar.run or biasvar.load with all its variables."
        )
    if not ds["expected_error"].size:
        raise InputError("This selection holds no cell. Select values that the grid has.")
    unordered = [dim for dim in grid_dims(ds) if not ds.indexes[dim].is_monotonic_increasing]
    return (ds.sortby(unordered) if unordered else ds).compute()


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


def require_dim(ds: xr.Dataset, dim: str) -> None:
    if dim not in grid_dims(ds):
        raise InputError(
            f"This needs the dimension {dim}, but the result has {', '.join(grid_dims(ds)) or 'none'}."
        )


def select(ds: xr.Dataset, wanted: Mapping[str, Sequence[float]]) -> xr.Dataset:
    """Keep some values of some dimensions. The dimensions stay."""
    for dim, values in wanted.items():
        require_dim(ds, dim)
        ds = ds.sel({dim: sorted({value_on_axis(dim, ds[dim].values.tolist(), value) for value in values})})
    return ds


def slices(ds: xr.Dataset, dims: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Every combination of the values of some dimensions."""
    for values in itertools.product(*(ds[dim].values.tolist() for dim in dims)):
        yield dict(zip(dims, values, strict=True))


def label(ds: xr.Dataset, dim: str) -> str:
    return {"lam": "λ", "sample_size": "sample size"}.get(dim) or str(ds[dim].attrs.get("long_name", dim))


def number(value: float) -> str:
    return str(value) if isinstance(value, int | np.integer) else f"{value:.3g}"


def with_error(value: float, sem: float) -> str:
    """The value down to the second digit of its standard error, within three to six digits."""
    if not np.isfinite(value):
        return "failed"
    spread = np.floor(np.log10(abs(value))) - np.floor(np.log10(sem)) if value and 0 < sem < np.inf else 2
    return f"{value:#.{int(np.clip(spread + 2, 3, 6))}g}".rstrip(".") + f" ± {sem:.2g}"


def describe(ds: xr.Dataset, cell: Mapping[str, Any]) -> str:
    return ", ".join(f"{label(ds, dim)} {number(value)}" for dim, value in cell.items())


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
    return phrases + [f"and {len(blocks) - most} more groups; `show --csv` lists every cell"] * (
        len(blocks) > most
    )


def _runs(axis: np.ndarray[Any, Any], indices: tuple[int, ...]) -> str:
    runs = [
        [i for _, i in run]
        for _, run in itertools.groupby(enumerate(indices), lambda pair: pair[1] - pair[0])
    ]
    link = "–" if axis.dtype.kind == "i" else " to "
    return ", ".join(
        f"{number(axis[run[0]])}{link}{number(axis[run[-1]])}"
        if len(run) > 2
        else ", ".join(number(axis[i]) for i in run)
        for run in runs
    )
