"""Cholesky's method for one matrix of some hundred rows, at which size LAPACK mostly copies and waits.

Here the lanes hold neighbouring rows. The first index is the column. Above the diagonal lies junk.
"""

from biasvar.linalg.kernel import LANES
from biasvar.linalg.kernel.code.entries import compiled, entry
from biasvar.linalg.kernel.code.grids import Grid, along, numbers
from biasvar.linalg.kernel.code.vectors import Value, in_all_lanes, lane, multiply_add, root, sum_of_lanes


@compiled
def _store(values: Value, j: int, i: int, is_first: bool, shift: float, roots: Grid, out: Grid) -> Value:
    """Rows of column j from row i on, divided by the pivot's root, and negated. The first hold the pivot."""
    if is_first:
        roots[j] = lane(root(values + shift), j - i)
    values = values * (1.0 / roots[j])
    out[j][i] = values
    return -values


@entry(numbers(2), numbers(1), numbers(1), numbers(2))
def factor(matrix: Grid, shifts: Grid, roots: Grid, out: Grid) -> None:
    """Of the matrix with a shift on its diagonal, four columns at a time. It has `LANES` rows or more.

    The last columns and rows overlap those before them, and get the same values again.
    """
    size, shift = len(matrix), shifts[0]
    for block in range((size + 3) // 4):
        j = min(4 * block, size - 4)
        top = j if j % 4 else j - j % 8  # A cache line begins there.
        for part in range((size - top + LANES - 1) // LANES):
            i, first = min(top + part * LANES, size - LANES), part == 0
            a, b = along(matrix[j], i), along(matrix[j + 1], i)
            c, d = along(matrix[j + 2], i), along(matrix[j + 3], i)
            for k in range(j):
                column = out[k]
                rows = -along(column, i)
                a, b = multiply_add(rows, column[j], a), multiply_add(rows, column[j + 1], b)
                c, d = multiply_add(rows, column[j + 2], c), multiply_add(rows, column[j + 3], d)
            a = _store(a, j, i, first, shift, roots, out)
            b = _store(multiply_add(a, out[j][j + 1], b), j + 1, i, first, shift, roots, out)
            c = multiply_add(b, out[j + 1][j + 2], multiply_add(a, out[j][j + 2], c))
            c = _store(c, j + 2, i, first, shift, roots, out)
            d = multiply_add(b, out[j + 1][j + 3], multiply_add(a, out[j][j + 3], d))
            _store(multiply_add(c, out[j + 2][j + 3], d), j + 3, i, first, shift, roots, out)
    for j in range(size):
        out[j][j] = roots[j]


@entry(numbers(2), numbers(1))
def solve(lower: Grid, x: Grid) -> None:
    """Both substitutions, in place. Only the first block of rows may be short."""
    size = len(x)
    blocks = (size + LANES - 1) // LANES
    for block in range(blocks):
        stop = size - (blocks - 1 - block) * LANES
        start = max(0, stop - LANES)
        for j in range(start, stop):
            value = x[j]
            for k in range(start, j):
                value -= lower[k][j] * x[k]
            x[j] = value * (1.0 / lower[j][j])
        for below in range(blocks - 1 - block):
            i, total = stop + below * LANES, in_all_lanes(0.0)
            for j in range(start, stop):
                total = multiply_add(along(lower[j], i), x[j], total)
            x[i] = along(x, i) - total
    for block in range(blocks):
        stop = size - block * LANES
        for back in range(min(stop, LANES)):
            j, total = stop - 1 - back, in_all_lanes(0.0)
            column = lower[j]
            for below in range(block):
                i = stop + below * LANES
                total = multiply_add(along(column, i), along(x, i), total)
            value = x[j] - sum_of_lanes(total)
            for k in range(back):
                value -= column[stop - 1 - k] * x[stop - 1 - k]
            x[j] = value * (1.0 / column[j])
