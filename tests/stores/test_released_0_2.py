"""What biasvar 0.2.0 wrote, and what was written against it."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import biasvar
from stores.write_release_0_2 import CORRECTED, STUDIES, TABLES, decompose
from support import ROOT, checkpoints, optional, warned

IN_DRAWN_ORDER = ("groups", "order", "grouped-file")


@pytest.fixture(autouse=True)
def stores(in_scratch_folder):
    shutil.unpack_archive(ROOT / "tests" / "stores" / "released-0.2.zip")


def run(name, replicates=None, **options):
    if name in TABLES:
        return decompose(TABLES[name], **options | ({"replicates": replicates} if replicates else {}))
    overrides = {"grid.replicates": replicates} if replicates else {}
    return biasvar.run(biasvar.Study(STUDIES[name] | {"name": name}, overrides=overrides), **options)


@pytest.mark.slow
def test_the_released_program_runs_unchanged():
    program = ROOT / "tests" / "released_program_0_2.py"
    done = subprocess.run([sys.executable, program], capture_output=True, text=True)
    assert done.stdout == "Every released name works.\n", done.stderr


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name not in ("brier", "groups")))
        for name in TABLES | STUDIES
    ],
)
def test_a_store_loads_verifies_is_found_complete_and_extends(cli, name):
    store, model = f"{name}.zarr", TABLES[name][0] if name in TABLES else None
    old = biasvar.load(store)
    xr.testing.assert_equal(old, xr.open_zarr(store).load())
    assert biasvar.verify(store, study=model, full=True).ok
    assert cli("show", store).status == 0
    with warned() as said:
        assert run(name, store=store).digest == old.digest
        longer = int(old.n_replicates.max()) + 2
        extended, fresh = run(name, longer, store=store), run(name, longer)
    # A store keeps its settings, and so keeps no rows, and no rates of classes.
    without_rows = {name for name in fresh.variables if not name.startswith(("row_", "class_", "true_class"))}
    assert set(old.variables) <= set(extended.variables) == without_rows
    np.testing.assert_allclose(
        extended.replicate_test_error.sel(replicate=old.replicate),
        old.replicate_test_error.transpose(*extended.replicate_test_error.dims),
    )
    assert biasvar.verify(store, study=model, full=True).ok
    # These fits depend on the order of their rows, which the store keeps and a fresh run does not.
    assert biasvar.compare(extended, fresh).ok == (name not in IN_DRAWN_ORDER)
    assert any("order of their draw" in text for text in said) == (name in IN_DRAWN_ORDER)


def test_overwriting_gives_the_tables_order():
    with warned():
        assert run("groups", store="groups.zarr", overwrite=True).digest == run("groups").digest


def test_an_unfinished_run_is_resumed_in_its_own_order_of_rows():
    finished = checkpoints("unfinished.zarr")
    with warned():
        resumed = run("groups", store="unfinished.zarr")
    assert finished < checkpoints("unfinished.zarr")
    assert biasvar.compare(resumed, "groups.zarr").ok


@pytest.mark.parametrize(
    ("name", "fault"),
    [("wrong-lightgbm", "a round found no split"), ("wrong-network", "torch and Keras were not seeded")],
)
def test_a_store_with_a_corrected_number_loads_and_verify_names_the_correction(name, fault):
    if name == "wrong-network":
        optional("skorch")
    store, call = f"{name}.zarr", CORRECTED[name]()
    assert biasvar.load(store).expected_error.notnull().all()
    for full in (False, True):
        checked = biasvar.verify(store, study=call[0], full=full)
        assert (checked.status, fault in checked.problems[0], "overwrite=True" in checked.problems[0]) == (
            "different",
            True,
            True,
        )
    with pytest.raises(biasvar.InputError, match=fault):
        decompose(call, store=store)
    decompose(call, store=store, overwrite=True)
    assert biasvar.verify(store, study=call[0], full=True).status == "identical"


def test_standard_errors_beside_a_large_group_are_named_by_verify_and_corrected_from_the_checkpoints():
    store, call = "wrong-uneven-groups.zarr", CORRECTED["wrong-uneven-groups"]()
    old, finished = biasvar.load(store), checkpoints(store)
    checked = biasvar.verify(store, study=call[0])
    assert (checked.status, "one group holds a large share" in checked.problems[0]) == ("different", True)
    with warned():
        new = decompose(call, store=store)
    assert (new.expected_error == old.expected_error).all()
    assert (new.expected_error_se > old.expected_error_se).all()
    assert (checkpoints(store), biasvar.verify(store, study=call[0]).ok) == (finished, True)
