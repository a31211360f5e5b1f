"""A result in plain words: what was studied, and what was found."""

import json
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    choice_dims,
    describe,
    error_of,
    grid_dims,
    independent,
    is_numeric,
    label,
    listed,
    loss_name,
    loss_of,
    median_label,
    model_dims,
    part_names,
    sampling_of,
    slices,
    with_error,
)
from biasvar.analysis.descent import double_descent
from biasvar.analysis.models import each_model
from biasvar.analysis.paired import rank
from biasvar.data.laws import SimulatedData, SimulatedTest
from biasvar.data.table_settings import TableData, TableTest
from biasvar.settings.wording import in_words, shortened
from biasvar.study.stored import settings_of

MOST_LINES = 10
MOST_HEADLINES = 6


def setting(ds: xr.Dataset) -> dict[str, str]:
    """One line each for the data, each model, and the size of the study."""
    settings = settings_of(ds)
    data, test, lines = settings.data, settings.test, {}
    if isinstance(data, SimulatedData) and isinstance(test, SimulatedTest):
        target, inputs, noise = (
            in_words(getattr(data, key), settings.vary, f"data.{key}")
            for key in ("target", "inputs", "noise")
        )
        lines["Data"], tested = f"{target}; inputs {inputs}; noise {noise}", f"{test.size:,} test points"
    elif isinstance(data, TableData) and isinstance(test, TableTest):
        lines["Data"], tested = _table(ds, data), _test_rows(ds, data, test)
    if "classes" in ds.attrs:
        labels = [shortened(str(label), 20) for label in json.loads(ds.attrs["classes"])]
        lines["Loss"] = f"{in_words(settings.loss)}, on {len(labels)} classes: {listed(labels, 6)}"
    varied = [key.removeprefix("model.") for key in settings.vary]
    for contender in settings.contenders:
        lines["Model" if contender.name is None else f"Model {contender.name}"] = contender.describe(varied)
    count = ds["variance"].size
    cells = f"{count:,} cell{'s' * (count != 1)} × {int(ds['n_replicates'].max()):,} replicates"
    return lines | {"Grid": f"{cells}; {tested}; seed {settings.seed}"}


def _table(ds: xr.Dataset, data: TableData) -> str:
    facts = [f"{ds.sizes['row']:,} rows", f"{ds.sizes['input']} input(s)"]
    if "table_groups" in ds:
        facts.append(f"{len(np.unique(ds['table_groups'])):,} groups")
    if dropped := json.loads(ds.attrs.get("table", "{}")).get("dropped"):
        facts.append(f"{dropped:,} more rows dropped")
    return f"{data.y} in {data.origin} ({', '.join(facts)}), {data.resample}"


def _test_rows(ds: xr.Dataset, data: TableData, test: TableTest) -> str:
    if "table_is_test" in ds:
        return f"{int(ds['table_is_test'].sum()):,} test rows of your own"
    if test.folds:
        return f"{test.folds} folds" + " in order of time" * ("table_order" in ds)
    what = "last" if "table_order" in ds else "groups" if "table_groups" in ds else "rows"
    return (
        f"the last {test.fraction:.0%} of the rows held out"
        if what == "last"
        else f"{test.fraction:.0%} of the {what} held out"
    )


def coverage(ds: xr.Dataset) -> str:
    """What the standard errors that people see cover."""
    sampling = sampling_of(ds)
    if "expected_error_se" not in ds:
        return "± is one standard error. It covers only the draw of training sets, given the test set."
    if sampling.pool:
        covered = "the draw of training sets, the test rows, and the table being a sample"
    else:
        covered = "the draw of training sets" + (
            " and of the test points" if sampling.test_points else ", on the test grid"
        )
    return f"± is one standard error. It covers {covered}."


def training_size(ds: xr.Dataset, size: int) -> str:
    return (
        f"{size:,} training {'groups' if 'table_groups' in ds else 'rows' if 'table_y' in ds else 'points'}"
    )


class Standing(NamedTuple):
    """Among all that can be chosen, for one sample size and one setting of the data."""

    lowest: dict[str, Any]
    rivals: list[dict[str, Any]]
    """The cells that cannot be told from the lowest, nearest first."""


def standing(ds: xr.Dataset) -> Standing:
    """Every dimension of the grid must be a choice."""
    free = [dim for dim in grid_dims(ds) if ds.sizes[dim] > 1]
    ds = ds.squeeze([dim for dim in grid_dims(ds) if dim not in free])
    if not free:
        return Standing({}, [])
    errors = ds["expected_error"].fillna(np.inf).values
    order = np.argsort(errors, axis=None, kind="stable")

    def cell(flat: int) -> dict[str, Any]:
        positions = np.unravel_index(flat, errors.shape)
        return {dim: ds[dim].values.tolist()[i] for dim, i in zip(free, positions, strict=True)}

    lowest, kept = cell(order[0]), independent(ds)
    if kept.sizes["replicate"] < 2:
        return Standing(lowest, [cell(flat) for flat in order[1:2]])
    # A heavy tail inflates a standard error along with its mean. A cell that also loses most replicates is
    # worse.
    losses = (kept > kept.sel(lowest).variable).mean("replicate")
    beaten = ds["heavy_tail"] & (losses > 0.5 + kept.sizes["replicate"] ** -0.5)
    tied = (rank(ds)["tied"] & ~beaten).transpose(*free).values.ravel()
    return Standing(lowest, [cell(flat) for flat in order[1:] if tied[flat]])


