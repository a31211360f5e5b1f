"""Finished work: one write-once file for each run of replicates, which starts with its own SHA-256."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable

from biasvar.errors import DamagedStoreError
from biasvar.store.folder import Folder

CHECKPOINTS = "checkpoints"
SEAL_BYTES = 32


def key(unit: str, replicates: range) -> str:
    return f"{CHECKPOINTS}/{unit}-{replicates.start}-{replicates.stop}"


def seal(content: bytes, label: str) -> bytes:
    """The label goes into the checksum, so that a file cannot stand in for another."""
    return _checksum(content, label) + content


def _checksum(content: bytes | memoryview, label: str) -> bytes:
    checksum = hashlib.sha256(label.encode())
    checksum.update(content)
    return checksum.digest()


def outermost(pieces: Iterable[range]) -> list[range]:
    """In order, without those that lie inside another. A kill can leave children beside their parent."""
    chosen: list[range] = []
    for piece in sorted(pieces, key=lambda piece: (piece.start, -piece.stop)):
        if not chosen or piece.start >= chosen[-1].stop:
            chosen.append(piece)
    return chosen


class CheckpointFiles:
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
        return sum(map(len, outermost(self.pieces[unit])))

    def holding(self, unit: str, first: int) -> list[range]:
        """The pieces, in order, that hold any of the first so many replicates."""
        return [piece for piece in outermost(self.pieces[unit]) if piece.start < first]

    def damaged(self) -> list[tuple[str, range]]:
        return [
            (unit, piece)
            for unit, pieces in self.pieces.items()
            for piece in pieces
            if self._bytes(unit, piece) is None
        ]

    def sealed(self, unit: str, piece: range) -> bytes:
        data = self._bytes(unit, piece)
        if data is None:
            raise DamagedStoreError(
                f"{self.folder} is damaged: {key(unit, piece)} fails its checksum. "
                "Run the study again to repair it."
            )
        return data

    def replace(self, unit: str, piece: range, data: bytes) -> None:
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

    def others(self, units: Iterable[str]) -> list[tuple[str, range]]:
        """The pieces of all units but these."""
        return [(unit, piece) for unit in self.pieces.keys() - set(units) for piece in self.pieces[unit]]

    def _bytes(self, unit: str, piece: range) -> bytes | None:
        data = self.folder.read(key(unit, piece))
        intact = data and data[:SEAL_BYTES] == _checksum(memoryview(data)[SEAL_BYTES:], key(unit, piece))
        return data if intact else None
