"""The Cholesky factor of one matrix of some hundred rows, at which size LAPACK mostly copies and waits.

Here the lanes hold neighbouring rows. The first index is the column. Above the diagonal lies junk.
"""

from biasvar.linalg.kernel import LANES
from biasvar.linalg.kernel.code.entries import compiled, entry
from biasvar.linalg.kernel.code.grids import Grid, along, numbers
from biasvar.linalg.kernel.code.vectors import Value, lane, multiply_add, root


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
