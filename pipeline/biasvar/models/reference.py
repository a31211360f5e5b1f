"""The reference model, whose error bounds the noise from above."""

import importlib.util
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.arrays import Array, Index, highest
from biasvar.data.samples import Sample, one_hot
from biasvar.data.streams import Stream, generator
from biasvar.data.table import Table
from biasvar.models import blend
from biasvar.models.fits import Fits
from biasvar.models.model import Model
from biasvar.models.setup import Cost, Inputs, Setup
from biasvar.settings.axes import Axis

MOST_INPUTS, MOST_LEVELS, MOST_OUTPUTS, FEWEST_ROWS, STRETCHES = 1000, 20, 100, 20, 20


def obstacle(table: Table, outputs: int) -> str | None:
    """Why it cannot serve, as a clause."""
    if table.raw:
        return "the inputs are no table"
    width = sum(min(len(column.levels), MOST_LEVELS) + 1 for column in table.columns)
    if width > MOST_INPUTS or outputs > MOST_OUTPUTS:
        return f"it takes at most {MOST_INPUTS:,} inputs and {MOST_OUTPUTS} classes or outputs"
    if len(table.y) < FEWEST_ROWS:
        return f"it needs {FEWEST_ROWS} rows"
    return None if importlib.util.find_spec("sklearn") else "scikit-learn is not installed"


@dataclass(frozen=True)
class ReferenceLearner:
    setup: Setup
    positive: bool

    def fit(self, sample: Sample) -> Fits:
        """Of one replicate."""
        setup, y = self.setup, sample.y[0]
        y = one_hot(y, setup.outputs) if setup.classes else y.reshape(len(y), -1)
        rows = blend.Rows(sample.x[0], y, sample.weights_or_ones[0])
        encode, rng = _encoder(rows, setup.inputs), generator(setup.seed, Stream.ESTIMATOR, sample.size, 0)
        try:
            fitted = blend.fit(
                rows._replace(x=encode(rows.x)), self._units(sample), rng, of_classes=bool(setup.classes)
            )
        except (ValueError, RuntimeError):
            # Nobody asked for this model by name, so its failure leaves the bound to the study's own.
            return Fits(lambda x: [np.full((1, x.shape[1] * setup.outputs, 1), np.nan)], np.zeros((1, 1, 1)))

        def predict(x: Array) -> list[Array]:
            found = fitted(encode(x[0]))
            if self.positive:
                found = np.maximum(
                    found, np.maximum(y.min(axis=0), 0.1 * y.mean(axis=0) * (y.min(axis=0) == 0))
                )
            return [(highest(found) if setup.answer == "class" else found).reshape(1, -1, 1)]

        return Fits(predict, np.zeros((1, 1, 1)))

    def _units(self, sample: Sample) -> Index | None:
        table = self.setup.inputs.table
        if table is None or sample.rows is None or (table.groups is None and table.order is None):
            return None
        if table.groups is not None:
            return np.asarray(table.groups[sample.rows[0]])
        assert table.order is not None
        ranks = table.order[sample.rows[0]].argsort(kind="stable").argsort()
        return np.asarray(ranks * STRETCHES // sample.size)


def _encoder(rows: blend.Rows, inputs: Inputs) -> Callable[[Array], Array]:
    """To standardised numbers without gaps, which keep to the range of the training rows."""
    common = {
        i: np.argsort(-np.bincount(np.nan_to_num(rows.x[:, i]).astype(int)), kind="stable")[:MOST_LEVELS]
        for i, category in enumerate(inputs.categories)
        if category is not None
    }
    gappy = np.flatnonzero(np.isnan(rows.x).any(axis=0))
    fill = np.array([np.median(own[~np.isnan(own)]) if not np.isnan(own).all() else 0 for own in rows.x.T])

    def widened(x: Array) -> Array:
        indicators = [x[:, i, None] == levels for i, levels in common.items()]
        return np.column_stack([np.where(np.isnan(x), fill, x), np.isnan(x[:, gappy]), *indicators])

    seen = widened(rows.x)
    low, high, centre, spread = seen.min(axis=0), seen.max(axis=0), seen.mean(axis=0), seen.std(axis=0)
    return lambda x: (np.clip(widened(x), low, high) - centre) / np.where(high > low, spread, np.inf)


class ReferenceModel(Model):
    takes_missing = True
    blend: int = 1
    """The version of its recipe."""
    positive: bool = False

    @classmethod
    def matches(cls, given: dict[str, Any]) -> bool:
        return False

    def inputs(self, table: Table, axes: tuple[Axis, ...]) -> Inputs:
        return Inputs(table.names, tuple(i if own.levels else None for i, own in enumerate(table.columns)))

    def check(self, setup: Setup) -> None:
        pass

    def learner(self, setup: Setup) -> ReferenceLearner:
        return ReferenceLearner(setup, self.positive)

    def whole_learner(self, setup: Setup) -> ReferenceLearner:
        return self.learner(setup)

    def cost(self, setup: Setup) -> Cost:
        rows = min(setup.sample_size, blend.MOST_ROWS)
        return Cost(
            0.3 + 5e-6 * rows * setup.dimension, 2e-5, scratch=4 * rows * setup.dimension, overhead=2**24
        )

    def whole_cost(self, setup: Setup) -> Cost:
        return self.cost(setup)

    def libraries(self, axes: tuple[Axis, ...]) -> dict[str, str]:
        import sklearn

        return {"scikit-learn": sklearn.__version__}

    def describe(self, varied: Collection[str] = ()) -> str:
        return "a blend of trees, a line, smooth curves and a kernel"
