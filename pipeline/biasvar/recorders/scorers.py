"""scikit-learn's scorers: the setting `scoring`, and how one is applied to answers that are known already."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator, SerializeAsAny

from biasvar.arrays import Array, Index
from biasvar.settings.objects import PythonObject, hold
from biasvar.settings.section import SettingError, suggest
from biasvar.stats import scores
from biasvar.stats.scores import Score

MOST_SCORES = 50


def read_scorers(given: Any) -> dict[str, str | PythonObject]:
    """By the name of their metric."""
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = {name: name for name in given}
    elif not isinstance(given, dict):
        given = {given if isinstance(given, str) else _name_of(given): given}
    if len(given) > MOST_SCORES:
        raise SettingError("", f"has {len(given)} scores, past the limit of {MOST_SCORES}. Keep fewer.")
    for name, own in given.items():
        is_record = isinstance(own, PythonObject) or (isinstance(own, dict) and own.get("kind") == "python")
        if not (isinstance(own, str) or is_record or hasattr(own, "_response_method")):
            kinds = "a scorer's name, a result of make_scorer, a list of names or a dict of either"
            raise SettingError(
                "", f"must be {kinds}. Pass a function of labels and predictions to make_scorer."
            )
        if not name.strip() or not name.isprintable() or name == "expected_error":
            raise SettingError("", f"cannot have a score called {name!r}. Rename it.")
    return {name: hold(own) for name, own in given.items()}


def _name_of(scorer: Any) -> str:
    name = getattr(getattr(scorer, "_score_func", None), "__name__", "")
    return name if name.isidentifier() else "score"


Scorers = SerializeAsAny[Annotated[dict[str, Any], PlainValidator(read_scorers)]]


@dataclass(frozen=True)
class Scorer:
    name: str
    builtin: str | None
    """scikit-learn's name for it."""
    function: Any

    @classmethod
    def of(cls, name: str, given: str | PythonObject) -> "Scorer":
        if isinstance(given, PythonObject):
            return cls(name, None, given.get(f"scoring.{name}"))
        try:
            from sklearn import metrics
        except ImportError as error:
            raise SettingError(
                "scoring", "needs scikit-learn. Install it, or biasvar's sklearn extra."
            ) from error
        if given not in (names := metrics.get_scorer_names()):
            remedy = f"Did you mean neg_{given}?" if f"neg_{given}" in names else suggest(given, names)
            raise SettingError("scoring", f"names {given!r}, which is not a scorer of scikit-learn. {remedy}")
        return cls(name, given, metrics.get_scorer(given))

    @property
    def methods(self) -> tuple[str, ...]:
        """Of an estimator. The first that it has gives the answers."""
        wanted = self.function._response_method
        return (wanted,) if isinstance(wanted, str) else tuple(wanted)

    @property
    def sign(self) -> int:
        """-1 for an error."""
        return int(self.function._sign)

    def prepared(
        self, labels: Array, answers: Array, classes: tuple[Any, ...], *, quiet: bool = True
    ) -> Score:
        """Both are (point, output), with a column for each class."""
        if not np.isfinite(answers).all():
            return lambda weights: np.nan
        if self.builtin in ("roc_auc", "average_precision") and len(classes) == 2:
            column = positive_class(classes)
            kind = scores.auc if self.builtin == "roc_auc" else scores.average_precision
            return kind(labels[:, column] == 1, answers[:, column])
        if self.builtin == "accuracy" and classes:
            return scores.mean_of(labels[np.arange(len(labels)), answers.argmax(axis=1)])
        if self.builtin in ("neg_mean_absolute_error", "neg_mean_squared_error") and not classes:
            power = 1 if "absolute" in self.builtin else 2
            return scores.mean_of(-(np.abs(answers - labels) ** power).mean(axis=1))
        score = self._through_scikit_learn(labels, answers, classes)
        return _quietly(score) if quiet else score

    def _through_scikit_learn(self, labels: Array, answers: Array, classes: tuple[Any, ...]) -> Score:
        # Its named scorers take 1 for the positive class, and refuse two classes that are called otherwise.
        known = np.array(range(2) if self.builtin and len(classes) == 2 and 1 not in classes else classes)
        y = known[labels.argmax(axis=1)] if classes else labels[:, 0] if labels.shape[1] == 1 else labels
        stand_in = _stand_in(bool(classes))(answers, known)

        def score(weights: Array) -> float:
            import sklearn

            rows = np.flatnonzero(weights)
            options = {} if (weights[rows] == 1).all() else {"sample_weight": weights[rows]}
            with sklearn.config_context(enable_metadata_routing=False, skip_parameter_validation=True):
                return float(self.function(stand_in, rows, y[rows], **options))

        return score


def positive_class(classes: tuple[Any, ...]) -> int:
    """Its position among two."""
    return classes.index(1) if 1 in classes else 1


def _quietly(score: Score) -> Score:
    """A fit that never predicts a class, or a block that holds all of it, is nothing to warn of."""

    def quiet(weights: Array) -> float:
        with warnings.catch_warnings(action="ignore"):
            try:
                return score(weights)
            except ValueError:
                return np.nan

    return quiet


@cache
def _stand_in(of_classes: bool) -> Callable[[Array, Any], Any]:
    """An estimator whose inputs are the numbers of the test points."""
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    class StandIn(ClassifierMixin if of_classes else RegressorMixin, BaseEstimator):  # type: ignore[misc]
        def __init__(self, answers: Array, classes: Any) -> None:
            self.answers, self.classes = answers, classes
            self.classes_ = classes

        def predict(self, rows: Index) -> Any:
            own = self.answers[rows]
            return (
                self.classes_[own.argmax(axis=1)] if of_classes else own[:, 0] if own.shape[1] == 1 else own
            )

        def predict_proba(self, rows: Index) -> Array:
            return self.answers[rows]

        def decision_function(self, rows: Index) -> Array:
            return self.answers[rows, 1] if len(self.classes_) == 2 else self.answers[rows]

    return StandIn
