"""One set of axes, with marks for heavy-tailed, inaccurate, failed and off-scale values."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from biasvar.analysis.cells import excess_parameters, is_numeric, loss_of
from biasvar.arrays import Array
from biasvar.report.dimensions import positions
from biasvar.report.figures.scales import grid_axis, plain_log_ticks
from biasvar.report.intervals import ErrorBar, error_bar
from biasvar.report.style import GREY, SEQUENTIAL, Look, literal, look_of

OVERLAP = "not split: training sets overlap"

_UNJOINED: dict[str, dict[str, Any]] = {
    "--": {"marker": "_", "markersize": 11, "markeredgewidth": 1.8},
    ":": {"marker": "d", "markersize": 5, "markerfacecolor": "none"},
}
"""Where no line is drawn, markers tell apart what dashes otherwise would."""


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
    curves: list[Line2D] = field(default_factory=list)
    """Those that can be labelled where they end."""
    rings: list[Line2D] = field(default_factory=list)
    limits: tuple[float, float] | None = None
    """Of a linear axis."""
    reach: float = 0.0
    """How far horizontal bars need the x axis to go."""
    intervals: list[str] = field(default_factory=list)
    """The variables whose standard errors are drawn."""
    prints_errors: bool = False
    """Whether a value is written out with its ±."""
    remark: str = ""
    """What its marks and intervals are, if it says so itself."""
    scale: str | None = None
    """Of the error axis, if the user chose it."""

    @property
    def x(self) -> Array:
        return positions(self.ds, self.along)

    @property
    def joined(self) -> bool:
        """Whether lines join the values. Text has no order, and one value has no neighbour."""
        return not self.along or (is_numeric(self.ds, self.along) and self.ds.sizes[self.along] > 1)

    @property
    def error_label(self) -> str:
        return loss_of(self.ds).words.error

    @property
    def logarithmic(self) -> bool:
        """By default a classifier's errors are not: they are bounded, and a part can be negative."""
        return self.scale == "log" if self.scale else loss_of(self.ds).answer == "number"

    def frame(self, y_label: str) -> None:
        grid_axis(self.ax, self.ds, self.along)
        self.ax.set_ylabel(y_label)

    def mark_threshold(self) -> None:
        if self.along and self.joined and (excess := excess_parameters(self.ds)) is not None:
            values = excess.broadcast_like(self.ds[self.along])
            if values.dims == (self.along,) and values.min() <= 0 <= values.max() > values.min():
                order = np.argsort(values.values)
                place = np.interp(0, values.values[order], self.x[order])
                self.ax.axvline(place, color=GREY, linestyle="-.", linewidth=1, label="p = m")

    def error(self, name: str) -> ErrorBar | None:
        """A variable's, for drawing. The figure will say what it covers."""
        error = error_bar(self.ds, name)
        if error is not None:
            self.intervals.append(name)
        return error

    def line(
        self,
        y: Any,
        look: Look,
        *,
        error: ErrorBar | None = None,
        main: bool = False,
        x: Any = None,
        **style: Any,
    ) -> None:
        """A curve that `settle` will take into account."""
        x, y = self.x if x is None else np.asarray(x), np.asarray(y, float)
        if self.joined:
            # A value between two gaps has no line, and would vanish without its marker.
            dotted = (len(x) <= 25 and look.dashes == "-") or np.isfinite(y).sum() == 1
            style = {"linestyle": look.dashes, "marker": "o" if dotted else "", "markersize": 3.5} | style
        else:
            style |= {"linestyle": ""} | _UNJOINED.get(look.dashes, {"marker": "o", "markersize": 4.5})
        usual: dict[str, Any] = {"color": look.colour, "label": look.label, "zorder": 3 + main}
        (drawn,) = self.ax.plot(x, np.where(np.isfinite(y), y, np.nan), **usual | style)
        if self.joined and look.dashes:
            self.curves.append(drawn)
        if error is not None:
            # Where tails are heavy the standard error means nothing, and its band would fill the panel.
            below, above = (
                np.where(self.ds["heavy_tail"], np.nan, side) for side in (error.below, error.above)
            )
            self.band(x, y - below, y + above, look.colour)
        self.series.append((x, y, look.colour))
        if main:
            self.main.append(np.where(self.ds["heavy_tail"], np.nan, y))

    def band(self, x: Array, low: Array, high: Array, colour: Any, label: str = "") -> None:
        if self.joined and np.isfinite(high).sum() != 1:
            self.ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0, label=label)
        else:
            self.ax.vlines(x, low, high, color=colour, alpha=0.3, linewidth=5, label=label)

    def variable(self, name: str, *, main: bool = False) -> None:
        self.line(self.ds[name], look_of(self.ds, name), error=self.error(name), main=main)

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
        self.rings.extend(self.ax.lines[drawn:])
        edge = {"transform": self.ax.get_xaxis_transform(), "clip_on": False}
        self.mark(self.ds["n_failed"] > 0, 1, "failed fits: no mean", marker="x", color=GREY, **edge)

    def mark_overlap(self) -> None:
        if "overlap" in self.ds:
            edge = {"transform": self.ax.get_xaxis_transform(), "clip_on": False, "markersize": 7}
            self.mark(self.ds["overlap"], 0, OVERLAP, marker="P", color=GREY, **edge)

    def note(self, text: str) -> None:
        box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 2}
        self.ax.text(0.03, 0.04, literal(text), transform=self.ax.transAxes, fontsize=9, bbox=box, zorder=6)


