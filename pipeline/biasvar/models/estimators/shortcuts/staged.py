"""Gradient boosting: the stages of the longest run are the shorter runs."""

from typing import Any

from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut


class GradientBoosting(Shortcut):
    module = "sklearn.ensemble"
    names = ("GradientBoostingRegressor", "GradientBoostingClassifier")
    parameter = "n_estimators"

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
