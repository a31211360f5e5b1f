"""The figure of one fit to a user's table: data, fit and residuals."""

from collections.abc import Callable

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from biasvar.arrays import Array
from biasvar.data.table import Table
from biasvar.report.style import GREY, LOOKS, RC, literal

MOST_POINTS = 5000


def figure(table: Table, predict: Callable[[Array], Array]) -> Figure:
    """Against the input if there is one numeric input, and else against the fitted values."""
    x, y, inputs, response = table.x, table.y, table.names, table.response.name
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_POINTS]
    fitted, single = predict(x[rows]), [column.kind for column in table.columns] == ["number"]
    position = x[rows, 0] if single else fitted
    line = np.linspace(position.min(), position.max(), 500)
    dots = (
        {"color": "black", "markerfacecolor": "white", "markersize": 5}
        if len(y) <= 200
        else {"color": "black", "markersize": 2.5, "alpha": 0.35}
    )
    with rc_context(RC):
        drawn = Figure(figsize=(7.2, 6), layout="constrained")
        upper, lower = drawn.subplots(2, sharex=True, height_ratios=[2.4, 1])
        upper.plot(
            line,
            predict(line[:, None]) if single else line,
            color=LOOKS["fit"].colour,
            linewidth=2.4,
            label="fit",
        )
        upper.plot(
            position,
            y[rows],
            "o",
            label="data" if len(y) == len(rows) else f"{len(rows):,} of {len(y):,} rows",
            **dots,
        )
        margin = 0.5 * np.ptp(y) or 1
        low, high = upper.get_ylim()
        upper.set_ylim(max(low, y.min() - margin), min(high, y.max() + margin))
        upper.set_ylabel(literal(response))
        upper.legend()
        lower.axhline(0, color=GREY, linewidth=1)
        lower.plot(position, y[rows] - fitted, "o", **dots)
        lower.set(xlabel=literal(inputs[0] if single else f"fitted {response}"), ylabel="residual")
    return drawn
