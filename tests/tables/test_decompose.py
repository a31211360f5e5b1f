"""One call on a model and a table."""

import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar
from biasvar.jobs import run as run_job
from biasvar.report.names import with_error
from biasvar.settings.document import to_toml
from support import checkpoints, study, words

RNG = np.random.default_rng(0)
X = RNG.normal(size=(125, 2))
Y = X[:, 0] + 0.5 * RNG.normal(size=125)


def test_one_call_makes_every_choice_and_the_summary_gives_its_numbers():
    ds = biasvar.decompose(DecisionTreeRegressor(), X, Y)
    assert ds.expected_error.dims == ("sample_size",)
    assert (ds.sample_size.values.tolist(), ds.n_replicates.max()) == ([12, 25, 50, 100], 10)
    text, whole, half = words(biasvar.summary(ds)), ds.sel(sample_size=100), ds.sel(sample_size=50)
    assert (
        "With 100 training rows, the mean squared error on new data is "
        f"{with_error(whole.expected_error.item(), whole.expected_error_se.item())}" in text
    )
    assert "measured at 50, not 100" in text
    assert (
        f"{with_error(half.variance.item(), half.variance_se.item())} "
        f"({(half.variance / half.expected_error).item():.0%}) is variance" in text
    )
    assert all(
        part in text
        for part in (
            "ore data would",
            "Averaging would help.",
            "A more flexible model would help little. This one fits its training data",
            "the table being a sample",
        )
    )


def test_the_advice_differs_where_the_models_do():
    models = {"line": Ridge(), "constant": {"axes": {"degree": 0}}}
    text = words(biasvar.summary(biasvar.decompose(models, X, Y)))
    assert "line is better than every other" in text
    assert "Averaging would help little" in text


@pytest.mark.parametrize("source", ["table", "simulation"])
def test_more_data_is_not_dismissed_where_it_lowers_the_bias(source):
    """Ridge shrinks a unit slope to about m / (m + 200), so the error is 4/9 at m = 100 and 1/4 at 200."""
    if source == "table":
        x = np.random.default_rng(0).normal(size=2000)
        data = {"table": pd.DataFrame({"x": x, "y": x}), "y": "y"}
    else:
        data = {"target": "x", "inputs": {"kind": "gaussian"}, "noise": {"kind": "gaussian", "sd": 0.01}}
    grid = {"sample_size": [100, 200], "replicates": 100}
    ds = biasvar.run({"data": data, "model": {"estimator": Ridge(200)}, "grid": grid})
    assert (ds.variance < 0.02 * ds.expected_error).all()
    assert "More data would help." in words(biasvar.summary(ds))


@pytest.mark.parametrize(
    ("sizes", "verdict"), [([12, 16, 24, 40], "would help."), ([100, 200, 400], "would help little.")]
)
def test_more_data_is_advised_where_the_closed_form_says_that_it_helps(sizes, verdict):
    """The error is 1 + 5/(m − 6). Four times the rows take off 10% at m = 40, and 1% at m = 400."""
    data = {
        "target": {"kind": "linear"},
        "inputs": {"kind": "gaussian", "dimension": 5},
        "noise": {"kind": "gaussian", "sd": 1},
    }
    grid = {"degree": 5, "sample_size": sizes, "replicates": 1000}
    ds = biasvar.run({"data": data, "model": {"basis": "linear", "intercept": "none"}, "grid": grid})
    assert f"More data {verdict}" in words(biasvar.summary(ds))


def test_the_tables_show_the_largest_size_that_is_split_and_the_page_is_named_after_the_store(cli):
    models = {"line": Ridge(), "tree": {"estimator": DecisionTreeRegressor(), "axes": {"max_depth": [1, 3]}}}
    biasvar.decompose(models, X, Y, sample_size=[10, 20, 30, 50, 100], replicates=4, store="mine.zarr")
    text = cli("show", "mine.zarr", "--all").out
    assert "Each model at its lowest error, at sample size 50" in text
    assert "not split" in text
    assert "not split" not in text.split("Decomposition of tree at sample size 50")[1].split("Warnings")[0]
    assert "report mine.zarr -o mine.html" in cli("show", "mine.zarr").out


def test_own_test_rows_replace_the_folds():
    ds = biasvar.decompose("Ridge", X[:40], Y[:40], test=(X[40:], Y[40:]), axes={"alpha": [1, 10]})
    assert (ds.sample_size.values.tolist(), ds.n_replicates.max(), ds.block_size.sum()) == (
        [10, 20, 40],
        50,
        85,
    )
    expected = np.mean((Ridge(10).fit(X[:40], Y[:40]).predict(X[40:]) - Y[40:]) ** 2)
    np.testing.assert_allclose(ds.expected_error.sel(alpha=10, sample_size=40), expected)


def test_sizes_that_are_too_small_for_a_model_are_left_out_unless_they_were_asked_for():
    with pytest.warns(biasvar.BiasvarWarning, match=r"Sample sizes below 50 are left out.*n_neighbors"):
        assert biasvar.decompose(KNeighborsRegressor(30), X, Y, replicates=4).sample_size.values.tolist() == [
            50,
            100,
        ]
    for model, sizes in ((KNeighborsRegressor(30), [10, 50]), (KNeighborsRegressor(-1), None)):
        with pytest.raises(biasvar.InputError, match="n_neighbors"):
            biasvar.decompose(model, X, Y, sample_size=sizes)


