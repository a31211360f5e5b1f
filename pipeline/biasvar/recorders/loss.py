"""What a loss provides, and the statistics that every loss has: the errors of single fits, and their
means."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from biasvar.arrays import Array, Mask
from biasvar.data.resampling import Resampling
from biasvar.data.samples import Sample
from biasvar.models.fits import Fits
from biasvar.models.setup import Answer
from biasvar.recorders.recorder import (
    Batch,
    Estimates,
    Measurements,
    Recorder,
    Scores,
    Variable,
    for_population,
    with_sem,
)
from biasvar.recorders.subject import Fold
from biasvar.settings.section import Kind
from biasvar.stats.moments import Peak, Spread, Summary
from biasvar.stats.uncertainty import (
    OF_A_VARIANCE,
    OF_AN_ERROR,
    Sampling,
    dominates,
    reach_of_inputs,
    variance_of_mean,
)

ROUNDING = 1e-18
"""Risks that differ by less than this share of the labels' mean square differ by rounding alone."""

PER_FIT = ("risk", "train_error", "test_error")


class LossSettings(Kind):
    noun = "loss"


class Words(NamedTuple):
    """What figures and summaries call things under a loss."""

    error: str
    bias: str
    bias_plus_noise: str
    variance: str
    constant: str
    """The best prediction that ignores the inputs."""
    explanation: str


class Parts(NamedTuple):
    """The split of the risk. Each is (row, column), or (row, column, block)."""

    bias2: Array
    bias2_sem: Array
    bias2_by_block: Array
    variance: Array
    variance_sem: Array
    variance_by_block: Array


def variables(meanings: dict[str, str]) -> dict[str, Variable]:
    """From what `bias2`, `variance`, `noise` and the errors mean under a loss."""
    found: dict[str, Variable] = {}
    for name, meaning in meanings.items():
        found |= with_sem(name, Variable(meaning, undefined=None))
        if name not in ("train_error", "test_error", "noise"):
            found |= for_population(name, meaning)
    del found["noise_sem"]
    one_fit = {"risk": "risk", "train_error": "training error", "test_error": "test error"}
    return found | {
        "noise": Variable(meanings["noise"], despite_failures=True),
        "risk_median": Variable("median risk of the kept replicates"),
        "heavy_tail": Variable("a few replicates dominate the mean", despite_failures=True),
        "n_replicates": Variable("replicates run", despite_failures=True),
        "overlap": Variable("training sets are too large to be disjoint", despite_failures=True),
        "block_error": Variable("expected error on a block of test points", ("block",)),
        "block_constant_error": Variable(
            "error of a constant prediction on a block of test points", ("block",), despite_failures=True
        ),
        **{
            f"replicate_{name}": Variable(f"{word} of one replicate", ("replicate",), True, None)
            for name, word in one_fit.items()
        },
    }


