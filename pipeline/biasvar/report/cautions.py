"""What should not be trusted in a result, and what to do about it."""

import itertools
import re
from typing import NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis import flags
from biasvar.analysis.cells import block_weights, grid_dims, kept, loss_name, rounding, sampling_of
from biasvar.analysis.models import each_model
from biasvar.data.classes import classes_of
from biasvar.models.troubles import FAILED
from biasvar.recorders import kinds
from biasvar.report.names import describe, every_cell, listed, median_label, name_cells, number
from biasvar.settings.wording import counted, shortened
from biasvar.stats.uncertainty import has_large_group
from biasvar.study.notices import notices_of
from biasvar.study.schema import Precision
from biasvar.study.stored import settings_of, table_of

MOST_LINES = 10

FEW_ROWS_OF_A_CLASS = 10

FEW_TEST_POINTS = 100
"""Below this many, 95% intervals were seen to hold the truth less often than they should."""


class Caution(NamedTuple):
    text: str
    cells: list[str]
    flag: str = ""
    """The flag of the settings that it speaks of, if they have one."""

    @property
    def gist(self) -> str:
        """The first sentence."""
        return re.split(r"(?<=\.) (?=[A-Z])", self.text)[0]


def cautions(ds: xr.Dataset) -> list[Caution]:
    checks = (
        _notices,
        _failures,
        undefined_values,
        _heavy_tails,
        _numerics,
        _shortfall,
        _classes,
        _rare_classes,
        _test_set,
        _persistence,
        _resampling,
    )
    return [caution for check in checks for caution in check(ds)]


def _where(mask: xr.DataArray) -> str:
    """The cells of the grid, in the reader's word for them."""
    if mask.size == 1:
        return ""
    count = int(mask.sum())
    return f" in all {count:,} settings" if count == mask.size else f" in {count:,} of {mask.size:,} settings"


def _fits(count: xr.DataArray) -> str:
    return counted(int(count.sum()), "fit")


def _notices(ds: xr.Dataset) -> list[Caution]:
    return [Caution(notice.text, []) for notice in notices_of(ds)]


def _failures(ds: xr.Dataset) -> list[Caution]:
    found = []
    explained = [notice.model for notice in notices_of(ds) if notice.topic == FAILED]
    for contender in settings_of(ds).contenders:
        own = ds["n_failed"].where(ds["model"] == contender.name, 0) if contender.name else ds["n_failed"]
        if own.any() and contender.name not in explained:
            text = (
                f"{_fits(own)}{f' of {contender.name}' * bool(contender.name)} failed{_where(own > 0)}, so "
                f"there is no result there. {contender.model.failure_advice}"
            )
            found.append(Caution(text, name_cells(ds, own > 0)))
    return found


def undefined_values(ds: xr.Dataset) -> list[Caution]:
    """Every NaN that `n_failed` and `overlap` do not explain."""
    variables, found = kinds.variables(settings_of(ds).loss.kind), []
    suspects = [
        name for name, own in variables.items() if own.undefined and name in ds and ds[name].isnull().any()
    ]
    for model, own in each_model(ds).items() if suspects else ():
        for reason in dict.fromkeys(variables[name].undefined for name in suspects):
            names = [name for name in suspects if variables[name].undefined == reason and name in own]
            masks = [own[name].isnull().any(variables[name].dims) & (own["n_failed"] == 0) for name in names]
            if masks and (mask := xr.concat(masks, "variable").any("variable")).any():
                subject = " and ".join(names) + f" of {model}" * bool(model)
                text = f"{subject} {'is' if len(names) == 1 else 'are'} NaN{_where(mask)}: {reason}."
                found.append(Caution(text, name_cells(own, mask)))
    if "curve_truth" in ds and ds["curve_truth"].isnull().any():
        found.append(Caution("curve_truth is NaN at inputs where the target is not finite.", []))
    return found


