"""One HTML file that makes no request: the answer, the warnings, charts, tables and provenance."""

import importlib.metadata
import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np
import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined

from biasvar.analysis import peaks
from biasvar.analysis.cells import Cell, rounding, spaced
from biasvar.analysis.standing import Standing, count_cases, standings
from biasvar.analysis.verdict import verdicts
from biasvar.report import descent, places, scores, subject, tables, wording
from biasvar.report.advice import THRESHOLD, advice, next_steps
from biasvar.report.cautions import cautions
from biasvar.report.flags import caveats
from biasvar.report.names import describe, model_name, part_names, plus_minus, training_size
from biasvar.report.page import fixed, grids, recipe, sharing, terms
from biasvar.report.setting import setting
from biasvar.settings.document import file_stem, to_toml
from biasvar.study.stored import settings_of, study_of

MOST_ANSWERS = 2000
OPEN_ANSWERS = 6
"""So many are shown at first. The others unfold."""

LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")


class Page(NamedTuple):
    html: str
    rows: str
    """Says which rows of the user's table it holds. Empty if it holds none."""


def render(ds: xr.Dataset, *, title: str | None = None, rows: bool = True) -> Page:
    study, answers, judged = study_of(ds), standings(ds, MOST_ANSWERS), verdicts(ds)
    lead, provenance = judged[-1], json.loads(ds.attrs["provenance"])
    open_answers = [answers[place] for place in spaced(len(answers), OPEN_ANSWERS)]
    curves, total = peaks.curves(ds)
    found = [curve for curve in curves if curve.has_peak]
    headline = _cell(ds, replace(lead.standing, case=lead.setting | lead.standing.case))
    linked = [_cell(ds, own) for own in (*found, *reversed(open_answers))]
    data = grids.data(ds, headline, linked, found, with_fits=rows or "table_y" not in ds)
    data |= {"fixed": fixed.data(lead), "stem": file_stem(study["name"]), "isTable": "table_y" in ds}
    templates = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=sharing.without_paths(study),
    )
    templates.globals |= {
        "model_name": partial(model_name, ds),
        "condition": partial(_condition, ds),
        "address": partial(_address, ds, data),
        "score_name": partial(scores.name, ds),
        "training_size": partial(training_size, ds),
        "plus_minus": plus_minus,
        "caveats": caveats,
        "advice": advice,
        "next_steps": next_steps,
        "where": partial(places.where, names_rows=rows),
        "wording": wording,
        "descent": descent,
    }
    html = templates.get_template("page.html").render(
        title=title or subject.title(ds),
        subject=subject.subject(ds),
        description=study.get("description"),
        verdicts=judged,
        lead=lead,
        answers=answers,
        open_answers=open_answers,
        case_count=count_cases(ds),
        parts=part_names(ds),
        terms={
            "parts": terms.before_the_answer(ds),
            "settings": terms.of_the_settings(ds),
            "errors": terms.of_the_errors(ds, ties=any(answer.tied for answer in answers)),
        },
        has_negative=any((ds[name] < -rounding(ds)).any() for name in part_names(ds)),
        threshold=THRESHOLD,
        peaks=found,
        smooth=[descent.name(curve) for curve in curves if not curve.has_peak],
        unseen_curves=total - len(curves),
        cautions=[own if rows else sharing.without_cells(own) for own in cautions(ds)],
        setting=setting(ds),
        tables=list(tables.tables(ds)),
        data=data,
        library=_library(),
        study=to_toml(study),
        without_file=recipe.without_file(ds),
        files=recipe.files(study),
        script=recipe.script(study),
        packages=recipe.packages(provenance),
        digest=ds.attrs["digest"],
        format_version=ds.attrs["format_version"],
        provenance=provenance,
    )
    return Page(html, sharing.rows_in(data, lead) if rows else "")


def _library() -> dict[str, str]:
    """BokehJS, which starts with its own licence. Importing Bokeh itself would take a second."""
    bokeh = importlib.metadata.distribution("bokeh")
    files = (Path(str(bokeh.locate_file(f"bokeh/server/static/js/{name}"))) for name in LIBRARY)
    return {"version": bokeh.version, "script": "\n".join(file.read_text(encoding="utf-8") for file in files)}


def _condition(ds: xr.Dataset, standing: Standing) -> str:
    data = describe(ds, {dim: value for dim, value in standing.case.items() if dim != "sample_size"})
    return " and ".join(filter(None, [training_size(ds, standing.size), data]))


def _cell(ds: xr.Dataset, own: Standing | peaks.Curve) -> Cell:
    """On its model's own axes."""
    if isinstance(own, peaks.Curve):
        return own.held | own.at("peak") | {"-along": own.along, grids.MODEL: own.model}
    cell = own.case | own.lowest
    if "candidate" in ds.dims:
        cell |= _on_own_axes(ds, cell.pop("candidate", ds["candidate"].values[0]))
    return cell


def _address(ds: xr.Dataset, data: grids.Json, own: Standing | peaks.Curve) -> str:
    """The end of the page's address that shows this in the charts. Empty if they have no room for it."""
    cell = _cell(ds, own)
    query = urlencode({key: value for key, value in cell.items() if value is not None})
    return f"#{query}" * grids.holds(data, cell)


def _on_own_axes(ds: xr.Dataset, candidate: str) -> dict[str, Any]:
    contender = next(own for own in settings_of(ds).contenders if candidate in own.candidates())
    lengths = [len(axis.values) for axis in contender.axes]
    places = np.unravel_index(contender.candidates().index(candidate), lengths)
    values = {axis.dim: axis.coordinate.tolist()[i] for axis, i in zip(contender.axes, places, strict=True)}
    return values | {grids.MODEL: contender.name}
