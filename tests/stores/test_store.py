"""Extending, refusing, damage and repair."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import biasvar
from biasvar.data import streams
from biasvar.engine.sweep import Sweep
from biasvar.engine.workload import Workload
from biasvar.jobs import run as run_job
from biasvar.jobs import spot_check
from biasvar.runtime import provenance
from biasvar.runtime.checkpoints import Checkpoints
from biasvar.runtime.driver import Cutter
from biasvar.store import folder, manifest, publishing
from biasvar.store.digest import digest
from biasvar.store.folder import open_folder
from stores import write_format_3, write_format_4
from support import FEW, ROOT, command, contents, linear_study, study, table, write


@pytest.fixture
def computed(monkeypatch):
    """The replicates that were computed, as (sample size, range)."""
    seen, summarise = [], Sweep.summarise

    def spy(self, replicates):
        seen.append((self.subject.sample_size, replicates))
        return summarise(self, replicates)

    monkeypatch.setattr(Sweep, "summarise", spy)
    return seen


def test_extending_54321_to_60001_reuses_the_work_and_gives_a_fresh_digest(computed):
    fresh = biasvar.run(study(replicates=60_001))
    biasvar.run(study(replicates=54_321), store="s.zarr")
    computed.clear()
    assert biasvar.run(study(replicates=60_001), store="s.zarr").digest == fresh.digest
    assert 54_321 - 4096 < min(replicates.start for _, replicates in computed) <= 54_321
    assert len(contents("s.zarr/checkpoints")) <= 6


@pytest.mark.parametrize("counts", [(2, 3, 70), (64, 128, 1000), (4096 + 256, 4096 + 512, 9000)])
@pytest.mark.parametrize("basis", ["polynomial", "cosine"])
def test_any_sequence_of_extensions_gives_a_fresh_digest(counts, basis):
    for count in counts:
        extended = biasvar.run(study(replicates=count, basis=basis), store="s.zarr")
    assert extended.digest == biasvar.run(study(replicates=counts[-1], basis=basis)).digest


@pytest.mark.parametrize(
    ("changes", "new_units"),
    [
        ({"sample_size": [5, 12]}, 1),
        ({"vary": {"data.noise.sd": [0.3, 0.6, 0.9]}}, 2),
        ({"name": "renamed"}, 0),
        ({"degree": [0, 1, 2, 3]}, 1),
        ({"lam": [0, 0.1, 1]}, 1),
        ({"keep": {"coefficients": True}}, 1),
    ],
)
def test_a_larger_study_reuses_what_it_can(computed, changes, new_units):
    fresh = biasvar.run(study(**changes))
    biasvar.run(study(), store="s.zarr")
    computed.clear()
    assert biasvar.run(study(**changes), store="s.zarr").digest == fresh.digest
    assert len(computed) == new_units
    assert len(contents("s.zarr/checkpoints")) == fresh.risk[0, 0].size
    assert biasvar.verify("s.zarr").status == "identical"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"noise": {"kind": "gaussian", "sd": 0.9}}, "data.noise.sd = 0.3, not 0.9"),
        ({"vary": {"data.noise.sd": [0.1, 0.9]}}, "data.noise.sd = 0.3, not 0.1"),
        ({"seed": 2}, "seed = 1, not 2"),
        ({"intercept": "free"}, 'model.intercept = "penalized", not "free"'),
        ({"basis": "legendre"}, 'model.basis.kind = "polynomial", not "legendre"'),
        ({"test": {"size": 300}}, "test.size = 200, not 300"),
        ({"replicates": 30}, "grid.replicates = 40, not 30"),
        ({"degree": [0, 1, 2]}, "grid.degree = [0, 1, 3], not [0, 1, 2]"),
        ({"sample_size": 13}, "grid.sample_size = [12], not [13]"),
        ({"keep": {"replicates": 5}}, "keep.replicates = 1000, not 5"),
    ],
)
def test_a_change_that_would_alter_results_needs_overwrite(cli, changes, message):
    biasvar.run(study(), store="s.zarr")
    Path("s.zarr/notes.txt").write_text("mine")
    before = contents("s.zarr")
    result = cli("run", write(study(**changes)), "-o", "s.zarr")
    assert (result.status, contents("s.zarr")) == (2, before)
    assert message in result.err
    assert cli("run", "study.toml", "-o", "s.zarr", "--overwrite").status == 0
    assert biasvar.load("s.zarr").digest == biasvar.run(study(**changes)).digest
    assert Path("s.zarr/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("kind", ["simulation", "table"])
def test_a_run_that_was_asked_for_too_much_names_the_fewest_replicates_that_keep_its_work(kind, computed):
    def run(replicates, store="s.zarr"):
        if kind == "simulation":
            return biasvar.run(study(replicates=replicates), store=store)
        return biasvar.decompose(
            {"line": {}}, *table(60, 1), sample_size=20, replicates=replicates, store=store
        )

    def interrupt(*_):
        if len(computed) > 1:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Cutter, "learn", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run(10**7)
    with pytest.raises(biasvar.InputError, match="any number of replicates from") as refusal:
        run(4)
    least = int(re.search(r"from (\d+) up", str(refusal.value))[1])
    with pytest.raises(biasvar.InputError, match=f"from {least} up"):
        run(least - 2)
    computed.clear()
    resumed = run(least)
    assert not computed
    assert resumed.digest == run(least, None).digest
    with pytest.raises(biasvar.InputError, match=f"= {least}, not 4. Give the same"):
        run(4)


def test_a_finished_store_is_checked_and_left_as_it_is(computed):
    first = biasvar.run(study(), store="s.zarr")
    before = contents("s.zarr")
    assert biasvar.run(study(), store="s.zarr").identical(first)
    assert (len(computed), contents("s.zarr")) == (1, before)


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_what_is_not_a_store_is_never_touched(cli, flags):
    Path("folder").mkdir()
    Path("folder/thesis.tex").write_text("x")
    Path("file").write_text("x")
    xr.Dataset({"a": ("x", [1])}).to_zarr("other.zarr", consolidated=False)
    write(study())
    before = contents(".")
    for target in ("folder", "file", "file/inside", "other.zarr", "."):
        result = cli("run", "study.toml", "-o", target, *flags)
        assert (result.status, "not a biasvar store" in result.err) == (2, True)
    assert contents(".") == before


def flip(path):
    data = bytearray(path.read_bytes())
    rng = np.random.default_rng(len(data))
    data[rng.integers(len(data))] ^= 1 << rng.integers(8)
    path.write_bytes(data)


DAMAGE = {"deleted": Path.unlink, "emptied": lambda path: path.write_bytes(b""), "flipped": flip}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::biasvar.BiasvarWarning")
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_chunk_or_checkpoint_is_found_and_repaired(cli, damage):
    document = study(replicates=4200, degree=1, lam=0, keep={"replicates": 8})
    whole = biasvar.run(document, store="s.zarr")
    files = [
        path
        for path in Path("s.zarr").rglob("*")
        if path.is_file() and {"c", "checkpoints"} & set(path.parts)
    ]
    assert len(files) == len(whole.variables) + 2
    for path in [*files, Path("s.zarr/zarr.json"), Path("s.zarr/risk/zarr.json")]:
        DAMAGE[damage](path)
        if "checkpoints" in path.parts:
            assert biasvar.load("s.zarr").equals(whole)
        else:
            with pytest.raises(biasvar.DamagedStoreError, match=str(path.relative_to("s.zarr"))):
                biasvar.load("s.zarr")
        assert cli("verify", "s.zarr").status == 1, path
        assert biasvar.run(document, store="s.zarr").digest == whole.digest
    assert cli("verify", "s.zarr").status == 0


def with_version(number):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": number}))


@pytest.mark.parametrize("damage", [*DAMAGE.values(), *map(with_version, (1, manifest.FORMAT_VERSION + 1))])
def test_a_damaged_manifest_is_repaired_only_by_the_same_study(cli, damage):
    whole = biasvar.run(study(), store="s.zarr")
    damage(Path("s.zarr", manifest.MANIFEST))
    assert cli("verify", "s.zarr").status == 1
    assert cli("run", write(study(seed=5)), "-o", "s.zarr").status == 2
    assert biasvar.run(study(), store="s.zarr").digest == whole.digest
    assert biasvar.verify("s.zarr").ok


def test_a_changed_value_fails_even_with_every_checksum_rewritten(cli):
    ds, folder = biasvar.run(study(), store="s.zarr"), open_folder("s.zarr")
    ds["variance"][1, 1, 0] *= 1 + 1e-5
    publishing.publish(folder, manifest.read(folder), ds.assign_attrs(digest=digest(ds)))
    assert biasvar.load("s.zarr").variance.equals(ds.variance)
    result = cli("verify", "s.zarr", "--full", "--json")
    assert result.status == 1
    assert "a fresh run: variance is" in json.loads(result.out)["problems"][-1]


@pytest.mark.parametrize(
    "forge",
    [
        lambda ds: ds.drop_vars("bias2"),
        lambda ds: ds.assign(n_inaccurate=ds.n_inaccurate + 1, risk=ds.risk * 2),
    ],
)
def test_a_forgery_cannot_excuse_itself(forge):
    ds, folder = forge(biasvar.run(study(), store="s.zarr")), open_folder("s.zarr")
    publishing.publish(folder, manifest.read(folder), ds.assign_attrs(digest=digest(ds)))
    assert biasvar.verify("s.zarr").status == "different"


def interrupted(monkeypatch, document, **options):
    """Stop a run right after its first checkpoint."""
    add = Checkpoints.add

    def add_and_stop(*arguments):
        add(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "add", add_and_stop)
        with pytest.raises(KeyboardInterrupt):
            biasvar.run(document, store="s.zarr", **options)


def test_an_abandoned_extension_neither_bars_the_way_back_nor_is_lost(monkeypatch, computed):
    first = biasvar.run(study(), store="s.zarr")
    interrupted(monkeypatch, study(sample_size=[5, 6, 12]))
    assert biasvar.run(study(), store="s.zarr").digest == first.digest
    assert biasvar.verify("s.zarr").ok
    biasvar.run(study(sample_size=[5, 6, 12]), store="s.zarr")
    assert [size for size, _ in computed] == [12, 5, 6]


def test_repeating_an_interrupted_overwrite_resumes_it(monkeypatch, computed):
    biasvar.run(study(seed=9), store="s.zarr")
    interrupted(monkeypatch, study(sample_size=[5, 6]), overwrite=True)
    for _ in range(2):
        biasvar.run(study(sample_size=[5, 6]), store="s.zarr", overwrite=True)
    assert [size for size, _ in computed] == [12, 5, 6, 5, 6]


def test_test_inputs_that_follow_a_varied_law_verify_and_extend():
    biasvar.run(linear_study(3, vary={"data.inputs.decay": [1, 2]}), store="s.zarr")
    assert biasvar.verify("s.zarr", full=True).status == "identical"
    longer = biasvar.run(linear_study(3, vary={"data.inputs.decay": [0, 1, 2]}), store="s.zarr")
    alone = biasvar.run(linear_study(3, inputs={"kind": "gaussian", "dimension": 3, "decay": 2}))
    assert longer.sel(data_inputs_decay=2, drop=True).equals(alone)


@pytest.mark.parametrize(("before", "after"), [(64, 256), (256, 64)])
def test_a_store_outlives_a_change_of_leaf_length(monkeypatch, before, after):
    monkeypatch.setattr(Workload, "leaf", before)
    biasvar.run(study(replicates=1000), store="s.zarr")
    monkeypatch.setattr(Workload, "leaf", after)
    assert biasvar.verify("s.zarr", full=True).ok
    assert biasvar.compare(
        biasvar.run(study(replicates=1500), store="s.zarr"), biasvar.run(study(replicates=1500))
    ).ok


def test_objects_that_cannot_be_checked_are_not_guessed_at():
    biasvar.run(study(target=lambda x: x, replicates=5000), store="s.zarr")
    next(Path("s.zarr/checkpoints").glob("*-0-*")).unlink()
    with pytest.raises(biasvar.InputError, match="whether these are the same"):
        biasvar.run(study(target=lambda x: 5 * x, replicates=5000), store="s.zarr")


def test_a_users_folder_is_not_replaced_by_a_new_variable():
    biasvar.run(study(), store="s.zarr")
    Path("s.zarr/order").mkdir()
    with pytest.raises(biasvar.StoppedError, match="Move it away"):
        biasvar.run(study(keep={"integration_orders": [1]}), store="s.zarr")
    assert Path("s.zarr/order").is_dir()


def test_the_quick_check_really_recomputes(monkeypatch, cli):
    normal = streams.generator
    with monkeypatch.context() as patch:
        patch.setattr(streams, "generator", lambda seed, *address: normal(seed and seed + 1, *address))
        biasvar.run(study(), store="s.zarr")
    before = contents("s.zarr")
    result = cli("verify", "s.zarr")
    assert (result.status, "computed again" in result.out, contents("s.zarr")) == (1, True, before)


def test_the_quick_check_reaches_kept_replicates_in_a_later_checkpoint(monkeypatch, cli):
    long, normal = study(replicates=4096 + 300) | {"keep": {"replicates": 4096 + 200}}, streams.generator
    biasvar.run(long, store="sound.zarr")
    assert cli("verify", "sound.zarr").status == 0

    def otherwise_from_4096(seed, stream, sample_size=0, block=0):
        return normal(seed + (block >= 4096 // 256), stream, sample_size, block)

    with monkeypatch.context() as patch:
        patch.setattr(streams, "generator", otherwise_from_4096)
        biasvar.run(long, store="s.zarr")
    result = cli("verify", "s.zarr")
    assert (result.status, "Replicates 4096–4295" in result.out) == (1, True)


def test_an_unfinished_store_shows_progress_and_is_not_loaded(cli, monkeypatch):
    interrupted(monkeypatch, write(study(sample_size=[5, 12])))
    assert "240 of 480 fits (50%)" in cli("show", "s.zarr").out
    assert cli("verify", "s.zarr").status == cli("show", "s.zarr", "--csv").status == 3
    assert "240 are in the store already" in cli("run", "study.toml", "-o", "s.zarr", "--dry-run").out
    with pytest.raises(biasvar.UnfinishedStoreError):
        biasvar.load("s.zarr")


@pytest.mark.parametrize("published", [True, False])
def test_a_newer_format_is_refused(cli, monkeypatch, published):
    with monkeypatch.context() as patch:
        patch.setattr(run_job if published else manifest, "FORMAT_VERSION", manifest.FORMAT_VERSION + 1)
        biasvar.run(study(), store="s.zarr")
    for arguments in (["show"], ["verify"], ["run", write(study()), "--overwrite", "-o"]):
        result = cli(*arguments, "s.zarr")
        assert (result.status, "Upgrade biasvar" in result.err) == (2, True)


def test_other_random_streams_stop_run_and_verify_and_name_numpy(cli):
    biasvar.run(study(), store="s.zarr")
    folder = open_folder("s.zarr")
    old = [provenance.environment() | {"numpy": "1.2.3"}]
    replace(manifest.read(folder), streams="other", environments=old).write(folder)
    for result in (cli("verify", "s.zarr"), cli("run", write(study(replicates=99)), "-o", "s.zarr")):
        assert (result.status, "NumPy 1.2.3" in result.err) == (3, True)


def test_compare_says_identical_or_how_far_apart(cli):
    for name, changes in {
        "a": {},
        "b": {},
        "c": {"seed": 2},
        "d": {"degree": [1, 5]},
        "e": {"sample_size": 9},
    }.items():
        biasvar.run(study(**changes), store=name)
    assert (cli("compare", "a", "b").status, biasvar.compare("a", "b").status) == (0, "identical")
    result = cli("compare", "a", "c", "--json")
    record = json.loads(result.out)
    assert (result.status, record["status"], record["setting_differences"]) == (
        1,
        "different",
        {"seed": [1, 2]},
    )
    a, c = biasvar.load("a"), biasvar.load("c")
    assert (
        record["largest_gap_in_sems"]
        >= 0.999 * (abs(a.risk - c.risk) / np.hypot(a.risk_sem, c.risk_sem)).max()
    )
    assert "grid.degree: [0, 1, 3] against [1, 5]" in cli("compare", "a", "d").out
    assert cli("compare", "a", "e").status == 1
    assert cli("compare", "a", "missing").status == 2
    assert (
        biasvar.compare(a, a.assign(bias2=a.bias2 + 1e-10 * a.expected_error)).status == "equal to rounding"
    )
    assert biasvar.compare(a, a.assign(bias2=a.bias2 + 1e-7 * a.expected_error)).status == "different"


@pytest.mark.slow
@pytest.mark.parametrize(
    "document",
    [
        study(degree=[3, 9, 25], sample_size=20, keep={"coefficients": True}),
        linear_study(10, basis="relu", degree=[10, 50, 200], sample_size=50),
    ],
)
def test_another_blas_kernel_verifies_to_rounding_and_says_so(document):
    biasvar.run(document, store="s.zarr")
    if (
        "openblas" not in provenance.environment()["blas"]
        or "x86" not in provenance.environment()["platform"]
    ):
        pytest.skip("only OpenBLAS on x86 can be made to use this other kernel")
    for flags in ([], ["--full"]):
        status, out, _ = command("verify", "s.zarr", *flags, env={"OPENBLAS_CORETYPE": "Nehalem"})
        assert (status, "not bit for bit" in out) == (0, True), out
    assert ("Not compared" in out) == bool(biasvar.load("s.zarr").n_inaccurate.any())


@pytest.mark.filterwarnings("ignore::biasvar.BiasvarWarning")
@pytest.mark.parametrize(
    ("version", "name"),
    [
        (1, "narrow"),
        (1, "wide"),
        (1, "table"),
        (2, "narrow"),
        (2, "blocks"),
        (3, "models"),
        (3, "sources"),
        (3, "folds"),
        (4, "order"),
        (4, "notices"),
        (4, "scores"),
        (4, "counts"),
        (4, "outputs"),
    ],
)
def test_every_format_opens_verifies_and_extends(version, name):
    """So that it is small, "blocks" is a narrow study that was written along `Tree(4, 16)`."""
    shutil.unpack_archive(ROOT / "tests" / "stores" / f"format-{version}.zip")
    old = biasvar.load(f"{name}.zarr")
    assert old.format_version == version
    assert biasvar.verify(f"{name}.zarr").ok
    assert biasvar.verify(f"{name}.zarr", full=True).ok
    of_tables = {"folds": write_format_3.studies()["folds"]} | write_format_4.studies()
    document = of_tables.get(name) or json.loads(old.study)
    count = 2 * int(old.n_replicates.max()) + (2 if name in of_tables else 1)
    longer = {"grid.replicates": count}
    extended = biasvar.run(biasvar.Study(document, overrides=longer), store=f"{name}.zarr")
    as_stored = longer | ({"data.row_order": "drawn"} if name == "folds" else {})
    assert biasvar.compare(extended, biasvar.run(biasvar.Study(document, overrides=as_stored))).ok


def test_stored_predictions_open_and_verify():
    shutil.unpack_archive(ROOT / "tests" / "stores" / "format-4.zip")
    assert biasvar.verify("predictions.zarr", full=True).ok
    assert biasvar.compare(
        write_format_4.predictions(store="predictions.zarr"), write_format_4.predictions()
    ).ok


def test_an_edit_that_shows_only_at_the_largest_size_is_found_where_few_units_are_checked(monkeypatch):
    monkeypatch.setattr(spot_check, "BUDGET_SECONDS", 1e-9)

    def edited(shift):
        class Mine:
            def fit(self, x, y):
                self.value = y.mean() + shift * (len(y) > 50)

            def predict(self, x):
                return np.full(len(x), self.value)

        return Mine

    biasvar.decompose(edited(0), *table(200, 2), store="s.zarr", **FEW)
    assert biasvar.verify("s.zarr", study=edited(0)).status == "identical"
    assert biasvar.verify("s.zarr", study=edited(1)).status == "different"
    with pytest.raises(biasvar.InputError, match="Python objects that give other numbers"):
        biasvar.decompose(edited(1), *table(200, 2), store="s.zarr", **FEW)


def test_a_file_that_a_reader_holds_is_replaced_once_it_lets_go(monkeypatch):
    """As on Windows, where the system refuses meanwhile."""
    store, refusals, replace = folder.open_folder("s"), [PermissionError(13, "in use")] * 2, Path.replace

    def held(path, target):
        if refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr(folder, "READER_PAUSES", (0, 0))
    store.write("file", b"new")
    refusals += [PermissionError(13, "in use")] * 3
    with pytest.raises(biasvar.StoppedError, match="in use"):
        store.write("file", b"newer")
    assert (store.read("file"), store.names()) == (b"new", ["file"])
