"""The charts that run along a dimension of the grid, and the values that they draw."""

from collections.abc import Iterable, Iterator
from typing import Any

import xarray as xr

from biasvar.analysis.cells import grid_dims, kept
from biasvar.report.dimensions import terms_by_name
from biasvar.report.intervals import ErrorBar, covers, error_bar
from biasvar.report.names import median_label, part_names
from biasvar.report.page.packing import packed
from biasvar.report.style import LOOKS, Look, distinct_look, look_of, source_looks

MOST_TERMS = 12

Series = dict[str, Any]


def _series(ds: xr.Dataset, name: str, look: Look, values: xr.DataArray, error: ErrorBar | None) -> Series:
    def flat(own: xr.DataArray, kind: str = "f8") -> Any:
        return packed(own.broadcast_like(ds["n_failed"]).transpose(*grid_dims(ds)).values, kind)

    found = {"name": name, **look._asdict(), "values": flat(values)}
    if error is None:
        return found
    kind = str(error.se.name).rpartition("_")[2]
    found |= {"errors": flat(error.se), "errorName": f"{name}_{kind}"}
    # A band needs few digits, and one from a SEM is even, which the script works out by itself.
    return found | (
        {} if kind == "sem" else {"below": flat(error.below, "f4"), "above": flat(error.above, "f4")}
    )


def _named(ds: xr.Dataset, names: Iterable[str]) -> list[Series]:
    present = [
        name for name in names if (name in ds and ds[name].notnull().any()) or name == "expected_error"
    ]
    return [_series(ds, name, look_of(ds, name), ds[name], error_bar(ds, name)) for name in present]


def parts(ds: xr.Dataset) -> list[Series]:
    """The expected error, and then what adds up to it."""
    return _named(ds, ["expected_error", *part_names(ds)])


def median(ds: xr.Dataset) -> Series | None:
    """The better guide where tails are heavy."""
    if not ds["heavy_tail"].any():
        return None
    label = f"noise + {median_label(ds)}" if "risk" in ds else median_label(ds)
    values = kept(ds).median("replicate", skipna=False) + (ds["noise"] if "risk" in ds else 0)
    return _series(ds, "median_error", Look(label, LOOKS["expected_error"].colour, ":"), values, None)


def theory(ds: xr.Dataset) -> Series | None:
    if "theory_bias2" not in ds:
        return None
    values = ds["theory_bias2"] + ds["theory_variance"] + ds["noise"]
    return _series(ds, "theory_error", Look("expected error in theory", "#009E73", ":"), values, None)


def further_charts(ds: xr.Dataset) -> list[dict[str, Any]]:
    return [chart for chart in _charts(ds) if chart["series"]]


def _charts(ds: xr.Dataset) -> Iterator[dict[str, Any]]:
    def chart(name: str, title: str, caption: str, series: list[Series], **options: Any) -> dict[str, Any]:
        names = [own["name"] for own in series if "errors" in own]
        cover = f" A band is a 95% interval. {covers(ds, names)}" if names else ""
        return {"name": name, "title": title, "caption": caption + cover, "series": series} | options

    yield chart(
        "train_test",
        "Training and test error",
        "The training error is measured on the points that a fit has seen, and the test error on new ones. "
        "A wide gap between them is overfitting.",
        _named(ds, ["test_error", "train_error"]),
    )
    if "error_rate" in ds and look_of(ds, "variance").label == "variance":
        caption = "The chance that the class with the highest probability is wrong."
        yield chart("error_rate", "Error rate", caption, _named(ds, ["error_rate"]))
    sources = ["variance_design", "variance_noise", "variance_inputs", "variance_data", "variance_labels"]
    if split := _named(ds, [*sources, "variance_seed"]):
        caption = "What the variance comes from. The parts add up to it."
        yield chart("variance_sources", "Sources of variance", caption, [*_named(ds, ["variance"]), *split])
    if "variance_anova" in ds:
        values, error = ds["variance_anova"], ErrorBar.even(ds["variance_anova_sem"])
        terms = [
            _series(ds, f"variance_anova[{name}]", look, values.sel(source=name), error.sel(source=name))
            for name, look in source_looks(values["source"].values.tolist()).items()
        ]
        caption = "What each source gives alone, and what sources give only together."
        yield chart("variance_anova", "Interactions", caption, [*_named(ds, ["variance"]), *terms])
    if "ensemble_limit" in ds:
        caption = "The error of one fit, and of the average of many fits that differ only in their seeds."
        yield chart(
            "ensemble", "Averaging over seeds", caption, _named(ds, ["expected_error", "ensemble_limit"])
        )
    yield chart(
        "degrees_of_freedom",
        "Degrees of freedom",
        "How closely a fit follows its own labels. For least squares it is the number of parameters.",
        _named(ds, ["degrees_of_freedom"]),
        linear=True,
    )
    if "integration_error" in ds:
        orders = [
            _series(ds, f"integration_error[{order:g}]", distinct_look(f"ν = {order:g}", i), own, None)
            for i, (order, own) in enumerate(
                (order, ds["integration_error"].sel(order=order)) for order in ds["order"].values.tolist()
            )
        ]
        caption = "The mean distance of a fit from the truth, to the power ν."
        yield chart("integration_errors", "Integration errors", caption, orders)
    if "coef_mean" in ds:
        caption = f"The mean weight of each of the model's first terms, up to {MOST_TERMS}."
        yield chart("coefficients", "Coefficients", caption, _coefficients(ds), linear=True)
        caption = "The mean length of the vector of coefficients. It grows where a fit swings."
        yield chart(
            "weight_norm", "Size of the coefficients", caption, _named(ds, ["weight_norm"]), wide=True
        )


def _coefficients(ds: xr.Dataset) -> list[Series]:
    means, sems = (terms_by_name(ds, name, MOST_TERMS) for name in ("coef_mean", "coef_sem"))
    return [
        _series(ds, f"coef[{name}]", distinct_look(name, i), mean, ErrorBar.even(sems[name]))
        for i, (name, mean) in enumerate(means.items())
    ]
