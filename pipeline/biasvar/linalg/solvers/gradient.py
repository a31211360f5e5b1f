"""Gradient descent from zero on the coefficients of the user's basis."""

from dataclasses import replace

import numpy as np

from biasvar.arrays import Array
from biasvar.linalg.descent import Schedule, descend, diverged
from biasvar.linalg.penalties import Differentiable
from biasvar.linalg.problem import Problem, Solution


def solve(problem: Problem, *, penalty: Differentiable, schedule: Schedule) -> Solution:
    count, points = problem.sample.y.shape
    labels = problem.labels.mT.reshape(count, points)
    share = problem.lams[:, None] / points

    def gradient(w: Array, design: Array, y: Array) -> Array:
        if y.shape[1] == 1:
            # For one point, matmul and broadcasting both spend more on their loops than on arithmetic.
            slope: Array = np.einsum("rl,rt->rlt", np.einsum("rlt,rt->rl", w, design[:, 0]) - y, design[:, 0])
        else:
            slope = (w @ design.mT - y[:, None]) / y.shape[1] @ design
        if problem.lams[-1]:
            penalised = np.arange(w.shape[2]) >= problem.free_constant
            slope += (share * penalised) * penalty.gradient(w * penalised if problem.free_constant else w)
        return slope

    coef, failed = [], []
    for size in problem.sizes:
        design = np.ascontiguousarray(problem.user_design[:, :, :size])
        w: Array = np.zeros((count, len(share), size))
        if size:
            w = descend(w, gradient, [design, labels], problem.sample, schedule)
        coef.append(w.transpose(1, 2, 0))
        failed.append(diverged(labels[:, None], w @ design.mT - labels[:, None]).T)
    return replace(problem.from_user(coef), failed=np.array(failed))
