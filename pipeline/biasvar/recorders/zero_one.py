"""0-1 loss, split after James and Hastie by the majority vote of all fits.

With p the true probabilities and v the shares of the votes, the noise is 1 − max p. The systematic effect
is what the majority's class loses against the best one. The variance effect is what single fits lose
against the majority, which is negative where they happen to be right and it is wrong.
"""

from typing import ClassVar

import numpy as np

from biasvar.arrays import Array
from biasvar.models.one_hot import highest
from biasvar.models.setup import Answer
from biasvar.recorders import class_loss
from biasvar.recorders.class_loss import ClassLoss
from biasvar.recorders.loss import Parts, Words
from biasvar.recorders.recorder import Estimates, Variable, with_sem
from biasvar.stats.comoments import GroupMeans
from biasvar.stats.moments import Spread, Summary

RESAMPLES = 100


class ZeroOne(ClassLoss):
    answer: ClassVar[Answer] = "class"
    words = Words(
        error="error rate",
        bias="systematic effect",
        bias_plus_noise="error of the majority vote",
        variance="variance effect",
        constant="the commonest class",
        explanation=(
            "The systematic effect is the error that the majority vote of all fits adds to the best "
            "possible rule. The variance effect is what single fits add to that, and is negative where they "
            "beat their majority. Noise is the error of the best rule."
        ),
    )
    variables = class_loss.variables(
        {
            "bias2": "error that the majority vote adds to the best rule's",
            "bias2_plus_noise": "error rate of the majority vote",
            "variance": "error that single fits add to the majority vote's",
            "noise": "error rate of the best rule",
        },
        "error rate",
    ) | {
        **with_sem("instability", Variable("half the chance that two fits disagree", undefined=None)),
        "disagreement": Variable("chance that a fit disagrees with the majority vote", undefined=None),
        "undecided": Variable(
            "share of test points whose majority more replicates could overturn", undefined=None
        ),
    }

    def expected(self, predictions: Array, truth: Array) -> Array:
        return np.asarray(1 - (predictions * truth).sum(axis=2))

    @staticmethod
    def least(truth: Array) -> Array:
        return np.asarray(1 - truth.max(axis=1))

    def averaged(self, predictions: Array, truth: Array) -> Array:
        return predictions

    def reduce_errors(self, errors: Array, row: int, replicates: range) -> Summary:
        summary: Summary = {f"votes/{row}": self.in_groups(errors, replicates)}
        if self.subject.paired:
            apart = ((errors[..., ::2] - errors[..., 1::2]) ** 2).sum(axis=1) / (4 * self.subject.test_size)
            summary[f"pairs/{row}"] = Spread.of(apart)
        return summary

    def _votes(self, summary: Summary) -> list[GroupMeans]:
        return [summary[f"votes/{row}"] for row in range(self.subject.setup.shape[0])]

    def split(self, summary: Summary) -> Parts:
        rows = [self._bootstrap(votes) for votes in self._votes(summary)]
        return Parts(*(np.array(own) for own in zip(*rows, strict=True)))

    def _shares(self, votes: GroupMeans, weights: Array) -> Array:
        """With each group counted by its weight. (column, point, class)"""
        mean = np.tensordot(weights / weights.sum(), votes.means, 1)
        return mean.reshape(len(mean), *self.truth.shape)

    def _effects(self, shares: Array) -> Array:
        """The systematic effect and the variance effect. (2, column, point)"""
        of_majority = np.vecdot(highest(shares), self.truth)
        return np.array([1 - self.noise_at - of_majority, of_majority - np.vecdot(shares, self.truth)])

    def _bootstrap(self, votes: GroupMeans) -> Parts:
        """A vote of K fits is not the vote of infinitely many, and a jackknife misses that.

        So the groups are resampled. The 95% interval is 2.04 of their standard deviations, and 2.4 times
        their shift, which allows for a bias that falls like 1/√K.
        """
        counts, rng = votes.counts.astype(float), np.random.default_rng(0)
        effects, present = self._effects(self._shares(votes, counts)), counts > 0
        draws = rng.multinomial(present.sum(), present / present.sum(), RESAMPLES)
        again = np.array([self._effects(self._shares(votes, own * counts)).mean(axis=-1) for own in draws])
        bias, variance = totals = effects.mean(axis=-1)
        sem = (2.04 * again.std(axis=0, ddof=1) + 2.4 * np.abs(again.mean(axis=0) - totals)) / 1.96
        by_block = self.block_means(effects)
        return Parts(bias, sem[0], by_block[0], variance, sem[1], by_block[1])

    def _errors(self, summary: Summary) -> Estimates:
        rows = [
            self._of_votes(votes, summary.get(f"pairs/{row}"))
            for row, votes in enumerate(self._votes(summary))
        ]
        return super()._errors(summary) | {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def _of_votes(self, votes: GroupMeans, pairs: Spread | None) -> Estimates:
        shares = np.sort(self._shares(votes, votes.counts.astype(float)), axis=-1)
        if pairs is None:
            spread, scale = votes.decompose(), 2 * self.subject.test_size
            instability = np.array([spread.variance, spread.variance_sem]) / scale
        else:
            instability = np.array([pairs.mean, pairs.sem])
        fits = votes.count * (1 if pairs is None else 2)
        return {
            "instability": instability[0],
            "instability_sem": instability[1],
            "disagreement": 1 - shares[..., -1].mean(axis=-1),
            "undecided": (shares[..., -1] - shares[..., -2] <= 3 / fits**0.5 + 1e-12).mean(axis=-1),
        }
