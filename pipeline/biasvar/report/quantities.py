"""What the curves of each chart are, on the page and in a figure alike."""

from typing import NamedTuple

import xarray as xr

from biasvar.analysis.cells import kept
from biasvar.analysis.metrics import is_error, of_metric
from biasvar.report import scores
from biasvar.report.dimensions import terms_by_name
from biasvar.report.intervals import ErrorBar, error_bar
from biasvar.report.names import from_the_foot, median_label, part_names
from biasvar.report.style import ALONE, ERROR, GREY, LOOKS, Look, distinct_look, look_of, source_looks

MOST_TERMS = 12


class Quantity(NamedTuple):
    look: Look
    values: xr.DataArray
    error: ErrorBar | None
    name: str = ""
    """In the store, with its place along a further dimension in brackets."""

    @property
    def variable(self) -> str:
        return self.name.partition("[")[0]


def named(ds: xr.Dataset, *names: str) -> list[Quantity]:
    """Those of these variables that the result holds."""
    return [Quantity(look_of(ds, name), ds[name], error_bar(ds, name), name) for name in names if name in ds]


def parts(ds: xr.Dataset) -> list[Quantity]:
    """The expected error, and then what adds up to it."""
    return named(ds, "expected_error", *part_names(ds))


def stacked_parts(ds: xr.Dataset) -> list[Quantity]:
    return named(ds, *from_the_foot(ds))


def median(ds: xr.Dataset) -> Quantity | None:
    """The better guide where tails are heavy."""
    if not ds["heavy_tail"].any():
        return None
    label = median_label(ds, "error") if "risk" in ds else median_label(ds)
    values = kept(ds).median("replicate", skipna=False) + (ds["noise"] if "risk" in ds else 0)
    return Quantity(Look(label, ERROR, ":"), values, None, "median_error")


def is_asymptotic(ds: xr.Dataset) -> bool:
    """Whether some of the closed form holds only in the limit of many points and parameters."""
    return "theory_bias2" in ds and ds["theory_bias2"].attrs.get("accuracy", "exact") != "exact"


def theory(ds: xr.Dataset) -> Quantity | None:
    if "theory_bias2" not in ds:
        return None
    values = ds["theory_bias2"] + ds["theory_variance"] + ds["noise"]
    return Quantity(Look("expected error by formula", ERROR, "--"), values, None, "theory_error")


def sources(ds: xr.Dataset) -> list[Quantity]:
    kinds = ("inputs", "data", "labels", "seed") if "variance_seed" in ds else ("design", "noise")
    return named(ds, "variance", *(f"variance_{kind}" for kind in kinds))


def interactions(ds: xr.Dataset) -> list[Quantity]:
    values, error = ds["variance_anova"], ErrorBar.even(ds["variance_anova_sem"])
    return named(ds, "variance") + [
        Quantity(look, values.sel(source=name), error.sel(source=name), f"variance_anova[{name}]")
        for name, look in source_looks(values["source"].values.tolist()).items()
    ]


def freedom(ds: xr.Dataset) -> list[Quantity]:
    found = named(ds, "degrees_of_freedom")
    if "n_params" in ds.coords and ds["n_params"].notnull().any():
        counts = ds["n_params"].broadcast_like(found[0].values)
        found.append(Quantity(Look("number of parameters", GREY, ":"), counts, None, "n_params"))
    return found


def orders(ds: xr.Dataset) -> list[Quantity]:
    errors = ds["integration_error"]
    return [
        Quantity(
            distinct_look(f"ν = {order:g}", i), errors.sel(order=order), None, f"integration_error[{order:g}]"
        )
        for i, order in enumerate(errors["order"].values.tolist())
    ]


def coefficients(ds: xr.Dataset) -> list[Quantity]:
    means, sems = (terms_by_name(ds, name, MOST_TERMS) for name in ("coef_mean", "coef_sem"))
    return [
        Quantity(distinct_look(name, i), mean, ErrorBar.even(sems[name]), f"coef[{name}]")
        for i, (name, mean) in enumerate(means.items())
    ]


def statistic(ds: xr.Dataset, name: str) -> list[Quantity]:
    own = ds.sel(statistic_name=name)
    error = ErrorBar.even(own["statistic_sem"])
    return [Quantity(LOOKS["statistic"], own["statistic"], error, f"statistic[{name}]")]


def score(ds: xr.Dataset, metric: str) -> list[Quantity]:
    """An error is positive."""
    own, error = of_metric(ds, metric)["score"], error_bar(of_metric(ds, metric), "score")
    if error and is_error(ds, metric):
        own, error = -own, ErrorBar(error.se, error.above, error.below)
    return [Quantity(Look(scores.name(ds, metric), ALONE), own, error, f"score[{scores.name(ds, metric)}]")]
