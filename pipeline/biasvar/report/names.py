"""What a result's variables, cells and numbers are called, wherever people read them."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    Estimate,
    axes_of,
    estimate_of,
    is_constant,
    loss_name,
    loss_of,
    parts_of,
    sampling_of,
)
from biasvar.terminal import as_typed


def part_names(ds: xr.Dataset) -> dict[str, str]:
    """The variables that add up to the expected error, with what they are called under the result's loss."""
    words = loss_of(ds).words
    names = {
        "bias2": words.bias,
        "bias2_plus_noise": words.bias_plus_noise,
        "variance": words.variance,
        "noise": "noise",
    }
    return {name: names[name] for name in parts_of(ds)}


def from_the_foot(ds: xr.Dataset) -> list[str]:
    """The parts in the order in which they are stacked. Noise is the floor that no model gets below."""
    return sorted(parts_of(ds), key=lambda name: name != "noise")


def median_label(ds: xr.Dataset, of: str = "") -> str:
    """A median covers only the kept replicates, and says so where those are not all."""
    count, name = ds.sizes["replicate"], f"median {of or loss_name(ds).replace('_', ' ')}"
    return name if count == ds["n_replicates"].max() else f"{name} of the first {count:,} replicates"


def label(ds: xr.Dataset, dim: str) -> str:
    """A dimension's name in a sentence or a table."""
    axis = axes_of(ds).get(dim)
    if axis and axis.mapped:
        return axis.label
    known = {"lam": "λ", "sample_size": "sample size", "candidate": "model"}
    return known.get(dim) or (plain_key(axis.key) if axis else dim)


def plain_key(key: str) -> str:
    """`data.noise.sd` is "noise sd". A parameter of the user's own keeps its spelling."""
    section, _, rest = key.partition(".")
    if section not in ("data", "test", "model") or not rest:
        return key
    _, is_own, name = f".{rest}".partition(".params.")
    words = name if is_own else rest.replace("inputs.", "input.").replace(".", " ").replace("_", " ")
    return f"test {words}" if section == "test" else "λ" if words == "lam" else words


def number(value: Any) -> str:
    return str(value) if isinstance(value, int | np.integer | str) else f"{value:.3g}"


def coordinate(dim: str, value: Any) -> str:
    """Predictions that were made elsewhere may come without a sample size, which is then stored as 0."""
    return "unknown" if dim == "sample_size" and not value else number(value)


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
    def named(dim: str, value: Any) -> str:
        if dim == "sample_size" and not value:
            return "an unknown sample size"
        return str(value) if dim == "candidate" else f"{label(ds, dim)} {number(value)}"

    return ", ".join(named(dim, value) for dim, value in cell.items())


def model_name(ds: xr.Dataset, cell: Mapping[str, Any]) -> str:
    """Of a cell that is given by its choices. A model that ignores its inputs is called a constant."""
    name = describe(ds, cell)
    return f"{name} (a constant)" if name and "constant" not in name and is_constant(ds, cell) else name


def listed(names: list[str], most: int, total: int | None = None) -> str:
    """Semicolons part the names, which may hold commas. They may be only the first of a `total`."""
    left_out = (total or len(names)) - most
    return "; ".join(names[:most]) + (f"; and {left_out:,} more" if left_out > 0 else "")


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


def plus_minus(estimate: Estimate) -> str:
    if math.isnan(estimate.value):
        return "not split"
    return f"{estimate.value:.4g}" if estimate.se is None else with_error(estimate.value, estimate.se)


def unless_missing(cell: xr.Dataset, estimate: Estimate) -> str:
    if math.isnan(estimate.value):
        return "failed" if cell["n_failed"] else "n/a"
    return plus_minus(estimate)


def shown(cell: xr.Dataset, name: str) -> str:
    """One cell's value with the standard error that people should see."""
    if cell[name].isnull():
        return "failed" if cell["n_failed"] else "not split" if name in parts_of(cell) else "n/a"
    return plus_minus(estimate_of(cell, name))


def training_size(ds: xr.Dataset, size: int) -> str:
    if not size:
        return f"{int(ds['n_replicates'].max()):,} runs"
    noun = "group" if sampling_of(ds).pool and "table_groups" in ds else "row" if "table_y" in ds else "point"
    return f"{size:,} training {noun}{'s' * (size != 1)}"
