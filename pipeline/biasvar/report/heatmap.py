"""The error over degree and one other dimension."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm

from biasvar.analysis.cells import kept, loss_name, number
from biasvar.report.panel import Panel, axis_label, plain_log_ticks
from biasvar.report.style import LOOKS, SEQUENTIAL, literal


def draw(panel: Panel) -> None:
    ax, ds, name = panel.ax, panel.ds.transpose(panel.along, "degree", ...), loss_name(panel.ds)
    heavy = ds["heavy_tail"].values
    values = np.where(heavy, kept(ds).median("replicate"), ds[name])
    known = values[values > 0] if (values > 0).any() else np.ones(1)
    top = min(known.max(), 100 * np.median(known))
    scale = LogNorm(max(known.min(), top * 1e-6), top * 1.0001, clip=True)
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
        image, ax=ax, label=LOOKS[name].label, extend="max" if known.max() > top else "neither"
    )
    plain_log_ticks(bar.ax.yaxis, top / known.min())
    ax.grid(False)
    for axis, dim in ((ax.xaxis, "degree"), (ax.yaxis, panel.along)):
        _ticks(axis, ds, dim)
    outlined: dict[str, Any] = {
        "linestyle": "",
        "markerfacecolor": "white",
        "markeredgecolor": "black",
        "markeredgewidth": 0.6,
    }
    marks = {"heavy tail: median shown": (heavy, "o", 4), "failed fits": (ds["n_failed"].values > 0, "X", 6)}
    marks["lowest"] = (values == np.nanmin(values, initial=np.inf), "*", 12)
    for text, (mask, marker, size) in marks.items():
        if mask.any():
            ax.plot(*np.nonzero(mask)[::-1], marker=marker, markersize=size, label=text, **outlined)
    if panel.along == "sample_size" and "degree" in getattr(ds.get("n_params"), "dims", ()):
        columns = np.interp(
            ds["sample_size"], ds["n_params"], np.arange(ds.sizes["degree"]), left=np.nan, right=np.nan
        )
        if np.isfinite(columns).sum() > 1:
            ax.plot(columns, np.arange(ds.sizes["sample_size"]), ":", color="#D55E00", label="p = m")


def _ticks(axis: Axis, ds: xr.Dataset, dim: str) -> None:
    shown = range(0, ds.sizes[dim], -(-ds.sizes[dim] // 10))
    axis.set_ticks(shown, [number(ds[dim].values[i]) for i in shown])
    axis.set_label_text(literal(axis_label(ds, dim)))
