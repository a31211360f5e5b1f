"""LightGBM: the first rounds of the longest run are the shorter runs."""

import inspect
from typing import Any

from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut

_HARMLESS_KEYWORDS = {"verbose", "verbosity", "deterministic", "force_row_wise", "force_col_wise", "max_bin"}


class LightGBM(Shortcut):
    module = "lightgbm"
    names = ("LGBMRegressor", "LGBMClassifier")
    parameter = "n_estimators"

    @classmethod
    def accepts(cls, estimator: Any) -> bool:
        """Dropout changes earlier rounds. A keyword may be another name for it, or for `n_estimators`."""
        keywords = estimator.get_params().keys() - inspect.signature(type(estimator)).parameters.keys()
        return keywords <= _HARMLESS_KEYWORDS and bool(estimator.boosting_type == "gbdt")

    def predict(self, x: Any, method: Method) -> list[Any]:
        return [getattr(self.estimator, method)(x, num_iteration=count) for count in self.values]
