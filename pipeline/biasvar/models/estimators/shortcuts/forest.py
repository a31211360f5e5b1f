"""Forests: the first trees of the largest are the smaller ones."""

import copy
from functools import cache
from typing import Any

import numpy as np

from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut
from biasvar.models.estimators.shortcuts.tree import GROWTH, answer, needs_checks, reseeded, single_precision


class Forest(Shortcut):
    module = "sklearn.ensemble"
    names = ("RandomForestRegressor", "RandomForestClassifier", "ExtraTreesRegressor", "ExtraTreesClassifier")
    parameter = "n_estimators"
    understood = f"{GROWTH} bootstrap max_samples n_jobs oob_score verbose warm_start"
    pays_alone = True

    def fit(self, x: Any, y: Any, **weights: Any) -> None:
        x, forest = single_precision(x), self.estimator
        self._classes = np.unique(y) if hasattr(forest, "predict_proba") else None
        if (
            not weights
            and not needs_checks(forest, x)
            and _is_usual(forest)
            and _grows_alike(forest.__class__)
        ):
            self._members = _grow(forest, x, y)
        else:
            self._members = forest.fit(x, y, **weights).estimators_

    def predict(self, x: Any, method: Method) -> list[Any]:
        x, total, found = single_precision(x), np.zeros(()), []
        if not np.isfinite(x).all():
            self._members[0].predict(x)  # It refuses what it cannot take.
        for count, member in enumerate(self._members, 1):
            total = total + member.tree_.predict(x)
            if count in self.values:
                found.append(answer(total / count, self._classes, method))
        return found


def _is_usual(forest: Any) -> bool:
    """Whether its `fit` does no more than `_grow`."""
    extras = (forest.max_samples, forest.class_weight, forest.oob_score or None, forest.verbose or None)
    return (
        all(own is None for own in extras) and forest.n_jobs in (None, 1) and type(forest.bootstrap) is bool
    )


def _grow(forest: Any, x: Any, y: Any) -> list[Any]:
    """The trees that the forest would grow. On small samples it spends longer on setting each up."""
    template, members = copy.copy(forest.estimator), []
    vars(template).update({name: getattr(forest, name) for name in forest.estimator_params})
    for seed in reseeded(forest.random_state).randint(2**31 - 1, size=forest.n_estimators).tolist():
        counts = None
        if forest.bootstrap:
            counts = np.bincount(reseeded(seed).randint(0, len(x), len(x)), minlength=len(x)).astype(float)
        member = copy.copy(template)
        member.random_state = reseeded(seed)
        members.append(member.fit(x, y, sample_weight=counts, check_input=False))
    return members


@cache
def _grows_alike(kind: type) -> bool:
    """scikit-learn does not promise how a forest draws its seeds and rows, so this version is tried."""
    x, y = single_precision(np.random.default_rng(0).random((40, 3))), np.arange(40) % 3
    forest = kind(n_estimators=3, bootstrap=True, random_state=1)
    return all(
        np.array_equal(own.tree_.threshold, theirs.tree_.threshold)
        and np.array_equal(own.tree_.value, theirs.tree_.value)
        for own, theirs in zip(_grow(forest, x, y), forest.fit(x, y).estimators_, strict=True)
    )