def _heavy_tails(ds: xr.Dataset) -> list[Caution]:
    mask = ds["heavy_tail"]
    if not mask.any():
        return []
    name, dims = loss_name(ds), [dim for dim in grid_dims(ds) if ds.sizes[dim] > 1] or grid_dims(ds)
    text = (
        f"A few wild fits dominate the error{_where(mask)}. With such a heavy tail the mean may be far too "
        "low, or infinite, and its ± cannot be trusted. Go by the median, or use more data or a simpler "
        "model."
    )
    lines, median, values_of = [], median_label(ds), xr.Dataset({"kept": kept(ds), "mean": ds[name]})
    ordered = mask.transpose(*grid_dims(ds)[1:], ...)
    for index in np.argwhere(ordered.values)[:MOST_LINES]:
        cell = values_of.isel(dict(zip(ordered.dims, index, strict=True)))
        values = f"{median} {float(cell['kept'].variable.median()):.3g}, mean {float(cell['mean']):.3g}"
        lines.append(f"{describe(ds, {dim: cell[dim].item() for dim in dims})}: {values}")
    if int(mask.sum()) > MOST_LINES:
        lines += [f"All such settings (their medians are in {every_cell()}):", *name_cells(ds, mask)]
    return [Caution(text, lines, "heavy_tail")]


def _numerics(ds: xr.Dataset) -> list[Caution]:
    found, dependent = [], ds["n_rank_deficient"].where(_without_penalty(ds), 0)
    if (count := ds["n_inaccurate"]).any():
        text = (
            f"Rounding has left fewer than 6 correct digits of {_fits(count)}{_where(count > 0)}, so the "
            "figures there are inaccurate. Lower the degree, or raise λ or the sample size."
        )
        found.append(Caution(text, name_cells(ds, count > 0), "inaccurate"))
    if dependent.any():
        text = (
            "Some of the model's terms repeat others on the training data of "
            f"{_fits(dependent)}{_where(dependent > 0)}. "
            "Many fits are then equally good, and the one with the smallest coefficients is taken."
        )
        found.append(Caution(text, name_cells(ds, dependent > 0)))
    return found


def _without_penalty(ds: xr.Dataset) -> xr.DataArray | bool:
    """Under a penalty there is one best fit, whether or not the terms repeat each other."""
    if "candidate" not in ds.coords:
        return ds["lam"] == 0 if "lam" in ds.coords else True
    penalised = []
    for contender in settings_of(ds).contenders:
        values = itertools.product(
            *([axis.key == "lam" and value != 0 for value in axis.values] for axis in contender.axes)
        )
        penalised += [label for label, own in zip(contender.candidates(), values, strict=True) if any(own)]
    return ~ds["candidate"].isin(penalised)


def _shortfall(ds: xr.Dataset) -> list[Caution]:
    rule, name = settings_of(ds).grid.replicates, "risk" if "risk" in ds else "expected_error"
    if not isinstance(rule, Precision):
        return []
    short = ds[f"{name}_sem"] > rule.rel_sem * ds[name] + rounding(ds)
    groups = {
        f", at the maximum of {rule.max:,} replicates. Raise grid.replicates.max": short & ~ds["heavy_tail"],
        ", where more replicates were not waited for, since the tails are heavy": short & ds["heavy_tail"],
    }
    return [
        Caution(
            f"The precision fell short of rel_sem = {number(rule.rel_sem)}{_where(mask)}{reason}.",
            name_cells(ds, mask),
        )
        for reason, mask in groups.items()
        if mask.any()
    ]


def _classes(ds: xr.Dataset) -> list[Caution]:
    found = []
    if (mask := flags.floored(ds)).any():
        text = (
            f"The true class sometimes gets a probability below the floor{_where(mask)} (up to "
            f"{100 * float(ds['floored'].max()):.2g}% of the time). "
            "There the floor decides that part of the log loss and of "
            'its split. Use loss = "brier", or a model that gives no zeros.'
        )
        found.append(Caution(text, name_cells(ds, mask)))
    if (mask := flags.undecided(ds)).any():
        text = (
            f"More replicates could overturn the majority vote at over "
            f"{flags.MANY_UNDECIDED:.0%} of the test "
            f"points{_where(mask)}. The split's standard errors allow for that only roughly. "
            "Run more replicates."
        )
        found.append(Caution(text, name_cells(ds, mask)))
    return found


