"""The one list of charts. The page and the static figures both take theirs from here.

A chart that is only some curves along the grid, or some bars, needs nothing but its entry.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import xarray as xr

from biasvar.analysis.by_row import rows_size
from biasvar.analysis.cells import independent, loss_of, statistics_of
from biasvar.analysis.metrics import metrics_of
from biasvar.analysis.verdict import Verdict
from biasvar.report import bars, quantities, scores
from biasvar.report.bars import Bars
from biasvar.report.dimensions import main_dim, swept
from biasvar.report.quantities import Quantity, named
from biasvar.settings.document import file_stem
from biasvar.settings.wording import shortened

LONGEST_STEM = 24


@dataclass(frozen=True)
class Topic:
    kind: str
    title: str
    caption: str = ""
    needs: str = ""
    """A variable that not every result, or not every model of one, has."""
    applies: Callable[[xr.Dataset], bool] = lambda _: True
    curves: Callable[[xr.Dataset], list[Quantity]] | None = None
    bars: Callable[[Verdict], Bars | None] | None = None
    unit: str = ""
    """Of the curves, unless that is the error's."""
    scale: Literal["error", "linear", "wide"] = "error"
    """That of the errors, always linear, or that of the errors but never cut off."""
    depth: float | None = None
    """How far down a logarithmic scale may reach, as a share of the main curves' typical value."""
    subject: str = ""
    """Which of several scores or statistics it shows."""

    @property
    def name(self) -> str:
        return f"{self.kind}_{file_stem(self.subject)[:LONGEST_STEM]}" if self.subject else self.kind


def _has_rows(ds: xr.Dataset) -> bool:
    return "sample_size" in ds.dims and rows_size(ds) in ds["sample_size"]


def _has_axis(ds: xr.Dataset) -> bool:
    return bool(main_dim(ds))


def _has_replicates(ds: xr.Dataset) -> bool:
    return independent(ds).sizes["replicate"] >= 8


_LIST = [
    Topic("score", "The score", "It is measured on new data.", "score", scale="linear"),
    Topic("models", "Each model at its best", applies=lambda ds: "candidate" in ds.dims),
    Topic(
        "learning_curves",
        "Learning curves",
        "The expected error of each model at its best, as it gets more data. A band is a 95% interval.",
        applies=lambda ds: "candidate" in ds.dims and "sample_size" in swept(ds),
    ),
    Topic("decomposition", "The error and its parts", "The parts add up to the expected error."),
    Topic("double_descent", "Through the interpolation threshold"),
    Topic(
        "train_test",
        "Training and test error",
        "The training error is measured on the points that a fit has seen, and the expected error on new "
        "ones. A wide gap between them is overfitting.",
        "train_error",
        _has_axis,
        lambda ds: named(ds, "expected_error", "train_error"),
    ),
    Topic("heatmap", "The error over the grid", "Each tile is one setting, and its colour is its error."),
    Topic("boundaries", "Predicted classes"),
    Topic("fits", "Data and fitted curves", needs="curve_mean"),
    Topic("spread", "Fits to many training sets", needs="curve_mean"),
    Topic(
        "pointwise",
        "Bias² and variance along the input",
        needs="curve_mean",
        applies=lambda ds: "x" in ds.dims,
    ),
    Topic("segments", "Where the error is", needs="row_error", applies=_has_rows, bars=bars.segments),
    Topic("rows", "How much each row's prediction varies", needs="row_error", applies=_has_rows),
    Topic("statistic", "The statistic", "It is the mean over the fits.", "statistic", scale="linear"),
    Topic(
        "variance_sources",
        "Sources of variance",
        "What the variance comes from. The parts add up to it.",
        applies=lambda ds: "variance_seed" in ds or "variance_design" in ds,
        curves=quantities.sources,
        unit="variance",
    ),
    Topic(
        "variance_anova",
        "Sources of variance and their interactions",
        "What each source gives alone, and what sources give only together.",
        "variance_anova",
        curves=quantities.interactions,
        unit="variance",
        # The smallest parts are lost in their errors, and their bands would fill the panel.
        depth=1e-2,
    ),
    Topic(
        "ensemble",
        "Averaging over seeds",
        "The error of one fit, and of the average of many fits that differ only in their seeds.",
        "variance_seed",
        curves=lambda ds: named(ds, "expected_error", "ensemble_limit"),
    ),
    Topic(
        "degrees_of_freedom",
        "Degrees of freedom",
        "How closely a fit follows its own labels. For least squares it is the number of parameters.",
        "degrees_of_freedom",
        curves=quantities.freedom,
        unit="degrees of freedom",
        scale="linear",
    ),
    Topic(
        "integration_errors",
        "Integration errors",
        "The mean distance of a fit from the truth, to the power ν.",
        "integration_error",
        curves=quantities.orders,
        unit="mean of |truth − fit| to the power ν",
    ),
    Topic(
        "coefficient_paths",
        "Coefficient paths",
        f"The mean weight of each of the model's first terms, up to {quantities.MOST_TERMS}.",
        "coef_mean",
        _has_axis,
        quantities.coefficients,
        unit="mean coefficient",
        scale="linear",
    ),
    Topic(
        "weight_norm",
        "Size of the coefficients",
        "The mean length of the vector of coefficients. It grows where a fit swings.",
        "coef_mean",
        _has_axis,
        lambda ds: named(ds, "weight_norm"),
        unit="mean ‖w‖₂",
        scale="wide",
    ),
    Topic("convergence", "Convergence of the errors", applies=_has_replicates),
    Topic("coefficient_convergence", "Convergence of the coefficients", "", "coef_mean", _has_replicates),
    Topic(
        "stacked",
        "The parts add up to the error",
        "Each part lies on top of the one below.",
        applies=_has_axis,
    ),
    Topic(
        "error_rate",
        "Error rate",
        "The chance that the class with the highest probability is wrong.",
        "error_rate",
        lambda ds: loss_of(ds).answer != "class",
        lambda ds: named(ds, "error_rate"),
        unit="error rate",
    ),
    Topic("standings", "How well it does on new data", applies=lambda ds: "table_y" in ds, bars=bars.models),
    Topic("classes", "The error rate of each class", needs="class_error_rate", bars=bars.classes),
]
TOPICS = {topic.kind: topic for topic in _LIST}


def of_score(ds: xr.Dataset, metric: str) -> Topic:
    title, curves = f"The {scores.name(ds, metric)}", partial(quantities.score, metric=metric)
    return replace(TOPICS["score"], title=title, curves=curves, unit=scores.label(ds, metric), subject=metric)


def of_statistic(name: str) -> Topic:
    short, curves = shortened(name, 40), partial(quantities.statistic, name=name)
    return replace(
        TOPICS["statistic"], title=f"The statistic {short}", curves=curves, unit=short, subject=name
    )


def offered(ds: xr.Dataset) -> Iterator[Topic]:
    for topic in _LIST:
        if topic.kind == "score":
            yield from (of_score(ds, metric) for metric in metrics_of(ds))
        elif topic.kind == "statistic":
            yield from map(of_statistic, statistics_of(ds))
        elif (not topic.needs or topic.needs in ds) and topic.applies(ds):
            yield topic