@pytest.mark.slow
def test_it_stores_extends_verifies_and_runs_on_dask():
    models, options = (
        {"tree": DecisionTreeRegressor(max_depth=3)},
        {"sample_size": [10, 40], "groups": np.arange(125) // 2},
    )
    biasvar.decompose(models, X, Y, store="s.zarr", replicates=4, **options)
    before, more = checkpoints("s.zarr"), models | {"ridge": {"axes": {"lam": 1}}}
    biasvar.decompose(more, X, Y, store="s.zarr", replicates=4, **options)
    assert before < checkpoints("s.zarr")
    ds = biasvar.decompose(more, X, Y, store="s.zarr", **options)
    assert (
        ds.digest
        == biasvar.load("s.zarr").digest
        == biasvar.decompose(more, X, Y, workers=2, **options).digest
    )
    for full in (False, True):
        assert biasvar.verify("s.zarr", study=more, full=full).status == "identical"
    assert not biasvar.verify("s.zarr", study={"tree": DecisionTreeRegressor(max_depth=2)}).ok
    with pytest.raises(biasvar.InputError, match=r"data\.file"):
        biasvar.decompose(more, X, Y + 1, store="s.zarr", **options)


def test_a_stopping_rule_counts_replicates_in_pairs():
    ds = biasvar.decompose({"line": {}}, X, Y, sample_size=10, replicates={"rel_sem": 0.01, "max": 10_000})
    assert ds.expected_error_sem <= 0.01 * ds.expected_error
    assert ds.n_replicates.item() in (128, 256, 512, 1024, 2048)


class Slow(Ridge):
    def fit(self, x, y):
        time.sleep(0.03)
        return super().fit(x, y)


def test_it_says_early_that_it_will_take_long_and_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(run_job, "LONG_SECONDS", 2)
    biasvar.decompose(Slow(), X, Y, sample_size=[20, 40])
    first, *_, last = capsys.readouterr().err.splitlines()
    assert first.startswith("This is about")
    assert last.startswith("100%  100 of 100 fits")


def test_a_notebook_gets_the_same_words_as_html_and_names_stay_text():
    name = "<b>$x$ & y</b>"
    ds = biasvar.decompose(
        {name: {}, "b": {"axes": {"degree": 0}}}, X, pd.Series(Y, name="<i>y</i>"), replicates=4
    )
    text = biasvar.summary(ds)
    page = BeautifulSoup(text._repr_html_(), "html.parser")
    assert (page.find("b"), page.find("i"), repr(text)) == (None, None, str(text))
    assert "".join(page.get_text().split()) == "".join(text.split())
    assert name in [cell.get_text() for cell in page.find_all("td")]


def test_a_simulation_has_a_summary_too():
    ds = biasvar.run(study(sample_size=[12, 24, 48], vary={"data.noise.sd": [0.1, 0.3]}))
    text = words(biasvar.summary(ds))
    assert ("With noise sd 0.1" in text, "noise, which no model can predict, is 0.09" in text) == (
        True,
        True,
    )
    assert "With 24 training points" in words(
        biasvar.summary(ds.sel(sample_size=24, data_noise_sd=0.1, lam=0))
    )


@pytest.fixture
def file():
    site = np.where(X[:, 1] > 0, "west", "east")
    pd.DataFrame({"a": X[:, 0], "site": site, "y": Y + 3 * (site == "west")}).to_csv("t.csv", index=False)
    return "t.csv"


def test_the_command_compares_three_usual_models_on_numbers_and_categories(cli, file):
    result = cli(
        "decompose",
        file,
        "--y",
        "y",
        "-o",
        "s.zarr",
        "--sample-size",
        "20,40",
        "--replicates",
        4,
        "--folds",
        2,
        "--workers",
        0,
    )
    ds = biasvar.load("s.zarr")
    assert (ds.model.values.tolist(), ds.input.values.tolist()) == (
        ["constant", "ridge", "boosting"],
        ["a", "site"],
    )
    assert biasvar.summary(ds) in result.out
    assert ds.expected_error.sel(candidate="ridge(lam=1)", sample_size=40) < 0.4
    Path("again.toml").write_text(to_toml(json.loads(ds.study)))
    assert "is complete" in cli("run", "again.toml", "-o", "s.zarr").err
    Path(file).unlink()
    assert cli("verify", "s.zarr").status == 0


def test_the_command_gives_what_the_function_gives(cli, file):
    options = [
        "--y",
        "y",
        "--model",
        "Ridge",
        "--seed",
        3,
        "--resample",
        "bootstrap",
        "--set",
        "models.Ridge.axes.alpha=[1, 2]",
    ]
    assert "× 5 folds" in cli("decompose", file, *options, "--dry-run").out
    assert list(Path().iterdir()) == [Path(file)]
    assert cli("decompose", file, *options, "-o", "s.zarr", "--workers", 0).status == 0
    frame, models = (
        pd.read_csv(file, engine="pyarrow"),
        {"Ridge": {"estimator": "Ridge", "axes": {"alpha": [1, 2]}}},
    )
    ds = biasvar.decompose(models, frame[["a", "site"]], frame.y, seed=3, resample="bootstrap")
    np.testing.assert_array_equal(biasvar.load("s.zarr").variance, ds.variance)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model Rigde", "Did you mean Ridge"),
        ("--replicates 7", "must be even"),
        ("--folds 1", "must be at least 2"),
        ("--sample-size 101", "only 100 of the 125 rows"),
        ("--loss hinge", "has no kind 'hinge'"),
        ("--seed -1", "seed must be at least 0"),
        ("--test-where site=west --folds 3", "--folds stands beside"),
        ("--set data.y=a", "--set cannot change data.y"),
    ],
)
def test_the_command_refuses_bad_options(cli, file, options, message):
    result = cli("decompose", file, "--y", "y", *options.split())
    assert (result.status, message in result.err) == (2, True), result.err
