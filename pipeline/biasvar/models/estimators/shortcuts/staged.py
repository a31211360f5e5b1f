"""Gradient boosting: the stages of the longest run are the shorter runs."""

from typing import Any

from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut
from biasvar.models.estimators.shortcuts.tree import GROWTH

_BOOSTING = f"{GROWTH} learning_rate loss n_iter_no_change tol validation_fraction verbose warm_start"


class GradientBoosting(Shortcut):
    module = "sklearn.ensemble"
    names = ("GradientBoostingRegressor", "GradientBoostingClassifier")
    parameter = "n_estimators"
    understood = f"{_BOOSTING} alpha init subsample"

    def predict(self, x: Any, method: Method) -> list[Any]:
        found = []
        for stage, predictions in enumerate(getattr(self.estimator, f"staged_{method}")(x), 1):
            if stage in self.values:
                found.append(predictions)
        # A run that stops early stops at the same stage under any higher limit.
        return found + [predictions] * (len(self.values) - len(found))


class HistGradientBoosting(GradientBoosting):
    names = ("HistGradientBoostingRegressor", "HistGradientBoostingClassifier")
    parameter = "max_iter"
    understood = (
        f"{_BOOSTING} categorical_features early_stopping interaction_cst l2_regularization max_bins "
        "quantile scoring"
    )
