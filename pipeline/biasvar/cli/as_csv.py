"""A result as CSV, with a row for each cell."""

import sys

import pandas as pd
import xarray as xr

from biasvar import terminal
from biasvar.analysis.cells import grid_dims, kept

_FIRST_COLUMNS = {
    *(name + suffix for name in ("bias2", "bias2_plus_noise", "variance", "risk") for suffix in ("", "_sem")),
    *(name + suffix for name in ("expected_error", "train_error", "test_error") for suffix in ("", "_sem")),
    *("noise", "risk_median", "heavy_tail", "n_replicates", "n_failed", "n_rank_deficient", "n_inaccurate"),
    *("weight_norm", "variance_design", "variance_noise", "theory_bias2", "theory_variance"),
    *("n_params", "test_error_median"),
}
"""Scripts may read the CSV by position, so any other column goes after these."""


def show(ds: xr.Dataset) -> None:
    dims = grid_dims(ds)
    per_cell = ds[[name for name, values in ds.items() if list(values.dims) == dims]]
    if "risk_median" not in ds:
        per_cell["test_error_median"] = kept(ds).median("replicate", skipna=False)
    frame = per_cell.to_dataframe(dims)
    frame = frame[sorted(frame.columns, key=lambda name: name not in _FIRST_COLUMNS)].reset_index()
    for name in frame.columns:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = frame[name].map(terminal.as_cell)
    frame.to_csv(sys.stdout, index=False, lineterminator="\n", na_rep="nan")
