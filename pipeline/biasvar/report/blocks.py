"""A short text of headings, paragraphs and tables, for a terminal and for a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from biasvar import terminal


@dataclass(frozen=True)
class Heading:
    text: str

    def plain(self) -> str:
        return f"\n{self.text}"

    def html(self) -> str:
        return f"<h4>{_literal(self.text)}</h4>"


@dataclass(frozen=True)
class Paragraph:
    text: str
    details: Sequence[str] = ()

    def plain(self) -> str:
        return "\n".join([terminal.wrapped(self.text, "  ", "  "), *(f"    {line}" for line in self.details)])

    def html(self) -> str:
        items = "".join(f"<li>{_literal(line)}</li>" for line in self.details)
        return f"<p>{_literal(self.text)}</p>" + (f"<ul>{items}</ul>" if items else "")


@dataclass(frozen=True)
class Rows:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def plain(self) -> str:
        return f"\n{terminal.table(self.header, self.rows)}\n"

    def html(self) -> str:
        def line(cells: Sequence[str], tag: str) -> str:
            return (
                "<tr>"
                + "".join(f'<{tag} style="text-align: left">{_literal(cell)}</{tag}>' for cell in cells)
                + "</tr>"
            )

        body = "".join(line(row, "td") for row in self.rows)
        return f"<table><thead>{line(self.header, 'th')}</thead><tbody>{body}</tbody></table>"


Block = Heading | Paragraph | Rows


def _literal(text: str) -> str:
    """A notebook would typeset what lies between two dollar signs in one run of text."""
    return escape(text).replace("$", "<span>$</span>")


class Text(str):
    """Plain text that a notebook shows as HTML."""

    _html = ""

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> "Text":
        plain = "\n".join(block.plain() for block in blocks).replace("\n\n\n", "\n\n").strip("\n")
        text = cls(terminal.inert(plain))
        text._html = f"<div>{''.join(block.html() for block in blocks)}</div>"
        return text

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html
