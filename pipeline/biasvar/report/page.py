"""One HTML file that needs no network: findings, warnings, an explorer, figures and provenance."""

import base64
import json
from typing import Any

import numpy as np
import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined

from biasvar.analysis import best, findings
from biasvar.analysis.cautions import cautions
from biasvar.analysis.cells import bias_name, grid_dims, kept, loss_name, number
from biasvar.report import charts, figures
from biasvar.report.panel import axis_label
from biasvar.report.style import LOOKS
from biasvar.settings.document import Document, file_stem, to_toml
from biasvar.settings.objects import has_objects
from biasvar.study.stored import study_of

MOST_CELLS = 100_000
"""The explorer holds every cell of the grid. A larger grid is thinned."""
MOST_TERMS = 30


def render(ds: xr.Dataset) -> str:
    study = study_of(ds)
    templates = Environment(
        loader=PackageLoader("biasvar.report"), autoescape=True, undefined=StrictUndefined
    )
    explored = _thinned(ds)
    return templates.get_template("page.html").render(
        name=study["name"],
        setting=findings.setting(ds),
        headline=findings.headline(ds),
        descents=findings.descents(ds),
        cautions=cautions(ds),
        figures=[_figure(ds, chart) for chart in charts.applicable(ds).values()],
        data=_explorer(explored),
        thinned=explored.sizes != ds.sizes,
        study=to_toml(study),
        stem=file_stem(study["name"]),
        needs=_needs(study),
        digest=ds.attrs["digest"],
        format_version=ds.attrs["format_version"],
        provenance=json.loads(ds.attrs["provenance"]),
    )


def _needs(study: Document) -> str:
    if has_objects(study):
        return (
            "This study contains Python objects, shown above by name. Put them back, "
            "and call biasvar.run(study)."
        )
    return (
        f"It needs the table {study['data']['file']}, relative to the study file."
        if "file" in study["data"]
        else ""
    )


def _figure(ds: xr.Dataset, chart: charts.Chart) -> dict[str, Any]:
    figure = figures.draw(ds, chart)
    png = base64.b64encode(figures.render(figure, "png")).decode()
    return {
        "title": chart.title,
        "caption": chart.caption,
        "png": png,
        "width": round(figure.get_figwidth() * 96),
    }


def _thinned(ds: xr.Dataset) -> xr.Dataset:
    while ds["variance"].size > MOST_CELLS:
        ds = ds.isel({max(grid_dims(ds), key=lambda dim: ds.sizes[dim]): slice(None, None, 2)})
    return ds


def _numbers(values: Any) -> list[float | None]:
    """Flat and to five digits. JSON has no NaN."""
    return [float(f"{value:.5g}") if np.isfinite(value) else None for value in np.ravel(values).astype(float)]


def _explorer(ds: xr.Dataset) -> dict[str, Any]:
    dims, winner = grid_dims(ds), best(ds.isel(sample_size=[0]), over=grid_dims(ds))
    names = [
        n
        for n in ("expected_error", bias_name(ds), "variance", "noise", "train_error", "test_error")
        if n in ds
    ]
    coefficients = None
    if "coef_mean" in ds:
        coef = ds["coef_mean"].dropna("term", how="all")
        shown = coef.isel(term=slice(max(2, min(MOST_TERMS, 10 * MOST_CELLS // ds["variance"].size))))
        coefficients = {
            "terms": shown["term_name"].values.tolist(),
            "total": coef.sizes["term"],
            "values": _numbers(shown),
        }
    return {
        "along": dims.index(charts.main_dim(ds) or "degree"),
        "dims": [
            {
                "name": dim,
                "label": axis_label(ds, dim),
                "values": ds[dim].values.tolist(),
                "texts": _distinct_texts(ds[dim].values),
                "start": ds[dim].values.tolist().index(winner[dim].item()),
            }
            for dim in dims
        ],
        "series": [
            {
                "name": name,
                **LOOKS[name]._asdict(),
                "mean": _numbers(ds[name]),
                "sem": _numbers(ds.get(f"{name}_sem", 0 * ds[name])),
            }
            for name in names
        ],
        "median": {
            "label": f"median {LOOKS[loss_name(ds)].label}",
            "values": _numbers(kept(ds).median("replicate", skipna=False)),
        },
        "heavy": _numbers(ds["heavy_tail"]),
        "inaccurate": _numbers(ds["n_inaccurate"]),
        "coefficients": coefficients,
    }


def _distinct_texts(values: Any) -> list[str]:
    texts = [number(value) for value in values]
    return texts if len(set(texts)) == len(texts) else [f"{value:.12g}" for value in values]
