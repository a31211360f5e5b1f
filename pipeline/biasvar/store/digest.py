"""One checksum for all the numbers of a result."""

import hashlib
import json

import numpy as np
import xarray as xr

LABELS = {"table_places", "table_row_names", "table_sorted_groups"}
"""They say where the rows stood in the user's file, and what they were called."""


def digest(ds: xr.Dataset) -> str:
    """SHA-256 of the names, dimensions and values of all coordinates and variables."""
    checksum = hashlib.sha256()
    for name in sorted(set(map(str, ds.variables)) - LABELS):
        values = ds.variables[name].values
        checksum.update(json.dumps([name, ds.variables[name].dims, values.shape]).encode())
        if values.dtype.kind == "f":
            # NaN has many bit patterns, and which one appears depends on the processor.
            for piece in np.array_split(values.reshape(-1), 1 + values.size // 2**20):
                checksum.update(np.ascontiguousarray(np.where(np.isnan(piece), np.nan, piece), "<f8").data)
        elif values.dtype.kind in "iub":
            checksum.update(np.ascontiguousarray(values, "<i8").data)
        else:
            checksum.update(json.dumps(values.tolist()).encode())
    return checksum.hexdigest()
