"""A few real fits before a sweep, which show what no look at an estimator's settings can."""

import warnings
from typing import Any

import numpy as np

from biasvar.arrays import Array, alike
from biasvar.data.samples import Sample
from biasvar.errors import BiasvarWarning
from biasvar.models.estimators import parts, sharing
from biasvar.models.estimators.learner import EstimatorError, EstimatorLearner
from biasvar.models.setup import Setup
from biasvar.settings.section import SettingError

MOST_CELLS = 200
"""In a larger grid each value is tried once, beside the first values of the other axes."""


def try_out(learner: EstimatorLearner, setup: Setup, sample: Sample, labels: Array) -> None:
    lengths = [len(axis.values) for axis in setup.axes] or [1]
    grid = np.arange(setup.cells).reshape(lengths)
    lines = [np.moveaxis(grid, i, -1).reshape(-1, length)[0] for i, length in enumerate(lengths)]
    cells = range(setup.cells) if setup.cells <= MOST_CELLS else np.unique(np.concatenate(lines)).tolist()
    points = learner.trial_points(sample)

    def predictions(cell: int) -> Array:
        try:
            estimator, predict = learner.fit_one(cell, sample)
            if not setup.classes:
                _refuse_classifier(estimator, labels)
            elif setup.answer != "class" and not hasattr(estimator, "predict_proba"):
                remedy = 'Use loss = "zero_one", or a classifier with predict_proba.'
                raise SettingError(
                    "model.estimator", f"gives no probabilities, which this loss needs. {remedy}"
                )
            return predict(points)
        except EstimatorError as error:
            _, values, cause = error.args
            if "Unknown label type" in cause:
                raise _classifier_error(labels) from None
            what = f"refuses {values}" if values else "cannot be fitted"
            text = f"{what} on {sample.size} training rows. It raised {cause}"
            raise SettingError("model.estimator", text) from error.__cause__

    found = {cell: predictions(cell) for cell in cells}
    is_repeatable = alike([found[cells[-1]], predictions(cells[-1])])
    if is_repeatable and learner.stages:
        steps = sharing.along(learner.stages, setup.axes)[0]
        if not alike([found[steps[-1]], learner.in_stages(steps, sample, points)[-1][1][0]]):
            raise SettingError(
                "model.stages",
                "cannot be used, since predicting changes how the estimator goes on learning. Let predict "
                "leave it as it was. In torch, call eval() in predict, and train() in partial_fit.",
            )
    if not is_repeatable:
        warnings.warn(
            f"{setup.title} gives other "
            "predictions when "
            "the same fit is repeated, so this study is not reproducible and cannot be verified or extended. "
            "Let it take a `random_state` argument, and seed all its randomness from that.",
            BiasvarWarning,
            2,
        )
    for axis, line in zip(setup.axes, lines, strict=False):
        if len(line) > 1 and not learner.reaches(axis.label) and alike([found[cell] for cell in line]):
            text = (
                f"gives the same predictions for every value of {axis.label}, "
                "which may never reach its model. "
                "Pass its class, or a function that builds it from that parameter."
            )
            if learner.wraps_a_model:
                raise SettingError("model.estimator", text)
            warnings.warn(f"{setup.title} {text}", BiasvarWarning, 2)


def _refuse_classifier(fitted: Any, labels: Array) -> None:
    """With two classes, squared error is a multiple of the error rate. With more it means nothing."""
    if parts.is_classifier(fitted) and len(np.unique(labels)) > 2:
        raise _classifier_error(labels)


def _classifier_error(labels: Array) -> SettingError:
    return SettingError(
        "model.estimator",
        f"is a classifier, but the labels take {len(np.unique(labels)):,} values. "
        "Squared error on class codes "
        "would depend on how the classes are numbered. Use a regressor, or in a study or with decompose the "
        'loss "brier", "log" or "zero_one".',
    )
