"""Arithmetic on pairs of doubles, good to about 32 digits on every platform."""

import numpy as np

from biasvar.arrays import Array

Pair = tuple[Array, Array]
"""A value as a rounded part and what the rounding lost."""


def _exact_sum(a: Array, b: Array) -> Pair:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(a: Array) -> Pair:
    """Two parts of 26 bits, whose products are exact."""
    stretched = a * (2.0**27 + 1)
    high = stretched - (stretched - a)
    return high, a - high


def exact(a: Array) -> Pair:
    return a, np.zeros_like(a)


def add(a: Pair, b: Pair) -> Pair:
    total, lost = _exact_sum(a[0], b[0])
    return _exact_sum(total, lost + a[1] + b[1])


def multiply(a: Pair, b: Pair) -> Pair:
    product, (a_high, a_low), (b_high, b_low) = a[0] * b[0], _halves(a[0]), _halves(b[0])
    lost = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    return product, lost + (a[0] * b[1] + a[1] * b[0])


def total(a: Pair) -> Pair:
    """The sum over the first axis, taken pairwise."""
    high, low = a
    while len(high) > 1:
        half = len(high) // 2
        paired = add((high[:half], low[:half]), (high[half : 2 * half], low[half : 2 * half]))
        high, low = (
            np.concatenate([new, old[2 * half :]]) for new, old in zip(paired, (high, low), strict=True)
        )
    return high[0], low[0]
