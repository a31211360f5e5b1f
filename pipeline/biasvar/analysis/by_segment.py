"""The error in parts of the rows: those that the user names, or those that a search finds."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from biasvar.analysis import rules
from biasvar.analysis.by_row import require_rows, rows_size, tested
from biasvar.analysis.cells import grid_dims, loss_of, rounding, sampling_of, with_sample_size
from biasvar.analysis.metrics import as_error
from biasvar.analysis.standing import lowest_cell
from biasvar.arrays import Array, Index, Mask
from biasvar.data.splits import Units
from biasvar.data.table import POSITION, Column, Table
from biasvar.errors import InputError
from biasvar.settings.section import suggest
from biasvar.stats.blocks import Blocks
from biasvar.stats.uncertainty import ErrorBars, variance_of_mean
from biasvar.study.stored import table_of

BINS, MOST_SEGMENTS, MOST_FOUND, MOST_SEARCHED = 5, 1000, 3, 20_000
FALSE_ALARMS, FALSE_OFFSETS = 0.035, 0.002
"""The chances that a segment's higher error, or its offset, is confirmed where there is none."""
CLEARLY = 1.3
"""A found segment has at least this multiple of the error of the other rows."""


def segments(ds: xr.Dataset, *, by: Any = None) -> xr.Dataset:
    """Give the error in parts of the rows, at the largest sample size that has a split.

    Parameters
    ----------
    ds : xarray.Dataset
        A result with `keep.rows`, as `decompose` and `from_predictions` give.
    by : column name or array, optional
        A column, or a value for each row. Numbers are cut into a few bins of about equal count. Without it, a
        search looks for segments in which the best model's error is clearly higher. It searches half of the
        rows, and confirms and measures on the others. It may find none.

    Returns
    -------
    xarray.Dataset
        Along `segment`: the `share` of the rows, `error_share`, `expected_error`, `variance`,
        `bias2_plus_noise` and, for a number, `mean_residual`, which is label minus prediction. All but
        `error_share` have `_se`, `_low` and `_high`. With `by`, the models' dimensions stay.

    Examples
    --------
    >>> result = biasvar.from_predictions([[1, 2, 3, 4], [1, 2, 3, 4]], [1, 2, 5, 6])
    >>> biasvar.analysis.segments(result, by=list("aabb"))["mean_residual"].round(9).values.tolist()
    [0.0, 2.0]
    """
    ds = with_sample_size(require_rows(ds))
    if rows_size(ds) not in ds["sample_size"]:
        raise InputError(f"Rows are kept at sample size {rows_size(ds)}. Leave that one in the selection.")
    if by is None:
        return found_in(ds.sel(winner(ds)))
    parts = Parts(ds)
    return parts.figures(_named(parts.table, by), parts.rows)


def winner(ds: xr.Dataset) -> dict[str, Any]:
    """The best cell at the largest sample size that has a result."""
    sizes = ds["expected_error"].dropna("sample_size", how="all")["sample_size"].values
    return lowest_cell(as_error(ds).sel(sample_size=sizes[-1] if len(sizes) else rows_size(ds)))


