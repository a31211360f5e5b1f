"""One HTML file that needs no network: findings, warnings, an explorer, figures and provenance."""

import base64
import json
from typing import Any

import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined

from biasvar.analysis import findings
from biasvar.analysis.cautions import cautions
from biasvar.analysis.cells import loss_of
from biasvar.report import catalogue, explorer, figures, recipe
from biasvar.report.charts import Chart
from biasvar.settings.document import file_stem, to_toml
from biasvar.study.stored import study_of


def render(ds: xr.Dataset) -> str:
    study = study_of(ds)
    templates = Environment(
        loader=PackageLoader("biasvar.report"), autoescape=True, undefined=StrictUndefined
    )
    explored = explorer.thinned(ds)
    return templates.get_template("page.html").render(
        name=study["name"],
        setting=findings.setting(ds),
        headline=findings.headline(ds),
        coverage=findings.coverage(ds),
        has_population_errors="expected_error_se" in ds,
        explanation=loss_of(ds).words.explanation,
        bias=loss_of(ds).words.bias,
        has_truth="risk" in ds,
        descents=findings.descents(ds),
        cautions=cautions(ds),
        figures=[_figure(own, chart) for own, chart in catalogue.applicable(ds).values()],
        data=explorer.data(explored),
        thinned=explored.sizes != ds.sizes,
        study=to_toml(study),
        stem=file_stem(study["name"]),
        files=recipe.files(study),
        script=recipe.script(study),
        digest=ds.attrs["digest"],
        format_version=ds.attrs["format_version"],
        provenance=json.loads(ds.attrs["provenance"]),
    )


def _figure(ds: xr.Dataset, chart: Chart) -> dict[str, Any]:
    figure = figures.draw(ds, chart)
    png = base64.b64encode(figures.render(figure, "png")).decode()
    return {
        "title": chart.title,
        "caption": chart.caption,
        "png": png,
        "width": round(figure.get_figwidth() * 96),
    }
