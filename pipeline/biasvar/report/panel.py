"""One set of axes, with marks for heavy-tailed, inaccurate, failed and off-scale values."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D

from biasvar.analysis.cells import axes_of
from biasvar.arrays import Array
from biasvar.report.style import GREY, LOOKS, SEQUENTIAL, Look, literal

Z = 1.96
"""Bands are 95% intervals."""


@dataclass
class Panel:
    ax: Axes
    ds: xr.Dataset
    """Cut down to the dimensions that the chart draws."""
    along: str = ""
    depth: float = 1e-3
    """How far below its lowest main value a log axis may reach."""
    main: list[Array] = field(default_factory=list)
    series: list[tuple[Array, Array, Any]] = field(default_factory=list)
    extent: list[Array] = field(default_factory=list)
    """Further values that a log axis should show."""
    rings: list[Line2D] = field(default_factory=list)
    limits: tuple[float, float] | None = None
    """Of a linear axis."""

    @property
    def x(self) -> Array:
        return self.ds[self.along].values

    def line(
        self, y: Any, look: Look, *, sem: Any = None, main: bool = False, x: Any = None, **style: Any
    ) -> None:
        """A curve that `settle` will take into account."""
        x, y = self.x if x is None else np.asarray(x), np.asarray(y, float)
        dotted = len(x) <= 25 and look.dashes == "-"
        style = {"marker": "o" if dotted else "", "markersize": 3.5, "zorder": 3 + main} | style
        self.ax.plot(
            x,
            np.where(np.isfinite(y), y, np.nan),
            linestyle=look.dashes,
            color=look.colour,
            label=look.label,
            **style,
        )
        if sem is not None:
            # Where tails are heavy the standard error means nothing, and its band would fill the panel.
            half = np.where(self.ds["heavy_tail"], np.nan, Z * np.asarray(sem))
            self.ax.fill_between(x, y - half, y + half, color=look.colour, alpha=0.2, linewidth=0)
        self.series.append((x, y, look.colour))
        if main:
            self.main.append(np.where(self.ds["heavy_tail"], np.nan, y))

    def variable(self, name: str, *, main: bool = False) -> None:
        self.line(self.ds[name], LOOKS[name], sem=self.ds.get(f"{name}_sem"), main=main)

    def mark(self, mask: Any, y: Any, text: str, **style: Any) -> None:
        mask = np.asarray(mask)
        if mask.any():
            self.ax.plot(
                self.x[mask],
                np.broadcast_to(y, mask.shape)[mask],
                linestyle="",
                label=text,
                zorder=5,
                **style,
            )

    def mark_doubts(self, y: Any) -> None:
        """Ring the cells whose means should not be trusted, and show where there are none."""
        drawn = len(self.ax.lines)
        ring = {"markerfacecolor": "none", "markersize": 9, "color": "black", "markeredgewidth": 0.9}
        self.mark(self.ds["heavy_tail"], y, "heavy tail: mean unreliable", marker="o", **ring)
        self.mark(self.ds["n_inaccurate"] > 0, y, "inaccurate fits", marker="s", **ring)
        self.rings += self.ax.lines[drawn:]
        edge = {"transform": self.ax.get_xaxis_transform(), "clip_on": False}
        self.mark(self.ds["n_failed"] > 0, 1, "failed fits: no mean", marker="x", color=GREY, **edge)

    def note(self, text: str) -> None:
        box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 2}
        self.ax.text(0.03, 0.04, literal(text), transform=self.ax.transAxes, fontsize=9, bbox=box, zorder=6)


def shades(count: int) -> Any:
    """For an ordered family of curves. The scale's last yellow is too pale on white."""
    return colormaps[SEQUENTIAL](np.linspace(0, 0.88, count))


