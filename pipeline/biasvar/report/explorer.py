"""The data of the page's explorer. Arrays are flat, in row-major order of the grid."""

from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    bias_name,
    choice_dims,
    error_of,
    grid_dims,
    is_numeric,
    kept,
    loss_of,
    median_label,
    with_error,
)
from biasvar.report.coefficients import by_name
from biasvar.report.dimensions import axis_label, main_dim, texts
from biasvar.report.intervals import error_name
from biasvar.report.ranking import contending_along, lowest_cell
from biasvar.report.style import look_of

MOST_CELLS = 100_000
"""The explorer holds every cell of the grid. A larger grid is thinned."""
MOST_TERMS = 30


def thinned(ds: xr.Dataset) -> xr.Dataset:
    while ds["variance"].size > MOST_CELLS:
        ds = ds.isel({max(grid_dims(ds), key=lambda dim: ds.sizes[dim]): slice(None, None, 2)})
    return ds


def data(ds: xr.Dataset) -> dict[str, Any]:
    dims, start = grid_dims(ds), lowest_cell(ds)
    names = ("expected_error", bias_name(ds), "variance", "noise", "train_error", "test_error")
    return {
        "along": dims.index(main_dim(ds) or "sample_size"),
        "error": loss_of(ds).words.error,
        "dims": [_dimension(ds, dim, start[dim]) for dim in dims],
        "series": [_series(ds, name) for name in names if name in ds],
        "median": {"label": median_label(ds), "values": _numbers(kept(ds).median("replicate", skipna=False))},
        "heavy": _numbers(ds["heavy_tail"]),
        "inaccurate": _numbers(ds["n_inaccurate"]),
        "coefficients": _coefficients(ds) if "coef_mean" in ds else None,
    }


def _dimension(ds: xr.Dataset, dim: str, start: Any) -> dict[str, Any]:
    values = ds[dim].values.tolist()
    is_choice = dim in choice_dims(ds) and len(values) > 1
    return {
        "name": dim,
        "label": axis_label(ds, dim),
        "noun": "sample size" if dim == "sample_size" else axis_label(ds, dim),
        "values": values,
        "texts": texts(ds, dim),
        "numeric": is_numeric(ds, dim),
        "start": values.index(start),
        "lowest": contending_along(ds, dim).values.ravel().astype(int).tolist() if is_choice else None,
    }


def _series(ds: xr.Dataset, name: str) -> dict[str, Any]:
    error, values = error_of(ds, error_name(ds, name)), ds[name].values.ravel().tolist()
    errors = [None] * len(values) if error is None else error.values.ravel().tolist()
    failures = ds["n_failed"].values.ravel().tolist()
    return {
        "name": name,
        **look_of(ds, name)._asdict(),
        "mean": _numbers(values),
        "error": _numbers([own or 0 for own in errors]),
        "texts": [_text(*cell) for cell in zip(values, errors, failures, strict=True)],
    }


def _text(value: float, error: float | None, failures: int) -> str:
    if np.isnan(value):
        return "failed" if failures else "not split"
    return (f"{value:.4g}" if error is None else with_error(value, error)).replace("-", "−")


def _coefficients(ds: xr.Dataset) -> dict[str, Any] | None:
    most = max(2, min(MOST_TERMS, 10 * MOST_CELLS // ds["variance"].size))
    columns = by_name(ds, "coef_mean", most)
    if not columns:
        return None
    left_out = max(0, ds["coef_mean"].dropna("term", how="all").sizes["term"] - most)
    values = np.stack([own.transpose(*grid_dims(ds)).values for own in columns.values()], axis=-1)
    return {"terms": list(columns), "total": len(columns) + left_out, "values": _numbers(values)}


def _numbers(values: Any) -> list[float | None]:
    """Flat and to five digits. JSON has no NaN."""
    return [float(f"{value:.5g}") if np.isfinite(value) else None for value in np.ravel(values).astype(float)]
