"""Fitting estimators: a new one for each cell and replicate, with all its randomness from the study's
seed."""

import copy
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from biasvar.arrays import Array
from biasvar.data import encoding
from biasvar.data.samples import REDRAW, Sample, one_hot
from biasvar.data.streams import Stream, generator
from biasvar.errors import StoppedError
from biasvar.models.estimators import parts
from biasvar.models.estimators.builders import Builder, builder_of
from biasvar.models.estimators.classifying import Classifier
from biasvar.models.fits import Fits, mean_squared_errors
from biasvar.models.scaling import Scaling
from biasvar.models.setup import Setup
from biasvar.settings.objects import describe

_GLOBAL_GENERATORS = threading.RLock()
"""They belong to the process, so the threads of a worker must take turns."""


@contextmanager
def _own_global_generators(seed: int) -> Iterator[None]:
    """Seeds NumPy's and Python's global generators, and gives them back as they were."""
    with _GLOBAL_GENERATORS:
        numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)


class EstimatorError(StoppedError):
    """An estimator raised an exception. The arguments are the message, the cell's values and the cause."""

    def __str__(self) -> str:
        return str(self.args[0])


class Maker:
    """Unfitted estimators for one cell."""

    def __init__(self, builder: Builder, values: dict[str, Any]) -> None:
        self._builder, self._values = builder, values
        with _own_global_generators(0):
            self._seeds = builder.seeds(values)
            self.example = builder.build(values | dict.fromkeys(self._seeds, 0))
        self.needs_global_seed = parts.may_use_global_generators(self.example) or builder.runs_user_code
        # Building costs as much as a small fit. An estimator that only stores its parameters is copied.
        self._copied = not self.needs_global_seed and not parts.is_composite(self.example)
        self.validated = False

    def new(self, seed: int) -> Any:
        if self._copied:
            estimator = copy.deepcopy(self.example)
            vars(estimator).update(dict.fromkeys(self._seeds, seed))
        else:
            estimator = self._builder.build(self._values | dict.fromkeys(self._seeds, seed))
        for part in parts.unseeded(estimator):
            part.random_state = seed
        return estimator

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        return _own_global_generators(seed) if self.needs_global_seed else nullcontext()

    def validating_once(self) -> AbstractContextManager[Any]:
        """scikit-learn's check of the parameters costs as much as a small fit."""
        sklearn = sys.modules.get("sklearn")
        skip, self.validated = self.validated and sklearn, True
        return sklearn.config_context(skip_parameter_validation=True) if skip and sklearn else nullcontext()


class EstimatorLearner:
    def __init__(
        self,
        source: Any,
        fixed: dict[str, Any],
        cells: list[dict[str, Any]],
        setup: Setup,
        *,
        standardize: bool,
    ) -> None:
        self._source, self._fixed, self.cells = source, fixed, cells
        self._setup, self._standardize = setup, standardize
        self._builder: Builder | None = None
        self._makers: dict[int, Maker] = {}

    def fit(self, sample: Sample) -> Fits:
        """A call of `predict` costs far more than a point, so all known points share one."""
        count, shape = len(sample.y), self._setup.shape
        predictors, estimators = {}, []
        ends = self._setup.outputs * np.cumsum([sample.size, *map(len, self._setup.prefetched)])
        known = np.empty((len(self.cells), count, ends[-1]))
        for k in range(count):
            points = np.concatenate([sample.x[k % len(sample.x)], *self._setup.prefetched])
            for cell in range(len(self.cells)):
                estimator, predictors[cell, k] = self.fit_one(cell, sample.take(slice(k, k + 1)))
                known[cell, k] = predictors[cell, k](points)
                estimators.append(estimator)
        train, *prefetched = np.split(known, ends[:-1], axis=-1)

        def by_row(values: Array) -> list[Array]:
            return list(values.reshape(*shape, count, -1).mT)

        def predict(x: Array) -> list[Array]:
            if x is sample.x:
                return by_row(train.copy())
            for points, values in zip(self._setup.prefetched, prefetched, strict=True):
                if np.array_equal(points[None], x, equal_nan=True):
                    return by_row(values.copy())
            places = np.ndindex(len(self.cells), count)
            return by_row(np.array([predictors[cell, k](x[k % len(x)]) for cell, k in places]))

        y = one_hot(sample.y, self._setup.outputs).reshape(count, -1) if self._setup.classes else sample.y
        return Fits(predict, mean_squared_errors(by_row(train), y), estimators=estimators)

    def fit_one(self, cell: int, sample: Sample) -> tuple[Any, Callable[[Array], Array]]:
        """The estimator of one cell, fitted to a sample of one replicate, and its predictions."""
        seed = int(
            generator(self._setup.seed, Stream.ESTIMATOR, sample.size, int(sample.replicates[0])).integers(
                2**31
            )
        )
        setup, prepare = self._setup, self._preparation(sample)
        # Copies, since an estimator may work in place on what it is given.
        weights = {} if sample.weights is None else {"sample_weight": sample.weights[0].copy()}

        def trained(estimator: Any) -> Any:
            own = Classifier(estimator, setup.classes, setup.answer) if setup.classes else estimator
            own.fit(prepare(sample.x[0]), sample.y[0].copy(), **weights)
            return own

        def predict(x: Array) -> Array:
            with self._naming(cell, sample), maker.seeded(seed + 1):
                return np.asarray(fitted.predict(prepare(x)), float).reshape(len(x) * setup.outputs)

        with self._naming(cell, sample):
            maker = self._maker(cell, trained)
            with maker.seeded(seed), maker.validating_once():
                estimator = maker.new(seed)
                fitted = trained(estimator)
        return estimator, predict

    def reaches(self, name: str) -> bool:
        """Whether a parameter is sure to reach the model. This is known after the first fit."""
        return self._builder is not None and self._builder.reaches(name)

    @property
    def wraps_a_model(self) -> bool:
        return parts.is_estimator(self._source) and parts.is_composite(self._source)

    def _maker(self, cell: int, train: Callable[[Any], None]) -> Maker:
        if self._builder is None:
            with _own_global_generators(0):
                self._builder = builder_of(self._source, train)
        if cell not in self._makers:
            self._makers[cell] = Maker(self._builder, self._fixed | self.cells[cell])
        return self._makers[cell]

    def _preparation(self, sample: Sample) -> Callable[[Array], Any]:
        inputs = self._setup.inputs
        scaling = Scaling.of(sample.x, inputs) if self._standardize else None

        def prepare(x: Array) -> Any:
            x = scaling.apply(x)[0] if scaling else x.copy()
            return x if inputs.frame is None else encoding.as_frame(inputs.frame, x)

        return prepare

    @contextmanager
    def _naming(self, cell: int, sample: Sample) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            values = ", ".join(f"{name}={_shown(value)}" for name, value in self.cells[cell].items())
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            place = f"sample size {sample.size}, replicate {sample.replicates[0] % REDRAW}"
            text = f"{self._setup.title} failed at {', '.join(filter(None, [values, place]))}, with {cause}"
            raise EstimatorError(text, values, cause) from error


def _shown(value: Any) -> str:
    return repr(value) if isinstance(value, str | int | float | None) else describe(value)
