"""Squared error, and its split into bias², variance and noise."""

from typing import ClassVar

import numpy as np

from biasvar.arrays import Array, squared_norms
from biasvar.data.samples import MOST_BLOCKS, Sample
from biasvar.models.fits import Fits
from biasvar.models.setup import Answer
from biasvar.recorders import blocks, loss
from biasvar.recorders.loss import Loss, Parts, Words
from biasvar.recorders.recorder import Load, Scores
from biasvar.recorders.subject import Fold
from biasvar.stats.comoments import CoMoments, GroupMeans
from biasvar.stats.moments import Spread, Summary


class Squared(Loss):
    answer: ClassVar[Answer] = "number"
    quadratic = True
    fusable = True
    words = Words(
        error="mean squared error",
        bias="bias²",
        bias_plus_noise="bias² + noise",
        variance="variance",
        constant="the mean",
        explanation=(
            "Bias² is how far the average fit lies from the truth. Variance is how much the fit changes from "
            "one training set to the next. Noise is the part of the labels that no model can predict."
        ),
    )
    variables = loss.variables(
        {
            "bias2": "squared bias",
            "bias2_plus_noise": "squared bias plus noise variance",
            "variance": "variance of the fit",
            "noise": "noise variance",
            "risk": "mean squared distance to the noiseless truth",
            "expected_error": "expected squared error on new labels",
            "train_error": "mean squared error on the training labels",
            "test_error": "mean squared error on the test labels",
        }
    )

    @classmethod
    def baseline(cls, labels: Array) -> float:
        return float(labels.var(ddof=1))

    def of_constant(self, fold: Fold) -> Array:
        holdout = fold.source.holdout
        return np.asarray((holdout.truth - fold.constant) ** 2 + holdout.noise_at)

    def load(self) -> Load:
        subject, cells = self.subject, self.subject.cells
        if subject.paired:
            moments = 4 * (MOST_BLOCKS + 1) * cells
        elif subject.replicate_groups:
            moments = subject.coordinates * subject.replicate_groups
        else:
            moments = subject.setup.shape[1] * sum(p * (p + 2) for p in subject.n_params or ())
        return Load(
            held=subject.coordinates + 4 * cells,
            summary=moments + 16 * cells,
            kept=3 * cells,
            result=32 * cells,
        )

    def score(self, fold: Fold, sample: Sample, fits: Fits) -> Scores:
        errors = fold.scoring.errors(fits)
        risk, test_error = np.empty((2, *fits.train_error.shape))
        for row, (error, frame) in enumerate(zip(errors, fold.scoring.frames, strict=True)):
            lengths = squared_norms(error)
            risk[row], test_error[row] = lengths + frame.truth_floor, frame.test_errors(error, lengths)
        return Scores(errors, risk, fits.train_error, test_error, {})

    def reduce_errors(self, errors: Array, row: int, replicates: range) -> Summary:
        if self.subject.paired:
            return {f"pairs/{row}": Spread.of(self._of_pairs(errors))}
        floor, groups = self.subject.folds[0].scoring.frames[row].truth_floor, self.subject.replicate_groups
        moments = (
            CoMoments.of(errors, floor)
            if groups is None
            else GroupMeans.of(errors, floor, replicates.start, groups)
        )
        return {f"cloud/{row}": moments}

    def _of_pairs(self, errors: Array) -> Array:
        """For independent errors a and b, a·b is unbiased for bias² and ½‖a − b‖² for the variance.

        Gives both, for all test points and then for each block. (2, column, 1 + block, pair)
        """
        holdout, first, second = self.subject.holdout, errors[..., ::2], errors[..., 1::2]
        sums = np.add.reduceat([first * second, (first - second) ** 2 / 2], holdout.output_starts, axis=2)
        by_block = sums * (len(holdout.x) / holdout.block_sizes)[:, None]
        return np.concatenate([sums.sum(axis=2, keepdims=True), by_block], axis=2)

    def split(self, summary: Summary) -> Parts:
        rows = range(self.subject.setup.shape[0])
        if self.subject.paired:
            pairs: list[Spread] = [summary[f"pairs/{row}"] for row in rows]
            bias2, variance = np.stack([pair.mean for pair in pairs], axis=1)
            bias2_sem, variance_sem = np.stack([pair.sem[..., 0] for pair in pairs], axis=1)
            return Parts(
                bias2[..., 0], bias2_sem, bias2[..., 1:], variance[..., 0], variance_sem, variance[..., 1:]
            )
        moments = [summary[f"cloud/{row}"] for row in rows]
        bias2, variance, bias2_sem, variance_sem = np.stack([own.decompose() for own in moments], axis=1)
        by_block = blocks.by_block(moments, variance, self.subject.holdout, self.subject.folds[0].scoring)
        return Parts(bias2, bias2_sem, by_block[0], variance, variance_sem, by_block[1])
