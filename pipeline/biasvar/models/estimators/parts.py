"""What an estimator is made of: the seeds that can be reached in it, and the packages that it comes from."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

_SEEDED_PACKAGES = {"sklearn", "xgboost", "lightgbm", "numpy", "builtins"}
"""Their objects take all their randomness from `random_state`."""

_DEPTH = 8


def is_estimator(value: Any) -> bool:
    return not isinstance(value, type) and (hasattr(value, "fit") or hasattr(value, "partial_fit"))


def parts(value: Any, depth: int = _DEPTH, seen: set[int] | None = None) -> Iterator[Any]:
    """The value and all that it holds. Only containers, estimators and splitters are looked into."""
    seen = set() if seen is None else seen
    if value is None or isinstance(value, str | int | float | ModuleType) or id(value) in seen:
        return
    seen.add(id(value))
    yield value
    if isinstance(value, dict):
        inner = list(value.values())
    elif isinstance(value, list | tuple):
        inner = list(value)
    elif is_estimator(value) or _package(value) in _SEEDED_PACKAGES - {"builtins"}:
        inner = list(getattr(value, "__dict__", {}).values())
    else:
        inner = []
    for item in inner if depth else ():
        yield from parts(item, depth - 1, seen)


def unseeded(estimator: Any) -> list[Any]:
    """The parts whose `random_state` is None, such as a shuffling `KFold`, which has no `get_params`."""
    return [part for part in parts(estimator) if getattr(part, "__dict__", {}).get("random_state", 0) is None]


def may_use_global_generators(estimator: Any) -> bool:
    return any(
        _package(part) not in _SEEDED_PACKAGES or (callable(part) and _package(part) == "builtins")
        for part in parts(estimator)
    )


def is_classifier(estimator: Any) -> bool:
    """CatBoost's regressors have `classes_` too, so what an estimator says of itself comes first."""
    if declared := declared_type(estimator):
        return declared == "classifier"
    return getattr(estimator, "classes_", None) is not None


def declared_type(estimator: Any) -> str | None:
    """ "regressor" or "classifier", as scikit-learn has it."""
    if _package(estimator) == "sklearn" and hasattr(estimator, "steps"):
        return declared_type(estimator.steps[-1][1])
    declared = getattr(estimator, "_estimator_type", None)
    # A wrapper that mixes in scikit-learn's classes in the wrong order has tags that cannot be read.
    with suppress(AttributeError):
        declared = declared or estimator.__sklearn_tags__().estimator_type
    return declared if isinstance(declared, str) else None


def _input_tags(estimator: Any) -> Any:
    with suppress(AttributeError):
        return estimator.__sklearn_tags__().input_tags
    return None


def is_pairwise(estimator: Any) -> bool:
    """Whether it takes a precomputed kernel, or distances."""
    return bool(getattr(_input_tags(estimator), "pairwise", False))


def takes_text(estimator: Any) -> bool:
    """Whether it holds a vectoriser of texts that no selection of columns feeds."""
    steps = list(filter(is_estimator, parts(estimator)))
    tags = filter(None, map(_input_tags, steps))
    selects = any(hasattr(step, "transformers") for step in steps)
    return not selects and any(own.string and not own.two_d_array for own in tags)


def keep_to_one_thread(estimator: Any) -> None:
    """Unless they are told a number, these two count the cores themselves, whatever the process's limit."""
    for part in filter(is_estimator, parts(estimator)):
        if _package(part) == "lightgbm" and getattr(part, "n_jobs", 1) is None:
            part.n_jobs = 1
        elif (
            _package(part) == "catboost" and "thread_count" not in part.get_params() and not part.is_fitted()
        ):
            part.set_params(thread_count=1)


def needs_codes(estimator: Any) -> bool:
    """XGBoost takes only labels that are numbered from 0 without a gap."""
    return comes_from(estimator, "xgboost")


def comes_from(estimator: Any, package: str) -> bool:
    return any(_package(part) == package for part in parts(estimator))


def is_composite(estimator: Any) -> bool:
    return sum(map(is_estimator, parts(estimator))) > 1


def versions(estimator: Any) -> dict[str, str]:
    """scikit-learn counts whenever it is loaded, since a wrapper may call it without holding a part of it."""
    packages = {_package(part) for part in parts(estimator) if is_estimator(part)} | {"sklearn"}
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(packages)}
    return {
        "scikit-learn" if name == "sklearn" else name: str(version)
        for name, version in found.items()
        if version and not name.startswith("__")
    }


def _package(value: Any) -> str:
    return type(value).__module__.partition(".")[0]
