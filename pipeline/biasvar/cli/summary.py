"""A result as text."""

import sys
from typing import Any

import xarray as xr

from biasvar.analysis import best, findings
from biasvar.analysis.cells import (
    bias_name,
    describe,
    grid_dims,
    kept,
    label,
    loss_name,
    number,
    slices,
    with_error,
)
from biasvar.cli import terminal
from biasvar.store.rebuild import study_of

MOST_ROWS = 60
MOST_TABLES = 4


def show(ds: xr.Dataset) -> None:
    terminal.show(study_of(ds)["name"])
    for topic, text in findings.setting(ds).items():
        terminal.show(terminal.wrapped(text, f"  {topic:7}", " " * 9))
    terminal.show(f"  Digest {ds.attrs['digest']}")
    winners = best(ds)
    groups = list(slices(ds, [dim for dim in grid_dims(ds) if dim not in ("degree", "lam")]))
    terminal.show(f"\nBest cell per sample size (± one standard error)\n{_winners(ds, winners, groups)}")
    along = "degree" if ds.sizes["degree"] > 1 else "lam"
    if ds.sizes[along] > 1:
        for group in groups if len(groups) <= MOST_TABLES else [groups[0], groups[-1]]:
            held = group | (
                {"lam": winners["lam"].sel(group).item()}
                if along == "degree"
                else {"degree": ds["degree"].item()}
            )
            terminal.show(f"\nDecomposition at {describe(ds, held)}\n{_decomposition(ds.sel(held), along)}")
    if lines := findings.descents(ds):
        terminal.show("\nDouble descent")
        terminal.show("\n".join(terminal.wrapped(line, "  ", "    ") for line in lines))
    if cautions := findings.cautions(ds):
        terminal.show("\nWarnings")
    for caution in cautions:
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
    per_cell.to_dataframe(dims).to_csv(sys.stdout, lineterminator="\n", na_rep="nan")


def _columns(ds: xr.Dataset) -> dict[str, str]:
    bias = {bias_name(ds): "bias²" if "bias2" in ds else "bias² + noise"}
    return (
        bias
        | {"variance": "variance"}
        | ({"noise": "noise"} if "noise" in ds else {})
        | {"expected_error": "expected error"}
    )


def _values(cell: dict[str, Any], names: dict[str, str]) -> list[str]:
    return [
        with_error(cell[name], cell[f"{name}_sem"]) if f"{name}_sem" in cell else f"{cell[name]:.4g}"
        for name in names
    ]


def _rows(ds: xr.Dataset) -> list[dict[str, Any]]:
    dims = grid_dims(ds)
    frame = (
        ds[[name for name, values in ds.items() if list(values.dims) == dims]]
        .to_dataframe(dims)
        .reset_index()
    )
    return [
        {str(name): value for name, value in row.items()}
        for row in frame.iloc[:: -(-len(frame) // MOST_ROWS)].to_dict("records")
    ]


def _thinned(shown: int, total: int) -> str:
    return f"\n  ({shown} of {total:,} rows; --csv gives them all)" if shown < total else ""


def _winners(ds: xr.Dataset, winners: xr.Dataset, groups: list[dict[str, Any]]) -> str:
    choices, names = [dim for dim in ("degree", "lam") if ds.sizes[dim] > 1], _columns(ds)
    places = [*groups[0], *choices]
    rows = [
        ["none" if cell["n_failed"] and dim in choices else number(cell[dim]) for dim in places]
        + _values(cell, names)
        + ["" if cell["n_failed"] else describe(ds, {dim: cell[f"{dim}_1se"] for dim in choices})]
        * bool(choices)
        + ["heavy tail" * cell["heavy_tail"]]
        for cell in _rows(winners)
    ]
    header = (
        [label(ds, dim) for dim in places]
        + list(names.values())
        + ["simplest within 1 SE"] * bool(choices)
        + [""]
    )
    return terminal.table(header, rows) + _thinned(len(rows), len(groups))


def _decomposition(ds: xr.Dataset, along: str) -> str:
    names = _columns(ds) | {"train_error": "train error"}
    rows = []
    for cell in _rows(ds.assign(median=kept(ds).median("replicate", skipna=False))):
        notes = [f"heavy tail: median {loss_name(ds).replace('_', ' ')} {cell['median']:.3g}"] * cell[
            "heavy_tail"
        ]
        notes += ["inaccurate"] * bool(cell["n_inaccurate"])
        rows.append([number(cell[along]), *_values(cell, names), "; ".join(notes)])
    return terminal.table([label(ds, along), *names.values(), ""], rows) + _thinned(
        len(rows), ds.sizes[along]
    )
