"""Log loss, in nats. Fits are averaged in their logarithms.

With L the mean of log q and Z = Σ exp L, the mean fit is q* = exp(L)/Z. Its divergence from the truth is
the bias, and the variance is −log Z, the mean divergence of q* from the single fits. −log Z of finitely
many fits is too low, which a jackknife over groups of replicates corrects.
"""

from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.special import entr, logsumexp

from biasvar.arrays import Array
from biasvar.models.setup import Answer
from biasvar.recorders import class_loss
from biasvar.recorders.class_loss import ClassLoss
from biasvar.recorders.loss import LossSettings, Parts, Words
from biasvar.recorders.recorder import Estimates, Measurements, Variable
from biasvar.settings.section import SettingError
from biasvar.stats.comoments import GroupMeans
from biasvar.stats.moments import Summary


class LogSettings(LossSettings):
    floor: Annotated[float, Field(ge=1e-300, lt=0.5)] = 1e-6


class Log(ClassLoss):
    settings = LogSettings
    answer: ClassVar[Answer] = "log probabilities"
    words = Words(
        error="log loss",
        bias="bias",
        bias_plus_noise="bias + noise",
        variance="variance",
        constant="the classes' shares",
        explanation=(
            "Log loss is in nats. Bias is the divergence of the fits' geometric mean from the true "
            "probabilities. Variance is the divergence of single fits from that mean. Noise is the entropy "
            "of the true probabilities."
        ),
    )
    variables = class_loss.variables(
        {
            "bias2": "divergence of the fits' geometric mean from the true probabilities",
            "bias2_plus_noise": "log loss of the fits' geometric mean",
            "variance": "divergence of single fits from their geometric mean",
            "noise": "entropy of the true probabilities",
        },
        "log loss",
    ) | {"floored": Variable("chance that the true class gets a probability below the floor", undefined=None)}

    @cached_property
    def _floor(self) -> float:
        assert isinstance(self.subject.loss, LogSettings)
        return self.subject.loss.floor

    def check(self) -> None:
        if self._floor * self.subject.setup.outputs >= 1:
            reason = (
                f"of {self._floor:g} for each of {self.subject.setup.outputs} classes adds up to 1 or more"
            )
            raise SettingError("loss.floor", f"{reason}. Lower it.")

    def averaged(self, predictions: Array, truth: Array) -> Array:
        return np.asarray(np.log((1 - predictions.shape[2] * self._floor) * predictions + self._floor))

    def expected(self, predictions: Array, truth: Array) -> Array:
        return np.asarray(-(truth * self.averaged(predictions, truth)).sum(axis=2))

    @staticmethod
    def least(truth: Array) -> Array:
        return np.asarray(entr(truth).sum(axis=1))

    def by_point(self, predictions: Array, truth: Array) -> Measurements:
        return super().by_point(predictions, truth) | {
            "floored": ((predictions < self._floor) * truth).sum(axis=2)
        }

    def reduce_errors(self, errors: Array, row: int, replicates: range) -> Summary:
        return {f"logs/{row}": self.in_groups(errors, replicates)}

    def split(self, summary: Summary) -> Parts:
        rows = [self._jackknife(summary[f"logs/{row}"]) for row in range(self.subject.setup.shape[0])]
        return Parts(*(np.array(own) for own in zip(*rows, strict=True)))

    def _jackknife(self, logs: GroupMeans) -> Parts:
        """For groups of unequal size, each weighs in by its share of the replicates."""
        shares, mean = logs.counts / logs.count, np.tensordot(logs.counts / logs.count, logs.means, 1)
        present, whole = np.flatnonzero(shares), self._parts(mean)
        left_out = np.array(
            [self._parts((mean - shares[g] * logs.means[g]) / (1 - shares[g])) for g in present]
        )
        weights = shares[present].reshape(-1, 1, 1, 1)
        pseudo = whole + (1 / weights - 1) * (whole - left_out)
        bias, variance = corrected = (weights * pseudo).sum(axis=0)
        sizes = self.subject.holdout.block_sizes / self.subject.test_size
        squares = ((pseudo - corrected) @ sizes) ** 2 * (weights / (1 - weights))[..., 0]
        bias_sem, variance_sem = np.sqrt(squares.mean(axis=0))
        return Parts(bias @ sizes, bias_sem, bias, variance @ sizes, variance_sem, variance)

    def _parts(self, mean: Array) -> Array:
        """Bias and variance, from the mean of log q. (column, output) -> (2, column, block)"""
        logs = mean.reshape(len(mean), *self.truth.shape)
        variance, risk = -logsumexp(logs, axis=2), -np.vecdot(logs, self.truth) - self.noise_at
        return self.block_means(np.array([risk - variance, variance]))

    def _errors(self, summary: Summary) -> Estimates:
        return super()._errors(summary) | {"floored": self.rows_of(summary, "floored")[0][..., 0]}