class Loss(Recorder):
    dimensions: ClassVar[dict[str, str]] = {
        "replicate": "replicate",
        "block": "block of test points",
        "block_size": "test points in the block",
    }

    settings: ClassVar[type[LossSettings]] = LossSettings
    answer: ClassVar[Answer]
    words: ClassVar[Words]
    quadratic: ClassVar[bool] = False
    """Whether it is a squared distance. Disjoint pairs and ensembles are exact only then."""

    @cached_property
    def noise_at(self) -> Array:
        """The least expected loss that any prediction could have, at each test point."""
        return self.subject.holdout.noise_at

    @classmethod
    @abstractmethod
    def baseline(cls, labels: Array) -> float:
        """The loss of the best constant on a table's labels."""

    @abstractmethod
    def of_constant(self, fold: Fold) -> Array:
        """The expected loss of the fold's constant prediction, at each of its test points."""

    @abstractmethod
    def score(self, fold: Fold, sample: Sample, fits: Fits) -> Scores: ...

    @abstractmethod
    def reduce_errors(self, errors: Array, row: int, replicates: range) -> Summary:
        """What `split` needs of one row of cells. (column, coordinate, replicate)"""

    @abstractmethod
    def split(self, summary: Summary) -> Parts: ...

    def measure(self, batch: Batch) -> Measurements:
        found = {name: getattr(batch.scores, name) for name in PER_FIT}
        if batch.failed.any():
            found = {name: np.where(batch.failed, np.nan, values) for name, values in found.items()}
        return (
            found | {f"errors/{i}": errors for i, errors in enumerate(batch.errors)} | batch.scores.by_point
        )

    def combine(self, folds: Sequence[Measurements]) -> Measurements:
        """A replicate's errors on all folds are one vector, with a coordinate for each row of the table."""
        found = super().combine([{name: fold[name] for name in PER_FIT} for fold in folds])
        for name in folds[0].keys() - set(PER_FIT):
            # Squared distances are means over a fold's points, and must become means over all.
            power = 0.5 if self.quadratic and name.startswith("errors/") else 0
            scaled = [
                fold[name] * share**power for fold, share in zip(folds, self.subject.shares, strict=True)
            ]
            found[name] = np.concatenate(scaled, axis=1)
        return found

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        summary: Summary = {"risk_peak": Peak(self.units(found["risk"]).max(axis=-1))}
        for row in range(self.subject.setup.shape[0]):
            summary |= self.reduce_errors(found.pop(f"errors/{row}"), row, replicates)
        summary |= {f"replicate_{name}": self.first_few(found[name], replicates) for name in PER_FIT}
        return summary | super().reduce(found, replicates)

    def block_means(self, values: Array, axis: int = -1) -> Array:
        """Over the test points of each block."""
        holdout = self.subject.holdout
        sums = np.moveaxis(np.add.reduceat(values, holdout.block_starts, axis=axis), axis, -1)
        return np.moveaxis(sums / holdout.block_sizes, -1, axis)

    def estimate(
        self,
        name: str,
        mean: Array,
        sem: Array,
        blocks: Array,
        units: int,
        *,
        scale: Array | None = None,
        level: Array | float = 0,
    ) -> Estimates:
        """A mean with its standard errors and interval, from its SEM and its values on the blocks.

        A part that may be near zero, or below it, takes the `scale` of its interval from the whole error.
        """
        sizes, effect = self.subject.holdout.block_sizes, OF_A_VARIANCE if name == "variance" else OF_AN_ERROR
        se = self.sampling.standard_error(
            sem, blocks, sizes, units=units, sample_size=self.subject.sample_size, effect=effect
        )
        # Fourth powers overflow long before the values do; such an error bar is infinite, not unknown.
        sem, se = (np.where(np.isnan(error), np.inf, error) for error in (sem, se))
        low, high = self.sampling.interval(
            mean,
            sem,
            se,
            blocks,
            sizes,
            units=units,
            scale=mean if scale is None else scale,
            level=level,
            tails=self.tails,
        )
        if scale is None:
            low = np.minimum(np.maximum(low, 0), mean)
        return {name: mean, f"{name}_sem": sem, f"{name}_se": se, f"{name}_low": low, f"{name}_high": high}

    def heavy_tail(self, summary: Summary) -> Mask:
        risk: Spread = summary["risk"]
        excess = summary["risk_peak"].value - risk.mean
        beyond_rounding = excess > 1e-9 * risk.mean + ROUNDING * self.subject.holdout.label_mean_square
        return np.asarray(dominates(excess, risk.scatter, risk.count) & beyond_rounding)

    def imprecise(self, summary: Summary, rel_sem: float) -> Mask:
        """Cells that more replicates would help. Heavy-tailed and failed cells are beyond help."""
        risk: Spread = summary["risk"]
        allowed = rel_sem * risk.mean + ROUNDING * self.subject.holdout.label_mean_square
        return np.asarray((risk.sem > allowed) & ~self.heavy_tail(summary))

    @property
    def tails(self) -> float:
        """How long the tails of a table's labels are. It is 0 for a kurtosis that Gaussian ones may show."""
        return math.sqrt(max(self.subject.holdout.label_kurtosis - 1, 0)) if self.sampling.pool else 0

    @cached_property
    def sampling(self) -> Sampling:
        source, holdout = self.subject.source, self.subject.holdout
        if not isinstance(source, Resampling):
            return Sampling(len(holdout.x) if source.test_inputs.random else 0)
        points = len(holdout.x if holdout.groups is None else np.unique(holdout.groups))
        return Sampling(points, source.smallest_pool, source.folds, source.method)

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        subject, risk, kept = self.subject, summary["risk"], self.subject.keep["replicates"]
        own = self._errors(summary)
        # Fourth powers overflow long before the values do; such an error bar is infinite, not unknown.
        own |= {
            name: np.where(np.isnan(v), np.inf, v)
            for name, v in own.items()
            if name.endswith(("_sem", "_se"))
        }
        own |= {f"replicate_{name}": summary[f"replicate_{name}"].value[..., :kept] for name in PER_FIT}
        own |= {
            "risk_median": np.median(own["replicate_risk"], axis=-1),
            "noise": np.full(risk.mean.shape, self.noise_at.mean()),
            "n_replicates": np.full(risk.mean.shape, risk.count * (2 if subject.paired else 1)),
            "heavy_tail": self.heavy_tail(summary),
        }
        return self._for_table(own, subject.source) if isinstance(subject.source, Resampling) else own

    def _errors(self, summary: Summary) -> Estimates:
        risk, parts = summary["risk"], self.split(summary)
        risk_by_block = parts.bias2_by_block + parts.variance_by_block
        block_error = risk_by_block + self.block_means(self.noise_at)
        constant = self.block_means(np.concatenate([self.of_constant(fold) for fold in self.subject.folds]))
        found = {
            "block_error": block_error,
            "block_constant_error": np.broadcast_to(constant, block_error.shape),
        }
        error, units = risk.mean + self.noise_at.mean(), risk.count
        found |= self.estimate(
            "bias2", parts.bias2, parts.bias2_sem, parts.bias2_by_block, units, scale=error
        )
        # A fit's variance grows with the noise in the table, so it shares the error of that level.
        level = np.sqrt(variance_of_mean(block_error, self.subject.holdout.block_sizes)) / error
        found |= self.estimate(
            "variance",
            parts.variance,
            parts.variance_sem,
            parts.variance_by_block,
            units,
            scale=error if self.answer == "class" else None,
            level=np.nan_to_num(parts.variance * level, posinf=0) if self.sampling.pool else 0,
        )
        if self.sampling.pool and self.answer == "number":
            above = found["variance_high"] - parts.variance
            found["variance_high"] = parts.variance + above * reach_of_inputs(self.subject.holdout.x)
        found |= self.estimate("risk", risk.mean, risk.sem, risk_by_block, units)
        # A rare large label sways every fit that is trained on it, and so the error as much as the variance.
        swayed = min(self.tails / 2, 1.5) * np.nan_to_num(found["variance_se"], posinf=0)
        found |= self.estimate("expected_error", error, risk.sem, block_error, units, level=swayed)
        for name in ("train_error", "test_error"):
            found |= {name: summary[name].mean, f"{name}_sem": summary[name].sem}
        return found

    def _for_table(self, found: Estimates, source: Resampling) -> Estimates:
        """One table cannot separate bias from noise, so it gives their sum and no risk."""
        found = {
            name.replace("bias2", "bias2_plus_noise"): values
            for name, values in found.items()
            if name != "noise" and "risk" not in name
        }
        if self.subject.paired:
            overlap = source.overlaps(self.subject.sample_size)
            found["overlap"] = np.full(found["variance"].shape, overlap)
            split = [
                name for name in found if overlap and name.startswith(("bias2", "variance", "instability"))
            ]
            found |= {name: np.full(found[name].shape, np.nan) for name in split}
        return found
