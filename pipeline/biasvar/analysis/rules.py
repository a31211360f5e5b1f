"""Rules on a table's columns, and a search for the one whose rows have the highest values."""

from typing import Any, NamedTuple

import numpy as np

from biasvar.arrays import Array, Index, Mask
from biasvar.data.table import Column, label

CUTS, MOST_LEVELS, LEVELS_AT_ONCE, BEAM, MOST_COLUMNS = 32, 60, 3, 8, 25
GAINS = (0.0, 0.7, 1.2)
"""Standard errors that the first, second and third condition of a rule must add."""
SHARES = (0.02, 0.5)
FEWEST_ROWS = 12


def written(column: Column, value: float) -> str:
    if column.kind == "date":
        return str(np.datetime64(round(value * 86400), "s")).removesuffix("T00:00:00")
    return label(column.levels[int(value)]) if column.levels else f"{value:.12g}"


class Condition(NamedTuple):
    column: int
    sign: str
    """"≤", ">", "=" or "is missing"."""
    values: tuple[float, ...] = ()

    def holds(self, x: Array) -> Mask:
        own = x[:, self.column]
        if self.sign in "≤>":
            return own <= self.values[0] if self.sign == "≤" else own > self.values[0]
        return np.isin(own, self.values) if self.sign == "=" else np.isnan(own)

    def text(self, columns: tuple[Column, ...]) -> str:
        column = columns[self.column]
        values = " or ".join(written(column, value) for value in self.values)
        return f"{column.name} {self.sign} {values}".strip()


Rule = tuple[Condition, ...]


def holds(rule: Rule, x: Array) -> Mask:
    return np.asarray(np.all([condition.holds(x) for condition in rule], axis=0))


def cuts(values: Array, count: int, *, whole_days: bool = False) -> Array:
    """Round numbers near the quantiles, each with some values on either side."""
    known = np.sort(values[~np.isnan(values)])
    if len(distinct := np.unique(known)) <= count:
        return distinct[:-1]
    marks, found = known[np.arange(1, 4 * count) * len(known) // (4 * count)], []
    for low, middle, high in zip(marks[2::4], marks[3::4], marks[4::4], strict=False):
        digits = range(
            -int(np.log10(max(abs(middle), 1e-300))) - 1, 0 if whole_days and high - low > 2 else 300
        )
        found.append(
            next((own for n in [*digits, 0] if low <= (own := round(float(middle), n)) <= high), middle)
        )
    return np.unique([cut for cut in found if cut < known[-1]])


class _Binned(NamedTuple):
    codes: Index
    """Of each row. The last bin is for gaps."""
    marks: Array
    """The cuts, or the commonest levels. One more bin holds all beyond them."""


class Search:
    """A rule is as good as the z-score of its rows' mean against that of the rest."""

    def __init__(self, x: Array, columns: tuple[Column, ...], weights: Array) -> None:
        self._x, self._columns, self._weights = x, columns, weights
        self._bins = [self._binned(own, column) for own, column in zip(x.T, columns, strict=True)]

    @staticmethod
    def _binned(values: Array, column: Column) -> _Binned:
        if column.levels:
            counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=len(column.levels))
            marks = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
            codes = np.full(len(counts), len(marks))
            codes[marks] = np.arange(len(marks))
            found, own = codes[np.nan_to_num(values).astype(int)], marks.astype(float)
        else:
            own = cuts(values, CUTS, whole_days=column.kind == "date")
            found = np.searchsorted(own, values)
        return _Binned(np.where(np.isnan(values), len(own) + 1, found), own)

    def best(self, values: Array, among: Mask) -> tuple[float, Rule]:
        """With its score. It is empty if no rule has enough rows."""
        weights = self._weights * among
        if not weights.any():
            return 0, ()
        centred = values - np.average(values, weights=weights)
        spread = np.sqrt(np.average(centred**2, weights=weights)) or 1
        terms = np.array([weights * centred / spread, weights**2, among])
        beam: list[tuple[float, Rule]] = [(0.0, ())]
        best, columns = beam[0], list(range(len(self._columns)))
        for gain in GAINS:
            longer = [
                (score, (*rule, condition))
                for _, rule in beam
                for inside in [holds(rule, self._x) & among if rule else among]
                for column in columns
                for score, condition in self._options(column, terms, inside)
            ]
            beam = sorted(longer, key=lambda own: -own[0])
            columns = list(dict.fromkeys(rule[-1].column for _, rule in beam))[:MOST_COLUMNS]
            beam = beam[:BEAM]
            best = beam[0] if beam and beam[0][0] > best[0] + gain else best
        return best[0], _tidied(best[1])

    def _options(self, column: int, terms: Array, inside: Mask) -> list[tuple[float, Condition]]:
        """The best condition of each kind, for narrowing these rows."""
        codes, marks = self._bins[column]
        sums = np.array([np.bincount(codes[inside], own[inside], len(marks) + 2) for own in terms])
        kinds: dict[str, tuple[Any, Any]] = {"is missing": (sums[:, -1:], [()])}
        if self._columns[column].levels:
            order = np.argsort(-sums[0, : len(marks)] / np.sqrt(sums[1, : len(marks)] + 1e-300))[
                :LEVELS_AT_ONCE
            ]
            kinds["="] = (
                sums[:, order].cumsum(axis=1),
                [tuple(sorted(marks[order[: n + 1]])) for n in range(len(order))],
            )
        elif len(marks):
            below, single = sums[:, : len(marks)].cumsum(axis=1), [(cut,) for cut in marks]
            kinds |= {"≤": (below, single), ">": (sums[:, :-1].sum(axis=1, keepdims=True) - below, single)}
        found, total = [], terms[2].sum()
        for sign, ((excess, squares, count), values) in kinds.items():
            usable = (count >= max(FEWEST_ROWS, SHARES[0] * total)) & (count < inside.sum()) & (squares > 0)
            scores = np.where(
                usable, excess / np.sqrt(np.abs(squares * (1 - count / total)) + 1e-300), -np.inf
            )
            # A rule with too many rows may yet be narrowed.
            scores = np.where(count <= SHARES[1] * total, scores, np.minimum(scores, 0))
            if np.isfinite(scores.max()):
                found.append((float(scores.max()), Condition(column, sign, values[int(scores.argmax())])))
        return found


def _tidied(rule: Rule) -> Rule:
    """A later condition of one kind on one column is the narrower."""
    return tuple(sorted({(own.column, own.sign): own for own in rule}.values()))