def shades(count: int) -> Any:
    """For an ordered family of curves. The scale's last yellow is too pale on white."""
    return colormaps[SEQUENTIAL](np.linspace(0, 0.88, count))


def settle(panels: list[Panel]) -> None:
    """Give panels common limits that one huge value cannot stretch, and mark what falls outside."""
    if reach := max(panel.reach for panel in panels):
        for panel in panels:
            panel.ax.set_xlim(0, reach)
    elif linear := [panel.limits for panel in panels if panel.limits]:
        for panel in panels:
            panel.ax.set_ylim(min(low for low, _ in linear), max(high for _, high in linear))
    elif not panels[0].logarithmic:
        _share_linear_axis([panel for panel in panels if panel.main])
    elif limits := _log_limits(panels):
        for panel in panels:
            _make_logarithmic(panel, *limits)


def _share_linear_axis(panels: list[Panel]) -> None:
    main = _positive([y for panel in panels for y in panel.main])
    top = max((panel.ax.get_ylim()[1] for panel in panels), default=1)
    top = min(top, float(max(12 * main.min(), 3 * np.median(main)))) if len(main) else top
    lowest = min((np.nanmin(y, initial=0) for panel in panels for _, y, _ in panel.series), default=0)
    for panel in panels:
        _limit(panel, max(1.2 * float(lowest), -top), top)


def _log_limits(panels: list[Panel]) -> tuple[float, float] | None:
    drawn = [y for panel in panels for _, y, _ in panel.series]
    main = _positive([y for panel in panels for y in panel.main])
    if not len(main) and any(panel.main for panel in panels):
        main = _positive(drawn)
    if not len(main):
        return None
    values = _positive([main, *drawn, *(y for panel in panels for y in panel.extent)])
    top = 1.6 * values[values <= max(300 * main.min(), 30 * np.median(main))].max()
    bottom = values[values >= panels[0].depth * min(np.median(main), 10 * main.min())].min() / 1.6
    return bottom, top


def _make_logarithmic(panel: Panel, bottom: float, top: float) -> None:
    ax = panel.ax
    _limit(panel, bottom, top)
    ax.set_yscale("log")
    ax.yaxis.set_minor_locator(ticker.NullLocator())
    if bottom > 1e-5 and top < 1e5:
        plain_log_ticks(ax.yaxis, top / bottom)


def _limit(panel: Panel, bottom: float, top: float) -> None:
    ax = panel.ax
    ax.set_ylim(bottom, top)
    for ring in panel.rings:
        inside = np.clip(np.asarray(ring.get_ydata(), float), bottom, top)
        ring.set(ydata=inside, clip_on=False, in_layout=False)
    for x, y, colour in panel.series:
        for outside, edge, marker, side in ((y > top, top, "^", "above"), (y < bottom, bottom, "v", "below")):
            if outside.any():
                some = x[outside][:: 1 if len(x) <= 100 else 8]
                ax.plot(some, np.full(len(some), edge), marker, color=colour, ms=5, clip_on=False, zorder=6)
                ax.plot([], [], marker, color=GREY, markersize=5, label=f"{side} the scale")


def _positive(arrays: list[Array]) -> Array:
    values: Array = np.concatenate([np.zeros(0), *arrays])
    return values[np.isfinite(values) & (values > 0)]
