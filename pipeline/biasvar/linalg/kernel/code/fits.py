"""A group's fits at one λ and every size.

The fit of size s is v = Σ R⁻¹[:, j] z[j] over j < s, for the triangle [R | z] of the data and the penalty.
Only products M v are needed, so one triangular solve X R = M gives them for all sizes, as running sums.
Each row of [R | z] is divided by its diagonal entry, which changes no fit and spares the solves a step.

A record is a row of vectors with a stretch for each size. `starts[s]` is where that of size s begins, or −1.
"""

from biasvar.linalg.kernel import TILE
from biasvar.linalg.kernel.code.entries import compiled, entry
from biasvar.linalg.kernel.code.grids import Grid, integers, numbers, tile, tile_down, vectors
from biasvar.linalg.kernel.code.vectors import (
    Value,
    in_all_lanes,
    in_whole_tile,
    multiply_add,
    plus_squares,
    root,
    with_sign,
)


@compiled
def fold(triangle: Grid, penalty: Grid, strength: float, terms: int, rows: Grid, folded: Grid) -> None:
    """The triangle with the rows of strength × penalty added, and with an unstored diagonal of ones.

    The penalty comes transposed.
    """
    if strength != 0 and terms:
        _fold_in(triangle, penalty, strength, terms, rows, folded)
        return
    for j in range(terms):
        inverse = 1.0 / triangle[j][j]
        for column in range(j + 1, terms + 1, TILE):
            folded[j][column] = tile(triangle[j], column) * inverse


@compiled
def _reflection(diagonal: Value, square: Value) -> tuple[Value, Value, Value, Value]:
    """From a pivot and its column's squared length: two factors for the new row, and two for the step."""
    norm, inverse = root(square), 1.0 / square
    damping = -1.0 / (with_sign(diagonal, 1.0) + norm)
    return inverse, diagonal * inverse, with_sign(damping, -diagonal), norm * damping


@compiled
def _fold_in(triangle: Grid, penalty: Grid, strength: float, terms: int, rows: Grid, folded: Grid) -> None:
    """One pass over the rows applies a reflection, and takes the products that the next one needs.

    Those wait in the next row of `folded`. The next root begins before that pass, which hides its wait.
    """
    lead, diagonal = in_all_lanes(strength * penalty[0][0]), triangle[0][0]
    rows[0][0] = lead
    for column in range(1, terms + 1, TILE):
        added = tile_down(penalty, column, 0) * strength
        rows[0][column], folded[0][column] = added, added * lead
    coming = _reflection(diagonal, multiply_add(lead, lead, diagonal * diagonal))
    for j in range(terms):
        of_dot, of_old, old_step, new_step = coming
        pivot, out, k = triangle[j], folded[j], j + 1
        beside = multiply_add(out[k], of_dot, pivot[k] * of_old)
        out[k] = beside
        if k == terms:
            break
        shift, diagonal = multiply_add(beside, new_step, pivot[k] * old_step), triangle[k][k]
        lead = in_all_lanes(strength * penalty[k][k])
        square = multiply_add(lead, lead, diagonal * diagonal)
        for i in range(k):
            value = multiply_add(rows[i][j], shift, rows[i][k])
            rows[i][k], square = value, multiply_add(value, value, square)
        rows[k][k], coming = lead, _reflection(diagonal, square)
        for column in range(k + 1, terms + 1, TILE):
            old, added = tile(pivot, column), tile_down(penalty, column, k) * strength
            new = multiply_add(tile(out, column), of_dot, old * of_old)
            step, dot = multiply_add(new, new_step, old * old_step), added * lead
            out[column], rows[k][column] = new, added
            for i in range(k):
                values = multiply_add(rows[i][j], step, tile(rows[i], column))
                rows[i][column], dot = values, multiply_add(rows[i][k], values, dot)
            folded[k][column] = dot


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
            panel[TILE * j] = column
            total = multiply_add(column, folded[j][terms], total)
            if starts[j + 1] >= 0:
                record[starts[j + 1] + top] = total


@compiled
def read_out_with_residuals(
    matrix: Grid, triangle: Grid, folded: Grid, starts: Grid, panel: Grid, record: Grid, rss: Grid
) -> None:
    """As `read_out`, and by size the residual sum of squares on the data that a triangle stands for."""
    terms, unreached = len(starts) - 1, in_all_lanes(0.0)
    for size in range(terms, -1, -1):
        unreached = multiply_add(triangle[size][terms], triangle[size][terms], unreached)
        rss[size] = unreached
    # Each size gets its own tiles below, so it begins with the rows beyond those.
    for size in range(1, terms + 1):
        beyond = (size + TILE - 1) // TILE * TILE
        rss[size] = rss[beyond] if beyond <= terms else in_all_lanes(0.0)
    for top in range(0, terms, TILE):
        total, gaps = in_whole_tile(0.0), -tile_down(triangle, top, terms)
        for j in range(top, terms):
            column, fitted = tile_down(matrix, top, j), tile_down(triangle, top, j)
            for k in range(top, j):
                factor, place = -folded[k][j], 2 * TILE * k
                column = multiply_add(factor, tile(panel, place), column)
                fitted = multiply_add(factor, tile(panel, place + TILE), fitted)
            panel[2 * TILE * j], panel[2 * TILE * j + TILE] = column, fitted
            total, gaps = (
                multiply_add(column, folded[j][terms], total),
                multiply_add(fitted, folded[j][terms], gaps),
            )
            if starts[j + 1] >= 0:
                record[starts[j + 1] + top] = total
                rss[j + 1] = plus_squares(rss[j + 1], gaps)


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
            read_out_with_residuals(
                matrices[0], triangles[group], folded, starts, panel, record, rss[lam][group]
            )
            for k in range(len(matrices)):
                if k:
                    read_out(matrices[k], folded, starts, panel, record)
                out = products[k][lam]
                for size in range(terms + 1):
                    for i in range(size if starts[size] >= 0 else 0):
                        out[starts[size] + i][group] = record[starts[size] + i]
