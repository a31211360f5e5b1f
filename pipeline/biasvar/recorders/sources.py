"""The variance by its source, for any learner, from further fits of each replicate.

A is a replicate's own fit, B has another seed, and C has other noise on its labels and a third seed.

    seed   = mean ½‖A − B‖²
    labels = mean ¼(‖A − C‖² + ‖B − C‖²) − seed
    inputs = the covariance over replicates of (A + B)/2 with C

A table's labels cannot be drawn again, so there `data` is the covariance of A with B.

Two fits U and V with one mean have the covariance Var((U + V)/2) − E‖(U − V)/2‖². That form is used here,
because the variance of their `middle` merges as the loss's does, and their `gap` is one number.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.arrays import Array, squared_norms
from biasvar.data.samples import Sample
from biasvar.recorders import blocks
from biasvar.recorders.recorder import (
    Batch,
    Estimates,
    Load,
    Measurements,
    Variable,
    for_population,
    with_sem,
)
from biasvar.recorders.refits import ByRefitting, refit, reseeded
from biasvar.recorders.subject import Subject
from biasvar.settings.section import SettingError
from biasvar.stats import anova
from biasvar.stats.blocks import MOST_BLOCKS
from biasvar.stats.comoments import GroupMeans
from biasvar.stats.moments import Spread, Summary

_FAILED = "a further fit failed or overflowed where the first did not, so the variance is not split by source"
_LIMIT = "expected error of an average over infinitely many seeds"


class VarianceSources(ByRefitting):
    variables = {
        **with_sem("variance_inputs", Variable("variance due to the training inputs", undefined=_FAILED)),
        **with_sem("variance_labels", Variable("variance due to the noise on the labels", undefined=_FAILED)),
        # It is NaN under the flag `overlap`, or together with variance_seed, whose reason speaks for both.
        **with_sem("variance_data", Variable("variance due to the training rows", undefined=None)),
        **with_sem("variance_seed", Variable("variance due to the learner's seed", undefined=_FAILED)),
        **with_sem(
            "variance_anova",
            Variable(
                "variance due to a source or an interaction",
                ("source",),
                undefined="a further fit failed where the first did not, or training sets overlap",
            ),
        ),
        **with_sem("ensemble_limit", Variable(_LIMIT, undefined=_FAILED)),
        **for_population("ensemble_limit", _LIMIT),
    }
    dimensions = {"source": "source of variance"}

    @classmethod
    def applies(cls, subject: Subject) -> bool:
        return subject.keep.get(cls.key) in ("nested", "anova")

    def check(self) -> None:
        if not self.subject.loss.quadratic:
            raise SettingError(
                f"keep.{self.key}",
                "is exact only for squared error and the Brier score. Remove it, or change the loss.",
            )
        if self._crossed and self.subject.setup.ragged:
            raise SettingError(
                f"keep.{self.key}",
                'cannot be "anova" with data.groups: training sets then differ in their number of rows, on '
                'which a learner\'s random numbers depend, so two of them cannot share a seed. Use "nested".',
            )

    @property
    def _crossed(self) -> bool:
        return bool(self.wanted == "anova")

    @property
    def _sources(self) -> tuple[str, ...]:
        return ("inputs", "labels", "seed") if self.subject.source.law else ("data", "seed")

    @property
    def _fixed(self) -> bool:
        return self.subject.setup.fixed_inputs

    @property
    def _projected(self) -> bool:
        return self.subject.folds[0].projected

    @property
    def _groups(self) -> int:
        return self.subject.replicate_groups or 32

    @cached_property
    def _corners(self) -> list[tuple[int, int, int]]:
        """The draws of the inputs, the labels and the seed for each fit of the crossed design."""
        inputs = (0, 0) if self._fixed else (0, 1)
        labels = (0, 1) if self.subject.source.law else (0,)
        return [(i, j, k) for i in inputs for j in labels for k in (0, 1)] if self._crossed else []

    @cached_property
    def _draws(self) -> list[tuple[int, int, int]]:
        """Of every further fit. "anova" has C too, so that it gives the very numbers that "nested" gives."""
        nested = [(0, 0, 1), (0, 1, 2)] if self.subject.source.law else [(0, 0, 1)]
        return sorted({*nested, *self._corners} - {(0, 0, 0)})

    def load(self) -> Load:
        subject, refits = self.subject, len(self._draws)
        numbers = subject.cells * (5 + 7 * self._crossed + (0 if self._projected else MOST_BLOCKS))
        vectors = subject.coordinates * ((not self._fixed and not subject.paired) + self._projected)
        return Load(
            # All of a batch's fits are held at once, until their distances are known.
            held=numbers + refits * subject.coordinates,
            summary=2 * numbers + self._groups * (vectors + 4 * subject.cells),
            result=subject.cells * (9 + 14 * self._crossed),
            refits=refits,
        )

    def measure(self, batch: Batch) -> Measurements:
        errors = {(0, 0, 0): batch.errors}
        for draw in self._draws:
            errors[draw] = refit(batch, reseeded(self._sample(batch, *draw[:2]), draw[2]))
        found: Measurements = {}
        for row in range(len(batch.errors)):
            own = self._measure_row({draw: rows[row] for draw, rows in errors.items()})
            own["limit"] = batch.risk[row] - own["seed"]
            found |= {f"sources/{name}/{row}": values for name, values in own.items()}
        return found

    def _sample(self, batch: Batch, inputs: int, labels: int) -> Sample:
        source, size = batch.fold.source, self.subject.sample_size
        if not (inputs or labels):
            return batch.sample
        if not source.paired:
            return source.sample(size, batch.replicates, inputs=inputs, labels=labels)
        # Only the rows of the other replicate of a pair are sure to be disjoint from a replicate's own.
        partners = batch.sample.replicates ^ 1
        around = source.sample(size, range(partners.min(), partners.max() + 1))
        return replace(around.take(partners - partners.min()), replicates=batch.sample.replicates)

    def _measure_row(self, errors: dict[tuple[int, int, int], Array]) -> Measurements:
        """From errors that are each (column, coordinate, replicate)."""
        first, second = errors[0, 0, 0], errors[0, 0, 1]
        step = (first - second) * 0.5**0.5
        found = {"step": step, "seed": squared_norms(step)}
        if self.subject.source.law:
            first, second = (first + second) / 2, errors[0, 1, 2]
        found["gap"] = squared_norms(first - second) / 4
        if self.subject.source.law:
            # The formula for the labels, in the distance from (A + B)/2 to C.
            found["labels"] = 2 * found["gap"] - 0.75 * found["seed"]
        if not self._fixed:
            found["middle"] = (first + second) / 2
        if self._crossed:
            found["anova"] = anova.terms([errors[corner] for corner in self._corners])
        return found

    def combine(self, folds: Sequence[Measurements]) -> Measurements:
        """As for the loss, a replicate's fits on all folds are one vector."""
        vectors = [name for name in folds[0] if name.split("/")[1] in ("step", "middle")]
        found = super().combine(
            [{name: fold[name] for name in fold if name not in vectors} for fold in folds]
        )
        for name in vectors:
            scaled = [fold[name] * share**0.5 for fold, share in zip(folds, self.subject.shares, strict=True)]
            found[name] = np.concatenate(scaled, axis=1)
        return found

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        def grouped(vectors: Array) -> GroupMeans:
            return GroupMeans.of(vectors, 0.0, replicates.start, self._groups)

        summary: Summary = {}
        for row in range(self.subject.setup.shape[0]):
            step, gap = found.pop(f"sources/step/{row}"), found.pop(f"sources/gap/{row}")
            middle = found.pop(f"sources/middle/{row}", None)
            if self._projected:
                summary[f"sources/step/{row}"] = grouped(step)
            else:
                starts = self.subject.holdout.blocks.starts * self.subject.setup.outputs
                found[f"sources/blocks/{row}"] = np.add.reduceat(step**2, starts, axis=1)
            if middle is not None and self.subject.paired:
                apart = squared_norms(middle[..., ::2] - middle[..., 1::2]) / 2
                summary[f"sources/data/{row}"] = Spread.of(apart - self.units(gap))
            elif middle is not None:
                summary[f"sources/middle/{row}"] = grouped(middle)
                summary[f"sources/gap/{row}"] = grouped(gap[:, None])
        return summary | super().reduce(found, replicates)

    def _rows(self, summary: Summary, name: str) -> list[Any]:
        return [summary[f"sources/{name}/{row}"] for row in range(self.subject.setup.shape[0])]

    def _mean(self, summary: Summary, name: str) -> Array:
        """With its standard error. (2, row, column, ...)"""
        return np.stack([(own.mean, own.sem) for own in self._rows(summary, name)], axis=1)

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        parts = {f"variance_{self._sources[0]}": self._covariance(summary)}
        parts |= {f"variance_{name}": self._mean(summary, name) for name in self._sources[1:]}
        if self._crossed:
            parts["variance_anova"] = self._mean(summary, "anova")
        if "overlap" in found and found["overlap"].any():
            parts |= {name: parts[name] * np.nan for name in parts if name != "variance_seed"}
        seed, limit_sem = parts["variance_seed"][0], self._mean(summary, "limit")[1]
        limit = self.subject.error_bars(summary["sources/limit/0"].count).around(
            "ensemble_limit",
            found["expected_error"] - seed,
            limit_sem,
            found["block_error"] - self._seed_by_block(summary, seed),
            scale=found["expected_error"],
        )
        own = {
            name: np.where(np.isfinite(limit["ensemble_limit"]), values, np.nan)
            for name, values in limit.items()
        }
        for name, (value, sem) in parts.items():
            own[name] = np.where(np.isfinite(value), value, np.nan)
            own[f"{name}_sem"] = _error_bar(own[name], sem)
        return own

    def _covariance(self, summary: Summary) -> Array:
        """The first source's part, with its standard error. (2, row, column)"""
        if self._fixed:
            return np.zeros((2, *self.subject.setup.shape))
        if self.subject.paired:
            return self._mean(summary, "data")
        rows = []
        for middle, gap in zip(self._rows(summary, "middle"), self._rows(summary, "gap"), strict=True):
            # Gaps are subtracted group by group, so that the error allows for their correlation.
            gaps = gap.means[..., 0] * gap.counts[:, None] * (1 - 1 / gap.count)
            parts = replace(middle, within=middle.within - gaps).decompose()
            rows.append((parts.variance, parts.variance_sem))
        return np.stack(rows, axis=1)

    def _seed_by_block(self, summary: Summary, seed: Array) -> Array:
        """(row, column, block)"""
        holdout = self.subject.holdout
        if self._projected:
            return blocks.by_block(self._rows(summary, "step"), seed, holdout, self.subject.folds[0].scoring)[
                1
            ]
        return holdout.blocks.from_sums(self._mean(summary, "blocks")[0])

    def coordinates(self) -> dict[str, tuple[str, Any]]:
        return {"source": ("source", np.array(anova.names(self._sources), object))} if self._crossed else {}


def _error_bar(value: Array, error: Array) -> Array:
    """Fourth powers overflow long before the values do; such an error bar is infinite, not unknown."""
    return np.where(np.isnan(value), np.nan, np.where(np.isnan(error), np.inf, error))
