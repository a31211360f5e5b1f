"""The public face of a checked study."""

import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from biasvar.errors import InputError
from biasvar.settings import document
from biasvar.settings.section import naming
from biasvar.study import reading, vary
from biasvar.study.plan import Plan


class Study:
    """A study that has passed every check, from a TOML file or a dict of the same shape.

    `overrides` maps dotted keys to values, as `--set` does on the command line.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | Mapping[str, Any],
        *,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(source, Mapping):
            given, origin, folder = {"name": "study"} | document.plain(source), "the study", Path()
        elif isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            given, origin, folder = document.read(path), str(path), path.parent
        else:
            raise InputError(f"A study is a path, a dict or a biasvar.Study, not {type(source).__name__}.")
        with naming(origin):
            for key, value in (overrides or {}).items():
                given = document.assign(given, key, document.plain(value, f".{key}"))
            given, frames = reading.without_frames(given)
            read = partial(reading.read, vary.first(given), folder, frames)
            table = read()
        self._plan = replace(
            Plan.of(given, origin, table), read_as_released=partial(read, counter_is_input=True)
        )

    @property
    def name(self) -> str:
        return self._plan.settings.name

    def to_dict(self) -> dict[str, Any]:
        """The complete study, with defaults filled in and axes written out. Python objects appear by name."""
        return copy.deepcopy(self._plan.document)

    def __repr__(self) -> str:
        return f"<biasvar.Study {self.name!r}: {self._plan.cells:,} cells>"


StudyLike = Study | str | os.PathLike[str] | Mapping[str, Any]


def plan_of(study: StudyLike) -> Plan:
    return (study if isinstance(study, Study) else Study(study))._plan
