"""What it takes, beside the study file, to compute a result again."""

import json
from collections.abc import Iterator
from typing import Any

import xarray as xr

from biasvar.data.own_splits import LISTS
from biasvar.data.table_settings import FRAME
from biasvar.settings.document import Document, file_stem
from biasvar.study.stored import table_of


def without_file(ds: xr.Dataset) -> str:
    """What to do, where no study file can give the result again."""
    table = table_of(ds)
    if table and table.predictions:
        return "Its store holds the predictions, so biasvar verify --full computes it again from the store."
    if table and table.raw:
        return "Its inputs are no table, so call biasvar.decompose again with the same inputs and settings."
    return ""


def files(study: Document) -> list[str]:
    return [study[section]["file"] for section in ("data", "test") if study.get(section, {}).get("file")]


def script(study: Document) -> str:
    """Python that puts back what a file cannot hold, and runs the study. Empty if the file is enough."""
    frames = [key for key in ("data", "test") if study.get(key, {}).get("table") == FRAME]
    blanks = [(f'study["{key}"]["table"]', FRAME) for key in frames] + list(_objects(study, "study"))
    blanks += [('study["test"]["cv"]', LISTS)] * (study.get("test", {}).get("cv") == LISTS)
    if not blanks:
        return ""
    stem = file_stem(study["name"])
    lines = [
        "import tomllib",
        "import biasvar",
        "",
        f'with open("{stem}.toml", "rb") as file:',
        "    study = tomllib.load(file)",
        *(f"{place} = ...  # {what}" for place, what in blanks),
        f'biasvar.run(study, store="results/{stem}.zarr")',
    ]
    return "\n".join(lines)


def _objects(record: Any, place: str) -> Iterator[tuple[str, str]]:
    """Where each Python object stands in the study, and its name."""
    if isinstance(record, dict) and record.get("kind") == "python":
        yield place, " ".join(record["name"].split())
    elif isinstance(record, dict | list):
        for key, item in record.items() if isinstance(record, dict) else enumerate(record):
            yield from _objects(item, f"{place}[{json.dumps(key, ensure_ascii=False)}]")


def packages(provenance: dict[str, Any]) -> list[str]:
    """Those that computed the result, beyond what comes with biasvar itself."""
    usual = {"code", "python", "numpy", "scipy", "blas", "simd", "platform", "streams"}
    environment: dict[str, str] = next(reversed(provenance["computed_with"]), {})
    found = [f"{name} {version}" for name, version in environment.items() if name not in usual]
    return [own.removeprefix("backend ") for own in found if own != "backend numpy"]
