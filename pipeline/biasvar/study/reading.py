"""The table that a study names, from its file or from the data frame that it holds."""

from pathlib import Path
from typing import Any

from biasvar.data.table import Table
from biasvar.data.table_settings import FRAME, TableData, TableTest
from biasvar.settings.document import Document, assign
from biasvar.settings.section import SettingError
from biasvar.study.schema import Settings


def without_frames(document: Document) -> tuple[Document, dict[str, Any]]:
    """The study as its record has it, and the frames that were in it by their keys."""
    frames = {}
    for section in ("data", "test"):
        own = document.get(section)
        if isinstance(own, dict) and not isinstance(own.get("table"), str | None):
            frames[section], document = own["table"], assign(document, f"{section}.table", FRAME)
        elif isinstance(own, dict) and own.get("table") not in (None, FRAME):
            raise SettingError(
                f"{section}.table", f"takes a data frame, from Python. For a path, use {section}.file."
            )
    return document, frames


def read(
    settings: Settings, folder: Path, frames: dict[str, Any], *, counter_is_input: bool = False
) -> Table | None:
    data, test = settings.data, settings.test
    if not (isinstance(data, TableData) and isinstance(test, TableTest)):
        return None
    from biasvar.data.tables import Reading, read_table
    from biasvar.data.tables.doubts import with_advice_on_loss

    def source(section: str, own: TableData | TableTest) -> Any:
        if own.table and section not in frames:
            raise SettingError(
                f"{section}.table", "stands for a data frame. From Python, put that frame there."
            )
        return frames.get(section) if own.file is None else folder / own.file

    options = data.model_dump(exclude={"file", "table", "resample", "row_order"})
    reading = Reading(
        **options,
        test_where=test.where,
        counter_is_input=counter_is_input,
        spelling="key",
        will_split=True,
        labels=settings.answer != "number",
    )
    table = read_table(source("data", data), reading, source("test", test))
    return table if "loss" in settings.model_fields_set else with_advice_on_loss(table, 'loss = "brier"')
