"""The main effect of each source of variance and every interaction, from two draws of each source.

Let c_w be the mean of all the fits, each signed by the draws that it has of the sources in the set w. The
variance that belongs to the set u is

    V_u = 2^|u| Σ_{w ⊇ u} (−1)^(|w| − |u|) E‖c_w‖²
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from biasvar.arrays import Array, squared_norms


def _sets(sources: int) -> list[tuple[int, ...]]:
    return [own for size in range(1, sources + 1) for own in combinations(range(sources), size)]


def names(sources: Sequence[str]) -> list[str]:
    return ["*".join(sources[i] for i in own) for own in _sets(len(sources))]


def terms(fits: Sequence[Array]) -> Array:
    """Each replicate's unbiased estimate of each term, in the order of `names`.

    2ⁿ fits (column, coordinate, replicate), of which the last source varies fastest
    -> (column, term, replicate)
    """
    sources = len(fits).bit_length() - 1
    values = np.reshape(_contrasts(fits), (2,) * sources + (len(fits[0]), -1))
    # The sum over w is taken for one source at a time.
    for axis in range(sources):
        without, within = np.moveaxis(values, axis, 0)
        values = np.stack([without - within, 2 * within], axis=axis)
    return np.stack([values[tuple(int(i in own) for i in range(sources))] for own in _sets(sources)], axis=1)


def _contrasts(fits: Sequence[Array]) -> list[Array]:
    """Each ‖c_w‖². Differences come before squares, so a source without effect gets exactly zero."""
    if len(fits) == 1:
        return [squared_norms(fits[0])]
    pairs = list(zip(fits[: len(fits) // 2], fits[len(fits) // 2 :], strict=True))
    of_sums = _contrasts([first + second for first, second in pairs])
    of_differences = _contrasts([first - second for first, second in pairs])
    return [length / 4 for length in of_sums + of_differences]