@dataclass(frozen=True)
class Parts:
    ds: xr.Dataset

    @cached_property
    def table(self) -> Table:
        table = table_of(self.ds)
        assert table is not None
        return table

    @cached_property
    def rows(self) -> Index:
        """Those that were tested: in order of time, or else shuffled, and with every group together."""
        own = tested(self.ds)
        return Units(self.table, own, np.random.default_rng(0)).rows() if len(own) else own

    def blocks(self, rows: Index) -> Blocks:
        groups, weights = self.table.groups, self.table.weights
        return Blocks(
            len(rows), None if groups is None else groups[rows], None if weights is None else weights[rows]
        )

    @cached_property
    def _whole(self) -> xr.Dataset:
        return self.ds.sel(sample_size=rows_size(self.ds))

    @cached_property
    def by_row(self) -> dict[str, Array]:
        """(..., row)"""
        dims = (*grid_dims(self._whole), "row")
        error, variance = (self.ds[name].transpose(*dims).values for name in ("row_error", "row_variance"))
        found = {"expected_error": error, "variance": variance, "bias2_plus_noise": error - variance}
        if not (loss_of(self.ds).of_classes or self.table.outputs):
            found["mean_residual"] = (
                self.table.y - self.ds["row_prediction"].transpose(*dims, ...).values[..., 0]
            )
        return found

    def figures(self, masks: dict[str, Mask], rows: Index) -> xr.Dataset:
        """Of the segments that have some of these rows, with a weight."""
        weights = np.ones(len(self.table.y)) if self.table.weights is None else self.table.weights
        masks = {name: mask for name, mask in masks.items() if weights[rows][mask[rows]].any()}
        with np.errstate(all="ignore"):
            found = [self._of_segment(mask, rows) for mask in masks.values()]
        names = [f"{name}{end}" for name in ("share", *self.by_row) for end in ("", "_se", "_low", "_high")]
        whole = self._whole["expected_error"]
        variables = {}
        for name in (*names, "error_share", "n_rows"):
            of_rows = name.startswith(("share", "n_rows"))
            values = np.array([own[name] for own in found]).reshape(
                len(found), *(() if of_rows else whole.shape)
            )
            variables[name] = xr.Variable(("segment", *(() if of_rows else whole.dims)), values).transpose(
                ..., "segment"
            )
        return xr.Dataset(variables, whole.coords).assign_coords(segment=np.array(list(masks), object))

    def _of_segment(self, mask: Mask, rows: Index) -> dict[str, Any]:
        whole, sampling, inside = self._whole, sampling_of(self.ds), rows[mask[rows]]
        blocks, everywhere = self.blocks(inside), self.blocks(rows)
        count = whole["n_replicates"].values
        bars = ErrorBars(sampling, blocks.weights, count / (2 if sampling.paired else 1), rows_size(self.ds))
        by_block = {name: blocks.means(values[..., inside]) for name, values in self.by_row.items()}
        means = {name: values @ blocks.shares for name, values in by_block.items()}
        error = means["expected_error"]
        # The replicates' part of a standard error is taken to be the same share as for all rows.
        sems = {
            "expected_error": error
            * (whole["expected_error_sem"] / whole["expected_error"]).fillna(0).values,
            "variance": np.abs(
                means["variance"] * (whole["variance_sem"] / whole["variance"]).fillna(0).values
            ),
            "mean_residual": np.sqrt(np.fmax(means["variance"], 0) / count / sampling.folds),
        }
        sems["bias2_plus_noise"] = np.hypot(sems["expected_error"], sems["variance"])
        found: dict[str, Any] = {"n_rows": len(inside)}
        for name, mean in means.items():
            scale = (
                error
                if name == "bias2_plus_noise" or (name == "variance" and loss_of(whole).answer == "class")
                else None
            )
            own = bars.around(
                name, mean, sems[name], by_block[name], scale=scale, even=name == "mean_residual"
            )
            found |= {key: np.where(np.isnan(mean), np.nan, value) for key, value in own.items()}
        share = blocks.weights.sum() / everywhere.weights.sum()
        se = np.sqrt(variance_of_mean(everywhere.means(mask[rows].astype(float)), everywhere.weights))
        found |= {
            "share": share,
            "share_se": se,
            "share_low": max(share - 2 * se, 0),
            "share_high": min(share + 2 * se, 1),
        }
        return found | {
            "error_share": share * error / everywhere.mean(self.by_row["expected_error"][..., rows])
        }


def _named(table: Table, by: Any) -> dict[str, Mask]:
    column, values = _column(table, by)
    if column.levels or len(np.unique(values)) <= 2 * BINS:
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) > MOST_SEGMENTS:
            raise InputError(
                f"by has {len(distinct):,} values, past the limit of {MOST_SEGMENTS:,}. Join some."
            )
        masks = {f"{column.name} = {rules.written(column, own)}": values == own for own in distinct}
    else:
        cuts = rules.cuts(values, BINS, whole_days=column.kind == "date")
        ends = [rules.written(column, cut) for cut in cuts]
        names = [f"{low} < {column.name} ≤ {high}" for low, high in pairwise(ends)]
        names = (
            [f"{column.name} ≤ {ends[0]}", *names, f"{column.name} > {ends[-1]}"] if ends else [column.name]
        )
        bins = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
        masks = {name: bins == number for number, name in enumerate(names)}
    return masks | {f"{column.name} is missing": np.isnan(values)}


