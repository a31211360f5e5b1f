"""Ridge and kernel ridge: one Gram matrix serves every alpha."""

import math
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from biasvar.arrays import Array
from biasvar.models.estimators.shortcuts.shortcut import Method, Shortcut

MOST_FACTORS = 12
"""An eigendecomposition takes about as long as so many of Cholesky's."""


def _solutions(gram: Array, right: Array, alphas: list[float]) -> Array:
    """Of (gram + alpha) w = right. (term, term), (term, output) -> (term, alpha × output)"""
    if len(alphas) > MOST_FACTORS:
        values, vectors = np.linalg.eigh(gram)
        # Where the eigenvalues' rounding would show, the factors below agree better with plain fits.
        if values[0] + alphas[0] > 1e-6 * values[-1]:
            scaled = (vectors.T @ right)[:, None] / np.add.outer(values, alphas)[:, :, None]
            return np.asarray(vectors @ scaled.reshape(len(gram), -1))
    solved, shifted = [], np.empty(gram.shape)
    for alpha in alphas:
        np.copyto(shifted, gram)
        shifted.ravel()[:: len(gram) + 1] += alpha
        factor = cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
        solved.append(cho_solve(factor, right, check_finite=False))
    return np.hstack(solved)


def _dense(x: Any) -> Array:
    """Anything else raises, and so is left to plain fits. They solve it by other means, or refuse it."""
    matrix = np.asarray(x)
    if matrix.dtype != float or matrix.ndim != 2 or not np.isfinite(matrix).all():
        raise ValueError("These inputs are not a finite matrix in double precision.")
    return matrix


class Ridge(Shortcut):
    module = "sklearn.linear_model"
    names = ("Ridge",)
    parameter = "alpha"
    understood = "copy_X fit_intercept max_iter positive solver tol"
    several_outputs = True

    @classmethod
    def takes(cls, value: Any) -> bool:
        return type(value) in (int, float) and 0 < value < math.inf

    @classmethod
    def accepts(cls, estimator: Any) -> bool:
        return estimator.solver in ("auto", "cholesky") and not estimator.positive

    def fit(self, x: Any, y: Any, **weights: Any) -> None:
        x, y, own = _dense(x), y.reshape(len(y), -1), weights.get("sample_weight")
        self._centre, self._mean = (
            np.average(side, 0, own) * self.estimator.fit_intercept for side in (x, y)
        )
        root = 1 if own is None else np.sqrt(own)[:, None]
        x, y = (x - self._centre) * root, (y - self._mean) * root
        if x.shape[1] <= len(x):
            self._coef = _solutions(x.T @ x, x.T @ y, self.values)
        else:
            self._coef = x.T @ _solutions(x @ x.T, y, self.values)

    def predict(self, x: Any, method: Method) -> list[Any]:
        return [
            own + self._mean for own in np.hsplit((_dense(x) - self._centre) @ self._coef, len(self.values))
        ]


class KernelRidge(Ridge):
    module = "sklearn.kernel_ridge"
    names = ("KernelRidge",)
    understood = "coef0 degree gamma kernel"

    @classmethod
    def accepts(cls, estimator: Any) -> bool:
        return isinstance(estimator.kernel, str) and estimator.kernel != "precomputed"

    def _kernel(self, *inputs: Array) -> Array:
        own = self.estimator
        settings = {"gamma": own.gamma, "degree": own.degree, "coef0": own.coef0}
        from sklearn.metrics import pairwise_kernels

        return np.asarray(pairwise_kernels(*inputs, metric=own.kernel, filter_params=True, **settings))

    def fit(self, x: Any, y: Any, **weights: Any) -> None:
        self._x, y, own = _dense(x), y.reshape(len(y), -1), weights.get("sample_weight")
        gram = self._kernel(self._x)
        if own is None:
            self._coef = _solutions(gram, y, self.values)
        else:
            root = np.sqrt(own)[:, None]
            self._coef = root * _solutions(gram * root * root.T, root * y, self.values)
        self._fitted = gram @ self._coef

    def predict(self, x: Any, method: Method) -> list[Any]:
        x = _dense(x)
        # The training rows come first, for the training error, and their kernel is known.
        known = len(self._x) if len(x) > len(self._x) and np.array_equal(x[: len(self._x)], self._x) else 0
        return list(
            np.hsplit(
                np.vstack([self._fitted[:known], self._kernel(x[known:], self._x) @ self._coef]),
                len(self.values),
            )
        )
