"""Errors that are squared distances, so that moments of the fits split them."""

import numpy as np

from biasvar.arrays import Array, squared_norms
from biasvar.data.samples import Sample
from biasvar.models.fits import Fits
from biasvar.recorders import blocks
from biasvar.recorders.errors import Errors
from biasvar.recorders.pointwise import Pointwise
from biasvar.recorders.recorder import Load, Scores
from biasvar.recorders.subject import Fold
from biasvar.stats import splits
from biasvar.stats.blocks import MOST_BLOCKS
from biasvar.stats.comoments import CoMoments, GroupMeans
from biasvar.stats.moments import Summary
from biasvar.stats.splits import Parts


class ByMoments(Errors):
    fusable = True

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
        weighted = fold.source.loss_weights(sample) is not None
        train_error = self.train_errors(fold, sample, fits) if weighted else fits.train_error
        return Scores(errors, risk, train_error, test_error, {})

    def reduce_errors(self, errors: Array, row: int, replicates: range) -> Summary:
        if self.subject.paired:
            return {f"pairs/{row}": splits.of_pairs(errors, self.subject.holdout.blocks)}
        floor, groups = self.subject.folds[0].scoring.frames[row].truth_floor, self.subject.replicate_groups
        moments = (
            CoMoments.of(errors, floor)
            if groups is None
            else GroupMeans.of(errors, floor, replicates.start, groups)
        )
        return {f"cloud/{row}": moments}

    def split(self, summary: Summary) -> Parts:
        if self.subject.paired:
            return self.stacked(lambda row: splits.by_pairs(summary[f"pairs/{row}"]))
        moments = [summary[f"cloud/{row}"] for row in range(self.subject.setup.shape[0])]
        bias2, variance, bias2_sem, variance_sem = np.stack([own.decompose() for own in moments], axis=1)
        by_block = blocks.by_block(moments, variance, self.subject.holdout, self.subject.folds[0].scoring)
        return Parts(bias2, bias2_sem, by_block[0], variance, variance_sem, by_block[1])


class ProbabilitiesByMoments(Pointwise, ByMoments):
    def averaged(self, fold: Fold, predictions: Array, truth: Array) -> Array:
        scale = fold.source.holdout.scale
        errors = predictions - truth
        errors *= scale if len(scale) == 1 else scale.reshape(truth.shape)
        return errors

    def load(self) -> Load:
        load = super().load()
        return load._replace(summary=2 * ByMoments.load(self).summary) if self.subject.paired else load
