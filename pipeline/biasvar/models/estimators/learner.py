"""Fitting estimators: a new one for each cell and replicate, unless a shortcut serves several cells."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from biasvar import signals
from biasvar.arrays import Array, Mask, alike
from biasvar.data import encoding
from biasvar.data.samples import REDRAW, Sample
from biasvar.data.streams import Stream, generator
from biasvar.data.table import positions
from biasvar.errors import StoppedError
from biasvar.models import troubles
from biasvar.models.estimators import networks, parts, routing, sharing
from biasvar.models.estimators.builders import builder_of
from biasvar.models.estimators.classifying import Classifier
from biasvar.models.estimators.maker import GLOBAL_GENERATORS, Maker, Makers
from biasvar.models.estimators.sharing import Line, Together
from biasvar.models.estimators.shortcuts.shortcut import Method
from biasvar.models.estimators.stages import Stepping
from biasvar.models.fits import Fits, mean_squared_errors
from biasvar.models.scaling import Scaling
from biasvar.models.setup import Setup
from biasvar.models.statistics import of_fit
from biasvar.settings.objects import describe


class EstimatorError(StoppedError):
    """An estimator raised an exception. The arguments are the message, the cell's values and the cause."""

    def __str__(self) -> str:
        return str(self.args[0])


class _Fit(NamedTuple):
    """Of one replicate, in one cell or in several that share their work."""

    cells: list[int]
    estimator: Any
    predict: Callable[[Array], Array]
    """(point, input) -> (cell, point × output)"""
    respond: Callable[[Array, Sequence[str]], Array | None]
    """The same from the first of these methods that a classifier has, or None if `predict` serves."""
    statistics: Callable[[], list[float]]


