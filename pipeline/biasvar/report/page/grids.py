"""Each model's grid as the page's script gets it, and the grid of the models at their best."""

import math
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import choice_dims, grid_dims, is_numeric, loss_of, spaced
from biasvar.analysis.models import each_model
from biasvar.analysis.peaks import Curve
from biasvar.analysis.standing import by_model, contending, lowest_cell, standings
from biasvar.report import dimensions
from biasvar.report.flags import flags
from biasvar.report.names import label, part_names
from biasvar.report.page import fits, series
from biasvar.report.page.packing import packed
from biasvar.report.page.thinning import thinned
from biasvar.report.setting import coverage
from biasvar.report.style import DISTINCT

MOST_CELLS = 20_000
"""Of all models together. A larger grid is thinned."""
MOST_TICKS = 8


def data(ds: xr.Dataset, peaks: list[Curve]) -> dict[str, Any]:
    models, start = each_model(ds), _start(ds)
    grids = [
        _of_model(own, name, [curve for curve in peaks if curve.model == name], 1 / len(models))
        for name, own in models.items()
    ]
    best = str(ds["model"].sel(candidate=start["candidate"]).item()) if "candidate" in start else None
    return {
        "error": loss_of(ds).words.error,
        "scale": "log" if loss_of(ds).answer == "number" else "linear",
        "coverage": coverage(ds),
        "colours": DISTINCT,
        "grids": grids,
        "model": list(models).index(best),
        "models": _at_their_best(ds) if "candidate" in ds.dims else None,
    }


def _start(ds: xr.Dataset) -> dict[str, Any]:
    """The best cell at the smallest sample size, where the trade-off shows, or at a table's largest."""
    sizes = np.arange(ds.sizes["sample_size"])
    split = ds["variance"].notnull().any([dim for dim in grid_dims(ds) if dim != "sample_size"]).values
    chosen = (sizes[split] if split.any() else sizes)[-1 if "table_y" in ds else 0]
    return lowest_cell(ds.isel(sample_size=[chosen]))


def _of_model(ds: xr.Dataset, name: str | None, peaks: list[Curve], share: float) -> dict[str, Any]:
    start, along = _start(ds), dimensions.main_dim(ds) or "sample_size"
    if peaks:
        start, along = start | peaks[0].held, peaks[0].along
        start[along] = lowest_cell(ds.sel({dim: [value] for dim, value in peaks[0].held.items()}))[along]
    wanted = [start, *(own.case | own.lowest for own in standings(ds, 6))]
    wanted += [curve.held | curve.at("peak") for curve in peaks]
    positions = thinned(ds, int(share * MOST_CELLS), wanted)
    some = ds.assign(standing=_standing(ds)).isel(positions)
    excess = some["n_params"] - some["sample_size"] if peaks else None
    return _grid(some, start) | {
        "name": name,
        "along": along,
        "thinned": some["n_failed"].size < ds["n_failed"].size,
        "median": series.median(some),
        "theory": series.theory(some),
        "excess": None if excess is None else _flat(excess, some, "f8"),
        "charts": series.further_charts(some),
        "fits": fits.data(some, wanted[:1], share),
    }


def _standing(ds: xr.Dataset) -> xr.DataArray:
    """2 at a lowest cell that stands alone, 1 at those that are tied for lowest, and otherwise 0."""
    choices, close = choice_dims(ds), contending(ds)
    if math.prod(ds.sizes[dim] for dim in choices) == 1:
        return xr.zeros_like(close, int)
    return close * xr.where(close.sum(choices) == 1, 2, 1)  # type: ignore[no-untyped-call,no-any-return]


def _flat(values: xr.DataArray, ds: xr.Dataset, kind: str) -> Any:
    return packed(values.broadcast_like(ds["n_failed"]).transpose(*grid_dims(ds)).values, kind)


def _grid(ds: xr.Dataset, start: dict[str, Any]) -> dict[str, Any]:
    return {
        "dims": [_dimension(ds, dim, start.get(dim)) for dim in grid_dims(ds)],
        "parts": series.parts(ds),
        "flags": [
            {"word": flag.word, "caveat": flag.caveat, "cells": _flat(flag.cells, ds, "u1")}
            for flag in flags(ds)
        ],
        "failed": _flat(ds["n_failed"] > 0, ds, "u1"),
        "standing": _flat(ds["standing"], ds, "u1"),
    }


def _at_their_best(ds: xr.Dataset) -> dict[str, Any]:
    """`candidate` runs over the models, and each holds its best one for each setting of the data."""
    names = ["expected_error", *part_names(ds)]
    needed = [name + suffix for name in names for suffix in ("", "_se", "_sem", "_low", "_high")]
    needed += ["heavy_tail", "n_failed", "n_inaccurate", "block_error", "floored", "undecided"]
    labels = ds["candidate"].variable.to_base_variable()
    slim = ds[[name for name in needed if name in ds]].assign(tied=contending(ds), label=labels)
    bests = [
        own.isel(own["expected_error"].fillna(np.inf).argmin(["candidate"])).reset_coords(drop=True)
        for own in by_model(slim).values()
    ]
    joined = xr.concat(bests, "candidate", data_vars="all").assign_coords(candidate=list(by_model(ds)))
    joined["standing"] = joined["tied"] * np.where(joined["tied"].sum("candidate") == 1, 2, 1)
    start = _start(ds) | {"candidate": joined["candidate"].values[0]}
    joined = joined.isel(
        thinned(joined.isel(candidate=[0]), MOST_CELLS // len(bests), []) | {"candidate": slice(None)}
    )
    labelled = joined["label"].broadcast_like(joined["n_failed"]).transpose(*grid_dims(joined))
    return _grid(joined, start) | {"labels": labelled.values.ravel().tolist()}


def _dimension(ds: xr.Dataset, dim: str, start: Any) -> dict[str, Any]:
    values, texts = ds[dim].values.tolist(), dimensions.texts(ds, dim)
    places = dimensions.positions(ds, dim).astype(float)
    logarithmic = is_numeric(ds, dim) and dimensions.is_logarithmic(places)
    ticks: list[tuple[float, str]] | None = None
    if logarithmic:
        positive = places[places > 0]
        ticks = [(tick, f"{tick:g}") for tick in dimensions.log_ticks(positive)]
        if places[0] == 0:
            # Zero keeps a place of its own, a little below the rest.
            places[0] = positive[0] / max(3, (positive[-1] / positive[0]) ** 0.15)
            ticks.insert(0, (places[0], "0"))
    elif not is_numeric(ds, dim) or len(values) <= 3:
        ticks = [(places[i], texts[i]) for i in spaced(len(values), MOST_TICKS)]
    return {
        "name": dim,
        "label": dimensions.axis_label(ds, dim),
        "noun": label(ds, dim),
        "values": values,
        "texts": texts,
        "positions": places.tolist(),
        "log": logarithmic,
        "ticks": ticks,
        "numeric": is_numeric(ds, dim),
        "choice": dim in choice_dims(ds),
        "start": values.index(start) if start in values else 0,
    }
