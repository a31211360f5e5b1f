"""The penalty wᵀTw, as unpenalised least squares with the rows of √(2λT) below the data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from biasvar.arrays import Array
from biasvar.linalg import ridge
from biasvar.linalg.penalties import Tikhonov
from biasvar.linalg.problem import Problem, Solution


@dataclass(frozen=True)
class _Stacked(Problem):
    data: Problem
    rows: Array
    definite: bool

    @cached_property
    def design(self) -> Array:
        change = self.family.change
        return _below(self.data.design, self.shake(self.rows @ change.to_user) if change else self.rows)

    @cached_property
    def user_design(self) -> Array:
        return _below(self.data.user_design, self.rows)

    @cached_property
    def labels(self) -> Array:
        return _below(self.data.labels, np.zeros((len(self.rows), self.data.labels.shape[2])))

    @property
    def full_rank(self) -> bool:
        return self.definite or (self.data.full_rank and self.sample.size >= self.sizes[-1])


def _below(matrices: Array, rows: Array) -> Array:
    return np.concatenate([matrices, np.broadcast_to(rows, (len(matrices), *rows.shape))], axis=1)


def solve(problem: Problem, *, penalty: Tikhonov) -> Solution:
    zero = np.zeros(1)
    plain = ridge.solve(replace(problem, lams=zero))
    root = penalty.root(problem.sizes[-1], problem.free_constant)
    lengths = np.linalg.norm(root, axis=0)
    definite = (
        np.linalg.matrix_rank(root / np.where(lengths > 0, lengths, 1)) == len(root) - problem.free_constant
    )

    def at(lam: float) -> Solution:
        settings = (problem.family, problem.sample, zero, problem.free_constant, problem.wants_user)
        stacked = _Stacked(*settings, problem, (2 * lam) ** 0.5 * root, bool(definite))
        return replace(ridge.solve(stacked), rss=None, deficient=plain.deficient)

    return Solution.along_lams([at(lam) if lam else plain for lam in problem.lams])
