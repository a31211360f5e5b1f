"""The kernel as a `Solver`, for the sweeps that need each fit and not only their moments."""

from dataclasses import replace

import numpy as np

from biasvar.arrays import Array, Index, Mask
from biasvar.linalg import ridge
from biasvar.linalg.kernel import CHOLESKY_POINTS, LANES, MOST_TERMS
from biasvar.linalg.kernel.factors import Doubts, Layout, factor, shares_design
from biasvar.linalg.kernel.library import aligned, bound, call, vectors
from biasvar.linalg.problem import Factor, Problem, Solution, Solver


def narrow_sizes(problem: Problem) -> tuple[int, ...]:
    """Those of a problem's sizes that the kernel fits. They are all of the primal route, or none."""
    limit = ridge.narrow_limit(problem, shared=shares_design(problem))
    sizes = tuple(
        size for size in problem.sizes if size <= (limit if problem.scales is None else problem.sample.size)
    )
    return sizes if sizes and sizes[-1] <= MOST_TERMS else ()


def solve(problem: Problem, in_numpy: Solver = ridge.solve) -> Solution:
    """As `in_numpy`, which still takes the wide sizes and the fits that need care."""
    if problem.sample.size in CHOLESKY_POINTS:
        problem = replace(problem, cholesky=cholesky)
    sizes = narrow_sizes(problem)
    if not sizes:
        return in_numpy(problem)
    layout = Layout(sizes)
    triangles = factor(problem, layout)
    solution, doubts = _fit(problem, layout, triangles), Doubts.of(problem, layout, triangles)
    assert solution.rss is not None
    doubtful = doubts.dependent[:, None] | ~np.isfinite(solution.rss)
    # A suspect's digits depend on how it is rounded, so both backends must round it alike. Its perturbed
    # twin is there to be rounded otherwise.
    if not problem.sample.perturbed:
        doubtful |= doubts.suspect
    in_every_column = doubtful[:, -1].any(axis=0)
    for replicates in (in_every_column, ~in_every_column):
        _leave_to_numpy(problem, solution, doubtful & replicates, in_numpy)
    if wide := problem.sizes[len(sizes) :]:
        rest = in_numpy(replace(problem, family=replace(problem.family, sizes=wide)))
        return Solution.along_sizes([solution, rest])
    return solution


def cholesky(lower: Array, shift: float) -> Factor:
    size = len(lower)
    assert size >= LANES
    assert lower.flags.f_contiguous
    out, vector = aligned(size, size), aligned(size)
    renew = bound("cholesky.factor", lower.T, np.array([shift], float), vector, out)
    in_place = bound("cholesky.solve", out, vector)

    def solve(y: Array) -> Array:
        vector[:] = y
        in_place()
        return vector.copy()

    return Factor(out.T, renew, solve)


def _fit(problem: Problem, layout: Layout, triangles: Array) -> Solution:
    groups, lams, count = len(triangles), len(problem.lams), len(problem.sample.y)
    both = problem.wants_user and problem.family.change is not None
    # An odd number of groups keeps the rows from competing for the same sets of the cache.
    products, rss = (
        vectors(1 + both, lams, layout.record, groups | 1),
        vectors(lams, groups, layout.terms + 1),
    )
    scratch = (*layout.scratch(), vectors(layout.record))
    for route in layout.routes(problem):
        to_working = np.eye(layout.terms) if route.to_working is None else route.to_working
        matrices = layout.embedded(to_working, route.to_user)[: 1 + both]
        call(
            "fits.solve",
            *(layout.along(route, triangles), route.penalty, route.strengths, matrices, layout.starts),
            *(*scratch, products[:, route.columns], rss[route.columns]),
        )
    by_replicate = np.asarray(products).reshape(*products.shape[:3], -1)[..., :count]
    coef = [[own[:, layout.stretch(size)] for size in layout.sizes] for own in by_replicate]
    by_size = np.asarray(rss).transpose(2, 0, 1, 3)[list(layout.sizes)].reshape(-1, lams, groups * LANES)
    return Solution.of(coef[0], coef[-1] if problem.wants_user else [], by_size[..., :count])


def with_company(chosen: Mask) -> Index:
    """The positions of some replicates. A lone one gets a neighbour, or its design would pass for shared."""
    positions = np.flatnonzero(chosen)
    if len(positions) == 1:
        return np.union1d(positions, [(positions[0] + 1) % len(chosen)])
    return positions


def _leave_to_numpy(problem: Problem, solution: Solution, doubtful: Mask, in_numpy: Solver) -> None:
    """Overwrite the last sizes, the first λ and the replicates that hold all these fits."""
    if not doubtful.any():
        return
    rows = range(np.flatnonzero(doubtful.any(axis=(1, 2)))[0], len(doubtful))
    columns = slice(np.flatnonzero(doubtful.any(axis=(0, 2)))[-1] + 1)
    which = with_company(np.asarray(doubtful.any(axis=(0, 1))))
    family = replace(problem.family, sizes=problem.sizes[rows.start : rows.stop])
    part = replace(problem, family=family, sample=problem.sample.take(which), lams=problem.lams[columns])
    fit = in_numpy(part)
    solution.put(
        fit if fit.rss is not None else replace(fit, rss=part.residual_squares(fit.working)),
        which,
        rows.start,
    )
