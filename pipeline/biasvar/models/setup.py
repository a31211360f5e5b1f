"""What a model is told about the work that it is to do, and what it says the work will cost."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from biasvar.arrays import Array
from biasvar.data.raw import Raw
from biasvar.data.samples import Interval, Sample
from biasvar.data.table import Column, Predictions, Table, input_names
from biasvar.linalg.family import Family
from biasvar.settings.axes import Axis
from biasvar.settings.objects import PythonObject
from biasvar.stats.losses.loss import Answer

PASS, CALL = 1e-9, 2e-6
"""Seconds for one element of an array operation, and for one call, on a core of a laptop."""

MOST_SCORED = 2000
"""Training points, where a study economizes. This belongs to the store format."""


@dataclass(frozen=True)
class Inputs:
    """The columns as a model gets them."""

    names: list[str]
    categories: tuple[int | None, ...]
    """For each column, the category of the table that it stands for, or None."""
    encode: Callable[[Array], Array] = np.asarray
    """From the table's columns to these."""
    frame: tuple[Column, ...] | None = None
    """The columns of the data frame that an estimator gets in place of an array."""
    notice: str | None = None
    """What the user should know about this encoding."""
    raw: Raw | None = None
    predictions: Predictions | None = None
    """With either of these, the one column holds positions in it."""
    table: Table | None = None
    """The one in which a sample's rows are numbered."""
    float32: bool = False
    """Whether an estimator gets an array in single precision."""

    @classmethod
    def numeric(cls, dimension: int) -> "Inputs":
        return cls(input_names(dimension), (None,) * dimension)


@dataclass(frozen=True)
class Setup:
    axes: tuple[Axis, ...]
    """Those whose values are fitted together. Results have a column per value of the last, and a row per
    combination of the others."""
    inputs: Inputs
    interval: Interval
    sample_size: int
    seed: int
    name: str | None = None
    """Of the model, in a study of several."""
    distinct_points: bool = False
    """Whether no two training points are the same."""
    random_points: bool = False
    """Whether they also come from a continuous law, so that none is special."""
    fixed_inputs: bool = False
    ragged: bool = False
    """Whether the number of training points differs between replicates."""
    classes: tuple[Any, ...] = ()
    """The user's labels, if a sample's y holds positions among them."""
    targets: tuple[str, ...] = ()
    """The names of the numbers to predict, if there are several."""
    answer: Answer = "number"
    asked: tuple[tuple[str, ...], ...] = ()
    """For each kind of score, the methods of a classifier from which it takes the first that there is."""
    statistics: Mapping[str, PythonObject] = field(default_factory=dict)
    """The user's functions of a fit, by name."""
    wants_coef: bool = False
    features: tuple[Family, ...] | None = None
    """The model's `shared_features`, if they are built already."""
    prefetched: tuple[Array, ...] = ()
    """Inputs at which every fit will be asked to predict."""
    compiled: bool = False
    """Whether to fit in the compiled kernel. It is set only for a model that `suits_kernel`."""
    plain: bool = False
    """Whether each cell needs a fit of its own, since sharing work gave other predictions."""
    tolerant: bool = False
    """Whether an exception in a fit marks it as failed, and does not end the work."""
    one_thread: bool = False
    """Whether the fits are to leave the other cores to other tasks."""
    economizes: bool = False
    """Whether the training error may come from some of the rows, and equal fits may stand for each other."""
    prepared: dict[Any, Any] = field(default_factory=dict, compare=False, repr=False)
    """What a model has made ready for its fits. All folds and sample sizes of an experiment share it."""
    flop: float = 5e-11
    """Seconds for an operation in a matrix product. Only a forecast puts in the machine's own."""

    @property
    def title(self) -> str:
        return "The estimator" if self.name is None else f"The model {self.name}"

    @property
    def outputs(self) -> int:
        return len(self.classes or self.targets) or 1

    @property
    def dimension(self) -> int:
        return len(self.interval.low)

    @property
    def shape(self) -> tuple[int, int]:
        lengths = [len(axis.values) for axis in self.axes] or [1]
        return math.prod(lengths[:-1]), lengths[-1]

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    def scored(self, sample: Sample) -> Sample:
        """The points that give the training error. They are evenly spread, since rows may come sorted."""
        return sample.thinned(MOST_SCORED) if self.economizes else sample

    def combinations(self) -> list[dict[str, Any]]:
        """The values of the axes in each cell, row by row."""
        positions = itertools.product(*(range(len(axis.values)) for axis in self.axes))
        return [
            {axis.key: axis.given(i) for axis, i in zip(self.axes, own, strict=True)} for own in positions
        ]


class Cost(NamedTuple):
    """Of one replicate in all the cells of a `Setup`, good to a small factor."""

    fit_seconds: float
    predict_seconds: float
    """For each test point."""
    scratch: int
    """Numbers that are held while the replicate is fitted."""
    overhead: int = 0
    """Numbers that are held however many replicates are fitted at once."""
    largest_batch: float = math.inf
    opaque: bool = False
    """Whether the real time may be a thousand times the stated one, as with another library's model."""
    loops_in_python: bool = False
    """Whether the fit takes many small steps, so that it needs long batches more than it needs the cache."""
