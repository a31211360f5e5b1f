"""XGBoost: the first rounds of the longest run are the shorter runs."""

from typing import Any

from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut


class XGBoost(Shortcut):
    module = "xgboost"
    names = ("XGBRegressor", "XGBClassifier")
    parameter = "n_estimators"
    understood = (
        "base_score booster colsample_bylevel colsample_bynode colsample_bytree device enable_categorical "
        "eval_metric feature_types feature_weights gamma grow_policy importance_type interaction_constraints "
        "learning_rate max_bin max_cat_threshold max_cat_to_onehot max_delta_step max_depth max_leaves "
        "min_child_weight missing monotone_constraints multi_strategy n_jobs num_parallel_tree objective "
        "reg_alpha reg_lambda sampling_method scale_pos_weight subsample tree_method validate_parameters "
        "verbosity"
    )

    @classmethod
    def accepts(cls, estimator: Any) -> bool:
        """Dropout and the linear booster change earlier rounds."""
        return estimator.booster in (None, "gbtree")

    def predict(self, x: Any, method: Method) -> list[Any]:
        return [getattr(self.estimator, method)(x, iteration_range=(0, count)) for count in self.values]
