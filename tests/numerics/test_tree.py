"""The order of merging, and the checkpoints that it leaves."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import biasvar
from biasvar.engine.tree import Tree
from biasvar.engine.workload import Workload
from biasvar.runtime.checkpoints import Checkpoints
from biasvar.stats import encoding
from biasvar.stats.moments import Kept, Spread, merge
from biasvar.store.checkpoints import key, seal
from biasvar.store.folder import MemoryFolder, open_folder
from biasvar.study.study import plan_of
from support import linear_study, study

VALUES = np.random.default_rng(0).lognormal(0, 3, (16, 600))
GROWING = [Tree(2, None, (8, 64)), Tree(4, None, (4, 16)), Tree(1, None, (0, 32)), Tree(2, 16, (4, 64))]
TREES = st.sampled_from([Tree(1), Tree(4), Tree(1, 1), Tree(2, 2), Tree(2, 16), Tree(4, 32), *GROWING])


def summarise(replicates):
    return {"spread": Spread.of(VALUES[:, replicates]), "order": Kept(np.array(replicates, float))}


def in_pairs(replicates, tree):
    leaf = tree.leaf
    if tree.growth and replicates.start >= tree.growth[0]:
        while 2 * leaf <= min(replicates.start, tree.growth[1], tree.block or np.inf):
            leaf *= 2
    if len(replicates) <= leaf:
        return summarise(replicates)
    half = 1 << (len(replicates) - 1).bit_length() - 1
    return merge(in_pairs(replicates[:half], tree), in_pairs(replicates[half:], tree))


def by_definition(tree, total):
    summary, start = None, 0
    while start < total:
        length = tree.block or total
        while start >= 64 * length:
            length *= 2
        block = in_pairs(range(total)[start : start + length], tree)
        summary, start = merge(summary, block) if summary else block, start + length
    return summary


def work(checkpoints, tree, total, random, share=1.0):
    """Tasks of any length finish in any order, and perhaps not all of them."""
    checkpoints.settle("a", tree)
    tasks = []
    for whole in checkpoints.gaps("a", tree, total):
        gap = whole
        while gap:
            tasks.append(tree.first_node(gap, 2 ** random.randrange(9)))
            gap = gap[len(tasks[-1]) :]
    random.shuffle(tasks)
    for task in tasks[: round(share * len(tasks))]:
        summary = tree.reduce(tree.leaves(task), summarise)
        checkpoints.add("a", tree, task, seal(encoding.encode(summary), key("a", task)))
        if random.random() < 0.3:
            checkpoints.save()
    checkpoints.save()
    if share == 1:
        checkpoints.trim("a", tree, total)
    return sum(map(len, tasks))


@given(
    tree=TREES,
    runs=st.lists(st.tuples(st.integers(1, 600), st.sampled_from([0.5, 0.9, 1])), min_size=1, max_size=3),
    random=st.randoms(use_true_random=True),
)
def test_bits_and_files_do_not_depend_on_tasks_interruptions_or_extensions(tree, runs, random):
    folder, total = MemoryFolder(), max(runs)[0]
    for replicates, share in [*sorted(runs), (total, 1)]:
        work(Checkpoints(folder), tree, replicates, random, share)
    found = Checkpoints(folder).total("a", tree, total)
    assert encoding.encode(found) == encoding.encode(by_definition(tree, total))
    assert len(folder.names("checkpoints")) == tree.resting(total) <= (2 if tree.block else 10)


@given(tree=TREES, total=st.integers(1, 599), random=st.randoms(use_true_random=True))
def test_an_extension_repeats_at_most_the_last_block(tree, total, random):
    checkpoints = Checkpoints(MemoryFolder())
    work(checkpoints, tree, total, random)
    repeated = work(checkpoints, tree, 600, random) - (600 - total)
    assert repeated < (max(tree.block, total / 32) if tree.block else tree.leaf_at(total))


@given(before=TREES, after=TREES, total=st.integers(1, 599), random=st.randoms(use_true_random=True))
def test_checkpoints_outlive_a_change_of_tree(before, after, total, random):
    checkpoints = Checkpoints(MemoryFolder())
    work(checkpoints, before, total, random)
    assert not checkpoints.gaps("a", after, total)
    for replicates in (total, 600):
        work(checkpoints, after, replicates, random)
        found = checkpoints.total("a", after, replicates)
        assert found["order"].value.tolist() == list(range(replicates))
        np.testing.assert_allclose(found["spread"].mean, VALUES[:, :replicates].mean(axis=1), rtol=1e-12)


def test_a_store_without_blocks_is_extended_in_blocks_and_keeps_its_work(monkeypatch):
    monkeypatch.setattr(Workload, "tree", Tree(4))
    biasvar.run(study(replicates=64 + 32 + 16 + 4), store="s.zarr")
    monkeypatch.setattr(Workload, "tree", Tree(4, 8))
    assert biasvar.verify("s.zarr", full=True).ok
    longer = study(replicates=301)
    unit = plan_of(longer).units[0].fingerprint
    assert Checkpoints(open_folder("s.zarr")).gaps(unit, Tree(4, 8), 301) == [range(116, 301)]
    assert biasvar.compare(biasvar.run(longer, store="s.zarr"), biasvar.run(longer)).ok
    assert {path.name for path in Path("s.zarr/checkpoints").iterdir()} == {
        f"{unit}-0-296",
        f"{unit}-296-301",
    }


@pytest.mark.filterwarnings("ignore::biasvar.BiasvarWarning")
@pytest.mark.slow
def test_large_summaries_leave_two_checkpoints_and_extend_bit_for_bit():
    def wide(replicates):
        grid = {"degree": [300, 500, 700, 900], "lam": [0.1, 1], "sample_size": 4, "replicates": replicates}
        return linear_study(5, basis="relu", test={"size": 1000}, **grid)

    tree = plan_of(wide(2)).units[0].workload.tree
    for replicates in (tree.block - 1, 2 * tree.block - 1):
        stored = biasvar.run(wide(replicates), store="s.zarr")
        assert len(list(Path("s.zarr/checkpoints").iterdir())) == 2
        assert biasvar.verify("s.zarr").status == "identical"
    assert stored.digest == biasvar.run(wide(replicates)).digest
