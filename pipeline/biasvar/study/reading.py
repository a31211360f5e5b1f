"""The table that a study names, from its file or from the data frame that it holds."""

from pathlib import Path
from typing import Any

from biasvar.data import own_splits
from biasvar.data.table import Table
from biasvar.data.table_settings import FRAME
from biasvar.recorders.noise import column_of
from biasvar.settings.document import Document, assign
from biasvar.settings.section import SettingError
from biasvar.study.schema import Settings


def without_frames(document: Document) -> tuple[Document, dict[str, Any]]:
    """The study as its record has it, and the frames and folds that were in it by their keys."""
    frames = {}
    for section in ("data", "test"):
        own = document.get(section)
        if isinstance(own, dict) and not isinstance(own.get("table"), str | None):
            frames[section], document = own["table"], assign(document, f"{section}.table", FRAME)
        elif isinstance(own, dict) and own.get("table") not in (None, FRAME):
            raise SettingError(
                f"{section}.table", f"takes a data frame, from Python. For a path, use {section}.file."
            )
    if isinstance(test := document.get("test"), dict) and test.get("cv") is not None:
        frames["cv"], document = test["cv"], assign(document, "test.cv", own_splits.record(test["cv"]))
    return document, frames


def read(
    settings: Settings, folder: Path, frames: dict[str, Any], *, as_released: bool = False
) -> Table | None:
    table = settings.data.read_table(
        settings.test,
        settings.loss,
        folder,
        frames,
        seed=settings.seed,
        noise=column_of(getattr(settings.keep, "noise", None)),
        as_released=as_released,
    )
    if table is None or "loss" in settings.model_fields_set:
        return table
    from biasvar.data.tables.doubts import with_advice_on_loss

    return with_advice_on_loss(table, 'loss = "brier"')
