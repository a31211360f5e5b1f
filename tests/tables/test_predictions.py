"""Predictions that were made elsewhere."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import biasvar
from biasvar.study.study import plan_of
from support import all_outputs_work, on_axes, words

RNG = np.random.default_rng(0)
TRUTH = RNG.normal(size=200)
Y = TRUTH + RNG.normal(size=200)
SMALL, LARGE = (scale * TRUTH + sd * RNG.normal(size=(8, 200)) for scale, sd in ((0.2, 0.1), (1, 0.5)))
CLASSES = {"target": ["1", "exp(2*x)", "3*x"], "noise": "categorical"}
STUDIES = {
    "squared": ({"axes": {"degree": 2}}, {}),
    "brier": ({"estimator": "GaussianNB", "axes": {}}, CLASSES),
    "log": ({"estimator": "LogisticRegression", "axes": {}}, CLASSES),
    "zero_one": ({"estimator": "KNeighborsClassifier", "axes": {}}, CLASSES),
    "poisson": ({"estimator": "PoissonRegressor", "axes": {}}, {"target": "1 + 4*x", "noise": "poisson"}),
    "gamma": (
        {"estimator": "GammaRegressor", "axes": {}},
        {"target": "2 + 4*x", "noise": {"kind": "uniform", "half_width": 1}},
    ),
}


@pytest.mark.parametrize("loss", STUDIES)
@np.errstate(all="ignore")
def test_a_simulations_own_fits_give_its_bias_variance_and_test_error(loss):
    study = on_axes(STUDIES[loss][0], loss=loss, sample_size=60, replicates=12, **STUDIES[loss][1])
    experiment = plan_of(study).experiments[0]
    test, fits = (
        experiment.source.holdout,
        experiment.folds[0].learner().fit(experiment.source.sample(60, range(12))),
    )
    runs, truth, y = fits.predict(test.x[None])[0][0].T, test.truth, test.labels
    if test.of_classes:
        runs, truth, y = runs.reshape(12, -1, 3), truth.reshape(-1, 3), y.reshape(-1, 3).argmax(axis=1)
    own, given = biasvar.run(study), biasvar.from_predictions(runs, y, truth=truth, loss=loss)
    for name in ("bias2", "variance", "risk", "test_error", "test_error_sem", "replicate_risk"):
        assert given[name].values.ravel() == pytest.approx(own[name].values.ravel(), rel=1e-8, abs=1e-12)
    assert "train_error" not in given
    with pytest.raises(biasvar.InputError, match="no training set to replay"):
        biasvar.replay(given, replicate=0)
    assert given["sample_size"].values.tolist() == [0]


def test_the_split_is_that_of_the_textbook():
    ds = biasvar.from_predictions(LARGE, Y)
    variance, error = LARGE.var(axis=0, ddof=1).mean(), ((LARGE - Y) ** 2).mean()
    found = [ds[name].item() for name in ("variance", "expected_error", "bias2_plus_noise")]
    assert found == pytest.approx([variance, error, error - variance])
    two = biasvar.from_predictions(np.stack([LARGE, SMALL], axis=-1), np.c_[Y, Y])
    assert two["output_error"].values.ravel() == pytest.approx([error, ((SMALL - Y) ** 2).mean()])


@pytest.mark.parametrize("runs", [pytest.param(5, marks=pytest.mark.slow), 20])
def test_intervals_of_independent_runs_cover(runs):
    """Least squares on 30 rows of five Gaussian inputs. A sixth, unseen one holds a signal of 0.5."""
    rng, variance = np.random.default_rng(runs), 0.75 * 5 / 24
    true, held = {"bias2": 0.5, "variance": variance, "expected_error": 0.75 + variance}, []
    for _ in range(200):
        x = rng.normal(size=(runs, 30, 5))
        errors = np.matvec(np.linalg.pinv(x), 0.75**0.5 * rng.normal(size=(runs, 30)))
        test, unseen = rng.normal(size=(300, 5)), 0.5**0.5 * rng.normal(size=300)
        y = unseen + 0.5 * rng.normal(size=300)
        ds = biasvar.from_predictions(errors @ test.T, y, truth=unseen, runs="independent")
        held.append(
            [ds[f"{name}_low"].item() <= own <= ds[f"{name}_high"].item() for name, own in true.items()]
        )
    print(np.mean(held, axis=0))
    assert np.mean(held, axis=0).min() >= 0.9


@pytest.mark.slow
def test_a_hundred_runs_on_a_million_rows_need_less_than_their_own_size_again():
    runs = np.random.default_rng(0).standard_normal((100, 10**6))
    biasvar.from_predictions(SMALL, Y)
    tracemalloc.start()
    ds = biasvar.from_predictions(runs, runs[0, ::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(peak / runs.nbytes)
    assert peak < runs.nbytes
    assert ds["variance"].item() == pytest.approx(1, abs=1e-3)


def test_every_way_to_give_classes_gives_one_error():
    y, chances = (Y > 0).astype(int), 1 / (1 + np.exp(-LARGE))
    both, names = np.stack([1 - chances, chances], axis=-1), np.array(["no", "yes"])
    rate, brier = ((LARGE > 0) != y).mean(), 2 * ((chances - y) ** 2).mean()
    unsorted = xr.DataArray(both[..., ::-1], {"class": ["yes", "no"]}, ("run", "row", "class"))
    for runs, labels, loss, true in [
        (LARGE > 0, Y > 0, None, rate),
        (names[(LARGE > 0) * 1], pd.Series(names[y]), None, rate),
        ((LARGE > 0) * 1.0, y, "zero_one", rate),
        (chances, y, "zero_one", rate),
        (chances, Y > 0, "brier", brier),
        (both, names[y], None, brier),
        (unsorted, names[y], None, brier),
    ]:
        assert biasvar.from_predictions(runs, labels, loss=loss)["expected_error"].item() == pytest.approx(
            true
        )
    assert biasvar.from_predictions([["a", "c"], ["a", "b"]], ["a", "b"])["expected_error"].item() == 0.25


def test_further_dimensions_become_the_results(cli):
    cube = np.array([[SMALL, LARGE], [LARGE / 2, SMALL * 2]])
    along = {"width": [64, 8], "sample_size": [200, 100]}
    runs = xr.DataArray(cube, along, ("width", "sample_size", "run", "row")).transpose("row", ...)
    ds = biasvar.from_predictions(runs, Y, store="store")
    for width, size in [(64, 200), (8, 200), (64, 100)]:
        true = ((runs.sel(width=width, sample_size=size).T - Y) ** 2).mean()
        assert ds["expected_error"].sel(width=width, sample_size=size).item() == pytest.approx(true)
    summary, page = all_outputs_work(cli, "store")
    assert "With 200 training rows" in summary
    assert "Its store holds the predictions" in page
    assert "biasvar run" not in page


@pytest.mark.parametrize("runs", ["seeds", "resampled", "independent"])
def test_the_words_say_what_the_runs_cover(runs):
    text = words(biasvar.summary(biasvar.from_predictions(LARGE, Y, runs=runs)))
    assert ("from one seed to the next" in text) == (runs == "seeds")
    assert ("counts as bias" in text) == (runs != "independent")
    share = LARGE.var(axis=0, ddof=1).mean() / ((LARGE - Y) ** 2).mean()
    assert f"The average of many such runs would take off {share:.0%}." in text
    assert "With 8 runs, the mean squared error" in text


def scored():
    runs = {f"{name}_{k}": own[k] for name, own in (("forest", LARGE), ("net", SMALL)) for k in range(8)}
    return pd.DataFrame({"price": Y, "size": TRUTH} | runs)


def test_the_command_gives_what_python_gives(cli):
    scored().to_csv("scored.csv", index=False)
    options = ["--y", "price", "--predictions", "forest_*", "--predictions", "net_*"]
    assert cli("decompose", "scored.csv", *options, "-o", "store").status == 0
    ds = biasvar.from_predictions({"forest": LARGE, "net": SMALL}, Y)
    xr.testing.assert_allclose(biasvar.load("store")["variance_se"], ds["variance_se"])
    assert biasvar.load("store")["input"].values.tolist() == ["size"]
    for text in all_outputs_work(cli, "store"):
        assert not any(phrase in text for phrase in (" 0 training", " at 0 ", "sample size 0", "train error"))
    gap = biasvar.analysis.difference(ds, {"candidate": "net"}, {"candidate": "forest"})
    assert gap["difference"].item() == pytest.approx(((SMALL - Y) ** 2 - (LARGE - Y) ** 2).mean())
    scored().assign(net_3=np.where(np.arange(200) == 7, np.nan, 1)).to_csv("scored.csv", index=False)
    assert "row 9, column net_3 has no value" in words(cli("decompose", "scored.csv", *options).err)
    assert "No column is left" in cli("decompose", "scored.csv", "--y", "price", "--predictions", "tree*").err


def changed(values, place, value):
    values = np.array(values, object if value is None else float)
    values[place] = value
    return values


CHANCES, COINS = np.full((3, 200, 2), 0.5), Y > 0


@pytest.mark.parametrize(
    ("runs", "y", "options", "message"),
    [
        (LARGE.T, Y, {}, r"shape \(200, 8\), but y has 200 rows. Runs come first"),
        (LARGE[0], Y, {}, r"shape \(200,\)"),
        (LARGE[:1], Y, {}, "hold 1 run"),
        ([LARGE[0], LARGE[1, :-1]], Y, {}, r"run 1 has shape \(199,\)"),
        (changed(LARGE, (3, 17), np.nan), Y, {}, "run 3, row 17 has no finite prediction"),
        ({"net": changed(LARGE, (2, 5), None)}, Y, {}, "of net: run 2, row 5 has no finite"),
        (LARGE, changed(Y, 4, np.nan), {}, "row 4, column y has no value"),
        (changed(CHANCES, (1, 9, 0), 0.7), COINS, {}, "run 1, row 9 has probabilities that add up to 1.2"),
        (LARGE, COINS, {"loss": "log"}, "run 0, row .* a probability lies between 0 and 1"),
        (CHANCES, np.arange(200) % 3, {}, "2 probabilities for each row, but y has the 3 classes"),
        (changed(np.ones((2, 200)), (1, 3), 0), np.abs(Y), {"loss": "gamma"}, "run 1, row 3 is 0.0"),
        ([["1", "0"]] * 2, [1, 0], {}, "Write the classes alike"),
        ({"a": LARGE, "b": SMALL[:5]}, Y, {}, "a has 8, b has 5. Give 5 of each"),
        (LARGE, Y, {"runs": "other"}, "data.runs"),
        (LARGE, Y, {"truth": TRUTH[1:]}, "truth has shape"),
        (xr.DataArray(LARGE), Y, {}, "Name two of them run and row"),
    ],
)
def test_bad_predictions_are_refused_with_their_place(runs, y, options, message):
    with pytest.raises(biasvar.InputError, match=message):
        biasvar.from_predictions(runs, y, **options)
