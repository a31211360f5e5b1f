"""Fitting and evaluating models that are linear in their coefficients."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from biasvar.arrays import Array, Index, chunks
from biasvar.data.samples import Sample
from biasvar.linalg.family import Family
from biasvar.linalg.problem import Problem, Solution, Solver
from biasvar.models.fits import Fits, mean_squared_errors

FEATURE_BLOCK = 2**16
"""Features are evaluated this many values at a time, so that they stay in cache."""

FEW_FITS = 16
"""Their product with many features takes as long as reading those, so each is read once for all sizes."""


@dataclass(frozen=True)
class LinearLearner:
    families: tuple[Family, ...]
    solver: Solver
    lams: Array
    free_constant: bool
    wants_coef: bool
    scales: Array | None = None
    """Of a diagonal penalty."""

    def problem(self, family: Family, sample: Sample) -> Problem:
        return Problem(family, sample, self.lams, self.free_constant, self.wants_coef, self.scales)

    def fit(self, sample: Sample) -> Fits:
        solutions = [self.solver(self.problem(family, sample)) for family in self.families]
        predict = partial(self._predict, sample, [solution.working for solution in solutions])
        whole = Solution.along_sizes(solutions)
        if whole.rss is not None and sample.weights is None:
            train_error: Array = whole.rss / sample.size
        else:
            train_error = mean_squared_errors(predict(sample.x), sample.y)
        return Fits(
            predict,
            train_error,
            working=whole.working,
            coef=whole.user,
            failed=whole.failed,
            deficient=whole.deficient,
            suspect=whole.suspect,
            digits_lost=whole.digits_lost,
            perturbed=partial(self._perturbed, sample),
        )

    def _perturbed(self, sample: Sample, which: Index, lams: int) -> Fits:
        return replace(self, lams=self.lams[:lams], wants_coef=False).fit(
            replace(sample.take(which), perturbed=True)
        )

    def _predict(self, sample: Sample, coef: list[list[Array]], x: Array) -> list[Array]:
        # The fits to a replicate's outputs all have its number, and share its features.
        predictions, is_one = [], len(sample.y) > 1 and not np.ptp(sample.replicates)
        for family, own in zip(self.families, coef, strict=True):
            route = _predict_shared if (family.shared or is_one) and len(x) == 1 else _predict_each
            predictions += route(family, sample, own, x)
        return predictions


def _predict_shared(family: Family, sample: Sample, coef: list[Array], x: Array) -> list[Array]:
    lams, _, count = coef[0].shape
    points = x.shape[1]
    rows = [np.ascontiguousarray(c.transpose(2, 0, 1)).reshape(count * lams, c.shape[1]) for c in coef]
    out = np.empty((len(coef), count * lams, points))
    for block in chunks(points, max(256, FEATURE_BLOCK // max(1, family.sizes[-1]))):
        _at_each_size(rows, family.columns(x[:, block], sample)[0], out[:, :, block])
    return list(out.reshape(len(coef), count, lams, points).transpose(0, 2, 3, 1))


def _at_each_size(rows: list[Array], columns: Array, out: Array) -> None:
    """Per size (fit, term), and (point, term) -> (size, fit, point)"""
    if len(rows[0]) > FEW_FITS or rows[-1].shape[1] < 32 * len(rows):
        for own, found in zip(rows, out, strict=True):
            np.matmul(own, columns[:, : own.shape[1]].T, out=found)
        return
    out[:], done = 0, 0
    for first, size in enumerate(own.shape[1] for own in rows):
        stacked = np.concatenate([own[:, done:size] for own in rows[first:]])
        out[first:] += (columns[:, done:size] @ stacked.T).T.reshape(out[first:].shape)
        done = size


def _predict_each(family: Family, sample: Sample, coef: list[Array], x: Array) -> list[Array]:
    lams, _, count = coef[0].shape
    points, terms = x.shape[1], max(1, family.sizes[-1])
    rows = [np.ascontiguousarray(c.transpose(2, 0, 1)) for c in coef]
    out = np.empty((len(coef), count, lams, points))
    for own in chunks(count, FEATURE_BLOCK // (points * terms)):
        some, inputs = sample.take(own), x if len(x) == 1 else x[own]
        # Long blocks, since some bases prepare their features again for each.
        for block in chunks(points, max(512, 16 * FEATURE_BLOCK // terms)):
            columns = family.columns(inputs[:, block], some)
            for i, size in enumerate(family.sizes):
                np.matmul(rows[i][own], columns[:, :, :size].mT, out=out[i, own, :, block])
    return list(out.transpose(0, 2, 3, 1))
