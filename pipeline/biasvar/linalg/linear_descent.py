"""Descent whose gradient is linear in the coefficients, where many steps can be taken as one.

The iterates are those of single steps, to rounding. Designs are (replicate | 1, point, term), labels are
(replicate, point), and the results are (replicate, lam, term).
"""

import numpy as np

from biasvar.arrays import Array, chunks
from biasvar.data.samples import Sample
from biasvar.linalg.descent import Schedule, shuffled

BLOCK = 8
"""Steps on single points that are taken together."""

BLOCK_LAMS = 3
"""With fewer values of λ to share a block's inner products, single steps are faster."""


def doubling_pays(schedule: Schedule, points: int, terms: int) -> bool:
    products = terms * (schedule.epochs.bit_length() * (terms + 16) + points / 5)
    return schedule.is_full(points) and products < 4 * schedule.epochs * points


def by_doubling(design: Array, labels: Array, shares: Array, curvature: Array, schedule: Schedule) -> Array:
    """Full batches. Any number of steps is a map w → w − Cw + b, and two such maps make one.

    C is kept in place of 1 − C, whose rounding would drown the slow directions. The penalty's second
    derivatives are `curvature` (term, term) times each of `shares` (lam,).
    """
    (count, points), terms = labels.shape, design.shape[2]
    w = np.zeros((count, len(shares), terms))
    for own in chunks(count, count if len(design) == 1 else 2**16 // terms**2):
        x = design if len(design) == 1 else design[own]
        gram, pull = x.mT @ x / points, labels[own, None] @ x / points
        for j, share in enumerate(shares):
            shrink, shift = schedule.step * (gram + share * curvature), schedule.step * pull
            now = w[own, j, None]
            for bit in range(schedule.epochs.bit_length()):
                if bit:
                    shift, shrink = 2 * shift - shift @ shrink, 2 * shrink - shrink @ shrink
                if schedule.epochs >> bit & 1:
                    now += shift - now @ shrink
    return w


def in_blocks(
    design: Array, labels: Array, shares: Array, free: int, sample: Sample, schedule: Schedule
) -> Array:
    """One point a step, under a ridge of `shares` (lam,) that spares the first `free` terms.

    A step moves the next points' residuals through their inner products with its own point. So the
    coefficients are read and written once for a whole block.
    """
    decay = 1 - schedule.step * shares[:, None]
    w = np.zeros((len(labels), len(shares), design.shape[2] - free))
    constant = np.zeros((len(shares), len(labels)))
    for rows, y in shuffled([design, labels], sample, schedule, BLOCK):
        x, length = rows[:, :, free:], y.shape[1]
        columns = np.ascontiguousarray(x.mT)
        # Replicates come last in the recurrence, which then works on long rows.
        inner = np.ascontiguousarray((x @ columns).transpose(1, 2, 0))
        moves = np.multiply((w @ columns).T, decay ** np.arange(length)[:, None, None], order="C")
        moves -= y.T[:, None]
        for i, move in enumerate(moves):
            if i:
                move -= np.einsum("jr,jlr->lr", inner[i, :i], moves[:i])
                moves[:i] *= decay
            if free:
                move += rows[:, i, 0] * constant
            move *= schedule.step
            if free:
                constant -= rows[:, i, 0] * move
        w *= decay**length
        w -= np.ascontiguousarray(moves.T) @ x
    return np.concatenate([constant.T[:, :, None], w], axis=2) if free else w