def grid_axis(ax: Axes, ds: xr.Dataset, dim: str) -> None:
    """Label the x axis, and make it logarithmic if its values are. Zero keeps a place of its own."""
    values = ds[dim].values
    positive = values[values > 0]
    ax.set_xlabel(literal(axis_label(ds, dim)))
    steps = np.diff(values)
    if (
        values[0] < 0
        or len(positive) < 2
        or positive[-1] < 20 * positive[0]
        or np.ptp(steps) < 1e-6 * steps[0] * (len(steps) > 1)
    ):
        if values.dtype.kind == "i":
            ax.xaxis.set_major_locator(
                ticker.MaxNLocator(10 if len(values) <= 13 else 7, integer=True, steps=[1, 2, 5, 10])
            )
        return
    low, high = np.log10(positive[[0, -1]])
    if values[0] == 0:
        ax.set_xscale("symlog", linthresh=positive[0], linscale=max((high - low) / 6, 0.25))
    else:
        ax.set_xscale("log")
    powers = np.arange(np.ceil(low - 1e-9), np.floor(high + 1e-9) + 1)
    stride = -(-len(powers) // 5)
    ticks = [float(10**p) for p in powers if p % stride == 0]
    if high - low < 2.6:
        ticks = [
            t
            for p in range(int(low) - 1, int(high) + 1)
            for k in (1, 3)
            if positive[0] <= (t := k * 10.0**p) * 1.001 <= positive[-1] * 1.002
        ]
    ticks = [0.0] * bool(values[0] == 0) + ticks
    plain = low >= -3.1 and high <= 4.1
    ax.set_xticks(ticks, [f"{t:g}" if plain or t == 0 else scientific(t) for t in ticks])
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def scientific(value: float) -> str:
    mantissa, exponent = f"{value:.1e}".split("e")
    factor = "" if mantissa == "1.0" else rf"{float(mantissa):g}\times"
    return rf"$\mathdefault{{{factor}10^{{{int(exponent)}}}}}$"


def axis_label(ds: xr.Dataset, dim: str) -> str:
    axis = axes_of(ds).get(dim)
    return axis.label if axis else {"sample_size": "sample size m"}.get(dim, dim)


def settle(panels: list[Panel]) -> None:
    """Give panels common limits that one huge value cannot stretch, and mark what falls outside."""
    linear = [panel.limits for panel in panels if panel.limits]
    main = _positive([y for panel in panels for y in panel.main])
    if not len(main) and any(panel.main for panel in panels):
        main = _positive([y for panel in panels for _, y, _ in panel.series])
    if linear:
        for panel in panels:
            panel.ax.set_ylim(min(low for low, _ in linear), max(high for _, high in linear))
    if linear or not len(main):
        return
    values = _positive([main, *(y for p in panels for y in (*p.extent, *(y for _, y, _ in p.series)))])
    top = 1.6 * values[values <= max(300 * main.min(), 30 * np.median(main))].max()
    bottom = values[values >= panels[0].depth * min(np.median(main), 10 * main.min())].min() / 1.6
    for panel in panels:
        ax = panel.ax
        ax.set_ylim(bottom, top)
        ax.set_yscale("log")
        ax.yaxis.set_minor_locator(ticker.NullLocator())
        if bottom > 1e-5 and top < 1e5:
            plain_log_ticks(ax.yaxis, top / bottom)
        for ring in panel.rings:
            ring.set(
                ydata=np.clip(np.asarray(ring.get_ydata(), float), bottom, top),
                clip_on=False,
                in_layout=False,
            )
        for x, y, colour in panel.series:
            for outside, edge, marker in ((y > top, top, "^"), (y < bottom, bottom, "v")):
                if outside.any():
                    some = x[outside][:: 1 if len(x) <= 100 else 8]
                    ax.plot(
                        some,
                        np.full(len(some), edge),
                        marker,
                        color=colour,
                        markersize=5,
                        clip_on=False,
                        zorder=6,
                    )
                    ax.plot(
                        [],
                        [],
                        marker,
                        color=GREY,
                        markersize=5,
                        label=f"{'above' if marker == '^' else 'below'} the scale",
                    )


def plain_log_ticks(axis: Axis, span: float) -> None:
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if span < 400 else (1,)))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(ticker.NullLocator())


def _positive(arrays: list[Array]) -> Array:
    values: Array = np.concatenate([np.zeros(0), *arrays])
    return values[np.isfinite(values) & (values > 0)]
