"""Narrow ridge fits in compiled code, with a replicate in each lane of the processor's vectors.

Only `code/` imports numba, and it runs only when the cache holds no machine code.
"""

import numpy as np

_FEATURES = str(np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found"))

MOST_LANES = 16
LANES = MOST_LANES if "AVX512" in _FEATURES or "X86_V4" in _FEATURES else 8
"""Replicates in a group. They fill two registers, so that the short loops over a triangle cost half as much.

It decides the order of sums, as the processor's features do in NumPy. A result's provenance records those.
"""

TILE = 2
"""Vectors that a loop holds at once, so that it does not wait for the result of its last step."""

MOST_TERMS = 48
"""The kernel's estimate of the condition, and so its doubts, have not been tested beyond this."""

CHOLESKY_POINTS = range(128, 401)
"""The sizes of Gram matrix that the kernel factors faster than LAPACK."""

TRAIN, RISK, TEST, NORM, COEFFICIENTS = range(5)
"""The order of a fit's values. Each has a place for every size, but the last, which is a record."""
