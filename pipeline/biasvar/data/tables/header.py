"""Which row holds the column names, and which rows only look like data."""

import itertools
from collections import Counter
from dataclasses import dataclass

from biasvar.data.tables.cells import bare, folded, is_missing
from biasvar.data.tables.numbers import any_number, is_numeric
from biasvar.data.tables.reading import Reading, TableError

Rows = list[tuple[int, list[str]]]
"""Cells, each row with the number that an editor or spreadsheet shows for it."""

HEADER_WITHIN = 200
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}


@dataclass(frozen=True)
class Header:
    names: list[str]
    line: int
    """0 where the file has no header."""
    score: tuple[float, ...]
    """Decides among delimiters or sheets. It starts with the number of wanted names that were found."""
    above: Rows
    below: Rows

    @property
    def numeric(self) -> list[int]:
        """The columns that hold numbers in the first rows."""
        rows = [cells for _, cells in self.below if not cells[0].startswith("#")][:5]
        return sorted({i for cells in rows for i, cell in enumerate(cells) if is_numeric(cell)})


def find(rows: Rows, wanted: list[str], reading: Reading, *, spaced: bool = False) -> Header | None:
    """The likeliest header among the first rows, as one delimiter or sheet gives them."""
    filled = list(itertools.islice((row for row in rows if "".join(row[1]).strip()), HEADER_WITHIN))
    names = {bare(name) for name in wanted}
    return _named(filled, names, spaced) if reading.header else _numbered(filled, names)


def _named(rows: Rows, wanted: set[str], spaced: bool) -> Header | None:
    """A header has the wanted names and numbers under it, and as many cells as the next row."""
    best = None
    for position, ((line, cells), (_, below)) in enumerate(itertools.pairwise([*rows, (0, [])])):
        names = uncommented(cells, spaced)
        found = len(wanted & set(map(bare, names)))
        if found == len(wanted) or (sum(map(bool, names)) > 1 and (found or not any(map(is_numeric, names)))):
            score = (found, any(map(is_numeric, below)), len(below) == len(names), len(names))
            if (found or score[1]) and (best is None or score > best.score):
                best = Header(names, line, score, rows[:position], rows[position + 1 :])
    return best


def _numbered(rows: Rows, wanted: set[str]) -> Header | None:
    """Without names, the right delimiter is the one that leaves the largest share of numbers."""
    data = [cells for _, cells in rows if not cells[0].lstrip().startswith("#")][:20]
    if not data:
        return None
    width, count = Counter(map(len, data)).most_common(1)[0]
    names = [str(i + 1) for i in range(width)]
    cells = [cell for row in data for cell in row if cell.strip()]
    share = sum(map(is_numeric, cells)) / len(cells)
    return Header(names, 0, (len(wanted & set(names)), share, count, width), [], rows)


def not_found(reading: Reading) -> TableError:
    if not reading.header:
        return TableError(
            f"no table was found in the first {HEADER_WITHIN} filled rows. "
            "Check the file, or shorten its comments."
        )
    return TableError(
        "no table was found. It needs a row of column names with rows of numbers below it. "
        f"If it has no names, {without_header(reading)}"
    )


def without_header(reading: Reading) -> str:
    return f"say {reading.spell('header', False)}, and call the columns 1, 2 and so on."


def check(header: Header, reading: Reading) -> tuple[str, ...]:
    """Refuse a header that is a row of data, and warn of one that may be."""
    if not header.line or not resembles_data(header.names, header.numeric):
        return ()
    cause = f"row {header.line} holds numbers where the rows below it do"
    numbers = [any_number(name) for name in header.names if is_numeric(name)]
    whole = [int(value) for value in numbers if value is not None and value.is_integer()]
    years_or_positions = len(whole) == len(numbers) and (
        whole == sorted(set(whole)) or all(1000 < value < 2200 for value in whole)
    )
    if years_or_positions and not any(resembles_data(cells, header.numeric) for _, cells in header.above):
        return (f"{cause}, but was taken as the column names. If it is data, {without_header(reading)}",)
    raise TableError(
        f"{cause}, so it is no row of column names. Add one at the top, or {without_header(reading)}"
    )


def uncommented(cells: list[str], spaced: bool) -> list[str]:
    """A header may be written as a comment, as NumPy does."""
    names = [" ".join(cell.split()) for cell in cells]
    if spaced and names[0] == "#":
        return names[1:]
    return [names[0].removeprefix("# "), *names[1:]]


def is_comment(cells: list[str], width: int, spaced: bool) -> bool:
    """#7 and #N/A may start a row of data."""
    first = cells[0].lstrip()
    if not first.startswith("#") or is_missing(first):
        return False
    if spaced:
        return first == "#" or first.startswith("# ") or len(cells) != width
    return first.startswith("# ") or (width > 1 and not "".join(cells[1:]).strip())


def resembles_data(cells: list[str], numeric: list[int]) -> bool:
    own = [cells[i] if i < len(cells) else "" for i in numeric]
    numbers = sum(map(is_numeric, own))
    return 2 * numbers > len(own) and numbers + sum(map(is_missing, own)) == len(own)


def left_out(header: Header, comments: Rows, spaced: bool) -> tuple[int, ...]:
    """The titles and comments that could be rows of data, so that none of those vanishes uncounted."""
    numeric, lines = header.numeric, []
    for line, cells in [*header.above, *comments]:
        plain = uncommented(cells, spaced)
        # The mark may be part of a label, as in "# 7", and then the cells stay where they are.
        forms = [[cell.lstrip("#") for cell in plain], cells]
        if any(
            not "".join(form[len(header.names) + 1 :]) and resembles_data(form, numeric) for form in forms
        ):
            lines.append(line)
    return tuple(lines)


def is_total(cell: str) -> bool:
    return folded(cell).rstrip(":") in _TOTALS


def total_found(line: int, cell: str) -> TableError:
    """A row of totals has numbers in every used column, and would pass for a measurement."""
    return TableError(f"row {line} is labelled {cell.strip()!r}, so it is not a measurement. Delete it.")
