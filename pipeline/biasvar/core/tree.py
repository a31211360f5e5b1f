"""The fixed binary tree along which summaries merge.

Floating-point addition is not associative. Because every merge follows this tree, bits do not depend
on how replicates were shared out among tasks, workers or runs.
"""

from collections.abc import Callable

from biasvar.core.moments import Summary, merge


def power_of_two(limit: float) -> int:
    """The largest that is not above the limit, and at least 1."""
    return 1 << max(0, int(limit).bit_length() - 1)


def is_node(replicates: range) -> bool:
    """Whether this is a complete subtree, whatever the total number of replicates."""
    return len(replicates) == power_of_two(len(replicates)) and replicates.start % len(replicates) == 0


def sibling(node: range) -> range:
    start = node.start ^ len(node)
    return range(start, start + len(node))


def first_node(gap: range, leaf: int, longest: float) -> range:
    """The largest subtree at the start of a gap, no longer than `longest` unless it is one leaf."""
    alignment = gap.start & -gap.start or len(gap)
    return gap[: max(leaf, power_of_two(min(longest, alignment, len(gap))))]


def reduce(replicates: range, known: Callable[[range], Summary | None]) -> Summary:
    """Merge upwards from the subtrees for which `known` has an answer."""
    summary = known(replicates)
    if summary is not None:
        return summary
    split = power_of_two(len(replicates) - 1)
    return merge(reduce(replicates[:split], known), reduce(replicates[split:], known))
