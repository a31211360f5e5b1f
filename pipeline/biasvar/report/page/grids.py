"""Each model's grid as the page's script gets it, and the grid of the models at their best."""

import math
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    Cell,
    choice_dims,
    excess_parameters,
    grid_dims,
    is_numeric,
    loss_of,
    spaced,
)
from biasvar.analysis.metrics import as_error
from biasvar.analysis.models import each_model
from biasvar.analysis.peaks import Curve
from biasvar.analysis.standing import by_model, contending, lowest_cell
from biasvar.report import dimensions, quantities
from biasvar.report.flags import flags
from biasvar.report.names import label, part_names
from biasvar.report.page import fits, series, terms
from biasvar.report.page.packing import packed
from biasvar.report.page.thinning import thinned
from biasvar.report.style import DISTINCT, LOOKS, look_of
from biasvar.report.topics import TOPICS

MOST_CELLS = 20_000
"""Of all models together. A larger grid is thinned."""
MOST_TICKS = 8
MODEL = "-model"

Json = dict[str, Any]


def data(ds: xr.Dataset, headline: Cell, linked: list[Cell], peaks: list[Curve], *, with_fits: bool) -> Json:
    """The cells are given on their models' own axes, with the model's name under `MODEL`."""
    models = each_model(ds)
    grids = []
    for name, own in models.items():
        wanted = [cell for cell in linked if cell.get(MODEL) == name]
        start = headline if headline.get(MODEL) == name else _start(own, headline)
        along = next((curve.along for curve in peaks if curve.model == name), None)
        grids.append(_of_model(own, [start, *wanted], along, 1 / len(models), with_fits) | {"name": name})
    return {
        "error": loss_of(ds).words.error,
        "scale": "log" if loss_of(ds).answer == "number" else "linear",
        "colours": DISTINCT,
        "looks": {name: look_of(ds, name)._asdict() for name in LOOKS},
        "topics": {kind: {"title": own.title, "caption": own.caption} for kind, own in TOPICS.items()},
        "notes": terms.of_the_charts(ds),
        "grids": grids,
        "model": list(models).index(headline.get(MODEL)),
        "models": _at_their_best(ds, headline) if "candidate" in ds.dims else None,
    }


def holds(found: Json, cell: Cell) -> bool:
    """Whether the page's data have this cell, and its fits if they have any."""
    grid = next(own for own in found["grids"] if own["name"] == cell.get(MODEL))
    for d, dim in enumerate(grid["dims"]):
        places = grid["fits"]["positions"][d] if grid["fits"] else range(len(dim["values"]))
        if dim["name"] in cell and cell[dim["name"]] not in [dim["values"][i] for i in places]:
            return False
    return True


def _start(ds: xr.Dataset, headline: Cell) -> Cell:
    """A model's best cell for the headline's data."""
    data = [dim for dim in grid_dims(ds) if dim in headline and dim not in choice_dims(ds)]
    return lowest_cell(as_error(ds).sel({dim: [headline[dim]] for dim in data}))


def _of_model(ds: xr.Dataset, wanted: list[Cell], along: str | None, share: float, with_fits: bool) -> Json:
    positions = thinned(ds, int(share * MOST_CELLS), wanted)
    some = ds.assign(standing=_standing(ds)).isel(positions)
    excess = excess_parameters(some)
    guides = {"median": quantities.median(some), "theory": quantities.theory(some)}
    return (
        _grid(some, wanted[0])
        | {name: own and series.of(some, own) for name, own in guides.items()}
        | {
            "along": along or dimensions.main_dim(ds) or "sample_size",
            "thinned": some["n_failed"].size < ds["n_failed"].size,
            "excess": None if excess is None else _flat(excess, some, "f8"),
            "charts": series.further_charts(some),
            "fits": fits.data(some, wanted, share) if with_fits else None,
        }
    )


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
        "dims": [dimension(ds, dim, start.get(dim)) for dim in grid_dims(ds)],
        "parts": [series.of(ds, own) for own in series.known(quantities.parts(ds))],
        "flags": [
            {"word": flag.word, "caveat": flag.caveat, "cells": _flat(flag.cells, ds, "u1")}
            for flag in flags(ds)
        ],
        "failed": _flat(ds["n_failed"] > 0, ds, "u1"),
        "standing": _flat(ds["standing"], ds, "u1"),
    }


def _at_their_best(ds: xr.Dataset, headline: Cell) -> dict[str, Any]:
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
    start = headline | {"candidate": joined["candidate"].values[0]}
    joined = joined.isel(
        thinned(joined.isel(candidate=[0]), MOST_CELLS // len(bests), [headline]) | {"candidate": slice(None)}
    )
    labelled = joined["label"].broadcast_like(joined["n_failed"]).transpose(*grid_dims(joined))
    return _grid(joined, start) | {"labels": labelled.values.ravel().tolist()}


def dimension(ds: xr.Dataset, dim: str, start: Any) -> dict[str, Any]:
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
