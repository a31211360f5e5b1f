"""A result's main tables, for the terminal and for the page."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import xarray as xr

from biasvar.analysis import best, rank
from biasvar.analysis.cells import (
    axes_of,
    can_be_paired,
    grid_dims,
    kept,
    loss_of,
    model_dims,
    slices,
    spaced,
    statistics_of,
)
from biasvar.analysis.choice import complexity
from biasvar.analysis.metrics import as_error, metrics_of
from biasvar.analysis.models import each_model
from biasvar.analysis.standing import Standing, cells_at, contending, count_cases, standings
from biasvar.report import scores
from biasvar.report.flags import flag_words, flags
from biasvar.report.names import (
    coordinate,
    describe,
    label,
    median_label,
    number,
    part_names,
    plus_minus,
    shown,
    with_error,
)

MOST_ROWS = 60
MOST_TABLES = 4


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    """Each ends with its remarks."""
    flagged: list[bool]
    total: int
    """How many rows there would be if none were left out."""


def tables(ds: xr.Dataset) -> Iterator[Table]:
    yield lowest(ds, MOST_ROWS, simplest=True)
    if statistics_of(ds):
        yield statistics(ds, MOST_ROWS)
    groups = list(slices(ds, [dim for dim in grid_dims(ds) if dim not in model_dims(ds)]))
    split = next(
        (group for group in reversed(groups) if "overlap" not in ds or not ds["overlap"].sel(group).any()),
        groups[-1],
    )
    some = [
        group for group in groups if len(groups) <= MOST_TABLES or group in (groups[0], split, groups[-1])
    ]
    if "candidate" in ds.dims:
        for group in some:
            yield _models(
                f"Each model at its {'best' if 'score' in ds else 'lowest error'}, at {describe(ds, group)}",
                ds.sel(group),
            )
    for name, own in each_model(ds).items():
        yield from _decompositions(own, name, some if name is None else [split])


def _columns(ds: xr.Dataset) -> dict[str, str]:
    loss = loss_of(ds)
    if loss.squared_error:
        return part_names(ds) | {"expected_error": "expected error"}
    rate = {} if loss.answer in ("class", "number") else {"error_rate": "error rate"}
    return part_names(ds) | {"expected_error": loss.words.error} | rate


def _per_cell(ds: xr.Dataset) -> xr.Dataset:
    """Without the variables that have further dimensions, so that selecting from it is quick."""
    return ds.drop_dims([dim for dim in ds.dims if dim not in grid_dims(ds)])


def lowest(ds: xr.Dataset, most: int, *, simplest: bool, known: Standing | None = None) -> Table:
    """A standing that is already `known` spares the comparison of all cells, if there is no other."""
    found, names = [known] if known and count_cases(ds) == 1 else standings(ds, most), _columns(ds)
    choices, rows = list(found[0].lowest), []
    deciding = [scores.name(ds, metric) for metric in metrics_of(ds)[:1]]
    simplest = simplest and bool(choices) and complexity(ds, choices) is not None
    within = best(ds, over=choices)[[f"{dim}_1se" for dim in choices]] if simplest else None
    for standing in found:
        row = [coordinate(dim, value) for dim, value in standing.case.items()]
        row += ["none" if standing.failed else number(value) for value in standing.lowest.values()]
        estimates = [*list(standing.scores.values())[:1], *(standing.estimates[name] for name in names)]
        row += ["failed" if standing.failed else plus_minus(estimate) for estimate in estimates]
        if within is not None:
            cell = {dim: within[f"{dim}_1se"].sel(standing.case).item() for dim in choices}
            row.append("" if standing.failed else describe(ds, cell))
        remarks = [f"tied with {standing.tied:,} more"] if standing.tied else []
        rows.append([*row, "; ".join([*remarks, *flag_words(standing.flags)])])
    header = [*(label(ds, dim) for dim in (*found[0].case, *choices)), *deciding, *names.values()]
    header += ["simplest within 1 SEM", ""] if simplest else [""]
    flagged = [bool(standing.flags) for standing in found]
    title = f"Best {deciding[0]}" if deciding else "Lowest error"
    return Table(f"{title} per sample size", header, rows, flagged, count_cases(ds))


def statistics(ds: xr.Dataset, most: int) -> Table:
    """The user's own, in every cell or in some from the first to the last."""
    dims, count = [dim for dim in grid_dims(ds) if ds.sizes[dim] > 1], ds["n_failed"].size
    rows = []
    for cell in cells_at(ds, dims, spaced(count, most)):
        columns = (ds[f"statistic{end}"].sel(cell).values.ravel() for end in ("", "_sem", "_sd"))
        values = [
            f"{with_error(mean, sem)} (sd {sd:.3g})" if math.isfinite(mean) else "n/a"
            for mean, sem, sd in zip(*columns, strict=True)
        ]
        rows.append([*map(number, cell.values()), *values, ""])
    header = [*(label(ds, dim) for dim in dims), *statistics_of(ds), ""]
    return Table(
        "Your statistics: the mean ± its SEM, and the sd of single fits",
        header,
        rows,
        [False] * len(rows),
        count,
    )


