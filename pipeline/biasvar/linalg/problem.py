"""What a solver is given and what it returns, for models that are linear in their coefficients."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from biasvar.arrays import EPS, Array, Index, Mask, squared_norms
from biasvar.data.samples import Sample
from biasvar.linalg.family import Family

SUSPECT_CONDITION = 1e-9 / EPS
"""A fit whose condition number is above this is solved a second time, to count its digits."""

DIGITS_LOST = 1e-4 / EPS
"""From this loss on, rounding replaces the problem by another, whose fit perturbing would not move."""


class Factor(NamedTuple):
    """Room for the Cholesky factor of a matrix that changes in place."""

    lower: Array
    """In Fortran's order, with junk above the diagonal. Its last entry is positive unless it has failed."""
    renew: Callable[[], None]
    """Factors the matrix as it is now."""
    solve: Callable[[Array], Array]
    """Applies the inverse of the whole matrix to one vector."""


Cholesky = Callable[[Array, float], Factor]
"""From a lower triangle in Fortran's order, and a shift of its diagonal."""


@dataclass(frozen=True)
class Problem:
    """Minimise ½ Σ θ r² + λ g(w) for every size of a family, every λ and every replicate of a sample.

    Matrices have the weights multiplied into their rows. Replicates that share one design are the
    columns of one right-hand side, so a single factorisation serves them all.
    """

    family: Family
    sample: Sample
    lams: Array
    free_constant: bool
    wants_user: bool
    """Whether coefficients in the user's basis are needed beside the working ones."""
    scales: Array | None = None
    """With a diagonal penalty, g(w) = ½ ‖scales × w‖². Only the narrow routes take these."""
    cholesky: Cholesky | None = None
    """In place of LAPACK's, for large Gram matrices."""

    def penalty_scales(self, terms: int) -> Array:
        """How much of each coefficient the penalty sees."""
        scales = np.ones(terms) if self.scales is None else self.scales[:terms].copy()
        scales[: int(self.free_constant)] = 0
        return scales

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.family.sizes

    @cached_property
    def columns(self) -> Array:
        """The working features, unweighted. (design, point, term)"""
        # A feature such as sin(50 x) rounds its argument first, which costs more than rounding its value.
        x = nudge(self.sample.x, 1) if self.sample.perturbed and not self.family.change else self.sample.x
        return self.perturb(self.family.columns(x, self.sample))

    @cached_property
    def design(self) -> Array:
        """(design, point, term)"""
        return self._weigh(self.columns)

    @cached_property
    def user_design(self) -> Array:
        """(design, point, term)"""
        change = self.family.change
        return self._weigh(self.perturb(change.user_columns(self.sample.x))) if change else self.design

    @cached_property
    def labels(self) -> Array:
        """(design, point, column), where design × column runs over the replicates."""
        y = self.sample.y
        return self._weigh(y.T[None] if len(self.columns) == 1 else y[:, :, None])

    @property
    def full_rank(self) -> bool:
        weights = self.sample.weights
        return self.family.full_rank and (weights is None or bool((weights > 0).all()))

    def replicates_of(self, designs: Index) -> Index:
        """The positions of the replicates that use some designs."""
        width = self.labels.shape[2]
        return np.ravel(designs[:, None] * width + np.arange(width))

    def perturb(self, matrix: Array) -> Array:
        """Disturb each entry by a few rounding errors, if the sample asks for it."""
        if not self.sample.perturbed:
            return matrix
        return matrix * (1 + 4 * EPS * np.random.default_rng(0).uniform(-1, 1, matrix.shape[-2:]))

    def from_working(self, coef: list[Array], rss: Array | None = None) -> Solution:
        change = self.family.change
        user = (convert(change.to_user, coef) if change else coef) if self.wants_user else []
        return Solution.of(coef, user, rss)

    def from_user(self, coef: list[Array], rss: Array | None = None) -> Solution:
        change = self.family.change
        working = convert(change.from_user, coef) if change else coef
        return Solution.of(working, coef if self.wants_user else [], rss)

    def residual_squares(self, working: list[Array]) -> Array:
        """(size, lam, replicate)"""
        count, _, width = self.labels.shape
        by_design = (coef.reshape(*coef.shape[:2], count, width).swapaxes(1, 2) for coef in working)
        residuals = (self.labels - self.design[:, :, : coef.shape[2]] @ coef for coef in by_design)
        return np.array([squared_norms(own).reshape(len(own), -1) for own in residuals])

    def _weigh(self, rows: Array) -> Array:
        weights = self.sample.weights
        return rows if weights is None else rows * np.sqrt(weights)[:, :, None]


