"""Checkpoints as subtrees of the merge tree.

Finished siblings collapse into their parent, so they stay few.
"""

from collections import defaultdict
from functools import partial

from biasvar.engine.tree import Tree
from biasvar.stats import encoding
from biasvar.stats.moments import Summary, merge
from biasvar.store.checkpoints import SEAL_BYTES, CheckpointFiles, key, outermost, seal
from biasvar.store.folder import Folder, MemoryFolder


class Checkpoints(CheckpointFiles):
    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._unwritten: defaultdict[str, dict[range, Summary | bytes]] = defaultdict(dict)
        """Bytes are a worker's sealed result, which no sibling has joined."""

    def read(self, unit: str, piece: range) -> Summary:
        found = self._unwritten[unit].get(piece) or self.sealed(unit, piece)
        return encoding.decode(found, SEAL_BYTES) if isinstance(found, bytes) else found

    def usable(self, unit: str, tree: Tree, total: int) -> list[range]:
        """A subtree that was cut short serves only the total at which it was cut."""
        pieces = [p for p in self._known(unit) if p.stop <= total]
        # A finished unit is whole as it stands, even if it was written along another tree than today's.
        whole = outermost(pieces)
        if sum(map(len, whole)) == total and all(map(Tree(1).is_node, whole[:-1])):
            return whole
        return outermost(
            p for p in pieces if tree.is_node(p) or (p.stop == total and p.start % tree.leaf_at(p.start) == 0)
        )

    def gaps(self, unit: str, tree: Tree, total: int) -> list[range]:
        pieces = self.usable(unit, tree, total)
        edges = zip(
            [0, *(piece.stop for piece in pieces)], [*(piece.start for piece in pieces), total], strict=True
        )
        return [range(start, stop) for start, stop in edges if start < stop]

    def total(self, unit: str, tree: Tree, total: int) -> Summary:
        assert not self.gaps(unit, tree, total)
        return tree.reduce(self.usable(unit, tree, total), partial(self.read, unit))

    def add(self, unit: str, tree: Tree, piece: range, found: Summary | bytes) -> None:
        """Merge a task's result with as many finished siblings as there are. `save` then stores it."""
        self._unwritten[unit][piece] = found
        self._merge_upwards(unit, tree, piece)

    def save(self) -> None:
        for unit, pieces in self._unwritten.items():
            for piece in list(pieces):
                self._write(unit, piece, pieces[piece])
                del pieces[piece]

    def settle(self, unit: str, tree: Tree) -> None:
        """Merge stored siblings, which a store that grew along another tree can hold."""
        for piece in outermost(self.pieces[unit]):
            if piece in self.pieces[unit]:
                self._merge_upwards(unit, tree, piece)
                self.save()

    def trim(self, unit: str, tree: Tree, total: int) -> None:
        """Leave a finished unit with what it needs. The pieces of an unfinished block become one."""
        pieces = self.usable(unit, tree, total)
        self.remove((unit, piece) for piece in self.pieces[unit] - set(pieces))
        if tree.block and len(pieces) > 2 and len(tail := pieces[tree.split(pieces) :]) > 1:
            self._write(unit, range(tail[0].start, total), tree.reduce(tail, partial(self.read, unit)))

    def _merge_upwards(self, unit: str, tree: Tree, piece: range) -> None:
        while other := self._sibling(unit, tree, piece):
            earlier, later = (piece, other) if piece.start < other.start else (other, piece)
            piece = range(earlier.start, later.stop)
            self._unwritten[unit][piece] = merge(self.read(unit, earlier), self.read(unit, later))
            for child in (earlier, later):
                self._unwritten[unit].pop(child, None)

    def _write(self, unit: str, piece: range, found: Summary | bytes) -> None:
        sealed = found if isinstance(found, bytes) else seal(encoding.encode(found), key(unit, piece))
        self.replace(unit, piece, sealed)

    def _known(self, unit: str) -> set[range]:
        return self.pieces[unit] | self._unwritten[unit].keys()

    def _sibling(self, unit: str, tree: Tree, piece: range) -> range | None:
        found = (p for p in self._known(unit) if tree.are_siblings(p, piece) or tree.are_siblings(piece, p))
        return max(found, key=len, default=None)


class Unsaved(Checkpoints):
    """For a run without a store, whose summaries fit in memory."""

    def __init__(self) -> None:
        super().__init__(MemoryFolder())

    def save(self) -> None:
        pass
