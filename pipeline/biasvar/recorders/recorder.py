"""What a recorder provides. It owns one family of statistics, from measuring them to naming them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Array, Mask
from biasvar.data.samples import Sample
from biasvar.models.fits import Fits, Learner
from biasvar.models.model import Model
from biasvar.recorders.subject import Fold, Subject
from biasvar.settings.section import SettingError, optional
from biasvar.stats.moments import Kept, Spread, Summary, Tally

WITNESSES = 8
"""The first replicates always keep their values in the summary, so that they can be checked."""

Measurements = dict[str, NDArray[Any]]
"""Named arrays whose last axis is the replicate."""

Estimates = dict[str, NDArray[Any]]
"""Named arrays over (row, column) of cells, and then the variable's own dimensions."""


class Variable(NamedTuple):
    meaning: str
    dims: tuple[str, ...] = ()
    """Beyond those of the grid."""
    despite_failures: bool = False
    """Other variables are NaN in a cell with a failed fit, since a mean over the survivors would flatter
    it."""
    undefined: str | None = "its values overflowed"
    """Why it can be NaN although no fit failed. None where NaN only pads, or has a flag of its own."""


def with_sem(name: str, variable: Variable) -> dict[str, Variable]:
    return {
        name: variable,
        f"{name}_sem": variable._replace(meaning=f"standard error of the {variable.meaning}", undefined=None),
    }


def for_population(name: str, meaning: str, dims: tuple[str, ...] = ()) -> dict[str, Variable]:
    """The standard error of a variable against the population, and the ends of its interval."""
    meanings = {
        "se": f"standard error of the {meaning}, for the population",
        "low": f"lower end of the 95% interval of the {meaning}",
        "high": f"upper end of the 95% interval of the {meaning}",
    }
    return {f"{name}_{end}": Variable(text, dims, undefined=None) for end, text in meanings.items()}


class Load(NamedTuple):
    """What a recorder adds to the work on one `Subject`. Sizes count numbers."""

    held: int = 0
    """For each replicate, until its leaf is summarised."""
    summary: int = 0
    kept: int = 0
    """For each kept replicate."""
    result: int = 0
    seconds: float = 0.0
    """For each replicate."""
    refits: int = 0
    """Further fits of each replicate."""


class Scores(NamedTuple):
    errors: list[Array]
    """Each fit in the space in which the loss averages fits. Per row (column, coordinate, replicate)."""
    risk: Array  # (row, column, replicate)
    train_error: Array
    test_error: Array
    by_point: Measurements
    """Further values on each test point, named like `misses/ROW`. (column, point, replicate)"""


@dataclass(frozen=True)
class Batch:
    """Some replicates on one fold, fitted and scored."""

    fold: Fold
    learner: Learner
    replicates: range
    sample: Sample
    fits: Fits
    scores: Scores
    failed: Mask  # (row, column, replicate)

    @property
    def errors(self) -> list[Array]:
        """Under squared error and the Brier score: each fit minus the truth, as the fold's scoring has it."""
        return self.scores.errors

    @property
    def risk(self) -> Array:
        return self.scores.risk


class Recorder(ABC):
    variables: dict[str, Variable] = {}
    dimensions: ClassVar[dict[str, str]] = {}
    """What its own coordinates mean."""
    key: ClassVar[str | None] = None
    """The key of [keep] that asks for it. Without one it always runs."""
    setting: ClassVar[tuple[Any, Any]] = (bool, optional(False))
    """That key's type and default."""
    in_fingerprint: ClassVar[bool] = True
    """Whether that key changes the summary of every unit."""
    fusable: ClassVar[bool] = False
    """Whether `Fused` gives all that it measures, where the summary holds full co-moments."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.wanted: Any = subject.keep.get(self.key or "")

    @classmethod
    def applies(cls, subject: Subject) -> bool:
        return cls.key is None or bool(subject.keep.get(cls.key))

    @classmethod
    def unfit_for(cls, model: Model) -> str | None:
        """Why a model cannot have these statistics. Beside others that can, it simply goes without."""
        return None

    @classmethod
    def covers(cls, new: Any, stored: Any) -> bool:
        """Whether a new value of its key still gives all that a stored one gave."""
        return set(stored) <= set(new) if isinstance(stored, list) else not stored or new == stored

    def check(self) -> None:  # noqa: B027
        """Refuse a study that it cannot serve."""

    def load(self) -> Load:
        numbers = self.subject.cells * len(self.variables)
        return Load(held=numbers, summary=2 * numbers, result=numbers)

    def points(self) -> list[Array]:
        """Inputs beside the test set at which it will ask every fit to predict."""
        return []

    @abstractmethod
    def measure(self, batch: Batch) -> Measurements: ...

    def combine(self, folds: Sequence[Measurements]) -> Measurements:
        """A replicate is the mean over its folds, weighted by their rows. A flag on any fold counts."""
        return {
            name: np.any([fold[name] for fold in folds], axis=0)
            if values.dtype == bool
            else np.tensordot(self.subject.shares, [fold[name] for fold in folds], 1)
            for name, values in folds[0].items()
        }

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        """Statistics that merge: the count of each flag, and the mean and scatter of everything else."""
        return {
            name: Tally(np.count_nonzero(values, axis=-1))
            if values.dtype == bool
            else Spread.of(self.units(values))
            for name, values in found.items()
        }

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        """Its variables, given those of the recorders before it. By default, the means and their SEMs."""
        means = {name: summary[name].mean for name in self.variables if name in summary}
        return means | {f"{name}_sem": summary[name].sem for name in means if f"{name}_sem" in self.variables}

    def coordinates(self) -> dict[str, tuple[str, Any]]:
        """Each with its dimension. A dimension without a coordinate is numbered from 0."""
        return {}

    def notes(self) -> set[Hashable]:
        """What `attributes` should know of this subject, once it is finalized."""
        return set()

    @classmethod
    def attributes(cls, notes: set[Any]) -> dict[str, str]:
        """Further attributes of its variables, from the notes of all subjects."""
        return {}

    def require_squared_error(self) -> None:
        if not self.subject.loss.squared_error:
            raise SettingError(f"keep.{self.key}", 'is defined only for loss = "squared". Remove it.')
        if self.subject.setup.targets:
            raise SettingError(f"keep.{self.key}", "is defined only for a single output. Remove it.")

    def require(self, what: str, *, given: bool) -> None:
        """Refuse data that do not give something."""
        self.require_squared_error()
        if not given:
            lack = (
                "a table does not have" if self.subject.source.table_rows else "this generator does not give"
            )
            raise SettingError(f"keep.{self.key}", f"needs {what}, which {lack}. Remove it.")

    def units(self, values: Array) -> Array:
        """The independent values along the last axis: replicates, or the means of their pairs."""
        return (values[..., ::2] + values[..., 1::2]) / 2 if self.subject.paired else values

    def mean_and_sem(self, summary: Summary, name: str, shares: Any = None) -> tuple[Array, Array]:
        """With one pair, the SEM comes from the gap between its two fits in each fold, in `NAME_in_folds`."""
        own: Spread = summary[name]
        if own.count > 1 or f"{name}_in_folds" not in summary:
            return own.mean, own.sem
        squares = summary[f"{name}_in_folds"].sem ** 2
        return own.mean, np.sqrt(
            squares.mean(axis=-1) / squares.shape[-1] if shares is None else squares @ np.square(shares)
        )

    def first_few(self, values: Array, replicates: range) -> Kept:
        """The values of those of these replicates that are kept."""
        kept = max(self.subject.keep["replicates"], WITNESSES)
        return Kept(values[..., : max(0, kept - replicates.start)].copy())
