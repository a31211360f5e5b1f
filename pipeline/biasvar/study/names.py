"""Names for a model's dimensions that no other part of a result has."""

from collections.abc import Collection
from dataclasses import replace

from biasvar.models.contender import Contender
from biasvar.recorders import kinds
from biasvar.settings.axes import dimension_name
from biasvar.settings.section import SettingError

COORDINATES = {
    "sample_size": "sample size",
    "n_params": "number of parameters",
    "input": "input column",
    "candidate": "model and its settings",
    "model": "model",
}

_OF_TABLES = {"row", "table_x", "table_y", "table_groups", "table_order", "table_is_test", "curve_truth"}
_OF_ANALYSES = {
    "quantile",
    "count",
    "h",
    "members",
    "difference",
    "tied",
    "low",
    "high",
    "trusted",
    "reason",
    "inputs",
}
_OF_STORES = {"checkpoints"}
_IF_USED = {"output", "metric", "score", "statistic"}


def with_free_dimensions(
    contender: Contender, varied: Collection[str], used: Collection[str] = ()
) -> Contender:
    """A name that earlier releases left to the axes is taken only in a result that has `used` it."""
    taken = {
        *kinds.all_variables(),
        *kinds.dimensions(),
        *COORDINATES,
        *_OF_TABLES,
        *_OF_ANALYSES,
        *_OF_STORES,
    }
    taken -= _IF_USED - set(used)
    axes = [replace(axis, dim=f"model_{axis.dim}") if axis.dim in taken else axis for axis in contender.axes]
    seen = {dimension_name(key): f"vary.{key}" for key in varied}
    for axis in axes:
        key = f"{contender.key}.axes.{axis.key}"
        for vary_key in (f"model.{axis.key}", f"model.estimator.params.{axis.key}"):
            if vary_key in varied and contender.model.axes is not None:
                raise SettingError(key, f"is also under [vary], as {vary_key}. Keep one.")
        # Some file systems cannot tell `C` from `c`, and a store has a folder for each dimension.
        if axis.dim.lower() in seen:
            raise SettingError(
                key, f"and {seen[axis.dim.lower()]} would be one dimension, {axis.dim}. Keep one."
            )
        seen[axis.dim.lower()] = key
    return replace(contender, axes=tuple(axes))
