"""Ways to make an unfitted estimator with given parameters: from a factory, or from a user's instance."""

import copy
import inspect
import pickle
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from typing import Any, Protocol

import cloudpickle

from biasvar.models.estimators import networks
from biasvar.models.estimators.parts import is_estimator


class Builder(Protocol):
    @property
    def parameters(self) -> list[str]: ...

    @property
    def takes_any_name(self) -> bool: ...

    def reaches(self, name: str) -> bool:
        """Whether setting this parameter is sure to reach the model."""

    @property
    def runs_user_code(self) -> bool:
        """Whether building may do more than store the parameters."""

    def seeds(self, values: dict[str, Any]) -> list[str]:
        """The parameters that take a seed, once these values are set."""

    def build(self, values: dict[str, Any]) -> Any: ...


def builder_of(source: Any, train: Callable[[Any], None] | None = None) -> Builder:
    """`train` fits an estimator on any data, which shows what of an instance is fitted state."""
    if not is_estimator(source):
        return Factory(source)
    if hasattr(source, "get_params") and hasattr(source, "set_params"):
        # scikit-learn may be absent, and refuses to clone an object whose constructor alters its arguments.
        with suppress(ImportError, RuntimeError, TypeError, AttributeError):
            return Cloned(source)
    return Rebuilt(source, train)


_of_class = lru_cache(64)(inspect.signature)


def _signature(function: Any) -> inspect.Signature:
    """Reading one costs as much as a small fit."""
    return _of_class(function) if isinstance(function, type) else inspect.signature(function)


def _arguments(function: Any) -> dict[str, inspect.Parameter]:
    """Those that can be passed by name."""
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {name: own for name, own in _signature(function).parameters.items() if own.kind in named}


def _takes_keywords(function: Any) -> bool:
    return any(own.kind is own.VAR_KEYWORD for own in _signature(function).parameters.values())


def _parameters(estimator: Any) -> list[str]:
    """CatBoost's `get_params` lists only those that were set, so constructors count too."""
    listed = estimator.get_params()
    steps = {f"{name}__": step for name, step in listed.items() if is_estimator(step)}
    unlisted = (
        prefix + name
        for prefix, step in ({"": estimator} | steps).items()
        if hasattr(step, "set_params") and hasattr(step, "get_params")
        for name in sorted(_arguments(type(step)).keys() - step.get_params().keys())
    )
    return list(dict.fromkeys([*listed, *unlisted]))


def _seeds(parameters: Collection[str], given: Collection[str] = ()) -> list[str]:
    """CatBoost has a second name for its seed, and refuses to be given both."""
    seeds = [name for name in parameters if name.endswith("random_state")]
    synonyms = [name.removesuffix("state") + "seed" for name in seeds]
    return [synonym if synonym in given else name for name, synonym in zip(seeds, synonyms, strict=True)]


class Factory:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.runs_user_code = function, not isinstance(function, type)
        self._last: Any = None
        self.parameters, self.takes_any_name = list(_arguments(function)), _takes_keywords(function)
        if self.takes_any_name and isinstance(function, type) and hasattr(function, "get_params"):
            # XGBoost's classes pass most of their parameters on to their parents.
            with suppress(TypeError):
                self.parameters = list(function().get_params())

    def reaches(self, name: str) -> bool:
        return name in self.parameters

    def seeds(self, values: dict[str, Any]) -> list[str]:
        return _seeds(self.parameters, values)

    def build(self, values: dict[str, Any]) -> Any:
        made, earlier = self._function(**copy.deepcopy(values)), self._last
        self._last = made
        # A function may hand out one object again and again, which must not learn from fit to fit.
        if made is earlier:
            return builder_of(made).build({})
        return copy.deepcopy(made) if networks.are_shared(made, earlier) else made


