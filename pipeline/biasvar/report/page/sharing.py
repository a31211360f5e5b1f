"""What a page gives away of its author's table and machine."""

import json
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from biasvar.analysis.verdict import Verdict
from biasvar.report.cautions import Caution
from biasvar.report.page import recipe
from biasvar.report.page.grids import Json
from biasvar.settings.document import Document
from biasvar.settings.objects import object_names
from biasvar.settings.wording import counted

_QUOTED_PATH = re.compile(r"""['"]((?:~?/|[A-Za-z]:[\\/])[^'"]*[\\/][^'"]+)['"]""")


def without_paths(study: Document) -> Callable[[Any], Any]:
    """Gives what takes the folders out of a text: those of the tables, and those in the names of objects."""
    files = {path: PurePosixPath(path.replace("\\", "/")) for path in recipe.files(study)}
    # Two tables of one name keep as much of their folders as tells them apart.
    is_twice = len({own.name for own in files.values()}) < len(set(files.values()))
    pairs = zip(*(own.parts for own in files.values()), strict=False)
    start = next(i for i, folders in enumerate(pairs) if len(set(folders)) > 1) if is_twice else -1
    short = {path: "/".join(own.parts[start:]).lstrip("/") for path, own in files.items()}
    for path in _QUOTED_PATH.findall(" ".join(object_names(study))):
        short[path] = re.split(r"[\\/]", path.rstrip("\\/"))[-1]
    spellings = {
        spelt(path): spelt(name)
        for path, name in sorted(short.items(), key=lambda pair: -len(pair[0]))
        for spelt in (
            str,
            lambda own: json.dumps(own)[1:-1],
            lambda own: json.dumps(own, ensure_ascii=False)[1:-1],
        )
        if path != name
    }

    def replaced(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = str(value)
        for path, name in spellings.items():
            text = text.replace(path, name)
        return type(value)(text)

    return replaced


def without_cells(caution: Caution) -> Caution:
    """A warning may quote a cell that could not be read, and an estimator's message may quote anything."""
    text = re.split(r" It (?:raised|warned:) ", caution.text)[0]
    return caution._replace(text=re.sub(r"""(?<!\w)(['"]).*?\1(?!\w)""", "“…”", text))


def rows_in(data: Json, verdict: Verdict) -> str:
    """Empty if the page holds no row of a table."""
    places, found = verdict.places, []
    if "table_y" in verdict.ds and any(grid["fits"] for grid in data["grids"]):
        found.append("draws training rows, or fits that can give them away")
    if places:
        lists = [places.wrong, places.unstable[1] if places.unstable else None]
        if named := {row for own in lists if own for row in own.rows}:
            found.append(f"names {counted(len(named), 'row')}")
    return f"The page holds rows of your table: it {', and '.join(found)}." if found else ""
