"""Finished work: one write-once file for each finished subtree of replicates.

Finished siblings collapse into their parent, so a unit keeps few files.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from biasvar.errors import DamagedStoreError
from biasvar.recorders.moments import Summary, merge
from biasvar.store import encoding
from biasvar.store.folder import Folder
from biasvar.study.tree import Tree

CHECKPOINTS = "checkpoints"


def key(unit: str, replicates: range) -> str:
    return f"{CHECKPOINTS}/{unit}-{replicates.start}-{replicates.stop}"


def _outermost(pieces: Iterable[range]) -> list[range]:
    """In order, without those that lie inside another. A kill can leave children beside their parent."""
    chosen: list[range] = []
    for piece in sorted(pieces, key=lambda piece: (piece.start, -piece.stop)):
        if not chosen or piece.start >= chosen[-1].stop:
            chosen.append(piece)
    return chosen


class Checkpoints:
    """Units are named by their fingerprints."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.pieces: defaultdict[str, set[range]] = defaultdict(set)
        for name in folder.names(CHECKPOINTS):
            if (match := re.fullmatch(r"([0-9a-f]+)-(\d+)-(\d+)", name)) and int(match[2]) < int(match[3]):
                self.pieces[match[1]].add(range(int(match[2]), int(match[3])))

    def reach(self, units: Iterable[str]) -> int:
        """One past the highest replicate that is finished in any of these units."""
        return max((piece.stop for unit in units for piece in self.pieces[unit]), default=0)

    def finished(self, unit: str) -> int:
        return sum(map(len, _outermost(self.pieces[unit])))

    def holding(self, unit: str, first: int) -> list[range]:
        """The pieces, in order, that hold any of the first so many replicates."""
        return [piece for piece in _outermost(self.pieces[unit]) if piece.start < first]

    def usable(self, unit: str, tree: Tree, total: int) -> list[range]:
        """A subtree that was cut short serves only the total at which it was cut."""
        pieces = [p for p in self.pieces[unit] if p.stop <= total]
        # A finished unit is whole as it stands, even if it was written along another tree than today's.
        whole = _outermost(pieces)
        if sum(map(len, whole)) == total and all(map(Tree(1).is_node, whole[:-1])):
            return whole
        return _outermost(
            p for p in pieces if tree.is_node(p) or (p.stop == total and p.start % tree.leaf == 0)
        )

    def gaps(self, unit: str, tree: Tree, total: int) -> list[range]:
        pieces = self.usable(unit, tree, total)
        edges = zip(
            [0, *(piece.stop for piece in pieces)], [*(piece.start for piece in pieces), total], strict=True
        )
        return [range(start, stop) for start, stop in edges if start < stop]

    def damaged(self) -> list[tuple[str, range]]:
        return [
            (unit, piece)
            for unit, pieces in self.pieces.items()
            for piece in pieces
            if self._bytes(unit, piece) is None
        ]

    def read(self, unit: str, piece: range) -> Summary:
        data = self._bytes(unit, piece)
        if data is None:
            raise DamagedStoreError(
                f"{self.folder} is damaged: {key(unit, piece)} fails its checksum. "
                "Run the study again to repair it."
            )
        return encoding.decode(data)

    def total(self, unit: str, tree: Tree, total: int) -> Summary:
        assert not self.gaps(unit, tree, total)
        return tree.reduce(self.usable(unit, tree, total), partial(self.read, unit))

    def add(self, unit: str, tree: Tree, piece: range, data: bytes) -> None:
        """Store an encoded summary, merged with as many finished siblings as there are."""
        summary = None
        while other := self._sibling(unit, tree, piece):
            own, theirs = summary or encoding.decode(data), self.read(unit, other)
            summary = merge(own, theirs) if piece.start < other.start else merge(theirs, own)
            piece = range(min(piece.start, other.start), max(piece.stop, other.stop))
        self._replace(unit, piece, encoding.encode(summary, key(unit, piece)) if summary else data)

    def settle(self, unit: str, tree: Tree) -> None:
        """Merge stored siblings, which a store that grew along another tree can hold."""
        for piece in _outermost(self.pieces[unit]):
            if piece in self.pieces[unit] and self._sibling(unit, tree, piece):
                self.add(unit, tree, piece, encoding.encode(self.read(unit, piece), key(unit, piece)))

    def _sibling(self, unit: str, tree: Tree, piece: range) -> range | None:
        found = (p for p in self.pieces[unit] if tree.are_siblings(p, piece) or tree.are_siblings(piece, p))
        return max(found, key=len, default=None)

    def _replace(self, unit: str, piece: range, data: bytes) -> None:
        """Write a piece, and then remove those that lie inside it."""
        self.folder.write(key(unit, piece), data)
        self.remove(
            (unit, p)
            for p in self.pieces[unit]
            if piece.start <= p.start and p.stop <= piece.stop and p != piece
        )
        self.pieces[unit].add(piece)

    def remove(self, pieces: Iterable[tuple[str, range]]) -> None:
        for unit, piece in list(pieces):
            self.folder.delete(key(unit, piece))
            self.pieces[unit].discard(piece)

    def trim(self, unit: str, tree: Tree, total: int) -> None:
        """Leave a finished unit with what it needs. The pieces of an unfinished block become one."""
        pieces = self.usable(unit, tree, total)
        self.remove((unit, piece) for piece in self.pieces[unit] - set(pieces))
        if tree.block and len(pieces) > 2 and len(tail := pieces[tree.split(pieces) :]) > 1:
            piece, summary = range(tail[0].start, total), tree.reduce(tail, partial(self.read, unit))
            self._replace(unit, piece, encoding.encode(summary, key(unit, piece)))

    def others(self, units: Iterable[str]) -> list[tuple[str, range]]:
        """The pieces of all units but these."""
        return [(unit, piece) for unit in self.pieces.keys() - set(units) for piece in self.pieces[unit]]

    def _bytes(self, unit: str, piece: range) -> bytes | None:
        data = self.folder.read(key(unit, piece))
        return data if data is not None and encoding.intact(data, key(unit, piece)) else None
