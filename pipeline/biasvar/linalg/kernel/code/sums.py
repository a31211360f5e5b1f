"""From triangles to sums over replicates, while the fits are still in the cache.

Sums are taken about the values of one replicate, the anchor, so that they do not cancel. `live` is zero in
the lanes of replicates that are left out.
"""

from numba import types

from biasvar.linalg.kernel import COEFFICIENTS, LANES, NORM, RISK, TEST, TILE
from biasvar.linalg.kernel.code.entries import compiled, entry
from biasvar.linalg.kernel.code.fits import fold, read_out, read_out_with_residuals
from biasvar.linalg.kernel.code.grids import Grid, integers, numbers, tile, vectors
from biasvar.linalg.kernel.code.vectors import (
    in_all_lanes,
    in_whole_tile,
    lane,
    larger,
    multiply_add,
    root,
    sum_of_lanes,
    unless_zero,
)


@compiled
def _centre_and_score(
    record: Grid, start: int, size: int, frame: Grid, origin: Grid, live: Grid, values: Grid, stride: int
) -> None:
    """Score a fit, and put in its place d, ‖d‖² and 1, where d is its distance from the anchor's.

    The frame's rows are the truth, the labels' shift from it, and by size the floors of the two errors.
    """
    length, along_shift, distance = in_all_lanes(0.0), in_all_lanes(0.0), in_all_lanes(0.0)
    for i in range(size):
        error, gap = (
            record[start + i] - frame[0][i],
            unless_zero(live, record[start + i] - origin[start + i], 0.0),
        )
        length, along_shift = (
            multiply_add(error, error, length),
            multiply_add(error, frame[1][i], along_shift),
        )
        distance = multiply_add(gap, gap, distance)
        record[start + i] = gap
    record[start + size], record[start + size + 1] = distance, live
    values[RISK * stride + size] = length + frame[2][size]
    values[TEST * stride + size] = multiply_add(along_shift, -2.0, length) + frame[3][size]


@compiled
def _add_products(records: Grid, groups: int, start: int, length: int, gram: Grid) -> None:
    """Add the outer products of a stretch of the records with itself. Only the lower triangle is whole."""
    for top in range(start, start + length, 2):
        for left in range(start, top + 1, TILE):
            # Two tiles of sums keep the multipliers busy, and more would not fit the registers of AVX2.
            first = second = in_whole_tile(0.0)
            for group in range(groups):
                record = records[group]
                across = tile(record, left)
                first = multiply_add(record[top], across, first)
                second = multiply_add(record[top + 1], across, second)
            column = left - start
            gram[top][column] = tile(gram[top], column) + sum_of_lanes(first)
            gram[top + 1][column] = tile(gram[top + 1], column) + sum_of_lanes(second)


@compiled
def _add_values(values: Grid, live: Grid, first: int, groups: int, anchor: int, sums: Grid) -> None:
    """For each value: the anchor's, and the sum, the sum of squares and the largest of the gaps to it."""
    for k in range(len(sums)):
        own = sums[k]
        if anchor >= 0:
            own[0] = lane(values[0][k], anchor)
        total, squares, peak = in_all_lanes(0.0), in_all_lanes(0.0), in_all_lanes(own[3])
        for group in range(groups):
            gap = unless_zero(live[first + group], values[group][k] - own[0], 0.0)
            total, squares, peak = total + gap, multiply_add(gap, gap, squares), larger(gap, peak)
        own[1] += sum_of_lanes(total)
        own[2] += sum_of_lanes(squares)
        for position in range(LANES):
            own[3] = max(own[3], lane(peak, position))


@compiled
def _coefficients(record: Grid, starts: Grid, values: Grid) -> None:
    stride = len(starts)
    for size in range(stride):
        if starts[size] >= 0:
            square = in_all_lanes(0.0)
            for i in range(starts[size], starts[size] + size):
                square = multiply_add(record[i], record[i], square)
                values[COEFFICIENTS * stride + i] = record[i]
            values[NORM * stride + size] = root(square)


@entry(
    *(vectors(3), vectors(3), vectors(1), types.int64, numbers(2), numbers(1), numbers(3), numbers(2)),
    *(integers(1), vectors(2), vectors(2), vectors(1), vectors(2), vectors(2)),
    *(numbers(2), numbers(3), numbers(3)),
)
def accumulate(
    triangles: Grid,
    unweighted: Grid,
    live: Grid,
    anchor: int,
    penalty: Grid,
    strengths: Grid,
    matrices: Grid,
    frame: Grid,
    starts: Grid,
    rows: Grid,
    folded: Grid,
    panel: Grid,
    records: Grid,
    values: Grid,
    origins: Grid,
    grams: Grid,
    sums: Grid,
) -> None:
    """Fit and score the replicates at each λ, and add them to its sums.

    The first matrix projects a fit on the test set, and a second one gives its coefficients. The anchor is a
    lane of the first group, or −1 if an earlier call has set it.
    """
    terms = len(starts) - 1
    for share in range((len(triangles) + len(records) - 1) // len(records)):
        first = share * len(records)
        groups = min(len(records), len(triangles) - first)
        for lam in range(len(strengths)):
            for group in range(groups):
                record, own = records[group], values[group]
                fold(triangles[first + group], penalty, strengths[lam], terms, rows, folded)
                if len(matrices) > 1:
                    read_out(matrices[1], folded, starts, panel, record)
                    _coefficients(record, starts, own)
                read_out_with_residuals(
                    matrices[0], unweighted[first + group], folded, starts, panel, record, own
                )
                for i in range(len(record) if anchor >= 0 and group == 0 else 0):
                    origins[lam][i] = lane(record[i], anchor)
                for size in range(terms + 1):
                    if starts[size] >= 0:
                        alive = live[first + group]
                        _centre_and_score(
                            record, starts[size], size, frame, origins[lam], alive, own, terms + 1
                        )
            for size in range(terms + 1):
                if starts[size] >= 0:
                    _add_products(records, groups, starts[size], size + 2, grams[lam])
            _add_values(values, live, first, groups, anchor, sums[lam])
        anchor = -1
