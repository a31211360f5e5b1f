"""The arguments of `fit` beside the rows, under the names by which they reach the step that takes them."""

import inspect
import sys
from typing import Any

import numpy as np

from biasvar.arrays import Index
from biasvar.data.raw import Raw, length
from biasvar.data.samples import Sample
from biasvar.data.table import Table


def _is_routed(estimator: Any) -> bool:
    """Whether scikit-learn leads them there itself, as each step has requested."""
    sklearn = sys.modules.get("sklearn")
    is_on = sklearn is not None and sklearn.get_config()["enable_metadata_routing"]
    return is_on and hasattr(estimator, "get_metadata_routing")


def _inner(estimator: Any) -> Any:
    """The model to which a search, or a wrapper of the target, hands its further arguments."""
    if hasattr(estimator, "cv") or hasattr(estimator, "inverse_func"):
        return getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return None


def _steps(estimator: Any) -> list[tuple[str, Any]]:
    """A pipeline's. Another estimator may count its steps of training under that name."""
    return list(estimator.steps) if hasattr(estimator, "named_steps") else []


def weights_name(estimator: Any) -> str | None:
    """None if it takes no weights."""
    if _is_routed(estimator) or not hasattr(estimator, "fit"):
        return "sample_weight"
    if steps := _steps(estimator):
        step, last = steps[-1]
        return (name := weights_name(last)) and f"{step}__{name}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(own.kind is own.VAR_KEYWORD for own in parameters.values()):
        return None
    return "sample_weight" if _inner(estimator) is None else weights_name(_inner(estimator))


def groups_names(estimator: Any) -> list[str]:
    """One for each search in it whose splitter needs the groups."""
    steps = [(f"{step}__", own) for step, own in _steps(estimator)]
    steps += [] if _inner(estimator) is None else [("", _inner(estimator))]
    names = [prefix + name for prefix, own in steps for name in groups_names(own)]
    requests = getattr(getattr(estimator, "cv", None), "get_metadata_routing", None)
    if requests and requests().consumes("split", ["groups"]):
        names.append("groups")
    return ["groups"] if names and _is_routed(estimator) else names


def arguments(estimator: Any, sample: Sample, table: Table | None, params: dict[str, Any]) -> dict[str, Any]:
    """For a sample of one replicate. They are copies, since an estimator may work in place on them."""
    found = dict(params)
    if table is not None and sample.rows is not None:
        rows = sample.rows[0]
        if table.groups is not None:
            found |= dict.fromkeys(groups_names(estimator), table.group_ranks[rows])
        places = rows if table.places is None else table.places[rows]
        found |= {name: _cut(value, places, table.given or len(table.y)) for name, value in params.items()}
    if sample.weights is not None:
        found[weights_name(estimator) or "sample_weight"] = sample.weights[0].copy()
    return found


def _cut(value: Any, places: Index, rows: int) -> Any:
    """One that has a value for each of the user's rows is cut to these."""
    is_sequence = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
    return Raw("", "", value).take(np.asarray(places)) if is_sequence and length(value) == rows else value
