"""Gradient descent from zero on the coefficients of the user's basis."""

from dataclasses import replace

import numpy as np

from biasvar.arrays import Array
from biasvar.linalg import linear_descent
from biasvar.linalg.descent import Schedule, descend, diverged
from biasvar.linalg.penalties import Differentiable, Ridge, Tikhonov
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

    def last_iterate(design: Array) -> Array:
        terms, free = design.shape[2], int(problem.free_constant)
        ridge = isinstance(penalty, Ridge) or not share.any()
        if (ridge or isinstance(penalty, Tikhonov)) and linear_descent.doubling_pays(schedule, points, terms):
            penalised = np.arange(terms) >= free
            curvature = penalty.gradient(np.diag(1.0 * penalised)) * penalised
            return linear_descent.by_doubling(design, labels, share[:, 0], curvature, schedule)
        if ridge and schedule.batch_size == 1 and len(share) >= linear_descent.BLOCK_LAMS:
            return linear_descent.in_blocks(design, labels, share[:, 0], free, problem.sample, schedule)
        return descend(
            np.zeros((count, len(share), terms)), gradient, [design, labels], problem.sample, schedule
        )

    coef, failed = [], []
    for size in problem.sizes:
        design = np.ascontiguousarray(problem.user_design[:, :, :size])
        w = last_iterate(design) if size else np.zeros((count, len(share), 0))
        coef.append(w.transpose(1, 2, 0))
        failed.append(diverged(labels[:, None], w @ design.mT - labels[:, None]).T)
    return replace(problem.from_user(coef), failed=np.array(failed))
