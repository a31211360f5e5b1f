"""The QR of a group's designs and labels.

A triangle of p terms is the R of [design | labels], so row p holds the norm of the residual. It has spare
rows and columns of zeros, which tiles may reach into.
"""

from numba import types

from biasvar.linalg.kernel import TILE
from biasvar.linalg.kernel.code.entries import compiled, entry
from biasvar.linalg.kernel.code.grids import Grid, gather, integers, numbers, tile, vectors
from biasvar.linalg.kernel.code.vectors import (
    in_all_lanes,
    in_whole_tile,
    multiply_add,
    root,
    unless_zero,
    with_sign,
)


@compiled
def _reflect(pivot: Grid, rows: Grid, first: int, stop: int, j: int, terms: int, out: Grid) -> None:
    """Clear column j of rows `first` to `stop` against the pivot row, whose new values go to `out`."""
    square = pivot[j] * pivot[j]
    for i in range(first, stop):
        square = multiply_add(rows[i][j], rows[i][j], square)
    norm, sign = root(square), with_sign(1.0, pivot[j])
    # A column of zeros leaves everything as it is.
    sine, cosine = unless_zero(norm, 1.0 / norm, 0.0), unless_zero(norm, pivot[j] * (1.0 / norm), 1.0)
    damping = unless_zero(norm, -1.0 / multiply_add(pivot[j], sign, norm), 0.0)
    out[j] = norm
    # One pass over the rows updates a tile, and takes the products that the next one needs.
    dot = in_whole_tile(0.0)
    for i in range(first, stop if j < terms else first):
        dot = multiply_add(rows[i][j], tile(rows[i], j + 1), dot)
    for column in range(j + 1, terms + 1, TILE):
        old = tile(pivot, column)
        new = multiply_add(dot, sine, old * cosine)
        out[column] = new
        step, dot = multiply_add(old, sign, new) * damping, in_whole_tile(0.0)
        if column + TILE <= terms:
            for i in range(first, stop):
                row, lead = rows[i], rows[i][j]
                row[column] = multiply_add(lead, step, tile(row, column))
                dot = multiply_add(lead, tile(row, column + TILE), dot)
        else:
            for i in range(first, stop):
                rows[i][column] = multiply_add(rows[i][j], step, tile(rows[i], column))


@compiled
def _expand(inputs: Grid, links: Grid, factors: Grid, rows: Grid, count: int) -> None:
    """Orthogonal polynomials by their recurrence: each term from an input and two earlier terms."""
    for i in range(count):
        rows[i][0] = 1.0
    for term in range(1, len(links)):
        variable, parent, grandparent = links[term][0], links[term][1], links[term][2]
        a, b = factors[term][0], -factors[term][1]
        for i in range(count):
            row = rows[i]
            row[term] = multiply_add(inputs[i][variable] * row[parent], a, row[grandparent] * b)


@entry(
    *(numbers(3), numbers(3), numbers(3), types.int64, types.int64),
    *(numbers(2), integers(2), numbers(2), vectors(2), vectors(2), vectors(3)),
)
def factor(
    values: Grid,
    labels: Grid,
    weights: Grid,
    terms: int,
    earlier_points: int,
    interval: Grid,
    links: Grid,
    factors: Grid,
    inputs: Grid,
    rows: Grid,
    triangles: Grid,
) -> None:
    """Add points to each group's triangle, as many at a time as `rows` holds.

    `values` are the features, or the inputs if there are `links`. Without weights, that grid is empty.
    """
    points = len(labels[0])
    for group in range(len(triangles)):
        triangle = triangles[group]
        for share in range((points + len(rows) - 1) // len(rows)):
            start = share * len(rows)
            count = min(len(rows), points - start)
            for i in range(count):
                rows[i][terms] = gather(labels, group, start + i, 0)
            if len(links):
                for k in range(len(interval)):
                    for i in range(count):
                        inputs[i][k] = (gather(values, group, start + i, k) - interval[k][0]) / interval[k][1]
                _expand(inputs, links, factors, rows, count)
            else:
                for term in range(terms):
                    for i in range(count):
                        rows[i][term] = gather(values, group, start + i, term)
            for i in range(count if len(weights) else 0):
                scale = root(gather(weights, group, start + i, 0))
                for term in range(terms + 1):
                    rows[i][term] = rows[i][term] * scale
            # The first points pivot among themselves, so that with too few the last rows are exactly zero.
            first = earlier_points + start == 0
            for j in range(min(count, terms + 1) if first else terms + 1):
                pivot = rows[j] if first else triangle[j]
                _reflect(pivot, rows, j + 1 if first else 0, count, j, terms, triangle[j])


@entry(vectors(3), vectors(1), vectors(2))
def condition(triangles: Grid, probe: Grid, out: Grid) -> None:
    """Estimate the condition number of each leading block, as `lanes.inverse_norms` does. (term, group)"""
    for group in range(len(triangles)):
        triangle, norm, inverse_norm = triangles[group], in_all_lanes(0.0), in_all_lanes(0.0)
        for j in range(len(out)):
            known = in_all_lanes(0.0)
            for i in range(j):
                known = multiply_add(triangle[i][j], probe[i], known)
                norm = multiply_add(triangle[i][j], triangle[i][j], norm)
            norm = multiply_add(triangle[j][j], triangle[j][j], norm)
            probe[j] = -(known + with_sign(1.0, known)) / triangle[j][j]
            inverse_norm = multiply_add(probe[j], probe[j], inverse_norm)
            out[j][group] = root(norm * inverse_norm)


@entry(vectors(3), numbers(2), types.int64, vectors(3))
def rebase(triangles: Grid, basis: Grid, terms: int, out: Grid) -> None:
    """The triangles of the designs times an upper triangular matrix."""
    for group in range(len(triangles)):
        for i in range(terms + 1):
            old, new = triangles[group][i], out[group][i]
            for j in range(i, terms):
                total = in_all_lanes(0.0)
                for k in range(i, j + 1):
                    total = multiply_add(old[k], basis[k][j], total)
                new[j] = total
            new[terms] = old[terms]
