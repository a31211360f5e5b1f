"""Decision trees, with their inputs checked once for all depths."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Array, Index
from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut

GROWTH = (
    "ccp_alpha class_weight criterion max_depth max_features max_leaf_nodes min_impurity_decrease "
    "min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst"
)
"""The parameters that say how a tree grows."""

_THREAD = threading.local()


def reseeded(seed: int) -> np.random.RandomState:
    """This thread's generator, in the state of a new one. Making one costs as much as a small tree."""
    if not hasattr(_THREAD, "generator"):
        _THREAD.generator = np.random.RandomState()
    generator: np.random.RandomState = _THREAD.generator
    generator.seed(seed)
    return generator


def single_precision(x: Any) -> NDArray[np.float32]:
    """The form in which trees take their inputs."""
    with np.errstate(over="ignore"):
        return np.asarray(x, np.float32)


def needs_checks(estimator: Any, x: NDArray[np.float32]) -> bool:
    """scikit-learn's checks also find the missing values, and the labels that Poisson's law rules out."""
    return estimator.criterion == "poisson" or not np.isfinite(x).all()


def answer(leaves: Array, classes: NDArray[Any] | None, method: Method) -> NDArray[Any]:
    """From the values of leaves, which for a classifier are the classes' shares. (point, 1 | class)"""
    if classes is None:
        return leaves[:, 0]
    return leaves if method == "predict_proba" else classes[leaves.argmax(axis=1)]


class Tree(Shortcut):
    module = "sklearn.tree"
    names = ("DecisionTreeRegressor", "DecisionTreeClassifier", "ExtraTreeRegressor", "ExtraTreeClassifier")
    parameter = "max_depth"
    understood = f"{GROWTH} splitter"
    takes_none = True
    pays_alone = True

    def fit(self, x: Any, y: Any, **weights: Any) -> None:
        x, estimator = single_precision(x), self.estimator
        seed, checked = estimator.random_state, needs_checks(estimator, x)
        unpruned = estimator.max_leaf_nodes is None and estimator.ccp_alpha == 0
        # Random numbers choose among inputs that split equally well, and a deeper tree has drawn more of
        # them by the time it reaches a node. So the top of a tree is a shallower one only with one input.
        self._cut = (
            unpruned
            and x.shape[1] == 1
            and not checked
            and estimator.splitter == "best"
            and estimator.criterion != "absolute_error"
            and estimator.monotonic_cst is None
            and len(self.values) > 1
        )
        self._trees: list[Any] = []
        for depth in self.values[-1:] if self._cut else self.values:
            estimator.max_depth, estimator.random_state = depth, reseeded(seed)
            self._trees.append(estimator.fit(x, y, check_input=checked, **weights).tree_)
            if unpruned and depth and estimator.tree_.max_depth < depth:
                break  # The limit was not reached, so higher ones give the same tree.

    def predict(self, x: Any, method: Method) -> list[Any]:
        x, classes = single_precision(x), getattr(self.estimator, "classes_", None)
        if not np.isfinite(x).all():
            self.estimator.predict(x)  # It refuses what it cannot take.
        if self._cut:
            tree = self._trees[0]
            leaves, tops = tree.apply(x), _tops(tree, self.values)
            return [answer(tree.value[:, 0], classes, method)[top[leaves]] for top in tops]
        found = [answer(tree.predict(x), classes, method) for tree in self._trees]
        return found + found[-1:] * (len(self.values) - len(found))


def _tops(tree: Any, limits: list[int | None]) -> list[Index]:
    """For each limit on the depth, the node at which the way to each node would end."""
    left, right = tree.children_left, tree.children_right
    inner, parent = np.flatnonzero(left >= 0), np.zeros(tree.node_count, int)
    parent[left[inner]] = parent[right[inner]] = inner
    depths, top, found = tree.compute_node_depths() - 1, np.arange(tree.node_count), []
    reached = tree.max_depth
    for limit in reversed(limits):
        while limit is not None and reached > limit:
            reached -= 1
            top = np.where(depths[top] > reached, parent[top], top)
        found.append(top)
    return found[::-1]
