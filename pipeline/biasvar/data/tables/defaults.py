"""The inputs of a table whose user names none."""

import re
from collections import Counter

import numpy as np

from biasvar.data.tables import categories, columns, numbers
from biasvar.data.tables.cells import Cells, Sheet, folded
from biasvar.data.tables.columns import Kind
from biasvar.data.tables.reading import AmbiguityError, Reading, TableError, warn

_COUNTER = re.compile(r"row[._ ]?names?|unnamed: ?0(\.\d+)?|\.\.\.1|__index_level_0__")
_PERHAPS_COUNTER = ("index", "id")


def default_inputs(sheet: Sheet, taken: set[int], source: object, reading: Reading) -> list[int]:
    declared = {sheet.position(name) for name in reading.categorical}
    looks = {i: columns.looks(sheet.cells(i).head(), reading) for i in range(len(sheet.header))}
    present = [i for i, name in enumerate(sheet.header) if name or looks[i] != "empty"]
    chosen, skipped, counter = [], [], ""
    for i in (i for i in present if i not in taken):
        name = sheet.header[i]
        if name and i in declared:
            chosen.append(i)
        elif looks[i] == "number" and name:
            if (
                i == present[0]
                and not reading.counter_is_input
                and _is_counter(sheet.cells(i), sheet, source, reading)
            ):
                counter = name
            else:
                chosen.append(i)
        elif looks[i] == "category" and name and reading.default_categories:
            if _is_names(sheet.cells(i), reading):
                warn(
                    f"{source}: {name} is not used as an input, since it has a different value in nearly "
                    f"every row. To use it anyway, say {reading.spell('categorical', name)}."
                )
            else:
                chosen.append(i)
        else:
            skipped.append(name or f"column {i + 1}")
    unused = [i for i in present if sheet.header[i] in skipped]
    usable = [
        sheet.header[i]
        for i in unused
        if looks[i] == "date" or (looks[i] == "category" and not _is_names(sheet.cells(i).head(), reading))
    ]
    remedy = (
        f" To use a category or date, name it as an input: {reading.spell('x', usable[0])}." if usable else ""
    )
    if not chosen:
        found = f" (not numeric: {', '.join(skipped)})" if skipped else ""
        found += f" besides the row counter {counter}" if counter else ""
        raise TableError(
            f"no other column holds plain numbers{found}. A fit needs at least one input.{remedy}"
        )
    if skipped:
        what = "dates, empty or unnamed" if reading.default_categories else "text, dates, empty or unnamed"
        warn(f"{source}: not used as inputs, being {what}: {', '.join(skipped)}.{remedy}")
    # Two inputs of one name could not be told apart in a result.
    counts = Counter(sheet.header)
    return [i if counts[sheet.header[i]] == 1 else sheet.position(sheet.header[i]) for i in chosen]


def _is_names(cells: Cells, reading: Reading) -> bool:
    return categories.is_nearly_unique(categories.convert(cells, reading.na)[1])


def _is_counter(cells: Cells, sheet: Sheet, source: object, reading: Reading) -> bool:
    certain = bool(_COUNTER.fullmatch(folded(cells.name)))
    if not certain and folded(cells.name) not in _PERHAPS_COUNTER:
        return False
    (values,) = numbers.convert([cells], sheet, reading)
    counts = float(values[0]).is_integer() and bool((np.diff(values) == 1).all())
    if certain and counts:
        warn(
            f"{source}: {cells.name} only counts the rows, and is not used as an input. "
            f"To use it, name it: {reading.spell('x', cells.name)}."
        )
    elif certain or counts:
        warn(
            f"{source}: {cells.name} is used as an input, but looks like the rows' numbers. "
            f"To leave it out, name the inputs, as in {reading.spell('x', 'NAME')}."
        )
    return certain and counts


def without_unreadable(
    inputs: dict[int, tuple[Cells, Kind]], sheet: Sheet, source: object, reading: Reading
) -> dict[int, tuple[Cells, Kind]]:
    """Nobody asked for a default input, so one that cannot be read is left out, as long as another can be."""
    faults = {}
    for position, wanted in inputs.items():
        try:
            columns.convert([wanted], sheet, reading)
        except AmbiguityError:
            pass
        except TableError as error:
            faults[position] = error
    if len(faults) == len(inputs):
        return inputs
    for position, fault in faults.items():
        warn(f"{source}: {sheet.header[position]} is not used as an input, since {fault}")
    return {position: wanted for position, wanted in inputs.items() if position not in faults}
