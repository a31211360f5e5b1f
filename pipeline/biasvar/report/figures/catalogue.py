"""The figures of a result, under names that are safe for files. One chart may give several."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import xarray as xr

from biasvar.analysis.cells import model_dims
from biasvar.analysis.models import each_model
from biasvar.analysis.peaks import crossing
from biasvar.report.dimensions import RATIO, across_dim, main_dim, path_dim, ratio_dim, swept
from biasvar.report.figures import boundaries, charts, sources
from biasvar.report.figures.charts import Chart
from biasvar.report.refit import without_objects
from biasvar.report.topics import LONGEST_STEM, Topic, offered
from biasvar.settings.document import file_stem


class Drawing(NamedTuple):
    ds: xr.Dataset
    """The part of the result that the chart is of."""
    chart: Chart


Named = Iterator[tuple[str, Drawing]]


def applicable(ds: xr.Dataset) -> dict[str, Drawing]:
    found: dict[str, Drawing] = {}
    for topic in offered(ds):
        for name, drawing in _SEVERAL.get(topic.kind, _one)(ds, topic):
            found[_unused(file_stem(name), found)] = drawing
    return found


def _unused(name: str, taken: dict[str, Drawing]) -> str:
    """Two models' names may give one stem, and some file systems cannot tell upper from lower case."""
    folded, unused, count = {own.casefold() for own in taken}, name, 1
    while unused.casefold() in folded:
        count += 1
        unused = f"{name}-{count}"
    return unused


def _one(ds: xr.Dataset, topic: Topic) -> Named:
    along = main_dim(ds)
    own: dict[str, Callable[[], Chart]] = {
        "score": lambda: charts.score(ds, topic.subject),
        "models": lambda: charts.models(ds),
        "learning_curves": lambda: charts.learning_curves(ds),
        "train_test": lambda: charts.train_test(along),
        "stacked": lambda: charts.stacked(along),
        "pointwise": lambda: charts.POINTWISE,
        "segments": lambda: charts.segments(ds),
        "rows": lambda: charts.rows(ds),
        "statistic": lambda: charts.statistic(topic.subject, along),
        "variance_sources": lambda: charts.variance_sources(ds, along),
        "ensemble": lambda: charts.ensemble(sources.MEMBERS),
        "coefficient_paths": lambda: charts.coefficient_paths(path_dim(ds)),
        "weight_norm": lambda: charts.weight_norm(along),
        "convergence": lambda: charts.CONVERGENCE,
        "coefficient_convergence": lambda: charts.COEFFICIENT_CONVERGENCE,
    }
    if topic.kind in own:
        yield topic.name, Drawing(ds, own[topic.kind]())
    else:
        yield (
            topic.name,
            Drawing(ds, charts.curves_of(topic, along) if topic.curves else charts.bars_of(ds, topic)),
        )


def _stem(model: str | None) -> str:
    return f"_{file_stem(model)[:LONGEST_STEM]}" if model else ""


def _decompositions(ds: xr.Dataset, topic: Topic) -> Named:
    for dim in sorted(swept(ds), key=lambda dim: dim != main_dim(ds)):
        yield f"{topic.name}_{dim}", Drawing(ds, charts.decomposition(dim))
    if not swept(ds):
        yield topic.name, Drawing(ds, charts.decomposition(""))
    for name, own in each_model(ds).items():
        for dim in model_dims(own):
            if name and dim in swept(own):
                yield f"{topic.name}{_stem(name)}_{dim}", Drawing(own, charts.decomposition(dim))


def _descents(ds: xr.Dataset, topic: Topic) -> Named:
    for name, own in each_model(ds).items():
        if through := crossing(own):
            yield topic.name + _stem(name), Drawing(own, charts.double_descent(through))
            if name is None and ratio_dim(own):
                yield "p_over_m", Drawing(own, charts.on_own_axis(own, charts.decomposition(RATIO)))


def _heat_maps(ds: xr.Dataset, topic: Topic) -> Named:
    across = across_dim(ds, "sample_size")
    if across != "candidate" and across in model_dims(ds) and across in swept(ds):
        for dim in ("sample_size", *model_dims(ds)):
            if dim != across and dim in swept(ds):
                yield f"{topic.name}_{dim}", Drawing(ds, charts.heat_map(dim, across))


def _refitted(ds: xr.Dataset, topic: Topic) -> Named:
    """Single fits are computed again from the study, which cannot be done without its Python objects."""
    chart = {"boundaries": charts.decision_boundaries, "fits": charts.fits, "spread": charts.spread}[
        topic.kind
    ]
    plain = without_objects(ds)
    if plain is not None and (boundaries.applies(ds) if topic.kind == "boundaries" else "x" in ds.dims):
        yield topic.name, Drawing(plain, chart(None))


_SEVERAL: dict[str, Callable[[xr.Dataset, Topic], Named]] = {
    "decomposition": _decompositions,
    "double_descent": _descents,
    "heatmap": _heat_maps,
} | dict.fromkeys(("boundaries", "fits", "spread"), _refitted)
