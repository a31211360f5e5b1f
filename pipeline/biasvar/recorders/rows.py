"""Each test row's typical prediction, error and variance, at one sample size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from biasvar.arrays import Array
from biasvar.recorders.recorder import Batch, Estimates, Load, Measurements, Recorder, Variable
from biasvar.recorders.subject import Subject
from biasvar.settings.section import SettingError
from biasvar.stats import splits
from biasvar.stats.moments import Mean, Spread, Summary

MOST_NUMBERS = 2**25
"""Rows are kept by default while the cells, times the rows, times the outputs and 2, stay within this."""


class Rows(Recorder):
    """Under a loss that is no squared distance, the errors' own summary holds all that this needs."""

    key = "rows"
    in_fingerprint = False
    variables = {
        "row_prediction": Variable("typical prediction for the row", ("row", "row_output"), undefined=None),
        "row_error": Variable("expected error on the row", ("row",), undefined=None),
        "row_variance": Variable("variance on the row", ("row",), undefined=None),
    }

    @classmethod
    def applies(cls, subject: Subject) -> bool:
        return subject.keeps_rows

    def check(self) -> None:
        if not self.subject.source.table_rows:
            raise SettingError("keep.rows", "needs a table, and a simulation has none. Remove it.")

    def load(self) -> Load:
        subject, outputs = self.subject, self.subject.setup.outputs
        each = subject.cells * subject.test_size
        own = each * outputs * subject.loss.quadratic
        return Load(held=own, summary=2 * (own + each * subject.paired), result=each * (outputs + 2))

    def measure(self, batch: Batch) -> Measurements:
        if not self.subject.loss.quadratic:
            return {}
        holdout, scale = batch.fold.source.holdout, batch.fold.source.holdout.scale[:, None]
        if batch.fold.projected or not scale.all():
            return {"row_errors": np.array(batch.fits.predict(holdout.x[None])) - holdout.truth[:, None]}
        return {"row_errors": np.array(batch.errors) / scale}

    def combine(self, folds: Sequence[Measurements]) -> Measurements:
        return {name: np.concatenate([fold[name] for fold in folds], axis=2) for name in folds[0]}

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        if not found:
            return {}
        errors = found.pop("row_errors")
        summary: Summary = {"row_errors": Spread.of(self.units(errors))}
        if self.subject.paired:
            apart = errors[..., ::2] - errors[..., 1::2]
            halves = self._over_outputs(np.einsum("...k,...k->...", apart, apart) / (2 * apart.shape[-1]))
            summary["row_pairs"] = Mean(apart.shape[-1], halves)
        return summary

    def _over_outputs(self, values: Array) -> Array:
        """(row, column, point × output) -> (row, column, point)"""
        by_output = values.reshape(*values.shape[:2], self.subject.test_size, -1)
        return np.asarray(by_output.sum(axis=-1) if self.subject.loss.of_classes else by_output.mean(axis=-1))

    def _by_moments(self, summary: Summary, truth: Array) -> list[Array]:
        own = summary["row_errors"]
        risk = self._over_outputs(own.mean**2 + own.scatter / own.count)
        variance = summary["row_pairs"].mean if self.subject.paired else self._over_outputs(own.variance)
        risk = risk + variance / 2 if self.subject.paired else risk
        return [own.mean.reshape(*risk.shape, -1) + truth, risk, variance]

    def _by_groups(self, summary: Summary, truth: Array, row: int) -> list[Array]:
        loss = self.subject.loss
        fits = summary[f"{'votes' if loss.split == 'votes' else 'logs'}/{row}"]
        mean = fits.mean.reshape(len(fits.mean), len(truth), -1)
        if loss.split == "votes":
            bias, variance = loss.parts(mean, truth)
            return [mean, bias + variance, variance]
        pseudo, shares = splits.pseudo_values(loss, fits, truth, None)
        bias, variance = np.tensordot(shares, pseudo, 1)
        return [loss.inverse(mean[..., : truth.shape[1]]), bias + variance, variance]

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        subject, holdout = self.subject, self.subject.holdout
        truth = holdout.truth.reshape(subject.test_size, -1)
        if subject.loss.quadratic:
            typical, risk, variance = self._by_moments(summary, truth)
        else:
            rows = [self._by_groups(summary, truth, row) for row in range(subject.setup.shape[0])]
            typical, risk, variance = map(np.array, zip(*rows, strict=True))
        if subject.paired and subject.source.overlaps(subject.sample_size):
            variance = np.full(variance.shape, np.nan)
        return {
            "row_prediction": self._in_table(typical),
            "row_error": self._in_table(risk + holdout.noise_at),
            "row_variance": self._in_table(variance),
        }

    def _in_table(self, values: Array) -> Any:
        """In the table's order. A row that no fold tests gets NaN."""
        found = np.full((*values.shape[:2], self.subject.source.table_rows, *values.shape[3:]), np.nan)
        found[:, :, self.subject.holdout.rows] = values
        return found
