"""Settings in a few words, for summaries."""

from collections.abc import Collection
from typing import Any

from biasvar.settings.section import Section

_USUAL = [("dimension", 1), ("decay", 0)]


def in_words(setting: Any, varied: Collection[str] = (), key: str = "") -> str:
    """A kind with its settings, as in `sgd (step 0.1, epochs varied)`. `varied` holds dotted keys."""
    if key in varied:
        return "varied"
    if isinstance(setting, Section):
        setting = setting.model_dump(mode="json")
    if not isinstance(setting, dict):
        return f"{setting:g}" if isinstance(setting, float) else str(setting)
    if setting.get("kind") == "python":
        return str(setting["name"])
    details = []
    for name, value in setting.items():
        own_key = f"{key}.{name}"
        unremarkable = value in (None, {}) or (value is False and name != "redraw") or (name, value) in _USUAL
        if own_key in varied or (name != "kind" and not unremarkable):
            flag = value is True and own_key not in varied
            details.append(name if flag else f"{name} {shortened(in_words(value, varied, own_key))}")
    listed = f"({', '.join(details)})" if details else ""
    return f"{setting.get('kind', '')} {listed}".strip()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shortened(text: str, most: int = 60) -> str:
    """The middle goes, since long names tend to differ at their ends."""
    half = most // 2
    return text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}"
