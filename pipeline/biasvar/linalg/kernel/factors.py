"""The triangles of a problem's designs, the bases that its λ are solved in, and the doubtful fits."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from biasvar.arrays import Array, Index, Mask, chunks
from biasvar.data.samples import Sample
from biasvar.linalg import ridge
from biasvar.linalg.family import Family, Products
from biasvar.linalg.kernel import LANES, TILE
from biasvar.linalg.kernel.library import call, vectors
from biasvar.linalg.problem import SUSPECT_CONDITION, Problem
from biasvar.linalg.ridge import narrow, primal

CACHED_VECTORS = 320
"""About so many fit the processor's first cache."""
FEATURE_BLOCK = 2**17
"""Features are evaluated this many values at a time."""


def padded(length: int) -> int:
    """Rounded up to whole tiles."""
    return length + -length % TILE


def groups_of(replicates: int) -> int:
    return (replicates + LANES - 1) // LANES


class Route(NamedTuple):
    """Some neighbouring λ, and the basis that they are solved in. The matrices are upper triangular."""

    columns: slice
    strengths: Array
    to_working: Array | None
    """None for the working basis itself."""
    to_user: Array
    penalty: Array
    """Transposed."""


@dataclass(frozen=True)
class Layout:
    """The shapes that `code/` works with, for some nested sizes."""

    sizes: tuple[int, ...]

    @property
    def terms(self) -> int:
        return self.sizes[-1]

    @property
    def square(self) -> tuple[int, int]:
        """Of a triangle, with room for tiles that begin in its last rows and columns."""
        return padded(self.terms + 1), self.terms + TILE

    @cached_property
    def starts(self) -> Index:
        """By size, where its stretch of a record begins. It has room for two numbers beside the terms."""
        starts = np.full(self.terms + 1, -1, np.int64)
        distinct = sorted(set(self.sizes))
        starts[distinct] = np.cumsum([0, *(padded(size + 2) for size in distinct[:-1])])
        return starts

    @property
    def record(self) -> int:
        return int(self.starts[-1]) + padded(self.terms + 2)

    def stretch(self, size: int, extra: int = 0) -> slice:
        return slice(self.starts[size], self.starts[size] + size + extra)

    def embedded(self, *matrices: Array) -> Array:
        """With the zeros around them that a triangle has."""
        out = np.zeros((len(matrices), *self.square))
        out[:, : self.terms, : self.terms] = matrices
        return out

    def scratch(self) -> tuple[Array, Array, Array]:
        """For the penalty's rows, the folded triangle and a panel."""
        return vectors(*self.square), vectors(*self.square), vectors(2 * TILE * self.terms)

    def routes(self, problem: Problem) -> list[Route]:
        """As `narrow.solve` chooses them."""
        terms, change, points = self.terms, problem.family.change, problem.sample.size
        bases, identity, scales = (
            narrow.Bases.of(problem, terms),
            np.eye(terms),
            problem.penalty_scales(terms),
        )
        strengths = np.maximum(np.sqrt(problem.lams), primal.VANISHING_ROOT if terms > points else 0)

        def route(which: Index, to_working: Array | None, to_user: Array) -> Route:
            penalty = scales[:, None] * (to_user if bases.in_user[which[0]] else problem.perturb(to_user))
            columns = slice(which[0], which[-1] + 1)
            return Route(columns, strengths[columns], to_working, to_user, self.embedded(penalty)[0].T)

        found = []
        if len(plain := np.flatnonzero(~bases.in_user & ~bases.balanced)):
            found.append(route(plain, None, change.to_user[:terms, :terms] if change else identity))
        if change:
            for j in np.flatnonzero(bases.balanced):
                lam = float(problem.lams[j])
                found.append(route(np.array([j]), *change.balanced(terms, points, lam, tuple(scales))))
            if bases.in_user.any():
                found.append(route(np.flatnonzero(bases.in_user), change.from_user[:terms, :terms], identity))
        return found

    def along(self, route: Route, triangles: Array) -> Array:
        """The triangles in a route's basis."""
        if route.to_working is None:
            return triangles
        out = vectors(*triangles.shape[:-1])
        call("householder.rebase", triangles, route.to_working, self.terms, out)
        return out


def shares_design(problem: Problem) -> bool:
    if problem.family.shared:
        return len(problem.sample.x) == 1
    return len(problem.columns) == 1


