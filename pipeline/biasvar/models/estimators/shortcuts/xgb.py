"""XGBoost: the first rounds of the longest run are the shorter runs."""

from typing import Any

from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut


class XGBoost(Shortcut):
    module = "xgboost"
    names = ("XGBRegressor", "XGBClassifier")
    parameter = "n_estimators"

    @classmethod
    def accepts(cls, estimator: Any) -> bool:
        """Dropout and the linear booster change earlier rounds. So may a keyword or a callback."""
        plain = not getattr(estimator, "kwargs", None) and not estimator.callbacks
        return plain and estimator.booster in (None, "gbtree") and not estimator.early_stopping_rounds

    def predict(self, x: Any, method: Method) -> list[Any]:
        return [getattr(self.estimator, method)(x, iteration_range=(0, count)) for count in self.values]
