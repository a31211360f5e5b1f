"""A result as text."""

import math
import sys
from typing import Any

import pandas as pd
import xarray as xr

from biasvar import terminal
from biasvar.analysis import best, findings, rank
from biasvar.analysis.cautions import cautions
from biasvar.analysis.cells import (
    axes_of,
    describe,
    grid_dims,
    independent,
    kept,
    label,
    loss_of,
    median_label,
    model_dims,
    number,
    part_names,
    slices,
    with_error,
)
from biasvar.analysis.choice import complexity
from biasvar.analysis.models import each_model
from biasvar.study.stored import study_of

MOST_ROWS = 60
MOST_TABLES = 4

_FIRST_COLUMNS = {
    *(name + suffix for name in ("bias2", "bias2_plus_noise", "variance", "risk") for suffix in ("", "_sem")),
    *(name + suffix for name in ("expected_error", "train_error", "test_error") for suffix in ("", "_sem")),
    *("noise", "risk_median", "heavy_tail", "n_replicates", "n_failed", "n_rank_deficient", "n_inaccurate"),
    *("weight_norm", "variance_design", "variance_noise", "theory_bias2", "theory_variance"),
    *("n_params", "test_error_median"),
}
"""Scripts may read the CSV by position, so any other column goes after these."""


def show(ds: xr.Dataset) -> None:
    terminal.show(study_of(ds)["name"])
    for topic, text in findings.setting(ds).items():
        terminal.show(terminal.wrapped(text, f"  {topic:6}{':' * (len(topic) > 6)} ", " " * 9))
    terminal.show(f"  Digest {ds.attrs['digest']}")
    groups = list(slices(ds, [dim for dim in grid_dims(ds) if dim not in model_dims(ds)]))
    terminal.show(f"\nLowest error per sample size\n{_winners(ds, groups)}")
    terminal.show(terminal.wrapped(findings.coverage(ds), "  ", "  "))
    some = groups if len(groups) <= MOST_TABLES else [groups[0], groups[-1]]
    if "candidate" in ds.dims:
        for group in some:
            terminal.show(
                f"\nEach model at its lowest error, at {describe(ds, group)}\n{_models(ds.sel(group))}"
            )
    for name, own in each_model(ds).items():
        _show_decompositions(own, name, some if name is None else some[-1:])
    if lines := findings.descents(ds):
        terminal.show("\nDouble descent")
        terminal.show("\n".join(terminal.wrapped(line, "  ", "    ") for line in lines))
    if found := cautions(ds):
        terminal.show("\nWarnings")
    for caution in found:
        terminal.show(
            "\n".join(
                [terminal.wrapped(caution.text, "- ", "  "), *(f"    {line}" for line in caution.cells)]
            )
        )


def show_csv(ds: xr.Dataset) -> None:
    dims = grid_dims(ds)
    per_cell = ds[[name for name, values in ds.items() if list(values.dims) == dims]]
    if "risk_median" not in ds:
        per_cell["test_error_median"] = kept(ds).median("replicate", skipna=False)
    frame = per_cell.to_dataframe(dims)
    frame = frame[sorted(frame.columns, key=lambda name: name not in _FIRST_COLUMNS)].reset_index()
    for name in frame.columns:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = frame[name].map(terminal.as_cell)
    frame.to_csv(sys.stdout, index=False, lineterminator="\n", na_rep="nan")


def _columns(ds: xr.Dataset) -> dict[str, str]:
    loss = loss_of(ds)
    if loss.answer == "number":
        return part_names(ds) | {"expected_error": "expected error"}
    return (
        part_names(ds)
        | {"expected_error": loss.words.error}
        | ({} if loss.answer == "class" else {"error_rate": "error rate"})
    )


def _values(cell: xr.Dataset, names: dict[str, str]) -> list[str]:
    return [findings.shown(cell, name) for name in names]


