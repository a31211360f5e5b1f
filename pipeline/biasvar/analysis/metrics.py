"""A score in the place of the expected error, so that whatever compares errors can compare scores."""

import xarray as xr

from biasvar.analysis.cells import Estimate, estimate_of, loss_name
from biasvar.errors import InputError
from biasvar.settings.section import suggest

LOSS = "expected_error"
"""As a `metric`, it asks for the loss in a result that has scores."""


def metrics_of(ds: xr.Dataset) -> list[str]:
    """The first decides which model is best."""
    return [str(name) for name in ds["metric"].values.reshape(-1)] if "score" in ds else []


def chosen(ds: xr.Dataset, metric: str | None) -> str | None:
    """The score that is meant, or None for the loss."""
    names = metrics_of(ds)
    if metric not in (None, LOSS, *names):
        raise InputError(
            f"This result has no score {metric!r}. "
            + (suggest(metric, [*names, LOSS]) if names else "Give scoring to get one.")
        )
    return None if metric == LOSS else metric or next(iter(names), None)


def of_metric(ds: xr.Dataset, metric: str) -> xr.Dataset:
    return ds.sel(metric=metric) if "metric" in ds.dims else ds


def is_error(ds: xr.Dataset, metric: str) -> bool:
    return bool(of_metric(ds, metric)["metric_sign"] < 0)


def as_error(ds: xr.Dataset, metric: str | None = None) -> xr.Dataset:
    """With the score's error, or else its distance below 1, under the names of the expected error."""
    if (metric := chosen(ds, metric)) is None:
        return ds
    own, top = of_metric(ds, metric).drop_vars(["metric", "metric_sign"]), 0 if is_error(ds, metric) else 1
    flipped = {
        "expected_error": "score",
        "expected_error_low": "score_high",
        "expected_error_high": "score_low",
        "block_error": "block_score",
        "block_constant_error": "block_constant_score",
        f"replicate_{loss_name(ds)}": "replicate_score",
    }
    found = {name: top - own[source] for name, source in flipped.items()}
    found |= {f"expected_error{end}": own[f"score{end}"] for end in ("_sem", "_se")}
    found["heavy_tail"] = own["heavy_tail"] & (top == 0)
    scores = [name for name in own if str(name).endswith("score") or str(name).startswith("score")]
    # What counts as rounding is otherwise measured against the labels.
    return own.drop_vars(scores).assign(found).assign_attrs(label_mean_square=0, label_variance=1e-6)


def for_people(cell: xr.Dataset, metric: str) -> Estimate:
    """An error is positive."""
    value, se, low, high = estimate_of(of_metric(cell, metric), "score")
    return Estimate(-value, se, -high, -low) if is_error(cell, metric) else Estimate(value, se, low, high)
