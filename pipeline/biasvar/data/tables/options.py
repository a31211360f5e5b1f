"""The choices that settle how a table is read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    sheet: str | None = None
    decimal: str | None = None
    missing: str = "refuse"
    spelling: str = '{}="{}"'
    """How the user would write an option and its value, for messages."""

    def spell(self, option: str, value: str) -> str:
        return self.spelling.format(option, value)
