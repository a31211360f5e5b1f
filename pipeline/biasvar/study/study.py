"""The public face of a checked study."""

import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from biasvar.errors import InputError
from biasvar.recorders.kinds import Keep
from biasvar.recorders.scorers import read_scorers
from biasvar.settings import document
from biasvar.settings.document import Document
from biasvar.settings.section import naming, validate
from biasvar.study import reading, shares, vary
from biasvar.study.plan import Plan
from biasvar.study.schema import Settings, read_models


class Study:
    """A study that has passed every check.

    Parameters
    ----------
    source : path or dict
        A TOML file, or a dict of the same shape.
    overrides : dict, optional
        Values by dotted key, as `--set` gives them on the command line.

    Examples
    --------
    >>> study = {
    ...     "data": {
    ...         "target": "sin(2*pi*x)",
    ...         "inputs": {"kind": "grid", "low": 0, "high": 1},
    ...         "noise": {"kind": "gaussian", "sd": 0.3},
    ...     },
    ...     "grid": {"degree": [1, 3, 9], "sample_size": 20, "replicates": 100},
    ... }
    >>> biasvar.Study(study, overrides={"grid.lam": [0, 1]})
    <biasvar.Study 'study': 6 cells>
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | Mapping[str, Any],
        *,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        given, origin, folder = _opened(source)
        with naming(origin):
            for key, value in (overrides or {}).items():
                given = document.assign(given, key, document.plain(value, f".{key}"))
            given, frames = reading.without_frames(given)
            read = partial(reading.read, _first(given), folder, frames)
            table = read()
        self._plan = replace(Plan.of(given, origin, table), read_as_released=partial(read, as_released=True))

    @property
    def name(self) -> str:
        return self._plan.settings.name

    def to_dict(self) -> dict[str, Any]:
        """The complete study, with defaults filled in and axes written out. Python objects appear by name."""
        return copy.deepcopy(self._plan.document)

    def __repr__(self) -> str:
        return f"<biasvar.Study {self.name!r}: {self._plan.cells:,} cells>"


def _first(study: Document) -> Settings:
    """Its settings before a table is read, which shares of a pool need."""
    return vary.first(document.assign(study, shares.KEY, 1) if shares.has_shares(study) else study)


def _opened(source: Any) -> tuple[Document, str, Path]:
    """The study as it was written, its name in messages, and the folder that its files are relative to."""
    if isinstance(source, Mapping):
        return {"name": "study"} | document.plain(source), "the study", Path()
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A study is a path, a dict or a biasvar.Study, not {type(source).__name__}.")
    path = Path(source).expanduser()
    return document.read(path), str(path), path.parent


StudyLike = Study | str | os.PathLike[str] | Mapping[str, Any]


def plan_of(study: StudyLike) -> Plan:
    return (study if isinstance(study, Study) else Study(study))._plan


def model_tables(model: Any, axes: Any = None, stages: str | None = None) -> Document:
    """The part of a study for the `model` of `decompose`: an estimator, or a dict that names several
    models."""
    if not isinstance(model, Mapping):
        table = {"estimator": model, "axes": {} if axes is None else axes}
        return dict(document.plain({"model": table | ({} if stages is None else {"stages": stages})}))
    if axes is not None or stages is not None:
        name, example = "stages" if axes is None else "axes", '{"knn": {"estimator": ..., "axes": {...}}}'
        raise InputError(f"{name} belongs to a single model. Give each model its own, as in {example}.")
    return dict(document.plain({"models": model}))


def objects_of(study: Any) -> Document | None:
    """The dump of a study, or of just its models, for the Python objects in it. No table is read."""
    if study is None:
        return None
    if isinstance(study, Study):
        return study._plan.settings.model_dump()
    if isinstance(study, str | os.PathLike) or (isinstance(study, Mapping) and "data" in study):
        given, origin, _ = _opened(study)
        with naming(origin):
            return _first(reading.without_frames(given)[0]).model_dump()
    whole = isinstance(study, Mapping) and set(study) - {"scoring", "keep"} in ({"model"}, {"models"})
    given = document.plain(study) if whole else model_tables(study)
    with naming("the study"):
        models = read_models(given, table=True)
        scorers = read_scorers(given.get("scoring", {}))
        found = {"keep": validate(Keep, given.get("keep", {})).model_dump()}
    found["scoring"] = {
        name: own if isinstance(own, str) else own.model_dump() for name, own in scorers.items()
    }
    if "model" in models:
        return found | {"model": models["model"].model_dump()}
    return found | {"models": {name: model.model_dump() for name, model in models["models"].items()}}
