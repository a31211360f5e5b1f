"""`decompose` and shared work beside plain scikit-learn and NumPy, in this process and on one core."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import learning_curve
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import biasvar
from biasvar.study.study import plan_of

Row = tuple[str, float, float]
"""What was timed, biasvar's seconds, and the other's."""

decompose = partial(biasvar.decompose, noise=False)
SPENT = [0.0]


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    with threadpool_limits(1):
        start = time.process_time()
        result = function()
        return time.process_time() - start, result


def counted(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        start = time.process_time()
        result = method(*arguments)
        SPENT[0] += time.process_time() - start
        return result

    return call


class Slope(RegressorMixin, BaseEstimator):
    """A line in the first input."""

    @counted
    def fit(self, x: np.ndarray, y: np.ndarray) -> "Slope":
        self.line_ = np.polyfit(x[:, 0], y, 1)
        return self

    @counted
    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.polyval(self.line_, x[:, 0])


class Shares(ClassifierMixin, BaseEstimator):
    """The classes' shares."""

    @counted
    def fit(self, x: np.ndarray, y: np.ndarray) -> "Shares":
        self.classes_, counts = np.unique(y, return_counts=True)
        self.shares_ = counts / len(y)
        return self

    @counted
    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return np.tile(self.shares_, (len(x), 1))

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(x).argmax(axis=1)]


def boosting() -> Row:
    x, y = make_friedman1(50_000, noise=1, random_state=0)
    model = HistGradientBoostingRegressor(early_stopping=False, max_iter=50)
    ours, ds = timed(lambda: decompose(model, x, y))
    theirs = timed(lambda: learning_curve(model, x, y, train_sizes=ds.sample_size.values, cv=5))[0]
    return "Boosting on 50,000 rows, against `learning_curve`", ours, theirs


def cheap(rows: int, classes: int = 0) -> Row:
    x, y = make_friedman1(rows, noise=1, random_state=0)
    SPENT[0] = 0
    model, labels = (Shares(), np.arange(rows) % classes) if classes else (Slope(), y)
    ours = timed(lambda: decompose(model, x, labels))[0]
    what = f"{rows:,} rows" + f" of {classes} classes" * bool(classes)
    return f"A nearly free model on {what}, against its own calls", ours, SPENT[0]


def simulated(model: dict[str, Any], size: int, replicates: int, **tables: Any) -> dict[str, Any]:
    data = {
        "target": "sin(x1) * x2",
        "inputs": {"kind": "gaussian", "dimension": 10},
        "noise": {"kind": "gaussian", "sd": 0.3},
    }
    grid = {"sample_size": size, "replicates": replicates}
    return {"data": data, "test": {"size": 1000}, "model": model, "grid": grid} | tables


def beside_loop(title: str, study: dict[str, Any], fits: Callable[[Any, Any, Any], Any]) -> Row:
    """The loop gets its data for free. `fits` gives the predictions of all cells."""
    source, grid = plan_of(study).experiments[0].source, study["grid"]
    sample, test = source.sample(grid["sample_size"], range(grid["replicates"])), source.holdout
    ours = timed(lambda: biasvar.run(study))[0]

    def loop() -> Any:
        pairs = zip(sample.x, sample.y, strict=True)
        return [[np.mean((np.ravel(own) - test.truth) ** 2) for own in fits(x, y, test.x)] for x, y in pairs]

    return title, ours, timed(loop)[0]


def kernel_ridge() -> Row:
    alphas = np.geomspace(1e-3, 10, 10)

    def fits(x: Any, y: Any, test: Any) -> Any:
        values, vectors = np.linalg.eigh(rbf_kernel(x))
        return (rbf_kernel(test, x) @ (vectors @ ((y @ vectors)[:, None] / np.add.outer(values, alphas)))).T

    study = simulated({"estimator": KernelRidge(kernel="rbf"), "axes": {"alpha": alphas}}, 400, 100)
    return beside_loop("`KernelRidge` at ten values of `alpha`, against one eigendecomposition", study, fits)


def relu_classes() -> Row:
    widths, rng = [50, 100, 200, 400, 800, 1600], np.random.default_rng(0)

    def fits(x: Any, y: Any, test: Any) -> Iterator[Any]:
        directions, labels = rng.normal(size=(10, widths[-1])) / 10**0.5, np.eye(10)[y.astype(int)]
        train, tested = np.maximum(x @ directions, 0), np.maximum(test @ directions, 0)
        for width in widths:
            own = train[:, :width]
            if width <= len(y):
                coef = cho_solve(cho_factor(own.T @ own + 1e-3 * np.eye(width)), own.T @ labels)
            else:
                coef = own.T @ cho_solve(cho_factor(own @ own.T + 1e-3 * np.eye(len(y))), labels)
            yield tested[:, :width] @ coef

    def draw(rng: np.random.Generator, size: int) -> tuple[Any, Any]:
        x = rng.normal(size=(size, 10))
        return x, (x + rng.normal(size=x.shape)).argmax(axis=1)

    model = {"basis": "relu", "intercept": "none", "axes": {"degree": widths, "lam": 1e-3}}
    study = simulated(model, 300, 60, data={"draw": draw}, loss="brier")
    return beside_loop("ReLU features on ten classes, against one Cholesky factor for all", study, fits)


def stages() -> Row:
    epochs, network = list(range(10, 161, 10)), partial(MLPRegressor, hidden_layer_sizes=32)

    def fits(x: Any, y: Any, test: Any) -> Iterator[Any]:
        model = network()
        for epoch in range(1, epochs[-1] + 1):
            model.partial_fit(x, y)
            if epoch in epochs:
                yield model.predict(test)

    study = simulated({"estimator": network(), "axes": {"epochs": epochs}, "stages": "epochs"}, 200, 12)
    return beside_loop("Sixteen checkpoints of a network, against one run", study, fits)


JOBS: list[Callable[[], Row]] = [
    boosting,
    partial(cheap, 100_000),
    partial(cheap, 1_000_000),
    partial(cheap, 10_000, 200),
    kernel_ridge,
    relu_classes,
    stages,
]