def headline(ds: xr.Dataset) -> list[str]:
    """Where the error is lowest and what it consists of, at the smallest and the largest sample size."""
    ends = ds.isel(sample_size=sorted({0, ds.sizes["sample_size"] - 1}))
    cases = list(slices(ends, [dim for dim in grid_dims(ds) if dim not in choice_dims(ds)]))
    return [
        _headline(ds, case) for case in (cases if len(cases) <= MOST_HEADLINES else [cases[0], cases[-1]])
    ]


def _headline(ds: xr.Dataset, case: dict[str, Any]) -> str:
    data = {dim: value for dim, value in case.items() if dim != "sample_size" and ds.sizes[dim] > 1}
    opening = " and ".join(
        filter(None, [f"With {training_size(ds, case['sample_size'])}", describe(ds, data)])
    )
    lowest, rivals = standing(ds.sel(case))
    cell = ds.sel(case | lowest).squeeze([dim for dim in grid_dims(ds) if dim not in case | lowest])
    error = float(cell["expected_error"])
    if not error > 0:
        return f"{opening}, {'every cell has failed fits' if error else 'the fit is exact'}."
    value = shown(cell, "expected_error") + (f": {shares(cell)}" if cell["variance"].notnull() else "")
    if rivals:
        tied = listed([describe(ds, own) for own in (lowest, *rivals)], 3)
        sentence = (
            f"{opening}, these are too close to tell apart: {tied}. At the first, "
            f"the expected error is {value}."
        )
    else:
        sentence = (
            f"{opening}, the expected error "
            f"{f'is lowest at {describe(ds, lowest)}, where it ' * bool(lowest)}is {value}."
        )
    return sentence + " A few replicates dominate this cell, so do not trust these figures." * bool(
        cell["heavy_tail"]
    )


def shown(cell: xr.Dataset, name: str) -> str:
    """One cell's value with the standard error that people should see."""
    value, error = float(cell[name]), error_of(cell, name)
    if np.isnan(value) and not cell["n_failed"]:
        return "n/a"
    return f"{value:.4g}" if error is None else with_error(value, float(error))


def shares(cell: xr.Dataset) -> str:
    """An unbiased estimate of a part that cannot be negative may still be, and is then shown as 0%."""
    error, limits = (
        float(cell["expected_error"]),
        (0, 1) if loss_of(cell).answer != "class" else (-np.inf, np.inf),
    )
    return ", ".join(
        f"{np.clip(float(cell[name]) / error, *limits):.0%} {word}" for name, word in part_names(cell).items()
    )


def crossing(ds: xr.Dataset) -> str | None:
    """The dimension along which the grid passes through p = m, if it does."""
    if not {"n_params", "sample_size"} <= set(ds.coords) or "table_groups" in ds:
        return None
    excess = ds["n_params"] - ds["sample_size"]
    candidates = [
        d
        for d in (*model_dims(ds), "sample_size")
        if d in excess.dims
        and is_numeric(ds, d)
        and ds.sizes[d] > 2
        and ((excess < 0).any(d) & (excess > 0).any(d)).any()
    ]
    return max(candidates, key=lambda dim: ds.sizes[dim], default=None)


def descents(ds: xr.Dataset) -> list[str]:
    models = each_model(ds).items()
    return [line if name is None else f"{name}, {line}" for name, own in models for line in _descents(own)]


def _descents(ds: xr.Dataset) -> list[str]:
    along = crossing(ds)
    if along is None:
        return []
    summary, lines = double_descent(ds, along=along), []
    crosses = (
        (ds["n_params"] < ds["sample_size"]).any(along) & (ds["n_params"] > ds["sample_size"]).any(along)
    ).broadcast_like(summary["found"])
    others = [dim for dim in grid_dims(ds) if dim != along]
    for cell in (cell for cell in slices(ds, others) if crosses.sel(cell)):
        own = summary.sel(cell)
        points = [
            f"{name.replace('_', ' ')} {float(own[f'{name}_error']):.3g} at {label(ds, along)} "
            f"{float(own[name]):g}"
            for name in ("first_minimum", "peak", "second_minimum")
        ]
        statistic = median_label(ds) if own["used_median"] else f"mean {loss_name(ds).replace('_', ' ')}"
        lines.append(f"{describe(ds, cell)} ({statistic}): {', '.join(points) if own['found'] else 'none'}")
        if len(lines) == MOST_LINES and int(crosses.sum()) > MOST_LINES:
            return [
                *lines,
                f"and {int(crosses.sum()) - MOST_LINES} more; see biasvar.analysis.double_descent",
            ]
    return lines