def _models(title: str, ds: xr.Dataset) -> Table:
    names, judged, metrics = _columns(ds), as_error(ds), metrics_of(ds)
    errors = judged["expected_error"].fillna(math.inf).to_series()
    ranked, tied = rank(ds) if can_be_paired(ds) else None, contending(judged)
    rows: list[list[str]] = []
    for candidate in errors[errors.groupby(ds["model"].values, sort=False).idxmin()].sort_values().index:
        cell, behind = ds.sel(candidate=candidate), ""
        if ranked is not None and rows:
            gap = ranked.sel(candidate=candidate)
            behind = with_error(float(gap["difference"]), float(gap["difference_se"]))
            behind += ", tied" if tied.sel(candidate=candidate) else ""
        values = [*(shown(cell, name) for name in names), *(scores.shown(cell, own) for own in metrics)]
        rows.append([candidate, *values, behind, "; ".join(flag.word for flag in flags(cell))])
    header = ["candidate", *names.values(), *(scores.name(ds, own) for own in metrics)]
    header += [f"behind the best {scores.name(ds, metrics[0])}" if metrics else "above the lowest", ""]
    return Table(title, header, rows, [bool(row[-1]) for row in rows], len(rows))


def _decompositions(ds: xr.Dataset, name: str | None, groups: list[dict[str, Any]]) -> Iterator[Table]:
    """Along the model's first axis that has several values, with the others at their best."""
    along = next((dim for dim in model_dims(ds) if ds.sizes[dim] > 1), None)
    if along is None:
        return
    idle = [dim for dim, axis in axes_of(ds).items() if axis.idle]
    for group in groups:
        winner = best(ds.sel(group))
        held = group | {dim: winner[dim].item() for dim in model_dims(ds) if dim != along}
        place = describe(ds, {dim: value for dim, value in held.items() if dim not in idle})
        title = f"Decomposition of {name} at {place}" if name else f"Decomposition at {place}"
        yield _decomposition(title, ds.sel(held), along)


def _decomposition(title: str, ds: xr.Dataset, along: str) -> Table:
    names, doubts = _columns(ds) | ({"train_error": "train error"} if "train_error" in ds else {}), flags(ds)
    cells, medians, rows = _per_cell(ds), kept(ds).median("replicate", skipna=False).values, []
    for place in spaced(ds.sizes[along], MOST_ROWS):
        cell, median = cells.isel({along: place}), f"{median_label(ds)} {medians[place]:.3g}"
        words = [flag.word for flag in doubts if flag.cells.values[place]]
        remarks = "; ".join(f"{word}: {median}" if word == "heavy tail" else word for word in words)
        rows.append([number(cell[along].item()), *(shown(cell, name) for name in names), remarks])
    header = [label(ds, along), *names.values(), ""]
    return Table(title, header, rows, [bool(row[-1]) for row in rows], ds.sizes[along])
