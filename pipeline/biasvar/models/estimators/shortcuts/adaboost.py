"""AdaBoost: the first members of the longest run are the shorter runs."""

import copy
from typing import Any

from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut


class AdaBoost(Shortcut):
    """Its own `staged_predict` would ask every member again at every stage."""

    module = "sklearn.ensemble"
    names = ("AdaBoostRegressor", "AdaBoostClassifier")
    parameter = "n_estimators"
    understood = "algorithm estimator learning_rate loss"

    def predict(self, x: Any, method: Method) -> list[Any]:
        return [getattr(self._first(count), method)(x) for count in self.values]

    def _first(self, count: int) -> Any:
        shorter = copy.copy(self.estimator)
        shorter.estimators_ = shorter.estimators_[:count]
        shorter.estimator_weights_ = shorter.estimator_weights_[:count]
        return shorter