def factor(problem: Problem, layout: Layout) -> Array:
    """The R of [design | labels] for each group of replicates. (group, row, column, lane)"""
    sample, family, terms = problem.sample, problem.family, layout.terms
    triangles = vectors(groups_of(len(sample.y)), *layout.square)
    if shares_design(problem) and terms:
        _factor_once(problem, terms, triangles)
    elif sample.perturbed or not family.shared:
        _add_points(problem.columns, sample, slice(None), layout, None, triangles)
    elif family.products:
        _add_points(sample.x, sample, slice(None), layout, family.products, triangles)
    else:
        _factor_in_blocks(family, sample, layout, triangles)
    return triangles


def _factor_once(problem: Problem, terms: int, triangles: Array) -> None:
    triangle, rotated, rest = primal.reduce(problem.design[0, :, :terms], problem.labels[0])
    labels = np.pad(np.vstack([rotated, np.sqrt(rest)]), [(0, 0), (0, -len(rest) % LANES)], "edge")
    triangles[:, :terms, :terms] = triangle[:, :, None]
    triangles[:, : terms + 1, terms] = labels.reshape(terms + 1, -1, LANES).swapaxes(0, 1)


def _factor_in_blocks(family: Family, sample: Sample, layout: Layout, triangles: Array) -> None:
    group_values = LANES * max(1, family.sizes[-1])
    for groups in chunks(len(triangles), FEATURE_BLOCK // (group_values * sample.size)):
        some = sample.take(slice(groups.start * LANES, groups.stop * LANES))
        for points in chunks(sample.size, max(layout.terms + 1, FEATURE_BLOCK // group_values)):
            features = family.columns(some.x[:, points], some)
            _add_points(features, some, points, layout, None, triangles[groups])


def _add_points(
    values: Array, sample: Sample, points: slice, layout: Layout, products: Products | None, triangles: Array
) -> None:
    """From the features at some points, or from the inputs there if the features are `products`."""
    terms, width = layout.terms, layout.square[1]
    weights = np.zeros((0, 0)) if sample.weights is None else sample.weights[:, points]
    interval = np.column_stack([products.centre, products.radius]) if products else np.zeros((0, 2))
    links, factors = products.steps if products else (np.zeros((0, 3), np.int64), np.zeros((0, 2)))
    # Equal shares of the points, each of which fits the cache and can fill a triangle.
    size = values.shape[1]
    shares = max(1, size // max(terms + 1, CACHED_VECTORS // width))
    height = (size + shares - 1) // shares
    call(
        "householder.factor",
        *(np.asarray(own, float) for own in (values, sample.y[:, points, None], weights[:, :, None])),
        *(terms, points.start or 0, interval, links[:terms], factors),
        *(vectors(height, len(interval)), vectors(height, width), triangles),
    )


class Doubts(NamedTuple):
    """Which fits NumPy must look at."""

    sizes: tuple[int, ...]
    bases: narrow.Bases
    condition: Array  # (size, replicate)
    dependent: Mask
    """Where the columns may be dependent. (size, replicate)"""

    @classmethod
    def of(cls, problem: Problem, layout: Layout, triangles: Array) -> "Doubts":
        points, count = problem.sample.size, len(problem.sample.y)
        # No columns at all have a condition number of 1.
        found = vectors(1 + min(layout.terms, points), len(triangles))
        found[0] = 1
        call("householder.condition", triangles, vectors(layout.terms), found[1:])
        condition = np.asarray(found).reshape(len(found), -1)[np.minimum(layout.sizes, points), :count]
        condition[np.isnan(condition)] = np.inf
        dependent = ridge.may_be_dependent(condition, points) & (not problem.full_rank)
        if problem.scales is not None:
            dependent |= condition > SUSPECT_CONDITION
        return cls(layout.sizes, narrow.Bases.of(problem, layout.terms), condition, dependent)

    @property
    def suspect(self) -> Mask:
        """Fits that may have lost digits. (size, lam, replicate)"""
        return self.bases.suspect(self.sizes, self.condition)

    @property
    def replicates(self) -> Mask:
        """Those with any doubtful fit."""
        return np.asarray(self.dependent.any(axis=0) | self.bases.any_suspect(self.sizes, self.condition))
