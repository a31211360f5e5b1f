"""Rewrite the parts of the manual that are made from something else: the API reference and the notebook."""

import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import biasvar

DOCS = Path(__file__).resolve().parents[1] / "docs"
OPENING = """# API reference

These names are public, and keep working in later releases. Optional arguments are keyword-only.
In the examples, `ds` is a result of `biasvar.run`. This page is made from the docstrings by `make manual`.
"""


def reference() -> str:
    blocks = [OPENING.strip()]
    for module in (biasvar, biasvar.analysis, biasvar.plot):
        members = {name: getattr(module, name) for name in module.__all__}
        members = {f"{module.__name__}.{name}": own for name, own in members.items() if callable(own)}
        links = (f"[{name.rpartition('.')[2]}](#{name.replace('.', '').lower()})" for name in members)
        blocks += [f"## {module.__name__}", " · ".join(links)]
        for name, own in members.items():
            blocks += _entry(name, own, "###")
    return "\n\n".join(blocks) + "\n"


def _entry(name: str, subject: Any, level: str) -> Iterator[str]:
    yield f"{level} {name}"
    if inspect.isfunction(subject) or subject is biasvar.Study:
        parameters = [
            own.replace(annotation=own.empty)
            for own in inspect.signature(subject).parameters.values()
            if own.name != "self"
        ]
        yield _code(textwrap.fill(f"{name}{inspect.Signature(parameters)}", 100, subsequent_indent="    "))
    opening, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(subject) or "", flags=re.MULTILINE)
    yield opening.strip()
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        yield _code(text.strip()) if title == "Examples" else _listed(text)
    if inspect.isclass(subject):
        for method, own in vars(subject).items():
            if inspect.isfunction(own) and own.__doc__ and not method.startswith("_"):
                yield from _entry(f"{subject.__name__}.{method}", own, "####")


def _code(text: str) -> str:
    return f"```text\n{text}\n```"


def _listed(text: str) -> str:
    items = []
    for term, meaning in re.findall(r"^(\S.*)((?:\n +.*)*)", text, re.MULTILINE):
        name, _, kind = term.partition(" : ")
        items.append(
            f"- `{name}`{f' ({kind})' if kind else ''}{':' if meaning else ''} {' '.join(meaning.split())}"
        )
    return "\n".join(item.strip() for item in items)


def notebook() -> str:
    page = (DOCS / "tutorial-my-models.md").read_text(encoding="utf-8")
    cells = []
    for place, text in enumerate(re.split(r"```python\n(.*?)```", page, flags=re.DOTALL)):
        kind = (
            {"cell_type": "code", "execution_count": None, "outputs": []}
            if place % 2
            else {"cell_type": "markdown"}
        )
        if text.strip():
            cells.append(
                kind | {"id": f"cell-{place}", "metadata": {}, "source": text.strip().splitlines(True)}
            )
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    document = {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


MADE = {"api.md": reference, "tutorial-my-models.ipynb": notebook}

if __name__ == "__main__":
    for name, make in MADE.items():
        (DOCS / name).write_text(make(), encoding="utf-8")
