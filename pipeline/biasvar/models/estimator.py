"""The [model] table for a scikit-learn regressor, or any object with `fit` and `predict`."""

import copy
import inspect
import sys
import threading
from contextlib import nullcontext
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator, SerializeAsAny

from biasvar.settings import formula
from biasvar.settings.objects import PythonObject
from biasvar.settings.section import Section, SettingError, suggest

KEY = "model.estimator"

_DISCOVERY = threading.Lock()
"""`all_estimators` imports every subpackage, and fails when a worker's threads do so at once."""


@cache
def _regressors() -> dict[str, type]:
    with _DISCOVERY:
        try:
            from sklearn.utils import all_estimators
        except ImportError as error:
            raise SettingError(KEY, "needs scikit-learn. Install it, or biasvar's sklearn extra.") from error
        return dict(all_estimators(type_filter="regressor"))


def _name(given: Any) -> str | PythonObject:
    if isinstance(given, str):
        return given
    if not isinstance(given, dict):
        if isinstance(given, type) or not (hasattr(given, "fit") and hasattr(given, "predict")):
            raise SettingError(
                "", f"must be a regressor's name, or an instance with fit and predict, not {given!r}."
            )
        given = PythonObject.table(given)
    return PythonObject.model_validate(given)


def _parameters(estimator: Any) -> list[str]:
    return list(
        estimator.get_params() if hasattr(estimator, "get_params") else getattr(estimator, "__dict__", ())
    )


class Estimator(Section):
    noun = "an estimator"
    name: SerializeAsAny[Annotated[str | PythonObject, PlainValidator(_name)]]
    degree: str | None = None
    lam: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)

    def template(self) -> Any:
        if isinstance(self.name, PythonObject):
            return self.name.get(KEY)
        if self.name not in _regressors():
            raise SettingError(
                f"{KEY}.name",
                f"{self.name!r} is not a scikit-learn regressor. {suggest(self.name, _regressors())}",
            )
        try:
            return _regressors()[self.name]()
        except TypeError as error:
            raise SettingError(
                f"{KEY}.name", f"{self.name} wraps other estimators. Build it in Python."
            ) from error

    def check(self, *, weighted: bool) -> None:
        template = self.template()
        known = _parameters(template)
        used = [
            ("degree", self.degree),
            ("lam", self.lam),
            *((f"params.{name}", name) for name in self.params),
        ]
        for i, (key, name) in enumerate(used):
            if name is not None and name not in known:
                reason = f"names {name!r}, which is not a parameter of {type(template).__name__}"
                raise SettingError(f"{KEY}.{key}", f"{reason}. {suggest(name, known)}")
            if name is not None and name in [other for _, other in used[:i]]:
                raise SettingError(
                    f"{KEY}.{key}", f"sets {name}, which is already mapped to an axis. Keep one."
                )
            if name is not None and name.endswith("random_state"):
                raise SettingError(f"{KEY}.{key}", "is set for each replicate from the seed. Remove it.")
        if weighted and "sample_weight" not in inspect.signature(template.fit).parameters:
            raise SettingError(
                "model.weights", f"cannot be used: {type(template).__name__} takes no sample_weight."
            )


def _configured(estimator: Any, values: dict[str, Any]) -> Any:
    estimator = copy.deepcopy(estimator)
    if hasattr(estimator, "set_params"):
        estimator.set_params(**values)
    elif values:
        vars(estimator).update(values)
    return estimator


class Trainer:
    """Fitted estimators.

    Each cell's parameters are set and validated once, for each of those costs as much as a small fit.
    """

    def __init__(self, spec: Estimator) -> None:
        self._spec, self._template = spec, _configured(spec.template(), spec.params)
        self._seeded = [name for name in _parameters(self._template) if name.endswith("random_state")]
        self._cells: dict[tuple[int, float], Any] = {}

    def __call__(self, degree: int, lam: float, random_state: int, *data: Any, **weights: Any) -> Any:
        sklearn = sys.modules.get("sklearn") if (degree, lam) in self._cells else None
        estimator = self._unfitted(degree, lam, random_state)
        with sklearn.config_context(skip_parameter_validation=True) if sklearn else nullcontext():
            estimator.fit(*data, **weights)
        return estimator

    def _unfitted(self, degree: int, lam: float, random_state: int) -> Any:
        if (degree, lam) not in self._cells:
            mapped = ((self._spec.degree, degree), (self._spec.lam, lam))
            self._cells[degree, lam] = _configured(
                self._template, {name: value for name, value in mapped if name}
            )
        if self._seeded != ["random_state"]:
            return _configured(self._cells[degree, lam], dict.fromkeys(self._seeded, random_state))
        estimator = copy.deepcopy(self._cells[degree, lam])
        estimator.random_state = random_state
        return estimator


class EstimatorModel(Section):
    noun = "a model with an estimator, which takes the place of basis, intercept, penalty and solver"
    estimator: Annotated[
        Estimator, BeforeValidator(lambda given: given if isinstance(given, dict) else {"name": given})
    ]
    weights: formula.Weights = None
