"""The error over two dimensions."""

from math import ceil
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, Normalize

from biasvar.analysis.cells import choice_dims, grid_dims, is_numeric, kept, loss_name
from biasvar.analysis.standing import contending
from biasvar.report.dimensions import axis_label, counts_parameters, texts
from biasvar.report.figures.panel import Panel
from biasvar.report.figures.scales import plain_log_ticks, set_text_ticks
from biasvar.report.names import median_label
from biasvar.report.style import SEQUENTIAL, literal, look_of


def draw(panel: Panel) -> None:
    across = next(dim for dim in grid_dims(panel.ds) if dim != panel.along)
    ax, ds, name = panel.ax, panel.ds.transpose(panel.along, across, ...), loss_name(panel.ds)
    heavy = ds["heavy_tail"].values
    values = np.where(heavy, kept(ds).median("replicate"), ds[name])
    known = values[values > 0] if (values > 0).any() else np.ones(1)
    top = min(known.max(), 100 * np.median(known))
    norm = Normalize if panel.scale == "linear" else LogNorm
    scale = norm(max(known.min(), top * 1e-6), top * 1.0001, clip=True)
    # Cells are evenly spaced whatever their values, so λ = 0 has a row like any other.
    image = ax.imshow(
        np.maximum(values, 1e-300),
        origin="lower",
        aspect="auto",
        cmap=SEQUENTIAL,
        norm=scale,
        interpolation="nearest",
    )
    bar = ax.figure.colorbar(
        image, ax=ax, label=look_of(ds, name).label, extend="max" if known.max() > top else "neither"
    )
    if norm is LogNorm:
        plain_log_ticks(bar.ax.yaxis, top / known.min())
    ax.grid(False)
    for axis, dim in ((ax.xaxis, across), (ax.yaxis, panel.along)):
        _ticks(axis, ds, dim)
    outlined: dict[str, Any] = {
        "linestyle": "",
        "markerfacecolor": "white",
        "markeredgecolor": "black",
        "markeredgewidth": 0.6,
    }
    marks: dict[str, tuple[Any, str, float]] = {
        f"heavy tail: {median_label(ds)} shown": (heavy, "o", 4),
        "failed fits": (ds["n_failed"].values > 0, "X", 6),
    }
    if choices := choice_dims(ds):
        close = contending(ds)
        alone = close.sum(choices) == 1
        marks["lowest of the settings"] = ((close & alone).values, "*", 12)
        marks["tied for lowest of the settings"] = ((close & ~alone).values, "D", 4.5)
    for text, (mask, marker, size) in marks.items():
        if mask.any():
            ax.plot(*np.nonzero(mask)[::-1], marker=marker, markersize=size, label=text, **outlined)
    if panel.along == "sample_size" and _rises_in_parameters(ds, across):
        columns = np.interp(
            ds["sample_size"], ds["n_params"], np.arange(ds.sizes[across]), left=np.nan, right=np.nan
        )
        if np.isfinite(columns).sum() > 1:
            ax.plot(columns, np.arange(ds.sizes["sample_size"]), "-.", color="#BBBBBB", label="p = m")


def _rises_in_parameters(ds: xr.Dataset, dim: str) -> bool:
    """And the sample size counts rows, so that p can be set against it."""
    counted = counts_parameters(ds, dim) and ds["n_params"].ndim == 1
    return counted and is_numeric(ds, dim) and "table_groups" not in ds


def _ticks(axis: Axis, ds: xr.Dataset, dim: str) -> None:
    if is_numeric(ds, dim):
        shown = slice(None, None, ceil(ds.sizes[dim] / 10))
        axis.set_ticks(range(ds.sizes[dim])[shown], texts(ds, dim)[shown])
    else:
        set_text_ticks(axis, ds, dim)
    axis.set_label_text(literal(axis_label(ds, dim)))
