"""LightGBM: the first rounds of the longest run are the shorter runs."""

from typing import Any

from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut


class LightGBM(Shortcut):
    module = "lightgbm"
    names = ("LGBMRegressor", "LGBMClassifier")
    parameter = "n_estimators"
    understood = (
        "boosting_type class_weight colsample_bytree deterministic force_col_wise force_row_wise "
        "importance_type learning_rate max_bin max_depth min_child_samples min_child_weight min_split_gain "
        "n_jobs num_leaves objective reg_alpha reg_lambda subsample subsample_for_bin subsample_freq "
        "verbose verbosity"
    )

    @classmethod
    def accepts(cls, estimator: Any) -> bool:
        """Dropout changes earlier rounds."""
        return bool(estimator.boosting_type == "gbdt")

    def fit(self, x: Any, y: Any, **weights: Any) -> None:
        """A round that finds no split adds no tree, so the trees are counted after each."""
        self._trees: list[int] = []
        self.estimator.fit(
            x, y, callbacks=[lambda state: self._trees.append(state.model.current_iteration())], **weights
        )

    def predict(self, x: Any, method: Method) -> list[Any]:
        predict = getattr(self.estimator, method)
        return [predict(x, num_iteration=self._trees[rounds - 1]) for rounds in self.values]
