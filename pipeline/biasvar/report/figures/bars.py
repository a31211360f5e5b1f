"""A bar for each model or class, with its name and value above it."""

import textwrap

import numpy as np

from biasvar.analysis.verdict import verdicts
from biasvar.report.figures.panel import Panel
from biasvar.report.style import literal, look_of
from biasvar.report.topics import Topic


def draw(panel: Panel, topic: Topic) -> None:
    assert topic.bars is not None
    ax, verdict = panel.ax, verdicts(panel.ds)[-1]
    found = topic.bars(verdict)
    assert found is not None
    values = np.array([bar.estimate.value for bar in found.bars])
    usual = np.abs(values[np.isfinite(values)])
    most = 12 * np.median(usual) if usual.any() and np.median(usual) else np.inf
    for row, bar in enumerate(found.bars):
        value, _, low, high = bar.estimate
        left = 0.0
        for name, part in bar.parts.items():
            look = look_of(panel.ds, name)
            ax.barh(row, part.value, 0.36, left, color=look.colour, label=look.label)
            left += part.value
        if not bar.parts:
            ax.barh(row, np.nan_to_num(value), 0.36, color=bar.colour, alpha=0.7)
        if not bar.flagged and low < high:
            ax.plot([low, high], [row, row], color="black", linewidth=1.3)
        text = textwrap.fill(f"{bar.mark} {bar.name}: {bar.text}{' ⚠' * bar.flagged}".strip(), 80)
        ax.text(
            0.01, row - 0.22, literal(text), transform=ax.get_yaxis_transform(), fontsize=9.5, va="bottom"
        )
    ax.set_xlim(max(ax.get_xlim()[0], -most), min(ax.get_xlim()[1], most))
    ax.set(yticks=[], xlabel=literal(textwrap.fill(f"{found.label}, {found.setting}", 80)))
    ax.grid(False, axis="y")
    panel.limits, panel.remark = (len(values) - 0.6, -0.7), found.caption
