"""Arrays as the page's script reads them: flat, in row-major order, and in base 64."""

import base64
from typing import Any

import numpy as np

from biasvar.arrays import Array

Packed = dict[str, Any]

CURVE_TOLERANCE = 1e-7


def packed(values: Any, kind: str = "f8") -> Packed:
    """`kind` is "f8", "f4" or "u1"."""
    with np.errstate(over="ignore"):
        raw = np.ascontiguousarray(values, f"<{kind}").tobytes()
    return {"kind": kind, "base64": base64.b64encode(raw).decode()}


def packed_curves(curves: Array) -> Packed:
    """(..., point), to seven digits of each value or of a typical one.

    The fits of a linear model span few dimensions, so weights on a common basis are many times smaller than
    the values, and the page has room for every setting.
    """
    rows = curves.reshape(-1, curves.shape[-1])
    known = rows[np.isfinite(rows).all(axis=1)]
    if len(known):
        scaled = known / np.maximum(abs(known).max(axis=1, keepdims=True), 1e-300)
        _, strengths, directions = np.linalg.svd(scaled, full_matrices=False)
        basis = directions[: max(1, int((strengths > 1e-12 * strengths[0]).sum()))]
        typical = np.median(abs(known))
        exact = np.allclose(known @ basis.T @ basis, known, CURVE_TOLERANCE, CURVE_TOLERANCE * typical)
        if exact and 2 * len(basis) * sum(rows.shape) < rows.size:
            with np.errstate(invalid="ignore"):
                return {"weights": packed(rows @ basis.T), "basis": packed(basis)}
    return {"values": packed(rows, "f4")}
