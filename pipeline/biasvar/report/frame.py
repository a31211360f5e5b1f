"""A result as a data frame, with a row for each cell."""

import itertools

import pandas as pd
import xarray as xr

from biasvar.analysis.cells import grid_dims, kept, prepared, statistics_of, with_sample_size
from biasvar.analysis.metrics import metrics_of, of_metric

_FIRST_COLUMNS = {
    *(name + suffix for name in ("bias2", "bias2_plus_noise", "variance", "risk") for suffix in ("", "_sem")),
    *(name + suffix for name in ("expected_error", "train_error", "test_error") for suffix in ("", "_sem")),
    *("noise", "risk_median", "heavy_tail", "n_replicates", "n_failed", "n_rank_deficient", "n_inaccurate"),
    *("weight_norm", "variance_design", "variance_noise", "theory_bias2", "theory_variance"),
    *("n_params", "test_error_median"),
}


def to_frame(ds: xr.Dataset) -> pd.DataFrame:
    """Give the table that `biasvar show --csv` prints.

    `ds.to_dataframe()` would repeat it for every replicate, and for every row of your table.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.

    Returns
    -------
    pandas.DataFrame
        A row for each cell. The first columns say which it is, and the others hold its variables.

    Examples
    --------
    >>> biasvar.to_frame(ds).columns[:4].tolist()
    ['degree', 'lam', 'sample_size', 'bias2']
    """
    ds = prepared(ds)
    if not grid_dims(ds):
        ds = with_sample_size(ds)
    dims = grid_dims(ds)
    per_cell = ds[sorted(str(name) for name, values in ds.items() if list(values.dims) == dims)]
    if "risk_median" not in ds:
        per_cell["test_error_median"] = kept(ds).median("replicate", skipna=False)
    frame = per_cell.to_dataframe(dims)
    frame = frame[sorted(frame.columns, key=_age)]
    for metric, end in itertools.product(metrics_of(ds), ("", "_se", "_low", "_high")):
        frame[f"score_{metric}{end}"] = of_metric(ds, metric)[f"score{end}"].transpose(*dims).values.ravel()
    for name, end in itertools.product(statistics_of(ds), ("", "_sem", "_sd")):
        values = ds[f"statistic{end}"].sel(statistic_name=name)
        frame[f"statistic_{name}{end}"] = values.transpose(*dims).values.ravel()
    return frame.reset_index()


def _age(column: str) -> int:
    """Scripts may read the CSV by position, so the columns of each release follow those of the one before."""
    if column in _FIRST_COLUMNS:
        return 0
    if column.startswith(("bias2_at_least", "noise_")):
        return 3
    return 2 if column.endswith(("_low", "_high")) or column == "constant_error_rate" else 1
