"""From finitely many fits to bias and variance, with their standard errors over the fits."""

from typing import NamedTuple

import numpy as np

from biasvar.arrays import Array
from biasvar.stats.blocks import Blocks
from biasvar.stats.comoments import GroupMeans
from biasvar.stats.losses.loss import Loss
from biasvar.stats.moments import Spread

RESAMPLES = 100


class Parts(NamedTuple):
    """The split of the risk. Each has the shape of the cells, and those by block a last axis of blocks."""

    bias2: Array
    bias2_sem: Array
    bias2_by_block: Array
    variance: Array
    variance_sem: Array
    variance_by_block: Array


def of_pairs(errors: Array, blocks: Blocks) -> Spread:
    """For independent errors a and b, a·b is unbiased for bias² and ½‖a − b‖² for the variance.

    Gives both, for all test points and then for each block.
    (cell, point × output, fit) -> (2, cell, 1 + block)
    """
    first, second = errors[..., ::2], errors[..., 1::2]
    starts = blocks.starts * (errors.shape[1] // blocks.points)
    gaps = first - second
    gaps *= gaps
    sums = np.array(
        [np.add.reduceat(first * second, starts, axis=1), np.add.reduceat(gaps, starts, axis=1) / 2]
    )
    return Spread.of(np.concatenate([sums.sum(axis=2, keepdims=True), blocks.from_sums(sums.mT).mT], axis=2))


def by_pairs(pairs: Spread) -> Parts:
    (bias2, variance), (bias2_sem, variance_sem) = pairs.mean, pairs.sem[..., 0]
    return Parts(bias2[..., 0], bias2_sem, bias2[..., 1:], variance[..., 0], variance_sem, variance[..., 1:])


def pseudo_values(loss: Loss, fits: GroupMeans, truth: Array, blocks: Blocks | None) -> tuple[Array, Array]:
    """Of a jackknife over the groups of fits, with each group's share of the fits.

    -> (group, 2, cell, block), or by point without blocks; (group,)
    """

    def parts(mean: Array) -> Array:
        by_point = np.array(loss.parts(mean.reshape(len(mean), len(truth), -1), truth))
        return by_point if blocks is None else blocks.means(by_point)

    shares = fits.counts / fits.count
    present, mean = np.flatnonzero(shares), np.tensordot(shares, fits.means, 1)
    left_out = np.array([parts((mean - shares[g] * fits.means[g]) / (1 - shares[g])) for g in present])
    whole = parts(mean)
    return whole + (1 / shares[present].reshape(-1, 1, 1, 1) - 1) * (whole - left_out), shares[present]


def by_jackknife(loss: Loss, fits: GroupMeans, truth: Array, blocks: Blocks) -> Parts:
    """The variance of finitely many fits about their own typical one is too low, which this corrects.

    `fits` holds means of `Loss.averaged`.
    """
    pseudo, shares = pseudo_values(loss, fits, truth, blocks)
    bias, variance = corrected = np.tensordot(shares, pseudo, 1)
    squares = ((pseudo - corrected) @ blocks.shares) ** 2 * (shares / (1 - shares))[:, None, None]
    bias_sem, variance_sem = np.sqrt(squares.mean(axis=0))
    return Parts(bias @ blocks.shares, bias_sem, bias, variance @ blocks.shares, variance_sem, variance)


def by_votes(loss: Loss, votes: GroupMeans, truth: Array, blocks: Blocks) -> Parts:
    """A vote of K fits is not the vote of infinitely many, and a jackknife misses that.

    So the groups are resampled. The 95% interval is 2.04 of their standard deviations, and 2.4 times their
    shift, which allows for a bias that falls like 1/√K.
    """

    def effects(counts: Array) -> Array:
        shares = np.tensordot(counts / counts.sum(), votes.means, 1)
        return np.array(loss.parts(shares.reshape(len(shares), *truth.shape), truth))

    counts, present = votes.counts.astype(float), votes.counts > 0
    draws = np.random.default_rng(0).multinomial(present.sum(), present / present.sum(), RESAMPLES)
    again = np.array([blocks.mean(effects(draw * counts)) for draw in draws])
    by_point = effects(counts)
    totals, by_block = blocks.mean(by_point), blocks.means(by_point)
    sem = (2.04 * again.std(axis=0, ddof=1) + 2.4 * np.abs(again.mean(axis=0) - totals)) / 1.96
    return Parts(totals[0], sem[0], by_block[0], totals[1], sem[1], by_block[1])