class EstimatorLearner:
    def __init__(
        self,
        source: Any,
        fixed: dict[str, Any],
        cells: list[dict[str, Any]],
        setup: Setup,
        *,
        standardize: bool,
        fit_params: dict[str, Any] | None = None,
        stages: str | None = None,
        makers: Makers | None = None,
    ) -> None:
        self._fit_params, self.stages = fit_params or {}, stages
        self._source, self._fixed, self.cells = source, fixed, cells
        self._setup, self._standardize = setup, standardize
        self._makers = makers or Makers()
        self._known_lines: list[tuple[list[int], Line | None]] = []

    def fit(self, sample: Sample) -> Fits:
        """A call of `predict` costs far more than a point, so all known points share one."""
        count, shape, scored = len(sample.y), self._setup.shape, self._setup.scored(sample)
        ends = self._setup.outputs * np.cumsum([scored.size, *map(len, self._setup.prefetched)])
        known = np.empty((len(self.cells), count, ends[-1]))
        failed: Mask = np.ones((len(self.cells), count), bool)
        fitted: list[tuple[int, _Fit]] = []
        with self._for_many_fits(sample):
            for k in range(count):
                own = sample.take(slice(k, k + 1))
                points = np.concatenate([scored.x[k % len(scored.x)], *self._setup.prefetched])
                for fit, predictions in self._fit_all(own, points):
                    known[fit.cells, k] = predictions
                    failed[fit.cells, k] = False
                    fitted.append((k, fit))
        known[failed] = self._unknown
        train, *prefetched = np.split(known, ends[:-1], axis=-1)

        def by_row(values: Array) -> list[Array]:
            return list(values.reshape(*shape, count, -1).mT)

        def predict(x: Array) -> list[Array]:
            if _same(x, scored.x):
                return by_row(train.copy())
            for points, values in zip(self._setup.prefetched, prefetched, strict=True):
                if _same(points[None], x):
                    return by_row(values.copy())
            found = np.full((len(self.cells), count, x.shape[1] * self._setup.outputs), self._unknown)
            with self._for_many_fits(sample):
                for k, fit in fitted:
                    found[fit.cells, k] = fit.predict(x[k % len(x)])
            return by_row(found)

        def respond(x: Array, methods: Sequence[str]) -> list[Array]:
            found = np.array(predict(x[None])).mT.reshape(len(self.cells), count, -1)
            for k, fit in fitted:
                with self._tolerating():
                    own, found[fit.cells, k] = found[fit.cells, k], np.nan
                    other = fit.respond(x, methods)
                    found[fit.cells, k] = own if other is None else other
            return by_row(found)

        def statistics() -> Array:
            values = np.full((len(self.cells), count, len(self._setup.statistics)), np.nan)
            for k, fit in fitted:
                values[fit.cells, k] = fit.statistics()
            return np.array(by_row(values))

        estimators = [fit.estimator for _, fit in fitted] if self._setup.wants_coef else []
        if self._setup.classes:
            chances = train.reshape(len(self.cells), count, scored.size, -1)
            of_label = np.take_along_axis(chances, scored.y.astype(int)[None, :, :, None], axis=-1)
            squares = np.vecdot(train, train) - 2 * of_label.sum(axis=(2, 3)) + scored.size
            train_error = squares.reshape(*shape, count) / train.shape[-1]
        else:
            train_error = mean_squared_errors(by_row(train), scored.y.reshape(count, -1))
        failed = failed.reshape(*shape, count)
        return Fits(
            predict, train_error, failed=failed, estimators=estimators, respond=respond, statistics=statistics
        )

    def _for_many_fits(self, sample: Sample) -> AbstractContextManager[None]:
        """Estimators that leave the global generators alone may run side by side, in several threads."""
        with suppress(EstimatorError):  # The fit itself meets that again, and deals with it.
            if self._maker(0, sample.take(slice(1))).needs_global_seed:
                return GLOBAL_GENERATORS.borrowed()
        return nullcontext()

    @property
    def _unknown(self) -> float:
        """What stands in for the predictions of a fit that failed. Losses for classes need probabilities."""
        return 1 / self._setup.outputs if self._setup.classes else np.nan

    def trial_points(self, sample: Sample) -> Array:
        """A few inputs of a sample's first replicate, and of the test set."""
        return np.concatenate([sample.x[0, :100], *(x[:100] for x in self._setup.prefetched)])

    def shortcuts_differ(self, sample: Sample) -> bool:
        """Whether a shortcut predicts otherwise than plain fits do, on a sample of one replicate."""
        points, seed = self.trial_points(sample), self._seed(sample)
        try:
            for cells, line in self._lines(sample):
                if line and (shared := self._shared(cells, line, sample, seed, points)):
                    for place in line.witnesses:
                        plain = self._fit([cells[place]], None, sample, seed).predict(points)[0]
                        if not alike([plain, shared[1][place]]):
                            return True
        except EstimatorError:
            return True
        return False

    def fit_one(self, cell: int, sample: Sample) -> tuple[Any, Callable[[Array], Array]]:
        """The estimator of one cell, plainly fitted to a sample of one replicate, and its predictions."""
        fit = self._fit([cell], None, sample, self._seed(sample))
        return fit.estimator, lambda x: fit.predict(x)[0]

    def _fit_all(self, sample: Sample, points: Array) -> Iterator[tuple[_Fit, Array]]:
        """Fits that cover all cells, for one replicate, with their predictions at the points."""
        seed = self._seed(sample)
        if self.stages:
            for cells in sharing.along(self.stages, self._setup.axes):
                yield from self.in_stages(cells, sample, points)
            return
        for cells, line in self._lines(sample):
            if line and (shared := self._shared(cells, line, sample, seed, points)):
                yield shared
                continue
            for cell in cells:
                with self._tolerating():
                    fit = self._fit([cell], None, sample, seed)
                    yield fit, fit.predict(points)

    def in_stages(self, cells: list[int], sample: Sample, points: Array) -> list[tuple[_Fit, Array]]:
        """One run through cells that differ only in their steps, which ascend. A failure ends it."""
        seed, reached = self._seed(sample), []

        def go_on(live: _Fit, stepping: Stepping) -> None:
            for cell in cells:
                with self._naming(cell, sample):
                    stepping.go_on(self.cells[cell][str(self.stages)])
                reached.append((self._as_it_is_now(live, cell, sample, seed), live.predict(points)))

        with self._tolerating():
            self._fit(cells[:1], None, sample, seed, go_on)
        return reached

    def _as_it_is_now(self, live: _Fit, cell: int, sample: Sample, seed: int) -> _Fit:
        """Not every network can be copied, so what is known to be needed is taken at once. For anything else
        it is trained again."""
        again, test = cache(lambda: self._fit([cell], None, sample, seed)), self._setup.prefetched[:1]
        known = {methods: live.respond(x, methods) for methods in self._setup.asked for x in test}
        statistics = live.statistics() if self._setup.statistics else []

        def respond(x: Array, methods: Sequence[str]) -> Array | None:
            is_known = tuple(methods) in known and x is test[0]
            return known[tuple(methods)] if is_known else again().respond(x, methods)

        return _Fit([cell], None, lambda x: again().predict(x), respond, lambda: statistics)

    def _shared(
        self, cells: list[int], line: Line, sample: Sample, seed: int, points: Array
    ) -> tuple[_Fit, Array] | None:
        """None leaves the cells to plain fits, which show which of them is at fault, if any."""
        # Whether such labels are refused, and what is predicted from them, is left to the estimator.
        if np.isfinite(sample.y).all() and np.ptp(sample.y) > 0:
            with suppress(EstimatorError):
                fit = self._fit(cells, line, sample, seed)
                return fit, fit.predict(points)
        return None

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        """A fault of the machine, such as a full disk, says nothing of the fit, and must not be stored."""
        try:
            yield
        except EstimatorError as error:
            if not self._setup.tolerant or isinstance(error.__cause__, OSError | ImportError):
                raise
            troubles.note(troubles.FAILED, error.args[2])

    def _needs_plain_fits(self, example: Any, sample: Sample) -> bool:
        """Shortcuts are made for a table and one kind of answer, with weights at most."""
        setup = self._setup
        two_answers = setup.answer == "class" and any("predict" not in methods for methods in setup.asked)
        needs_estimator = setup.wants_coef or setup.statistics or self.stages
        further = self._arguments(example, sample).keys() - {"sample_weight"}
        return bool(needs_estimator or setup.plain or setup.inputs.raw or two_answers or further)

    def _lines(self, sample: Sample) -> list[tuple[list[int], Line | None]]:
        """All cells in groups, each with the shortcut that serves it, if one does."""
        if not self._known_lines:
            method: Method = "predict" if self._setup.answer in ("number", "class") else "predict_proba"
            for cells in sharing.lines(self._maker(0, sample).example, self._setup.axes):
                maker, line = self._maker(cells[0], sample), None
                # A user's code could tie any other parameter to the one that is swept.
                if not (maker.needs_global_seed or self._needs_plain_fits(maker.example, sample)):
                    line = Line.of(maker.example, [self.cells[cell] for cell in cells], method)
                serves = line and (line.kind.several_outputs or not self._setup.targets)
                self._known_lines.append((cells, line if serves else None))
        return self._known_lines

    def _fit(
        self,
        cells: list[int],
        line: Line | None,
        sample: Sample,
        seed: int,
        then: Callable[[_Fit, Stepping], None] | None = None,
    ) -> _Fit:
        """`then` may train it further, on the same random streams."""
        maker = self._maker(cells[0], sample)
        prepare, libraries = self._preparation(sample, maker.example), networks.loaded()
        with maker.seeded(seed), maker.validating_once():
            with self._naming(cells[0], sample):
                estimator = Together(line, maker.new(seed)) if line else maker.new(seed)
                trainee = self._trainee(estimator, cells[0])
                trained = self._trained(trainee, sample, prepare, len(cells))
            is_seeded = networks.loaded() == libraries
            fit = self._as_fit(cells, estimator, trained, sample, prepare, seed)
            if then and is_seeded:
                then(fit, trainee)
        # Otherwise the fit has imported a library, too late for it to be seeded.
        return fit if is_seeded else self._fit(cells, line, sample, seed, then)

    def _trainee(self, estimator: Any, cell: int) -> Any:
        return (
            Stepping(estimator, self.cells[cell][self.stages], self._setup.classes)
            if self.stages
            else estimator
        )

    def _as_fit(
        self,
        cells: list[int],
        estimator: Any,
        trained: Any,
        sample: Sample,
        prepare: Callable[[Array], Any],
        seed: int,
    ) -> _Fit:
        maker = self._maker(cells[0], sample)

        def predict(x: Array) -> Array:
            with self._naming(cells[0], sample), maker.seeded(seed + 1):
                found = np.asarray(trained.predict(prepare(x)), float)
                return found.reshape(len(cells), len(x) * self._setup.outputs)

        def respond(x: Array, methods: Sequence[str]) -> Array | None:
            if isinstance(estimator, Together) or not self._setup.classes:
                return None
            with self._naming(cells[0], sample), maker.seeded(seed + 1):
                found: Array | None = trained.respond(prepare(x), methods)
                return None if found is None else found.reshape(1, -1)

        statistics = partial(of_fit, self._setup, estimator, lambda: prepare(sample.x[0]), sample)
        return _Fit(cells, estimator, predict, respond, statistics)

    def _trained(self, estimator: Any, sample: Sample, prepare: Callable[[Array], Any], cells: int) -> Any:
        setup = self._setup
        own = Classifier(estimator, setup.classes, setup.answer, cells) if setup.classes else estimator
        own.fit(prepare(sample.x[0]), sample.y[0].copy(), **self._arguments(estimator, sample))
        return own

    def _arguments(self, estimator: Any, sample: Sample) -> dict[str, Any]:
        return routing.arguments(estimator, sample, self._setup.inputs.table, self._fit_params)

    def _seed(self, sample: Sample) -> int:
        stream = generator(self._setup.seed, Stream.ESTIMATOR, sample.size, int(sample.replicates[0]))
        return int(stream.integers(2**31))

    def reaches(self, name: str) -> bool:
        """Whether a parameter is sure to reach the model. This is known after the first fit."""
        builder = self._makers.builder
        return name == self.stages or (builder is not None and builder.reaches(name))

    @property
    def wraps_a_model(self) -> bool:
        return parts.is_estimator(self._source) and parts.is_composite(self._source)

    def _maker(self, cell: int, sample: Sample) -> Maker:
        def train(estimator: Any) -> None:
            trainee = Stepping(estimator, 1, self._setup.classes) if self.stages else estimator
            self._trained(trainee, sample, self._preparation(sample, estimator), 1)

        makers = self._makers
        if cell not in makers.by_cell:
            with self._naming(cell, sample):
                if makers.builder is None:
                    with GLOBAL_GENERATORS.seeded(0):
                        makers.builder = builder_of(self._source, train)
                values = self._fixed | {
                    name: own for name, own in self.cells[cell].items() if name != self.stages
                }
                makers.by_cell[cell] = Maker(makers.builder, values, one_thread=self._setup.one_thread)
        return makers.by_cell[cell]

    def _preparation(self, sample: Sample, estimator: Any) -> Callable[[Array], Any]:
        inputs = self._setup.inputs
        if inputs.raw:
            raw = inputs.raw if sample.raw is None else inputs.raw.followed_by(sample.raw[0])
            columns = positions(sample.x[0]) if parts.is_pairwise(estimator) else None
            return lambda x: raw.take(positions(x), columns)
        scaling = Scaling.of(sample.x, inputs) if self._standardize else None

        def prepare(x: Array) -> Any:
            x = scaling.apply(x)[0] if scaling else x.copy()
            if inputs.frame is None:
                return x.astype(np.float32) if inputs.float32 else x
            return encoding.as_frame(inputs.frame, x)

        return prepare

    @contextmanager
    def _naming(self, cell: int, sample: Sample) -> Iterator[None]:
        try:
            with signals.heeded():
                yield
        except MemoryError:
            raise
        except Exception as error:
            values = ", ".join(f"{name}={_shown(value)}" for name, value in self.cells[cell].items())
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            place = f"sample size {sample.size}, replicate {sample.replicates[0] % REDRAW}"
            text = f"{self._setup.title} failed at {', '.join(filter(None, [values, place]))}, with {cause}"
            raise EstimatorError(text, values, cause) from error


def _same(first: Array, second: Array) -> bool:
    """Two views of the same memory need no comparing."""
    return first.__array_interface__ == second.__array_interface__ or np.array_equal(
        first, second, equal_nan=True
    )


def _shown(value: Any) -> str:
    return repr(value) if isinstance(value, str | int | float | None) else describe(value)
