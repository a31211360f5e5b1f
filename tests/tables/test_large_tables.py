"""On a large table, `decompose` spends its fits where they narrow an answer."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import biasvar
from biasvar import analysis
from biasvar.jobs import run
from biasvar.runtime.progress import Reporter
from support import all_outputs_work, table, words

FITS = []


class Mean:
    def __init__(self, jitter=0.0):
        self.jitter = jitter

    def fit(self, x, y):
        FITS.append(len(y))
        self.value_ = y.mean() + self.jitter * np.random.normal()  # noqa: NPY002

    def predict(self, x):
        return np.full(len(x), self.value_)


@pytest.mark.parametrize(
    ("rows", "options", "replicates"),
    [
        (1999, {}, 10),
        (2000, {}, 8),
        (10_000, {}, 4),
        (20_000, {}, 2),
        (20_000, {"folds": 2}, 4),
        (20_000, {"groups": np.arange(20_000) // 100}, 10),
        (20_000, {"keep": {"variance_sources": "nested"}}, 4),
    ],
)
def test_the_usual_replicates_fall_as_the_table_grows(rows, options, replicates):
    ds = biasvar.decompose({"line": {}}, *table(rows, 1), sample_size=20, **options)
    assert ds.n_replicates.item() == replicates


@pytest.mark.parametrize(("jitter", "fits"), [(0.0, 6), (0.1, 42)])
def test_a_fit_to_the_whole_pool_is_repeated_only_if_it_can_differ(jitter, fits):
    x, y = table(2003, 1)
    data = {"table": pd.DataFrame({"x": x[:, 0], "y": y}), "y": "y", "resample": "disjoint"}
    study = {"data": data, "test": {"folds": 5}, "model": {"estimator": Mean(jitter), "axes": {}}}
    FITS.clear()
    ds = biasvar.run(study | {"grid": {"sample_size": [20, 1602], "replicates": 8, "economize": True}})
    assert sum(size > 1000 for size in FITS) == fits
    assert (ds.expected_error_sem[-1] > 1e-9) == bool(jitter)
    tested = [biasvar.replay(ds, replicate=5, sample_size=1602, fold=fold) for fold in range(5)]
    squares = np.concatenate([(y[own.test_rows] - y[own.row].mean()) ** 2 for own in tested])
    assert [len(own.row) + len(own.test_rows) for own in tested] == [2003] * 5
    assert jitter or ds.expected_error[-1] == pytest.approx(squares.mean(), rel=1e-12)


def test_the_training_error_from_a_sample_of_rows_is_that_of_all():
    x, y = table(10_000, 2)
    ds = biasvar.decompose(LinearRegression(), x, y, sample_size=8000)
    assert ds.train_error.item() == pytest.approx(np.mean((y - x[:, 0]) ** 2), rel=0.05)


def test_the_sem_of_one_pair_is_the_scatter_between_seeds():
    x, y = table(400, 5)
    options = {
        "sample_size": 30,
        "replicates": 2,
        "keep": {"rows": False},
        "cv": [(np.flatnonzero(np.arange(400) % 5 != k), np.arange(k, 400, 5)) for k in range(5)],
    }
    results = [biasvar.decompose({"line": {}}, x, y, seed=seed, **options) for seed in range(60)]
    for name, most in (("expected_error", 1.3), ("variance", 1.6)):
        values, sems = np.array([(ds[name].item(), ds[f"{name}_sem"].item()) for ds in results]).T
        assert 0.75 < np.sqrt(np.mean(sems**2)) / values.std(ddof=1) < most


def test_one_pair_gives_every_output_and_extends_to_a_fresh_runs_digest(cli):
    x, y = table(300, 2)
    models, options = (
        {"mean": {"axes": {"degree": 0}}, "line": {}},
        {"scoring": "r2", "sample_size": [15, 30, 60, 120]},
    )
    ds = biasvar.decompose(models, x, y, replicates=2, store="s", **options)
    assert all(np.isfinite(ds[name]).all() for name in ds if name.endswith(("_sem", "_se", "_low", "_high")))
    for text in all_outputs_work(cli, "s"):
        assert "line is better than every other" in text
    gap = analysis.difference(ds, {"candidate": "line"}, {"candidate": "mean(degree=0)"})
    assert (gap.difference_low[-1] > 0).all()
    assert np.isfinite(analysis.extrapolate(ds, sample_size=240).expected_error).all()
    longer = biasvar.decompose(models, x, y, replicates=6, store="s", **options)
    assert longer.digest == biasvar.decompose(models, x, y, replicates=6, **options).digest
    with pytest.raises(biasvar.InputError, match="One pair will do with 3 or more folds"):
        biasvar.decompose(models, x, y, replicates=2, folds=2)


def test_a_store_from_before_the_economies_keeps_its_settings(monkeypatch):
    x, y = table(2000, 1)
    with monkeypatch.context() as earlier:
        earlier.setattr("biasvar.jobs.decompose.LARGE_ROWS", (10**9,))
        before = biasvar.decompose({"line": {}}, x, y, store="s")
    assert biasvar.decompose({"line": {}}, x, y, store="s").digest == before.digest
    assert before.n_replicates.max() == 10


def test_a_long_run_answers_early_and_an_interruption_keeps_that(cli, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    x, y = table(300, 2)
    plain = biasvar.decompose(LinearRegression(), x, y)
    with monkeypatch.context() as slow:
        slow.setattr(run, "LONG_SECONDS", 0)
        slow.setattr(Reporter, "progress", interrupt)
        with pytest.raises(KeyboardInterrupt):
            biasvar.decompose(LinearRegression(), x, y, store="s")
    first = words(capsys.readouterr().err.partition("A first answer")[2])
    assert first.startswith(", from 2 replicates: With")
    assert first in words(cli("show", "s").out)
    assert biasvar.decompose(LinearRegression(), x, y, store="s").digest == plain.digest
    assert biasvar.verify("s", study=LinearRegression()).status == "identical"