def _per_cell(ds: xr.Dataset) -> xr.Dataset:
    """Without the variables that have further dimensions, so that selecting from it is quick."""
    return ds.drop_dims([dim for dim in ds.dims if dim not in grid_dims(ds)])


def _thinned(items: list[Any]) -> tuple[list[Any], str]:
    some = items[:: math.ceil(len(items) / MOST_ROWS)]
    return some, f"\n  ({len(some)} of {len(items):,} rows; --csv gives them all)" if len(some) < len(
        items
    ) else ""


def _winners(ds: xr.Dataset, groups: list[dict[str, Any]]) -> str:
    choices, names = [dim for dim in model_dims(ds) if ds.sizes[dim] > 1], _columns(ds)
    has_simplest = bool(choices) and complexity(ds, choices) is not None
    winners, (groups, note), rows = _per_cell(best(ds)), _thinned(groups), []
    for group in groups:
        cell = winners.sel(group)
        row = [
            *map(number, group.values()),
            *("none" if cell["n_failed"] else number(cell[dim].item()) for dim in choices),
        ]
        row += _values(cell, names)
        if has_simplest:
            row.append(
                "" if cell["n_failed"] else describe(ds, {dim: cell[f"{dim}_1se"].item() for dim in choices})
            )
        rivals = len(findings.standing(ds.sel(group)).rivals)
        notes = [f"tied with {rivals:,} more"] * bool(rivals) + ["heavy tail"] * bool(cell["heavy_tail"])
        rows.append([*row, "; ".join(notes)])
    header = [*(label(ds, dim) for dim in (*groups[0], *choices)), *names.values()]
    return terminal.table([*header, *["simplest within 1 SEM"] * has_simplest, ""], rows) + note


def _models(ds: xr.Dataset) -> str:
    names, errors = _columns(ds), ds["expected_error"].fillna(math.inf).to_series()
    ranked = rank(ds) if independent(ds).sizes["replicate"] > 1 else None
    rows: list[list[str]] = []
    for candidate in errors[errors.groupby(ds["model"].values, sort=False).idxmin()].sort_values().index:
        behind = ""
        if ranked is not None and rows:
            own = ranked.sel(candidate=candidate)
            behind = with_error(float(own["difference"]), float(own["difference_se"])) + ", tied" * bool(
                own["tied"]
            )
        rows.append([candidate, *_values(ds.sel(candidate=candidate), names), behind])
    return terminal.table(["candidate", *names.values(), "above the lowest"], rows)


def _show_decompositions(ds: xr.Dataset, name: str | None, groups: list[dict[str, Any]]) -> None:
    """Along the model's first axis that has several values, with the others at their best."""
    along, winners = next((dim for dim in model_dims(ds) if ds.sizes[dim] > 1), None), best(ds)
    for group in groups if along else ():
        held = group | {dim: winners[dim].sel(group).item() for dim in model_dims(ds) if dim != along}
        named = {
            dim: value for dim, value in held.items() if not getattr(axes_of(ds).get(dim), "idle", False)
        }
        title = f"Decomposition{f' of {name}' * bool(name)} at {describe(ds, named)}"
        terminal.show(f"\n{title}\n{_decomposition(ds.sel(held), str(along))}")


def _decomposition(ds: xr.Dataset, along: str) -> str:
    names = _columns(ds) | {"train_error": "train error"}
    cells = _per_cell(ds.assign(median=kept(ds).median("replicate", skipna=False)))
    (values, note), rows = _thinned(ds[along].values.tolist()), []
    for value in values:
        cell = cells.sel({along: value})
        notes = [f"heavy tail: {median_label(ds)} {float(cell['median']):.3g}"] * bool(cell["heavy_tail"])
        notes += ["inaccurate"] * bool(cell["n_inaccurate"])
        rows.append([number(value), *_values(cell, names), "; ".join(notes)])
    return terminal.table([label(ds, along), *names.values(), ""], rows) + note
