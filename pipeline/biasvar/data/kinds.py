"""The kinds of data, and reading a study's [data] and [test] tables."""

from typing import Any

from biasvar.data.drawn import DrawnData
from biasvar.data.given import GivenData
from biasvar.data.simulated_settings import SimulatedData
from biasvar.data.source import Data
from biasvar.data.table_settings import TableData
from biasvar.settings.section import Section, validate, within

KINDS: dict[str, type[Data]] = {"file": TableData, "table": TableData, "runs": GivenData, "draw": DrawnData}
"""By a key that only their [data] table has. Without any of these, the data are simulated."""


def read(data: dict[str, Any], test: dict[str, Any]) -> tuple[Data, Section]:
    kind = next((kind for key, kind in KINDS.items() if key in data), SimulatedData)
    with within("data"):
        settings = validate(kind, data)
    with within("test"):
        return settings, kind.read_test(test, data)
