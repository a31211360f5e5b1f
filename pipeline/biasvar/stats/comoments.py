"""Moments of the fitted functions in one cell, and their decomposition into bias² and variance.

A fit is a vector e of errors, in coordinates where ‖e‖² plus a floor is its risk. With b the mean of e,
Σ its covariance and s = ‖e − b‖², both estimators are U-statistics, whose variances are

    Var(bias²)    = 4 bᵀΣb / K + 2 tr(Σ²) / (K (K − 1))
    Var(variance) =  Var(s) / K + 2 tr(Σ²) / (K (K − 1))
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from biasvar.arrays import Array, Index, squared_norms


class Decomposition(NamedTuple):
    bias2: Array
    variance: Array
    bias2_sem: Array
    variance_sem: Array


def _decompose(
    count: int,
    floor: float,
    mean: Array,
    total: Array,
    along_mean: Array,
    of_lengths: Array,
    trace_square: Array,
) -> Decomposition:
    """From Σs and estimates of bᵀΣb, Var(s) and tr(Σ²)."""
    variance = total / (count - 1)
    second_order = 2 * trace_square / (count * (count - 1))
    return Decomposition(
        np.vecdot(mean, mean) - variance / count + floor,
        variance,
        np.sqrt(4 * np.maximum(along_mean, 0) / count + second_order),
        np.sqrt(np.maximum(of_lengths, 0) * count / (count - 1) ** 2 + second_order),
    )


@dataclass(frozen=True)
class CoMoments:
    """Full co-moments, for fits with few coordinates. With d = e − b:"""

    count: int
    floor: float
    mean: Array  # (column, coordinate)
    scatter: Array  # Σ d dᵀ
    skew: Array  # Σ s d
    lengths: Array  # Σ (s − mean of s)²

    @classmethod
    def of(cls, errors: Array, floor: float) -> CoMoments:
        """(column, coordinate, replicate)"""
        mean = errors @ np.ones(errors.shape[-1]) / errors.shape[-1]
        centred = errors - mean[..., None]
        s = squared_norms(centred)
        s -= s.mean(axis=-1, keepdims=True)
        return cls(
            errors.shape[-1], floor, mean, centred @ centred.mT, np.matvec(centred, s), np.vecdot(s, s)
        )

    def merge(self, later: CoMoments) -> CoMoments:
        count, gap = self.count + later.count, later.mean - self.mean
        first, second = self._about(-gap * (later.count / count)), later._about(gap * (self.count / count))
        scatter, skew, lengths = (a + b for a, b in zip(first[:3], second[:3], strict=True))
        lengths += (first[3] - second[3]) ** 2 * (self.count * later.count / count)
        return CoMoments(count, self.floor, self.mean + gap * (later.count / count), scatter, skew, lengths)

    def _about(self, shift: Array) -> tuple[Array, Array, Array, Array]:
        """The three sums, and the mean of s, when every d becomes d + shift."""
        turned = np.matvec(self.scatter, shift)
        mean_length = np.linalg.trace(self.scatter) / self.count + np.vecdot(shift, shift)
        return (
            self.scatter + self.count * shift[:, :, None] * shift[:, None],
            self.skew + 2 * turned + self.count * mean_length[:, None] * shift,
            self.lengths + 4 * np.vecdot(shift, self.skew + turned),
            mean_length,
        )

    @property
    def covariance(self) -> Array:
        return self.scatter / (self.count - 1)

    def decompose(self) -> Decomposition:
        along_mean = np.vecdot(self.mean, np.matvec(self.covariance, self.mean))
        total, trace_square = np.linalg.trace(self.scatter), (self.covariance**2).sum(axis=(1, 2))
        of_lengths = self.lengths / (self.count - 1)
        return _decompose(self.count, self.floor, self.mean, total, along_mean, of_lengths, trace_square)


@dataclass(frozen=True)
class GroupMeans:
    """Means of G groups, where co-moments would be too large. Replicate k is in group k mod G."""

    counts: Index  # (group,)
    floor: float
    means: Array  # (group, column, coordinate)
    within: Array  # (group, column): summed squared distances from the group's mean

    @classmethod
    def of(cls, errors: Array, floor: float, first: int, groups: int) -> GroupMeans:
        """(column, coordinate, replicate), for replicates numbered from `first`."""
        counts = np.zeros(groups, np.int64)
        means, within = np.zeros((groups, *errors.shape[:2])), np.zeros((groups, len(errors)))
        for offset in range(min(groups, errors.shape[2])):
            members, group = errors[:, :, offset::groups].transpose(2, 0, 1), (first + offset) % groups
            counts[group] = len(members)
            np.mean(members, axis=0, out=means[group])
            if len(members) > 1:
                centred = members - means[group]
                within[group] = np.einsum("klc,klc->l", centred, centred)
        return cls(counts, floor, means, within)

    def merge(self, later: GroupMeans) -> GroupMeans:
        counts, gap = self.counts + later.counts, later.means - self.means
        share = later.counts / np.maximum(counts, 1)
        within = self.within + later.within + np.vecdot(gap, gap) * (self.counts * share)[:, None]
        gap *= share[:, None, None]
        gap += self.means
        return GroupMeans(counts, self.floor, gap, within)

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    @property
    def mean(self) -> Array:
        return np.tensordot(self.counts / self.count, self.means, 1)

    def mean_and_deviations(self) -> tuple[Array, Array]:
        """The overall mean, and each group's distance from it times the root of its count.

        (column, coordinate), (column, group, coordinate)
        """
        present = self.counts > 0
        counts, means = self.counts[present], self.means[present].swapaxes(0, 1)
        mean = counts @ means / self.count
        return mean, (means - mean[:, None]) * np.sqrt(counts)[:, None]

    def decompose(self) -> Decomposition:
        present = self.counts > 0
        counts, count, groups = self.counts[present], self.count, int(present.sum())
        mean, scaled = self.mean_and_deviations()
        gram = scaled @ scaled.mT
        sums = self.within[present].T + np.linalg.diagonal(gram)
        total = sums.sum(axis=1)
        along_mean = (np.matvec(scaled, mean) ** 2).sum(axis=1) / (groups - 1)
        of_lengths = (sums / counts - total[:, None] / count) ** 2 @ counts / (groups - 1)
        # Only products of different groups estimate tr(Σ²); the diagonal would give tr(Σ)².
        trace_square = (gram**2 * (1 - np.eye(groups))).sum(axis=(1, 2)) * groups / (groups - 1) ** 3
        return _decompose(count, self.floor, mean, total, along_mean, of_lengths, trace_square)
