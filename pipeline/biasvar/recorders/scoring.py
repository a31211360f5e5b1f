"""The distance of fits from the truth on the shared test set.

Where all replicates share their features, the test design is factored once, Φ/√T = QR, and a fit with
coefficients v is the short vector Rv. No prediction is made, so the cost does not depend on T.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from biasvar.arrays import Array, chunks, triangular_factor
from biasvar.data.samples import Holdout, Sample
from biasvar.linalg.family import Family
from biasvar.models.fits import Fits

NO_SAMPLE = Sample(np.zeros(0, int), np.zeros((1, 0, 0)), np.zeros((0, 0)))


@dataclass(frozen=True)
class Frame:
    """Coordinates for the fits in one row of cells, in which squared distance is mean squared error."""

    projection: Array | None
    """From working coefficients. Without one, the coordinates are predictions over √T."""
    truth: Array
    label_shift: Array
    """From the truth to the noisy labels."""
    truth_floor: float
    label_floor: float
    """What lies outside these coordinates, of the truth and of the labels."""

    def test_errors(self, errors: Array, lengths: Array) -> Array:
        """From errors (column, coordinate, replicate) and their squared lengths (column, replicate)."""
        return (
            lengths - 2 * self.label_shift @ errors + (self.label_shift @ self.label_shift + self.label_floor)
        )


@dataclass(frozen=True)
class Scoring:
    holdout: Holdout
    frames: list[Frame]
    families: tuple[Family, ...] = ()
    """The shared features, if fits are scored by projection."""

    @classmethod
    def by_prediction(cls, holdout: Holdout, rows: int) -> Scoring:
        scale = holdout.scale
        frame = Frame(None, holdout.truth * scale, (holdout.labels - holdout.truth) * scale, 0.0, 0.0)
        return cls(holdout, [frame] * rows)

    @classmethod
    def by_projection(cls, holdout: Holdout, families: tuple[Family, ...]) -> Scoring:
        return cls(holdout, [frame for family in families for frame in _project(holdout, family)], families)

    def vectors(self, fits: Fits) -> list[Array]:
        """The coordinates of each fit. Per row (column, coordinate, replicate)."""
        if self.families:
            return [_apply(f.projection, coef) for f, coef in zip(self.frames, fits.working, strict=True)]
        vectors = fits.predict(self.holdout.x[None])
        for vector in vectors:
            vector *= self.holdout.scale[:, None]
        return vectors

    def errors(self, fits: Fits) -> list[Array]:
        """The coordinates of each fit minus those of the truth."""
        vectors = self.vectors(fits)
        for vector, frame in zip(vectors, self.frames, strict=True):
            vector -= frame.truth[:, None]
        return vectors

    def readouts(self, x: Array) -> list[Array]:
        """For each row, the matrix from projected coordinates to the fit's values at x."""
        designs = [
            (family.columns(x[None], NO_SAMPLE)[0], size) for family in self.families for size in family.sizes
        ]
        matrices = []
        for (design, size), frame in zip(designs, self.frames, strict=True):
            assert frame.projection is not None
            lengths = np.linalg.norm(frame.projection, axis=0)
            scale = 1 / np.where(lengths > 0, lengths, 1)
            matrices.append(np.linalg.lstsq((frame.projection * scale).T, (design[:, :size] * scale).T)[0].T)
        return matrices


def _apply(projection: Array | None, coef: Array) -> Array:
    assert projection is not None
    columns, terms, count = coef.shape
    if terms <= 64:
        return projection @ coef
    # One large product for all columns, with terms as the contiguous axis.
    rows = np.ascontiguousarray(coef.mT).reshape(columns * count, terms)
    out = np.empty_like(rows)
    for band in chunks(terms, 128):
        np.matmul(rows[:, band.start :], projection[band, band.start :].T, out=out[:, band])
    return out.reshape(columns, count, terms).mT


def _project(holdout: Holdout, family: Family) -> list[Frame]:
    terms = family.sizes[-1]
    factor: Array = np.zeros((0, terms + 2))
    for block in chunks(len(holdout.x), max(4096, 2 * terms)):
        design = family.columns(holdout.x[None, block], NO_SAMPLE)[0]
        rows = np.empty((len(factor) + len(design), terms + 2), order="F")
        rows[: len(factor)], added = factor, rows[len(factor) :]
        added[:, :-2], added[:, -2], added[:, -1] = design, holdout.truth[block], holdout.labels[block]
        factor = triangular_factor(rows, spent=True)
    factor *= len(holdout.x) ** -0.5
    truth, labels = factor[:, -2].copy(), factor[:, -1].copy()
    return [
        Frame(
            factor[:size, :size],
            truth[:size],
            labels[:size] - truth[:size],
            float(truth[size:] @ truth[size:]),
            float(labels[size:] @ labels[size:]),
        )
        for size in family.sizes
    ]
