"""A group's fits at one λ and every size.

The fit of size s is v = Σ R⁻¹[:, j] z[j] over j < s, for the triangle [R | z] of the data and the penalty.
Only products M v are needed, so one triangular solve X R = M gives them for all sizes, as running sums.

A record is a row of vectors with a stretch for each size. `starts[s]` is where that of size s begins, or −1.
"""

from biasvar.linalg.kernel import TILE
from biasvar.linalg.kernel.code.entries import compiled, entry
from biasvar.linalg.kernel.code.grids import Grid, integers, numbers, tile, tile_down, vectors
from biasvar.linalg.kernel.code.householder import reflect
from biasvar.linalg.kernel.code.vectors import in_all_lanes, in_whole_tile, multiply_add


@compiled
def fold(triangle: Grid, penalty: Grid, strength: float, terms: int, rows: Grid, folded: Grid) -> None:
    """The triangle with the rows of strength × penalty added, and with its diagonal inverted."""
    for j in range(terms):
        if strength == 0:
            for column in range(j + 1, terms + 1, TILE):
                folded[j][column] = tile(triangle[j], column)
            folded[j][j] = 1.0 / triangle[j][j]
        else:
            for column in range(j, terms + 1):
                rows[j][column] = strength * penalty[j][column]
            folded[j][j] = reflect(triangle[j], rows, 0, j + 1, j, terms, folded[j])


@compiled
def read_out(matrix: Grid, folded: Grid, starts: Grid, panel: Grid, record: Grid) -> None:
    """An upper triangular matrix times the fit of each size, for a tile of its rows at a time."""
    terms = len(starts) - 1
    for top in range(0, terms, TILE):
        total = in_whole_tile(0.0)
        for j in range(top, terms):
            column = tile_down(matrix, top, j)
            for k in range(top, j):
                column = multiply_add(-folded[k][j], tile(panel, TILE * k), column)
            column = column * folded[j][j]
            panel[TILE * j] = column
            total = multiply_add(column, folded[j][terms], total)
            if starts[j + 1] >= 0:
                record[starts[j + 1] + top] = total


@compiled
def residual_squares(
    triangle: Grid, folded: Grid, starts: Grid, panel: Grid, record: Grid, out: Grid
) -> None:
    """Of each size's fit on the data that a triangle stands for. The record is scratch."""
    read_out(triangle, folded, starts, panel, record)
    terms, unreached = len(starts) - 1, in_all_lanes(0.0)
    for size in range(terms, -1, -1):
        unreached = multiply_add(triangle[size][terms], triangle[size][terms], unreached)
        if starts[size] >= 0:
            total = unreached
            for i in range(size):
                gap = record[starts[size] + i] - triangle[i][terms]
                total = multiply_add(gap, gap, total)
            out[size] = total


@entry(
    *(vectors(3), numbers(2), numbers(1), numbers(3), integers(1)),
    *(vectors(2), vectors(2), vectors(1), vectors(1), vectors(4), vectors(3)),
)
def solve(
    triangles: Grid,
    penalty: Grid,
    strengths: Grid,
    matrices: Grid,
    starts: Grid,
    rows: Grid,
    folded: Grid,
    panel: Grid,
    record: Grid,
    products: Grid,
    rss: Grid,
) -> None:
    """Each matrix times each fit, as (matrix, lam, place in a record, group), and (lam, group, size)."""
    terms = len(starts) - 1
    for lam in range(len(strengths)):
        for group in range(len(triangles)):
            fold(triangles[group], penalty, strengths[lam], terms, rows, folded)
            residual_squares(triangles[group], folded, starts, panel, record, rss[lam][group])
            for k in range(len(matrices)):
                read_out(matrices[k], folded, starts, panel, record)
                out = products[k][lam]
                for size in range(terms + 1):
                    for i in range(size if starts[size] >= 0 else 0):
                        out[starts[size] + i][group] = record[starts[size] + i]
