"""Any object with `fit` and `predict`, one copy per degree, λ and replicate."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Sample
from biasvar.data.streams import Stream, generator
from biasvar.errors import StoppedError
from biasvar.models.fits import Fits, mean_squared_errors


@dataclass(frozen=True)
class Estimators:
    train: Callable[..., Any]
    """(degree, λ, random state, *the arguments of `fit`) -> a fitted estimator"""
    degrees: tuple[int, ...]
    lams: Array
    seed: int
    ahead: tuple[Array, ...]
    """Inputs that will be asked for. A call of `predict` costs far more than a point, so they share one."""

    def fit(self, sample: Sample) -> Fits:
        shape = (len(self.degrees), len(self.lams), len(sample.y))
        streams = (generator(self.seed, Stream.ESTIMATOR, sample.size, int(k)) for k in sample.replicates)
        states = [int(rng.integers(2**31)) for rng in streams]
        models = {}
        for i, j, k in np.ndindex(shape):
            # Copies, since an estimator may work in place on what it is given.
            x, y = sample.x[k % len(sample.x)].copy(), sample.y[k].copy()
            weights = (
                {} if sample.weights is None else {"sample_weight": sample.weights[k % len(sample.x)].copy()}
            )
            with self._naming(sample, i, j, k):
                models[i, j, k] = self.train(self.degrees[i], float(self.lams[j]), states[k], x, y, **weights)

        def evaluate(x: Array) -> Array:
            out = np.empty((*shape, x.shape[1]))
            for (i, j, k), model in models.items():
                with self._naming(sample, i, j, k):
                    out[i, j, k] = np.reshape(model.predict(x[k % len(x)].copy()), x.shape[1])
            return out

        points = [sample.x, *(np.broadcast_to(x, (len(sample.x), *x.shape)) for x in self.ahead)]
        ends = np.cumsum([x.shape[1] for x in points])
        train, *known = np.split(evaluate(np.concatenate(points, axis=1)), ends[:-1], axis=-1)

        def predict(x: Array) -> list[Array]:
            ready = (
                values.copy()
                for own, values in zip(self.ahead, known, strict=True)
                if np.array_equal(own[None], x)
            )
            found = next(ready, None)
            return list((evaluate(x) if found is None else found).mT)

        return Fits(predict, mean_squared_errors(list(train.mT), sample.y))

    @contextmanager
    def _naming(self, sample: Sample, i: int, j: int, k: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise StoppedError(
                f"The estimator raised {type(error).__name__} at degree {self.degrees[i]}, "
                f"lam {self.lams[j]:g}, "
                f"sample size {sample.size}, replicate {sample.replicates[k]}: {error}"
            ) from error
