"""A result in plain words: what was studied, what was found, and what should not be trusted."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    bias_name,
    describe,
    grid_dims,
    kept,
    label,
    loss_name,
    name_cells,
    number,
    slices,
    with_error,
)
from biasvar.analysis.choice import best
from biasvar.analysis.descent import double_descent
from biasvar.recorders.estimates import ROUNDING
from biasvar.store.rebuild import study_of

MOST_LINES = 10

INTERCEPTS = {
    "penalized": "penalized intercept",
    "free": "free intercept (never penalized)",
    "none": "no intercept",
}
LAM_SCALES = {
    "sum": "λ weighs against the summed squared error",
    "mean": "λ weighs against the mean squared error",
}
_USUAL = [("dimension", 1), ("decay", 0)]


class Caution(NamedTuple):
    text: str
    cells: list[str]


def _kind(table: Any, varied: list[str]) -> str:
    if not isinstance(table, dict):
        return str(table)
    details = [
        f"{key} varied"
        if any(name.endswith(f".{key}") for name in varied)
        else key
        if value is True
        else f"{key} {_short(value)}"
        for key, value in table.items()
        if key != "kind"
        and value not in (None, {})
        and (value is not False or key == "redraw")
        and (key, value) not in _USUAL
    ]
    return str(table.get("kind", "")) + (f" ({', '.join(details)})" if details else "")


def _short(value: Any) -> str:
    text = (
        f"{value:g}"
        if isinstance(value, float)
        else _kind(value, [])
        if isinstance(value, dict)
        else str(value)
    )
    return text if len(text) <= 60 else f"{text[:57]}…"


def conventions(model: dict[str, Any], varied: list[str]) -> str:
    """The model, with the intercept rule and the scale of λ always spelled out."""

    def part(key: str) -> str:
        return _kind(model[key], [name for name in varied if name.startswith(f"model.{key}.")])

    if "estimator" in model:
        return f"estimator{part('estimator')}"
    parts = [f"basis {part('basis')}", INTERCEPTS[model["intercept"]], f"penalty {part('penalty')}"]
    parts += [LAM_SCALES[model["lam_scale"]], f"solver {part('solver')}"]
    distance = model.get("distance", "vertical")
    return "; ".join(parts + [f"{distance} distance"] * (distance != "vertical"))


def setting(ds: xr.Dataset) -> dict[str, str]:
    """One line each for the data, the model and the size of the study."""
    study = study_of(ds)
    data, model = study["data"], study["model"]

    def part(key: str) -> str:
        return _kind(data[key], [name for name in study["vary"] if name.startswith(f"data.{key}.")])

    if "file" in data:
        source = (
            f"{data['y']} in {data['file']} ({ds.sizes['row']:,} rows, {ds.sizes['input']} input(s)), "
            f"{data['resample']}"
        )
        test = f"{study['test']['fraction']:.0%} of the rows held out"
    else:
        source = f"{part('target')}; inputs {part('inputs')}; noise {part('noise')}"
        test = f"{study['test']['size']:,} test points"
    weights = f"; weights {model['weights']}" if model["weights"] else ""
    size = (
        f"{ds['variance'].size:,} cells × {int(ds['n_replicates'].max()):,} replicates; {test}; "
        f"seed {study['seed']}"
    )
    return {"Data": source, "Model": conventions(model, list(study["vary"])) + weights, "Grid": size}


def headline(ds: xr.Dataset) -> list[str]:
    """Where the error is lowest and what it consists of, at the smallest and the largest sample size."""
    sentences = []
    for size in sorted({int(ds["sample_size"].min()), int(ds["sample_size"].max())}):
        own = ds.sel(sample_size=size)
        free = [dim for dim in grid_dims(own) if own.sizes[dim] > 1]
        cell = best(own.squeeze([dim for dim in grid_dims(own) if dim not in free]), over=free)
        error, sem = float(cell["expected_error"]), float(cell["expected_error_sem"])
        if not error > 0:
            sentences.append(
                f"With {size} training points, "
                f"{'every cell has failed fits' if error else 'the fit is exact'}."
            )
            continue
        names = {
            bias_name(ds): "bias²" if "bias2" in ds else "bias² and noise together",
            "variance": "variance",
            "noise": "noise",
        }
        shares = [
            f"{max(float(cell[name]), 0) / error:.0%} {word}" for name, word in names.items() if name in cell
        ]
        place = (
            f"is lowest at {describe(ds, {dim: cell[dim].item() for dim in free})}, where it " if free else ""
        )
        doubt = (
            " A few replicates dominate this cell, so do not trust these figures."
            if cell["heavy_tail"]
            else ""
        )
        sentences.append(
            f"With {size} training points, the expected error {place}is {with_error(error, sem)}: "
            f"{', '.join(shares)}.{doubt}"
        )
    return sentences


def crossing(ds: xr.Dataset) -> str | None:
    """The dimension along which the grid passes through p = m, if it does."""
    if not {"n_params", "sample_size"} <= set(ds.coords):
        return None
    excess = ds["n_params"] - ds["sample_size"]
    candidates = [
        d
        for d in ("degree", "sample_size")
        if d in excess.dims and ds.sizes[d] > 2 and ((excess < 0).any(d) & (excess > 0).any(d)).any()
    ]
    return max(candidates, key=lambda dim: ds.sizes[dim], default=None)


def descents(ds: xr.Dataset) -> list[str]:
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
        statistic = f"{'median' if own['used_median'] else 'mean'} {loss_name(ds).replace('_', ' ')}"
        lines.append(f"{describe(ds, cell)} ({statistic}): {', '.join(points) if own['found'] else 'none'}")
        if len(lines) == MOST_LINES and int(crosses.sum()) > MOST_LINES:
            return [
                *lines,
                f"and {int(crosses.sum()) - MOST_LINES} more; see biasvar.analysis.double_descent",
            ]
    return lines


def cautions(ds: xr.Dataset) -> list[Caution]:
    study = study_of(ds)
    return [
        *_failures(ds, study),
        *_heavy_tails(ds),
        *_numerics(ds),
        *_shortfall(ds, study),
        *_resampling(ds, study),
    ]


def _cells(mask: xr.DataArray) -> str:
    return f"{int(mask.sum()):,} of {mask.size:,} cells"


def _failures(ds: xr.Dataset, study: dict[str, Any]) -> list[Caution]:
    mask = ds["n_failed"] > 0
    if not mask.any():
        return []
    cause = (
        "Their values were not finite, or the solver missed its optimality condition. "
        "Try a larger λ or a lower degree."
    )
    if "estimator" in study["model"]:
        cause = "The estimator's predictions were not finite."
    elif study["model"]["solver"]["kind"] != "direct":
        cause = "Descent diverged. Lower model.solver.step."
    text = (
        f"{int(ds['n_failed'].sum()):,} fits failed in {_cells(mask)} (n_failed), "
        f"which therefore have no means. {cause}"
    )
    return [Caution(text, name_cells(ds, mask))]


def _heavy_tails(ds: xr.Dataset) -> list[Caution]:
    mask = ds["heavy_tail"]
    if not mask.any():
        return []
    name, dims = loss_name(ds), [dim for dim in grid_dims(ds) if ds.sizes[dim] > 1] or grid_dims(ds)
    text = (
        f"Heavy tails in {_cells(mask)} (heavy_tail): a few replicates dominate, "
        "so the mean may be far too low, "
        "or infinite, and its standard error cannot be trusted. Use the median, a larger sample or some λ."
    )
    lines = []
    by_lam = mask.transpose("lam", ..., "degree")
    for index in np.argwhere(by_lam.values)[:MOST_LINES]:
        cell = ds.isel(dict(zip(by_lam.dims, index, strict=True)))
        values = (
            f"median {name.replace('_', ' ')} {float(kept(cell).median()):.3g}, mean {float(cell[name]):.3g}"
        )
        lines.append(f"{describe(ds, {dim: cell[dim].item() for dim in dims})}: {values}")
    if int(mask.sum()) > MOST_LINES:
        lines += ["All such cells (their medians are in `show --csv`):", *name_cells(ds, mask)]
    return [Caution(text, lines)]


def _numerics(ds: xr.Dataset) -> list[Caution]:
    meanings = {
        "n_inaccurate": (
            "keep fewer than 6 digits, so these cells are inaccurate. Lower the degree, "
            "or raise λ or the sample size."
        ),
        "n_rank_deficient": (
            "have dependent columns (rank below min(m, p)). At λ = 0 they are the minimum-norm fits."
        ),
    }
    return [
        Caution(
            f"{int(ds[name].sum()):,} fits in {_cells(ds[name] > 0)} ({name}) {meaning}",
            name_cells(ds, ds[name] > 0),
        )
        for name, meaning in meanings.items()
        if ds[name].any()
    ]


def _shortfall(ds: xr.Dataset, study: dict[str, Any]) -> list[Caution]:
    rule, name = study["grid"]["replicates"], "risk" if "risk" in ds else "expected_error"
    if not isinstance(rule, dict):
        return []
    short = ds[f"{name}_sem"] > rule["rel_sem"] * ds[name] + ROUNDING * ds.attrs["label_mean_square"]
    groups = {
        f"at the maximum of {rule['max']:,} replicates. Raise grid.replicates.max": short & ~ds["heavy_tail"],
        "and were not waited for, since their tails are heavy": short & ds["heavy_tail"],
    }
    return [
        Caution(
            f"{_cells(mask)} fell short of rel_sem = {number(rule['rel_sem'])} {reason}.",
            name_cells(ds, mask),
        )
        for reason, mask in groups.items()
        if mask.any()
    ]


def _resampling(ds: xr.Dataset, study: dict[str, Any]) -> list[Caution]:
    if "file" not in study["data"]:
        return []
    pool = ds.sizes["row"] - round(study["test"]["fraction"] * ds.sizes["row"])
    largest, found = int(ds["sample_size"].max()), []
    if study["data"]["resample"] == "bootstrap":
        distinct = pool * (1 - (1 - 1 / pool) ** largest)
        found.append(
            "A bootstrap sample repeats rows: "
            "one as large as its pool has only about 63% distinct ones. Here "
            f"{largest} draws from {pool} rows give about {distinct:.0f}, so a double-descent peak sits near "
            f"p = {distinct:.0f}, not at p = {largest}."
        )
    elif largest > pool / 4:
        found.append(
            "Subsamples near the size of the pool overlap, which understates variance: "
            f"at {largest} of {pool} rows, "
            f"by about {largest / pool:.0%}. That part shows up in bias2_plus_noise. "
            "Prefer smaller sample sizes."
        )
    return [Caution(text, []) for text in found]
