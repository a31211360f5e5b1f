"""Several quantities together: as curves along a dimension, or as bars for a single cell."""

import textwrap
from collections.abc import Iterable, Sequence

import numpy as np

from biasvar.analysis.cells import is_numeric
from biasvar.report import quantities
from biasvar.report.figures.panel import OVERLAP, Panel
from biasvar.report.names import with_error
from biasvar.report.quantities import Quantity
from biasvar.report.style import GREY, literal
from biasvar.report.topics import Topic


def named(panel: Panel, names: Iterable[str]) -> list[Quantity]:
    return _noted(panel, quantities.named(panel.ds, *names))


def _noted(panel: Panel, shown: list[Quantity]) -> list[Quantity]:
    panel.intervals += [own.variable for own in shown if own.error]
    return shown


def of_topic(panel: Panel, topic: Topic) -> None:
    assert topic.curves is not None
    shown = _noted(panel, topic.curves(panel.ds))
    has_total = shown[0].name == "variance"
    main = [] if topic.scale == "linear" else shown[:1] if has_total else shown
    draw(panel, topic.unit or panel.error_label, shown, main=main)
    panel.depth = topic.depth or panel.depth
    if has_total and panel.along:
        panel.mark_overlap()


def draw(panel: Panel, y_label: str, quantities: Sequence[Quantity], *, main: Sequence[Quantity]) -> None:
    """The `main` ones decide a logarithmic scale. The first bears the marks of doubt."""
    if not panel.along:
        bars(panel, y_label, quantities)
        return
    panel.frame(y_label)
    # Without lines the marks would hide each other, so they stand side by side.
    step = 0 if is_numeric(panel.ds, panel.along) else 0.45 / len(quantities)
    for i, own in enumerate(quantities):
        is_main = any(own is other for other in main)
        panel.line(own.values, own.look, error=own.error, main=is_main, x=panel.x + i * step)
    panel.mark_doubts(quantities[0].values)


def bars(panel: Panel, y_label: str, quantities: Sequence[Quantity]) -> None:
    ds, known = panel.ds, [own for own in quantities if np.isfinite(own.values)]
    values = [float(own.values) for own in known]
    errors = [None if own.error is None or ds["heavy_tail"] else own.error for own in known]
    reaches = np.array(
        [(np.nan, np.nan) if e is None else (e.below, e.above) for e in errors], float
    ).reshape(-1, 2)
    drawn = panel.ax.bar(
        range(len(known)),
        values,
        yerr=reaches.T if known else None,
        color=[own.look.colour for own in known],
        ecolor=GREY,
    )
    few = len(known) <= 4
    texts = [
        f"{v:.3g}" if e is None else with_error(v, float(e.se)) for v, e in zip(values, errors, strict=True)
    ]
    for bar, value, above, text in zip(drawn, values, reaches[:, 1], texts, strict=True):
        panel.ax.annotate(
            text if few else text.replace(" ±", "\n±"),
            (bar.get_center()[0], max(0, value + np.nan_to_num(above, posinf=0))),
            xytext=(0, 3),
            textcoords="offset points",
            horizontalalignment="center",
            fontsize=9 if few else 7.5,
        )
    names = [literal(textwrap.fill(own.look.label, 18 if few else 10)) for own in known]
    panel.ax.set_xticks(range(len(known)), names, fontsize=10 if few else 8.5)
    panel.ax.margins(y=0.15)
    panel.ax.grid(False, axis="x")
    panel.ax.set_ylabel(y_label)
    panel.prints_errors = True
    if ds["heavy_tail"] or ds["n_failed"]:
        panel.note("failed fits: no mean" if ds["n_failed"] else "heavy tail: mean unreliable")
    elif len(known) < len(quantities) and ds.get("overlap", False):
        panel.note(OVERLAP)
