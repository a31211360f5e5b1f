"""The versions of the store's format, and what the studies in older ones mean today."""

from typing import Any

FORMAT_VERSION = 4


def current_study(study: dict[str, Any], version: int | None) -> dict[str, Any]:
    """A stored study, with those of its settings spelt out whose default has changed since."""
    data = study.get("data", {})
    if version is not None and version < 4 and data.keys() & {"groups", "order"}:
        return study | {"data": data | {"row_order": "drawn"}}
    return study