def _rare_classes(ds: xr.Dataset) -> list[Caution]:
    table = table_of(ds) if "classes" in ds.attrs and not sampling_of(ds).runs else None
    if table is None:
        return []
    labels, codes = classes_of(table)
    counts = np.bincount(codes.astype(int))
    settings = settings_of(ds)
    folds = [
        own.holdout.rows for own in settings.data.sources(settings.test, settings.seed, settings.loss, table)
    ]
    by_fold = np.array([np.bincount(codes[rows].astype(int), minlength=len(labels)) for rows in folds]).T
    is_scarce = counts < FEW_ROWS_OF_A_CLASS
    is_rare = is_scarce | ((by_fold.min(axis=1) < FEW_ROWS_OF_A_CLASS) & ("score" in ds))
    order = [i for i in np.argsort(counts, kind="stable") if is_rare[i]]
    if not order:
        return []
    names = [shortened(str(labels[i]), 20) for i in order]
    rare = [f"{name} ({counted(int(counts[i]), 'row')})" for name, i in zip(names, order, strict=True)]
    lines = [
        f"{name} in each fold: {', '.join(map(str, by_fold[i, :20]))}{', …' * (len(folds) > 20)}"
        for name, i in zip(names[:MOST_LINES], order, strict=False)
    ]
    text = f"Some classes have few rows: {listed(rare, 4)}."
    if is_scarce.any():
        text += (
            " Many training sets lack them, and a fit never predicts a class that it has not seen. The "
            "figures say little about these classes."
        )
    if "score" in ds:
        text += (
            " A score is a mean over the folds, and a fold with so few biases it: the average precision, for "
            "one, comes out too high. Fewer folds lessen that."
        )
    return [Caution(text, lines)]


def _persistence(ds: xr.Dataset) -> list[Caution]:
    if not flags.persists(ds):
        return []
    text = (
        "The errors of neighbouring stretches of time are clearly alike. The ± treats them as independent, "
        "so it is too small, and models that seem to differ may not."
    )
    return [Caution(text, [])]


def _test_set(ds: xr.Dataset) -> list[Caution]:
    count, found = sampling_of(ds).test_points, []
    if not count or "block_error" not in ds:
        return []
    noun, remedy = (
        ("points", "Raise test.size.") if "table_y" not in ds else ("rows", "More rows would help.")
    )
    noun = "groups" if "table_groups" in ds else noun
    if (
        "table_y" in ds
        and not sampling_of(ds).runs
        and sampling_of(ds).folds == 1
        and "table_is_test" not in ds
    ):
        remedy = "Set test.folds = 5, so that every row is tested."
    if count < (FEW_TEST_POINTS // 4 if noun == "groups" else FEW_TEST_POINTS):
        text = (
            f"There are only {count} test {noun}, so the standard errors are rough, "
            "and more often too small than too large."
        )
        found.append(Caution(f"{text} {remedy}", []))
    if has_large_group(sizes := block_weights(ds)):
        shares, is_weighted = sizes / sizes.sum(), "block_weight" in ds.coords
        holder = "A few rows hold" if is_weighted and noun == "rows" else "One group holds"
        text = (
            f"{holder} about {shares.max():.0%} of the {'weight' if is_weighted else 'test rows'}, and that "
            "much of every estimate. "
            f"The result rests on the equal of {1 / (shares @ shares):.2g} even groups, so its intervals are "
            "wide and rough."
        )
        found.append(Caution(text, []))
    if (mask := flags.dominated_by_test_points(ds)).any():
        text = (
            f"One or a few test {noun} dominate the error{_where(mask)}, so its standard error cannot be "
            "trusted. Look for an outlier, or for inputs far from all others."
        )
        found.append(Caution(text, name_cells(ds, mask)))
    return found


def _resampling(ds: xr.Dataset) -> list[Caution]:
    settings, table = settings_of(ds), table_of(ds)
    if table is None:
        return []
    sampling = settings.data.sources(settings.test, settings.seed, settings.loss, table)[0].sampling(0)
    pool = sampling.pool or 0
    largest, noun, found = int(ds["sample_size"].max()), "rows" if table.groups is None else "groups", []
    if sampling.resample == "bootstrap":
        distinct = pool * (1 - (1 - 1 / pool) ** largest)
        found.append(
            f"A bootstrap sample repeats {noun}: {largest} draws from {pool} give about {distinct:.0f} "
            f"distinct ones, so a double-descent peak sits near p = {distinct:.0f}, not at p = {largest}. "
            "A sample as large as its pool holds only about 63% of it."
        )
    elif sampling.resample == "subsample" and largest > pool / 4:
        found.append(
            "Subsamples near the size of the pool overlap, which understates variance: "
            f"at {largest} of {pool} {noun}, by up to {largest / pool:.0%}. "
            "That part is counted as bias. "
            'Set data.resample = "disjoint", which has no such bias.'
        )
    return [Caution(text, []) for text in found]
