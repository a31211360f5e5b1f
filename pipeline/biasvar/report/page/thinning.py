"""Which values of a grid a page has room for."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import grid_dims, spaced
from biasvar.arrays import Index


def thinned(ds: xr.Dataset, most: int, wanted: Iterable[Mapping[str, Any]]) -> dict[str, Index]:
    """Positions from end to end of each dimension, for about `most` cells. The `wanted` cells stay."""
    counts = {dim: ds.sizes[dim] for dim in grid_dims(ds)}
    while math.prod(counts.values()) > max(most, 1):
        longest = max(counts, key=lambda dim: counts[dim])
        counts[longest] = min(counts[longest] - 1, math.ceil(0.8 * counts[longest]))
    positions: dict[str, Index] = {}
    cells = list(wanted)
    for dim, count in counts.items():
        values, chosen = ds[dim].values.tolist(), spaced(len(ds[dim]), count)
        needed = [values.index(cell[dim]) for cell in cells if dim in cell]
        # Each takes the place of its nearest neighbour.
        chosen = np.delete(chosen, [int(abs(chosen - place).argmin()) for place in needed])
        positions[dim] = np.union1d(chosen, needed).astype(np.intp)
    return positions
