"""Studies on tables."""

from pathlib import Path

import numpy as np
import pytest

import biasvar
from support import write


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    Path("data").mkdir()
    np.savetxt(
        "data/t.csv", np.c_[x, x @ [1, 2] + rng.normal(size=200)], delimiter=",", header="a,b,y", comments=""
    )
    return {
        "data": {"file": "t.csv", "y": "y"},
        "grid": {"degree": [0, 1, 2], "sample_size": [20, 150], "replicates": 50},
    }


def test_a_study_on_a_table_decomposes_what_can_be_known(cli, table):
    result = cli("run", write(table, "data/s.toml"), "-o", "s.zarr")
    ds = biasvar.load("s.zarr")
    assert not {"bias2", "noise", "risk"} & set(ds)
    np.testing.assert_allclose(ds.bias2_plus_noise + ds.variance, ds.test_error, rtol=1e-10)
    assert "understates variance" in " ".join(result.out.split())
    assert "free intercept" in cli("show", "s.zarr", "--all").out
    samples = [biasvar.replay(ds, sample_size=150, replicate=k) for k in range(50)]
    assert all(len(np.unique(sample.y)) == 150 for sample in samples)
    test = ~np.isin(ds.table_y, np.concatenate([sample.y for sample in samples]))
    predictions = np.array([biasvar.fit(sample.x, sample.y).predict(ds.table_x[test]) for sample in samples])
    cell = ds.sel(degree=1, sample_size=150).squeeze()
    assert test.sum() == 40
    np.testing.assert_allclose(cell.variance, predictions.var(axis=0, ddof=1).mean())
    np.testing.assert_allclose(cell.test_error, np.mean((predictions - ds.table_y.values[test]) ** 2))
    assert cli("report", "s.zarr", "-o", "r.html").status == 0


def test_the_store_keeps_the_numbers_and_notices_a_changed_file(cli, table):
    run = ["run", write(table, "data/s.toml"), "-o", "s.zarr"]
    assert cli(*run).status == 0
    path, content = Path("data/t.csv"), Path("data/t.csv").read_text()
    path.write_text(content.replace(",", ";"))
    assert cli(*run, "--set", "grid.replicates=60").status == 0
    path.write_text(content + "1,2,3\n")
    result = cli(*run, "--set", "grid.replicates=60")
    assert (result.status, "data.file" in result.err) == (2, True)
    path.unlink()
    assert cli("verify", "s.zarr", "--full").status == 0


def test_a_subsample_cannot_exceed_the_pool(cli, table):
    result = cli("run", write(table, "data/s.toml"), "--set", "grid.sample_size=161")
    assert (result.status, "only 160 of the 200 rows" in result.err) == (2, True)


def test_bootstrapping_moves_the_peak_and_show_warns(cli):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 10))
    np.savetxt("t.txt", np.c_[x, x[:, 0] + 0.3 * rng.normal(size=80)], header=" ".join([*"abcdefghij", "y"]))
    document = {
        "data": {"file": "t.txt", "y": "y", "resample": "bootstrap"},
        "test": {"fraction": 0.5},
        "model": {"basis": "relu", "intercept": "none"},
        "grid": {"degree": [5, 10, 15, 20, 25, 30, 35, 40, 80], "sample_size": 40, "replicates": 100},
    }
    assert "near p = 25, not at p = 40" in " ".join(cli("run", write(document), "-o", "s.zarr").out.split())
    assert biasvar.analysis.double_descent(biasvar.load("s.zarr")).peak.item() == 25
