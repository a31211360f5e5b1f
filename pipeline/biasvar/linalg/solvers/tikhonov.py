"""The penalty wᵀTw, as unpenalised least squares with the rows of √(2λT) below the data."""

from dataclasses import replace

import numpy as np

from biasvar.arrays import Array, Mask
from biasvar.linalg import ridge
from biasvar.linalg.penalties import Tikhonov
from biasvar.linalg.problem import Problem, Solution
from biasvar.linalg.ridge import stacked


def solve(problem: Problem, *, penalty: Tikhonov) -> Solution:
    plain = ridge.solve(replace(problem, lams=np.zeros(1)))
    lams = problem.lams[problem.lams > 0]
    if not len(lams) or not problem.sizes[-1]:
        return Solution.along_lams([plain] * len(problem.lams))
    change = problem.family.change
    magnitudes = change.magnitudes if change else np.ones(problem.sizes[-1])
    roots = [
        penalty.root(magnitudes[:size], problem.free_constant, problem.perturb) for size in problem.sizes
    ]
    parts = [_at(problem, [(2 * lam) ** 0.5 * root.rows for root in roots], plain.deficient) for lam in lams]
    for part in parts:
        part.suspect[[root.delicate for root in roots]] = True
    return Solution.along_lams([plain] * (len(problem.lams) - len(lams)) + parts)


def _at(problem: Problem, roots: list[Array], deficient: Mask) -> Solution:
    """One QR for all sizes, and the careful route for the designs that it leaves in doubt."""
    solution, trusted = stacked.solve_plainly(problem, roots[-1])
    for i, root in enumerate(roots):
        designs = np.flatnonzero(~trusted[i])
        if len(designs):
            fit = stacked.solve(problem, root, designs, deficient[i, 0, designs])
            solution.overwrite(i, 0, problem.replicates_of(designs), fit)
    return replace(solution, deficient=deficient)
