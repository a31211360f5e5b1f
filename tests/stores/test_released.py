"""What the latest release wrote, and what was written against it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import biasvar
from stores.write_release import STUDIES
from support import ROOT, checkpoints, write

SOUND = [name for name in STUDIES if not name.startswith("wrong-")]


@pytest.fixture(autouse=True)
def stores(in_scratch_folder):
    shutil.unpack_archive(ROOT / "tests" / "stores" / "released.zip")


@pytest.mark.slow
def test_the_released_program_runs_unchanged():
    done = subprocess.run(
        [sys.executable, ROOT / "tests" / "released_program.py"], capture_output=True, text=True
    )
    assert done.stdout == "Every released name works.\n", done.stderr


@pytest.mark.parametrize("name", SOUND)
def test_a_store_loads_verifies_equals_a_fresh_run_and_extends(cli, name):
    store, document = f"{name}.zarr", STUDIES[name] | {"name": name}
    old, fresh = biasvar.load(store), biasvar.run(document)
    xr.testing.assert_equal(old, xr.open_zarr(store).load())
    assert json.loads(old.study) == biasvar.Study(document).to_dict()
    assert set(old.variables) <= set(fresh.variables)
    assert cli("verify", store).status == cli("verify", store, "--full", "--workers", 0).status == 0
    assert biasvar.compare(old, fresh).ok
    assert "covers only the draw of training sets" in " ".join(cli("show", store).out.split())
    assert biasvar.run(document, store=store).digest == old.digest
    longer = biasvar.Study(document, overrides={"grid.replicates": 2 * int(old.n_replicates.max()) + 1})
    with pytest.warns(biasvar.BiasvarWarning, match="another environment"):
        extended = biasvar.run(longer, store=store)
    assert set(extended.variables) == set(fresh.variables)
    assert biasvar.compare(extended, biasvar.run(longer)).ok
    assert biasvar.verify(store).ok


def test_an_unfinished_run_is_resumed(cli):
    finished = checkpoints("unfinished.zarr")
    assert "2,400 of 4,800 fits" in cli("show", "unfinished.zarr").out
    assert cli("run", write(STUDIES["narrow"]), "-o", "unfinished.zarr").status == 0
    assert finished < checkpoints("unfinished.zarr")
    assert biasvar.compare("unfinished.zarr", "narrow.zarr").ok


@pytest.mark.parametrize("full", [[], ["--full", "--workers", 0]])
@pytest.mark.parametrize(
    ("name", "fault"), [("wrong-tikhonov", "a Tikhonov matrix"), ("wrong-lasso", "free intercept")]
)
def test_a_store_with_a_corrected_number_loads_and_says_what_to_do(cli, name, fault, full):
    store = f"{name}.zarr"
    wrong, checked = biasvar.load(store), cli("verify", store, *full)
    assert (checked.status, fault in checked.out, f"-o {store} --overwrite" in checked.out) == (1, True, True)
    run = ["run", write(STUDIES[name], f"{name}.toml"), "-o", store]
    refused = cli(*run)
    assert (refused.status, fault in refused.err, "--overwrite" in refused.err) == (2, True, True)
    assert cli(*run, "--overwrite").status == cli("verify", store).status == 0
    assert biasvar.load(store).risk.max() < wrong.risk.max() / 2


def test_an_old_stores_unexplained_nan_is_explained(cli):
    assert biasvar.verify("wrong-sources.zarr", full=True).ok
    assert "fits to the noiseless labels failed" in " ".join(cli("show", "wrong-sources.zarr").out.split())


def test_a_stored_study_keeps_a_row_counter_as_its_input(cli):
    """Naming the inputs gives the store that the release wrote without them."""
    rows = np.c_[np.arange(40), np.random.default_rng(0).normal(size=(40, 2))]
    np.savetxt("t.csv", rows, "%.6g", ",", header="row.names,a,y", comments="")
    document = {
        "data": {"file": "t.csv", "y": "y"},
        "grid": {"degree": 1, "sample_size": 10, "replicates": 4},
    }
    run = ["run", write(document), "-o", "s.zarr"]
    assert cli(*run, "--set", 'data.x=["row.names", "a"]').status == 0
    result = cli(*run, "--set", "grid.replicates=8")
    assert (result.status, "it stays one there" in result.err) == (0, True)
    assert biasvar.load("s.zarr").input.values.tolist() == ["row.names", "a"]
    assert cli(*run, "--overwrite").status == 0
    assert biasvar.load("s.zarr").input.values.tolist() == ["a"]