def nudge(x: Array, steps: int) -> Array:
    """Move inputs by some rounding errors, towards their mean so that they stay in a formula's domain."""
    return np.asarray(x + steps * EPS * np.abs(x) * np.sign(x.mean(axis=1, keepdims=True) - x))


def convert(matrix: Array, coef: list[Array]) -> list[Array]:
    """Apply the leading block of an upper triangular matrix at each size."""
    return [matrix[: c.shape[1], : c.shape[1]] @ c for c in coef]


@dataclass(frozen=True)
class Solution:
    """Coefficients are lists over sizes of (lam, term, replicate); the rest is (size, lam, replicate)."""

    working: list[Array]
    user: list[Array]
    rss: Array | None
    """The weighted residual sum of squares, where the solver gets it for free."""
    failed: Mask
    deficient: Mask
    suspect: Mask
    digits_lost: Mask

    @classmethod
    def of(cls, working: list[Array], user: list[Array], rss: Array | None) -> Solution:
        shape = (len(working), len(working[0]), working[0].shape[2])
        return cls(working, user, rss, *np.zeros((4, *shape), bool))

    def overwrite(self, size: int, lam: int, replicates: Index, fit: Solution) -> None:
        """Put a solution of one size and one λ in place of some replicates, at these positions."""
        self.working[size][lam][:, replicates] = fit.working[0][0]
        if self.user:
            self.user[size][lam][:, replicates] = fit.user[0][0]
        self.suspect[size, lam, replicates] = fit.suspect[0, 0]
        self.digits_lost[size, lam, replicates] = fit.digits_lost[0, 0]

    def put(self, part: Solution, replicates: Index, first_size: int = 0) -> None:
        """Put a solution of the last sizes and the first λ in place of some replicates."""
        columns = slice(len(part.working[0]))
        for own, new in ((self.working, part.working), (self.user, part.user)):
            for coef, values in zip(own[first_size:], new, strict=True):
                coef[columns, :, replicates] = values
        for name in ("rss", "failed", "deficient", "suspect", "digits_lost"):
            if getattr(part, name) is not None:
                getattr(self, name)[first_size:, columns, replicates] = getattr(part, name)

    @classmethod
    def along_sizes(cls, parts: Sequence[Solution]) -> Solution:
        if len(parts) == 1:
            return parts[0]
        working, user = [c for p in parts for c in p.working], [c for p in parts for c in p.user]
        return cls._join(parts, working, user, axis=0)

    @classmethod
    def along_lams(cls, parts: Sequence[Solution]) -> Solution:
        if len(parts) == 1:
            return parts[0]
        working = [np.concatenate(c) for c in zip(*(p.working for p in parts), strict=True)]
        user = [np.concatenate(c) for c in zip(*(p.user for p in parts), strict=True)]
        return cls._join(parts, working, user, axis=1)

    @classmethod
    def along_replicates(cls, parts: Sequence[Solution]) -> Solution:
        def joined(each: Iterable[list[Array]]) -> list[Array]:
            return [np.concatenate([c.mT for c in own], axis=1).mT for own in zip(*each, strict=True)]

        return cls._join(parts, joined(p.working for p in parts), joined(p.user for p in parts), axis=2)

    @classmethod
    def _join(cls, parts: Sequence[Solution], working: list[Array], user: list[Array], axis: int) -> Solution:
        known = [p.rss for p in parts if p.rss is not None]
        return cls(
            working,
            user,
            np.concatenate(known, axis) if len(known) == len(parts) else None,
            np.concatenate([p.failed for p in parts], axis),
            np.concatenate([p.deficient for p in parts], axis),
            np.concatenate([p.suspect for p in parts], axis),
            np.concatenate([p.digits_lost for p in parts], axis),
        )


Solver = Callable[[Problem], Solution]
