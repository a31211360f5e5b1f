"""Narrow ridge fits in compiled code, with a replicate in each lane of the processor's vectors.

Only `code/` imports numba, and it runs only when the cache holds no machine code.
"""

LANES = 8
"""Replicates in a group, which one instruction serves."""

TILE = 4
"""Vectors that a loop holds at once, so that it does not wait for the result of its last step."""

MOST_TERMS = 48
"""Beyond this, a group's triangles leave the cache, and LAPACK is as fast."""

TRAIN, RISK, TEST, NORM, COEFFICIENTS = range(5)
"""The order of a fit's values. Each has a place for every size, but the last, which is a record."""
