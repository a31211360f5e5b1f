"""Settings that only the table can settle. The study's record holds them as they were settled."""

import numpy as np

from biasvar.data.table import Table
from biasvar.models.reference import obstacle as obstacle_to_reference
from biasvar.recorders.noise import BOUND, OWN_MODELS
from biasvar.settings.document import Document, assign
from biasvar.settings.section import SettingError
from biasvar.study import vary
from biasvar.study.schema import Settings
from biasvar.study.shares import with_counts


def resolved(study: Document, table: Table | None) -> Document:
    study = with_counts(study, table)
    if isinstance(study.get("grid"), dict):
        study = study | {"grid": {key: value for key, value in study["grid"].items() if key != "rows_at"}}
    if not (isinstance(keep := study.get("keep"), dict) and keep.keys() & {"rows", "noise"}):
        return study
    settings = vary.first(study)
    wanted = settings.keep.model_dump()
    if (
        table
        and (wanted.get("rows") or "noise" in wanted)
        and any(not key.startswith("model.") for key in study.get("vary", ()))
    ):
        raise SettingError(
            "keep", "takes rows and noise only where [vary] holds settings of the model alone."
        )
    if wanted.get("rows"):
        study = assign(study, "grid.rows_at", _largest_with_split(settings, table))
    if table and wanted.get("noise") == BOUND and obstacle(settings, table):
        study = assign(study, "keep.noise", OWN_MODELS)
    return study


def obstacle(settings: Settings, table: Table) -> str | None:
    """To the built-in reference model."""
    return obstacle_to_reference(
        table, len(np.unique(table.y) if settings.loss.of_classes else table.outputs)
    )


def _largest_with_split(settings: Settings, table: Table | None) -> int:
    sizes = settings.grid.sample_size
    if not settings.data.paired:
        return sizes[-1]
    source = settings.data.sources(settings.test, settings.seed, settings.loss, table)[0]
    source = source.with_shares(settings.grid.shares, rounds_up=settings.grid.economize)
    return max((size for size in sizes if not source.overlaps(size)), default=sizes[-1])
