"""The fixed tree along which summaries merge.

Floating-point addition is not associative. Because every merge follows this tree, bits do not depend
on how replicates were shared out among tasks, workers or runs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from biasvar.stats.moments import Summary, merge

BLOCKS_PER_DOUBLING = 32
"""Blocks lengthen with their distance from 0, so that they stay few and the last is a small share."""

_ENDLESS = 2**62


def power_of_two(limit: float) -> int:
    """The largest that is not above the limit, and at least 1."""
    return 1 << max(0, int(limit).bit_length() - 1)


def _alignment(replicate: int) -> int:
    return replicate & -replicate or _ENDLESS


@dataclass(frozen=True)
class Tree:
    """Leaves merge in pairs within a block, and each block then joins the sum of those before it.

    Without a `block` length there is one block. That makes the least work, but a run of K replicates
    leaves a subtree for each binary 1 in K. Blocks leave two.
    """

    leaf: int
    block: int | None = None
    growth: tuple[int, int] | None = None
    """The replicate from which leaves double in length, and the length at which they stop."""

    def leaf_at(self, replicate: int) -> int:
        """The length of the leaf that holds a replicate. Leaves start at multiples of their length."""
        if self.growth is None or replicate < self.growth[0]:
            return self.leaf
        return max(self.leaf, min(power_of_two(replicate), self.growth[1], self.block or _ENDLESS))

    def block_at(self, replicate: int) -> int:
        """The length of the block that holds a replicate. Blocks start at multiples of their length."""
        return max(self.block or _ENDLESS, power_of_two(replicate // BLOCKS_PER_DOUBLING))

    def _height(self, cut: int) -> int:
        """How late the replicates on the two sides of a cut are merged."""
        if cut == 0:
            return 2 * _ENDLESS
        return _alignment(cut) if cut % self.block_at(cut) else _ENDLESS + cut

    def is_node(self, run: range) -> bool:
        """Whether this is a complete subtree, whatever the total number of replicates."""
        if run.start == 0:
            return len(run) % self.leaf_at(len(run)) == 0
        return self.leaf_at(run.start) <= len(run) == power_of_two(len(run)) <= _alignment(run.start)

    def are_siblings(self, earlier: range, later: range) -> bool:
        return (
            earlier.stop == later.start
            and self._height(later.start) < min(self._height(earlier.start), self._height(later.stop))
            and self.is_node(earlier)
            and self.is_node(later)
        )

    def first_node(self, gap: range, longest: float) -> range:
        """The largest subtree at the start of a gap, no longer than `longest` unless it is one leaf."""
        room = min(longest, _alignment(gap.start), self.block_at(gap.start), len(gap))
        return gap[: max(self.leaf_at(gap.start), power_of_two(room))]

    def split(self, pieces: Sequence[range]) -> int:
        """How many of these adjacent subtrees lie before their last merge."""
        return max(range(1, len(pieces)), key=lambda i: self._height(pieces[i].start))

    def reduce(self, pieces: Sequence[range], summary_of: Callable[[range], Summary]) -> Summary:
        """Merge adjacent subtrees, holding few of them at a time."""
        if len(pieces) == 1:
            return summary_of(pieces[0])
        split = self.split(pieces)
        return merge(self.reduce(pieces[:split], summary_of), self.reduce(pieces[split:], summary_of))

    def leaves(self, run: range) -> list[range]:
        found = []
        while run:
            found.append(run[: self.leaf_at(run.start)])
            run = run[len(found[-1]) :]
        return found

    def resting(self, total: int) -> int:
        """How many subtrees a finished run keeps."""
        if self.block is None or total < self.block:
            whole, rest = divmod(total, self.leaf_at(total))
            count = whole.bit_count() + (rest > 0)
            return count if self.block is None else min(count, 2)
        return 1 + (total % self.block_at(total) > 0)

    def most_waiting(self, total: int) -> int:
        """How many subtrees can be waiting for one slow task, apart from those of other tasks in flight."""
        blocks = min(total // self.block, BLOCKS_PER_DOUBLING * total.bit_length()) if self.block else 0
        return blocks + total.bit_length()
