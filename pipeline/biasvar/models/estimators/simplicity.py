"""Which way the usual parameters of other libraries make a model simpler."""

import math
from typing import Any

from biasvar.settings.axes import is_number

_FLEXIBLE_WHEN_HIGH = {
    *("max_depth", "max_leaf_nodes", "num_leaves", "max_leaves", "depth", "n_estimators", "max_iter"),
    *("degree", "n_knots", "n_components", "n_nonzero_coefs", "hidden_layer_sizes", "max_features", "C"),
}
_SIMPLE_WHEN_HIGH = {
    *("n_neighbors", "radius", "alpha", "ccp_alpha", "reg_alpha", "reg_lambda", "l2_regularization"),
    *("min_samples_leaf", "min_samples_split", "min_child_samples", "min_child_weight"),
    *("min_impurity_decrease", "min_weight_fraction_leaf", "min_split_gain", "min_split_loss"),
}
_UNLIMITED_BY_NONE = {"max_depth", "max_leaf_nodes", "n_components", "max_features"}


def complexity(estimator: str, parameter: str, values: list[Any]) -> tuple[float, ...] | None:
    """A number for each value that is lower where the model is simpler, or None if that is not known."""
    name = parameter.rpartition("__")[2]
    if name == "alpha" and "GradientBoosting" in estimator:
        return None  # There it is a quantile.
    numbers = [math.inf if value is None and name in _UNLIMITED_BY_NONE else value for value in values]
    if not all(map(is_number, numbers)):
        return None
    # For these an integer is a count and a float a share, and the two cannot be compared.
    mixed = len({type(value) for value in values if value is not None}) > 1
    if mixed and name in ("max_features", "min_samples_leaf", "min_samples_split", "n_components"):
        return None
    if name in _SIMPLE_WHEN_HIGH:
        return tuple(-number for number in numbers)
    if name in _FLEXIBLE_WHEN_HIGH:
        # Boosting libraries write "no limit" as -1 or 0.
        unlimited = name in ("max_depth", "max_leaves", "max_iter")
        return tuple(math.inf if unlimited and number <= 0 else number for number in numbers)
    return None