def _column(table: Table, by: Any) -> tuple[Column, Array]:
    if isinstance(by, str):
        known = {} if table.outputs else {table.response.name: (table.response, table.y)}
        known |= {
            own.name: (own, values)
            for own, values in zip(table.columns, table.x.T, strict=True)
            if own != POSITION
        }
        if by not in known:
            raise InputError(
                f"This result has no column {by!r}. {suggest(by, known)} Or give a value for each row."
            )
        return known[by]
    places = np.arange(len(table.y)) if table.places is None else table.places
    if np.ndim(by) != 1 or not (
        len(by) == len(places) or places[-1] < len(by) <= len(places) + table.dropped
    ):
        raise InputError(
            f"by has shape {np.shape(by)}. Give a column's name, or a value for each of {len(places):,} rows."
        )
    series = pd.Series(
        by if isinstance(by, pd.Series) else np.asarray(by, None if hasattr(by, "dtype") else object)
    ).infer_objects()
    series = series if len(series) == len(places) else series.iloc[places]
    column = Column("segment" if series.name is None else str(series.name))
    if series.dtype.kind == "M":
        days = (series.dt.tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return replace(column, kind="date"), days.to_numpy(float)
    if series.dtype.kind in "iuf":
        return column, series.to_numpy(float, na_value=np.nan)
    codes, levels = pd.factorize(series.map(str, na_action="ignore"), sort=True)
    return replace(column, kind="category", levels=tuple(levels)), np.where(codes < 0, np.nan, codes)


def found_in(cell: xr.Dataset) -> xr.Dataset:
    """For one model. The attribute `searched` is false if the table has nothing to search."""
    parts = Parts(cell)
    table, rows = parts.table, parts.rows
    if table.columns == (POSITION,) or len(rows) < 8 * rules.FEWEST_ROWS:
        return parts.figures({}, rows).assign_attrs(searched=0)
    sizes = parts.blocks(rows).sizes
    is_odd = np.repeat(np.arange(len(sizes)) % 2 == 1, sizes)
    seen, unseen = rows[~is_odd][:: -(-(~is_odd).sum() // MOST_SEARCHED)], rows[is_odd]
    errors, masks = parts.by_row["expected_error"], dict[str, Mask]()
    weights = np.ones(len(errors)) if table.weights is None else table.weights
    search, left = rules.Search(table.x[seen], table.columns, weights[seen]), np.ones(len(errors), bool)
    signs = _signs(parts, seen) if np.nanmean(errors) > rounding(cell) else []

    def is_new(mask: Mask, values: Array, level: float) -> bool:
        others = unseen[left[unseen]]
        if not _is_confirmed(parts.blocks(others), mask[others], values[others], errors[others], level):
            return False
        # What is high only beside the rows that earlier segments have left is no finding.
        new = others[mask[others]]
        inside, outside = (parts.blocks(own).mean(errors[own]) for own in (new, unseen[~mask[unseen]]))
        return bool(inside > CLEARLY * outside)

    for _ in range(MOST_FOUND):
        proposed = [(*search.best(values[seen], left[seen]), values, level) for values, level in signs]
        for _, rule, values, level in sorted(proposed, key=lambda own: -own[0]):
            if rule and is_new(mask := rules.holds(rule, table.x), values, level):
                masks[" and ".join(condition.text(table.columns) for condition in rule)] = mask
                left &= ~mask
                break
        else:
            break
    return parts.figures(masks, unseen).sortby("expected_error", ascending=False).assign_attrs(searched=1)


def _signs(parts: Parts, seen: Index) -> list[tuple[Array, float]]:
    """Values by row that are high in a bad segment, each with the level at which that is tested.

    The root tames the errors' tail, and the caps keep one wild row from making a segment.
    """
    errors, residuals = parts.by_row["expected_error"], parts.by_row.get("mean_residual")
    found = [(np.sqrt(np.clip(errors, 0, np.quantile(errors[seen], 0.98) or np.inf)), FALSE_ALARMS)]
    if residuals is not None:
        capped = np.clip(residuals, *np.quantile(residuals[seen], [0.005, 0.995]))
        found += [(capped, FALSE_OFFSETS), (-capped, FALSE_OFFSETS)]
    return found


def _is_confirmed(blocks: Blocks, inside: Mask, tamed: Array, errors: Array, level: float) -> bool:
    share = blocks.mean(inside.astype(float)) if min(inside.sum(), (~inside).sum()) >= 5 else 0
    if not 0 < share < 1:
        return False
    sides = np.array([inside / share, ~inside / (1 - share)])
    (here, there), (error, other_error) = blocks.mean(sides * tamed), blocks.mean(sides * errors)
    influence = blocks.means(sides[0] * (tamed - here) - sides[1] * (tamed - there))
    freedom = int(np.count_nonzero(blocks.means(sides[0]))) - 1
    least = stdtrit(max(freedom, 1), 1 - level) * np.sqrt(variance_of_mean(influence, blocks.weights))
    return bool(here - there > least and error > CLEARLY * other_error)
