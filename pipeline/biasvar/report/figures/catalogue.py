"""Which charts apply to a result, under names that are safe for files."""

from collections.abc import Iterator
from typing import NamedTuple

import xarray as xr

from biasvar.analysis.by_row import rows_size
from biasvar.analysis.cells import independent, model_dims, statistics_of
from biasvar.analysis.metrics import metrics_of
from biasvar.analysis.models import each_model
from biasvar.analysis.peaks import crossing
from biasvar.report.dimensions import RATIO, across_dim, main_dim, path_dim, ratio_dim, swept
from biasvar.report.figures import boundaries, charts, sources
from biasvar.report.figures.charts import Chart
from biasvar.report.refit import without_objects
from biasvar.settings.document import file_stem

LONGEST_MODEL_STEM = 24


class Drawing(NamedTuple):
    ds: xr.Dataset
    """The part of the result that the chart is of."""
    chart: Chart


Named = Iterator[tuple[str, Drawing]]


def applicable(ds: xr.Dataset) -> dict[str, Drawing]:
    found: dict[str, Drawing] = {}
    for group in (_comparisons, _decompositions, _of_each_model, _errors, _curves, _places, _optional):
        for name, drawing in group(ds):
            found[_unused(file_stem(name), found)] = drawing
    return found


def _unused(name: str, taken: dict[str, Drawing]) -> str:
    """Two models' names may give one stem, and some file systems cannot tell upper from lower case."""
    folded, unused, count = {own.casefold() for own in taken}, name, 1
    while unused.casefold() in folded:
        count += 1
        unused = f"{name}-{count}"
    return unused


def _comparisons(ds: xr.Dataset) -> Named:
    for metric in metrics_of(ds):
        yield f"score_{file_stem(metric)[:LONGEST_MODEL_STEM]}", Drawing(ds, charts.score(ds, metric))
    if "candidate" in ds.dims:
        yield "models", Drawing(ds, charts.models(ds))
        if "sample_size" in swept(ds):
            yield "learning_curves", Drawing(ds, charts.learning_curves(ds))


def _decompositions(ds: xr.Dataset) -> Named:
    for dim in sorted(swept(ds), key=lambda dim: dim != main_dim(ds)):
        yield f"decomposition_{dim}", Drawing(ds, charts.decomposition(ds, dim))
    if not swept(ds):
        yield "decomposition", Drawing(ds, charts.decomposition(ds, ""))


def _of_each_model(ds: xr.Dataset) -> Named:
    for name, own in each_model(ds).items():
        if name is None:
            continue
        stem = file_stem(name)[:LONGEST_MODEL_STEM]
        for dim in model_dims(own):
            if dim in swept(own):
                chart = charts.decomposition(own, dim)
                yield f"decomposition_{stem}_{dim}", Drawing(own, chart)
        if through := crossing(own):
            yield f"double_descent_{stem}", Drawing(own, charts.double_descent(through))


def _errors(ds: xr.Dataset) -> Named:
    if "candidate" not in ds.dims and (through := crossing(ds)):
        yield "double_descent", Drawing(ds, charts.double_descent(through))
        if ratio_dim(ds):
            yield "p_over_m", Drawing(ds, charts.on_own_axis(ds, charts.decomposition(ds, RATIO)))
    if "train_error" in ds and (along := main_dim(ds)):
        yield "train_test", Drawing(ds, charts.train_test(along))
    across = across_dim(ds, "sample_size")
    if across != "candidate" and across in model_dims(ds) and across in swept(ds):
        for dim in ("sample_size", *model_dims(ds)):
            if dim != across and dim in swept(ds):
                yield f"heatmap_{dim}", Drawing(ds, charts.heat_map(dim, across))


def _curves(ds: xr.Dataset) -> Named:
    # Single fits are computed again from the study, which cannot be done without its Python objects.
    plain = without_objects(ds)
    if plain is not None and boundaries.applies(ds):
        yield "boundaries", Drawing(plain, charts.decision_boundaries(None))
    if "x" not in ds.dims:
        return
    if plain is not None:
        yield "fits", Drawing(plain, charts.fits(None))
        yield "spread", Drawing(plain, charts.spread(None))
    yield "pointwise", Drawing(ds, charts.POINTWISE)


def _places(ds: xr.Dataset) -> Named:
    if "row_error" in ds and "sample_size" in ds.dims and rows_size(ds) in ds["sample_size"]:
        yield "segments", Drawing(ds, charts.segments(ds))
        yield "rows", Drawing(ds, charts.rows(ds))


def _optional(ds: xr.Dataset) -> Named:
    along = main_dim(ds)
    for name in statistics_of(ds):
        yield f"statistic_{file_stem(name)[:LONGEST_MODEL_STEM]}", Drawing(ds, charts.statistic(name, along))
    wanted = {
        "variance_sources": charts.variance_sources(ds, along),
        "variance_anova": charts.variance_anova(along),
        "ensemble": charts.ensemble(sources.MEMBERS),
        "degrees_of_freedom": charts.degrees_of_freedom(along),
        "integration_errors": charts.integration_errors(along),
    }
    if along:
        wanted["coefficient_paths"] = charts.coefficient_paths(path_dim(ds))
        wanted["weight_norm"] = charts.weight_norm(along)
    if independent(ds).sizes["replicate"] >= 8:
        wanted |= {
            "convergence": charts.CONVERGENCE,
            "coefficient_convergence": charts.COEFFICIENT_CONVERGENCE,
        }
    for name, chart in wanted.items():
        if not chart.needs or chart.needs in ds:
            yield name, Drawing(ds, chart)
