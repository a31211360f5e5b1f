"""Labels at the ends of a panel's curves."""

import textwrap

from matplotlib.lines import Line2D

from biasvar.report.figures.panel import Panel

MOST_CURVES = 12
MOST_LINES = 2
"""A longer label would cover its neighbours, and is left to the legend."""
LINE = 0.15
"""The height of a line of a label, in inches."""


def label_ends(panel: Panel, inches: float) -> list[str]:
    """Once the axes, which are about so high, have their limits. Gives the labels that it has placed."""
    ax, ends = panel.ax, []
    if len(panel.curves) > MOST_CURVES:
        return []
    ax.get_xlim(), ax.get_ylim()  # Limits that follow the data are settled only when they are asked for.
    for line in panel.curves:
        points = ax.transLimits.transform(ax.transScale.transform(line.get_xydata()))
        points = points[(points[:, 1] >= 0) & (points[:, 1] <= 1)]
        if len(points) and _text(line).count("\n") < MOST_LINES:
            ends.append((float(points[-1, 1]), float(points[-1, 0]), line))
    ends.sort(key=lambda end: end[0])
    texts = [_text(line) for *_, line in ends]
    halves = [LINE / inches * (text.count("\n") + 1) / 2 for text in texts]
    if sum(halves) > 0.5:
        return []
    places = [end[0] for end in ends]
    for i in range(1, len(places)):
        places[i] = max(places[i], places[i - 1] + halves[i - 1] + halves[i])
    for i in reversed(range(len(places))):
        places[i] = min(places[i], places[i + 1] - halves[i + 1] - halves[i] if places[i + 1 :] else 1)
    for (_, x, line), text, y in zip(ends, texts, places, strict=True):
        ax.text(x + 0.02, y, text, transform=ax.transAxes, color=line.get_color(), fontsize=9.5, va="center")
    return [str(line.get_label()) for *_, line in ends]


def _text(line: Line2D) -> str:
    return textwrap.fill(str(line.get_label()).strip(), 20)