class Cloned:
    """An object that follows scikit-learn's rules."""

    runs_user_code = False

    def __init__(self, instance: Any) -> None:
        from sklearn.base import clone

        self._clone, self._template = clone, clone(instance)
        self.parameters = _parameters(self._template)
        self.takes_any_name = _takes_keywords(type(instance))

    def reaches(self, name: str) -> bool:
        return name in self.parameters or not self.takes_any_name

    def seeds(self, values: dict[str, Any]) -> list[str]:
        example = self.build(values)
        listed = example.get_params()
        return _seeds(_parameters(example), [name for name in listed if listed[name] is not None])

    def build(self, values: dict[str, Any]) -> Any:
        # The second clone calls each constructor with the new values, for those that build a model there.
        configured = self._clone(self._template)
        configured.set_params(**copy.deepcopy(values))
        return self._clone(configured)


class Rebuilt:
    """Any other object. Its constructor is called again if the object remembers all its arguments."""

    takes_any_name, runs_user_code = False, True

    def __init__(self, instance: Any, train: Callable[[Any], None] | None) -> None:
        self._instance = instance
        known = (
            instance.get_params() if hasattr(instance, "get_params") else getattr(instance, "__dict__", {})
        )
        self.parameters = list(known)
        self._arguments: dict[str, Any] = {}
        self._changes: dict[str, Any] = {}
        self._rebuilds = False
        # A constructor that cannot be read or called again leaves the object to be copied.
        with suppress(TypeError, ValueError, KeyError):
            self._arguments = {name: known[name] for name in _arguments(type(instance))}
            if not _takes_keywords(type(instance)):
                self._usual = _snapshot(self._new({}))
                self._changes, self._rebuilds = self._set_by_hand(train), True

    def reaches(self, name: str) -> bool:
        return self._rebuilds and name in self._arguments

    def seeds(self, values: dict[str, Any]) -> list[str]:
        return _seeds(self.parameters)

    def build(self, values: dict[str, Any]) -> Any:
        values = copy.deepcopy(values)
        if self._rebuilds:
            estimator = self._new({name: values.pop(name) for name in self._arguments.keys() & values.keys()})
            built = _snapshot(estimator) if self._changes else {}
            for name, value in self._changes.items():
                # What the constructor derives from the new values wins.
                if built.get(name) == self._usual.get(name):
                    vars(estimator)[name] = _without_fitted_state(copy.deepcopy(value))
        else:
            estimator = _without_fitted_state(copy.deepcopy(self._instance))
        if values and hasattr(estimator, "set_params"):
            estimator.set_params(**values)
        elif values:
            vars(estimator).update(values)
        return estimator

    def _new(self, values: dict[str, Any]) -> Any:
        arguments = {name: _without_fitted_state(own) for name, own in copy.deepcopy(self._arguments).items()}
        return type(self._instance)(**arguments | values)

    def _set_by_hand(self, train: Callable[[Any], None] | None) -> dict[str, Any]:
        """The attributes in which the instance differs from a new one, but for those that fitting sets."""
        new = self._new({})
        before, own = _snapshot(new), _snapshot(self._instance)
        # What differs between two new instances is drawn by the constructor.
        drawn = {name for name in before if before[name] != self._usual.get(name)}
        differing = {name for name in own if own[name] != before.get(name)} - self._arguments.keys() - drawn
        if differing and train:
            train(new)
            differing -= {name for name, after in _snapshot(new).items() if after != before.get(name)}
        return {name: vars(self._instance)[name] for name in differing if not name.endswith("_")}


def _snapshot(estimator: Any) -> dict[str, Any]:
    def content(value: Any) -> Any:
        try:
            return cloudpickle.dumps(value)
        except (pickle.PicklingError, TypeError):
            return id(value)

    return {name: content(value) for name, value in getattr(estimator, "__dict__", {}).items()}


def _without_fitted_state(value: Any) -> Any:
    """By scikit-learn's convention, fitted state is what ends in an underscore. The value is a copy."""
    if not is_estimator(value):
        return value
    if type(value).__module__.startswith("sklearn."):
        return Cloned(value).build({})
    attributes = getattr(value, "__dict__", {})
    for name, own in list(attributes.items()):
        if name.endswith("_") and own is not None and not name.startswith("_"):
            del attributes[name]
        else:
            attributes[name] = _without_fitted_state(own)
    return value
