"""One HTML file that makes no request: the answer, the warnings, charts, tables and provenance."""

import importlib.metadata
import json
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined

from biasvar.analysis import peaks
from biasvar.analysis.cells import spaced
from biasvar.analysis.standing import Standing, count_cases, standings
from biasvar.analysis.verdict import verdicts
from biasvar.report import descent, places, scores, tables, wording
from biasvar.report.advice import THRESHOLD, advice
from biasvar.report.cautions import cautions
from biasvar.report.flags import caveats
from biasvar.report.names import describe, model_name, part_names, plus_minus, training_size
from biasvar.report.page import grids, recipe, terms
from biasvar.report.setting import setting
from biasvar.settings.document import file_stem, to_toml
from biasvar.study.stored import settings_of, study_of

MOST_ANSWERS = 2000
OPEN_ANSWERS = 6
"""So many are shown at first. The others unfold."""

LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")


def render(ds: xr.Dataset) -> str:
    study, answers = study_of(ds), standings(ds, MOST_ANSWERS)
    curves, total = peaks.curves(ds)
    found = [curve for curve in curves if curve.has_peak]
    templates = Environment(
        loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.globals |= {
        "model_name": partial(model_name, ds),
        "condition": partial(_condition, ds),
        "address": partial(_address, ds),
        "score_name": partial(scores.name, ds),
        "plus_minus": plus_minus,
        "caveats": caveats,
        "advice": advice,
        "where": places.where,
        "wording": wording,
        "descent": descent,
    }
    return templates.get_template("page.html").render(
        name=study["name"],
        verdicts=verdicts(ds),
        several_models="candidate" in ds.dims,
        answers=answers,
        open_answers=[answers[place] for place in spaced(len(answers), OPEN_ANSWERS)],
        case_count=count_cases(ds),
        parts=part_names(ds),
        terms={
            "parts": terms.before_the_answer(ds),
            "settings": terms.of_the_settings(ds),
            "errors": terms.of_the_errors(ds, ties=any(answer.tied for answer in answers)),
        },
        threshold=THRESHOLD,
        peaks=found,
        smooth=[descent.name(curve) for curve in curves if not curve.has_peak],
        unseen_curves=total - len(curves),
        cautions=cautions(ds),
        setting=setting(ds),
        tables=list(tables.tables(ds)),
        data=grids.data(ds, found),
        library=_library(),
        study=to_toml(study),
        stem=file_stem(study["name"]),
        without_file=recipe.without_file(ds),
        files=recipe.files(study),
        script=recipe.script(study),
        digest=ds.attrs["digest"],
        format_version=ds.attrs["format_version"],
        provenance=json.loads(ds.attrs["provenance"]),
    )


def _library() -> dict[str, str]:
    """BokehJS, which starts with its own licence. Importing Bokeh itself would take a second."""
    bokeh = importlib.metadata.distribution("bokeh")
    files = (Path(str(bokeh.locate_file(f"bokeh/server/static/js/{name}"))) for name in LIBRARY)
    return {"version": bokeh.version, "script": "\n".join(file.read_text(encoding="utf-8") for file in files)}


def _condition(ds: xr.Dataset, standing: Standing) -> str:
    data = describe(ds, {dim: value for dim, value in standing.case.items() if dim != "sample_size"})
    return " and ".join(filter(None, [training_size(ds, standing.size), data]))


def _address(ds: xr.Dataset, subject: Standing | peaks.Curve) -> str:
    """The end of the page's address that shows this in the charts."""
    if isinstance(subject, peaks.Curve):
        view = subject.held | subject.at("peak") | {"-along": subject.along, "-model": subject.model}
    else:
        view = subject.case | subject.lowest
        if "candidate" in view:
            view |= _on_own_axes(ds, view.pop("candidate"))
    return "#" + urlencode({key: value for key, value in view.items() if value is not None})


def _on_own_axes(ds: xr.Dataset, candidate: str) -> dict[str, Any]:
    contender = next(own for own in settings_of(ds).contenders if candidate in own.candidates())
    lengths = [len(axis.values) for axis in contender.axes]
    places = np.unravel_index(contender.candidates().index(candidate), lengths)
    values = {axis.dim: axis.coordinate.tolist()[i] for axis, i in zip(contender.axes, places, strict=True)}
    return values | {"-model": contender.name}
