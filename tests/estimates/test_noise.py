"""Telling bias from noise on a table: by a reference model, by known noise, and by repeats."""

import importlib.util

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

import biasvar
from biasvar.models import blend
from support import FEW, all_outputs_work, checkpoints, on_axes, table, words

pytestmark = pytest.mark.usefixtures("reference_model")

LINE, CONSTANT = {"line": {}}, {"constant": {"axes": {"degree": 0}}}
X, Y = make_friedman1(300, noise=1, random_state=0)


def said(ds):
    return words(biasvar.summary(ds))


def test_by_default_most_of_a_lines_bias_on_a_curve_is_proven(cli):
    """The line's bias² is about 6, and the noise is 1."""
    ds = biasvar.decompose(LINE, X, Y, sample_size=[100, 200], folds=3, replicates=4, store="store")
    cell = ds.sel(sample_size=100).squeeze()
    assert 0.8 < cell["noise_at_most"] < cell["bias2_plus_noise"] / 2
    assert 2 < cell["bias2_at_least_low"] < 6
    assert cell["bias2_at_least"] == pytest.approx(
        cell["bias2_plus_noise"].item() - cell["noise_at_most"].item()
    )
    assert ds["bias2_at_least"].sel(sample_size=200).isnull()
    for text in all_outputs_work(cli, "store"):
        assert "is bias, which another model can remove. At most" in text
        assert "A more flexible model would help. On the same folds the reference" in text


def test_finding_no_bias_is_not_worded_as_there_being_none():
    text = said(biasvar.decompose(LINE, *table(200, 2), sample_size=50, **FEW))
    assert "No bias could be shown" in text
    assert "There may still be some." in text
    assert "would help. On the same folds" not in text


@pytest.mark.parametrize("loss", ["brier", "log", "zero_one", "poisson", "gamma"])
def test_under_every_loss_the_reference_lies_between_the_noise_and_a_constant(loss):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (600, 2))
    mean = np.exp(1 + 2 * x[:, 0] ** 2 * np.sign(x[:, 1]))
    truth = mean if loss in ("poisson", "gamma") else mean**2 / (7 + mean**2)
    y = {"poisson": rng.poisson(mean), "gamma": rng.gamma(4, mean / 4)}.get(loss, rng.random(600) < truth)
    noise = biasvar.from_predictions([truth, truth], y, loss=loss)["expected_error"].item()
    model = {"flat": "DummyClassifier"} if loss == "log" else CONSTANT
    ds = biasvar.decompose(model, x, y, loss=loss, sample_size=150, **FEW).squeeze()
    assert 0.9 * noise < ds["noise_at_most"] < (noise + ds["expected_error"]) / 2
    assert ds["bias2_at_least_low"] > 0


def test_it_takes_categories_gaps_and_several_outputs():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": rng.choice(list("abc"), 200), "size": rng.normal(size=200)})
    frame.loc[::4, "size"] = np.nan
    y = np.c_[3.0 * (frame["kind"] == "b"), 3.0 * frame["size"].isna()] + 0.1 * rng.normal(size=(200, 2))
    ds = biasvar.decompose("DummyRegressor", frame, y, missing="keep", sample_size=50, **FEW)
    assert ds["noise_at_most"].item() < 0.03


@pytest.mark.parametrize("design", ["rows", "groups", "order"])
def test_it_gets_each_folds_whole_pool_with_its_weights_and_no_test_row(design, monkeypatch):
    seen, fit, rows = [], blend.fit, np.arange(60)
    monkeypatch.setattr(
        blend, "fit", lambda own, *given, **more: seen.append(own) or fit(own, *given, **more)
    )
    options = {"groups": {"groups": rows // 3}, "order": {"order": -rows}}.get(design, {}) | FEW
    ds = biasvar.decompose(
        LINE, X[:60, :1], rows * 1.0, sample_weight=rows + 1, sample_size=["all"], **options
    )
    for fold, own in enumerate(seen):
        replayed = biasvar.replay(ds, replicate=0, fold=fold)
        assert sorted(own.y[:, 0]) == sorted(replayed["row"].values)
        assert not np.isin(own.y, replayed["test_rows"]).any()
        assert np.array_equal(own.weights, own.y[:, 0] + 1)
    assert len(seen) == 2


def test_the_users_estimator_gives_its_own_cross_validated_error_and_is_verified():
    mine, weights = LinearRegression(), np.random.default_rng(0).lognormal(size=300)
    options = {"sample_size": [50, "all"], "sample_weight": weights, "store": "store"} | FEW
    ds = biasvar.decompose(LINE, X, Y, noise=mine, **options)
    assert ds["noise_at_most"].values == pytest.approx(ds["expected_error"].values[0, -1])
    assert biasvar.verify("store", study={"models": LINE, "keep": {"noise": mine}}, full=True).ok
    with pytest.raises(biasvar.InputError, match=r"keep\.noise cannot be weighted"):
        biasvar.decompose(LINE, X, Y, noise=KNeighborsRegressor(), sample_weight=weights)


def test_an_edited_reference_is_not_mistaken_for_the_stored_one():
    def run(alpha):
        biasvar.decompose(LINE, X, Y, noise=lambda: Ridge(alpha), sample_size=50, store="store", **FEW)

    run(1)
    run(1)
    with pytest.raises(biasvar.InputError, match="Python objects that give other numbers"):
        run(50)


def test_a_store_keeps_its_reference_and_one_without_gets_it_only_when_asked(monkeypatch):
    options = {"sample_size": 50, "folds": 2, "store": "store"}
    biasvar.decompose(LINE, X, Y, replicates=4, noise=False, **options)
    before = checkpoints("store")
    assert "noise_at_most" not in biasvar.decompose(LINE, X, Y, replicates=4, **options)
    first = biasvar.decompose(LINE, X, Y, replicates=4, noise="bound", **options)
    assert before < checkpoints("store")
    with monkeypatch.context() as patched:
        patched.setattr(blend, "fit", None)
        longer = biasvar.decompose(LINE, X, Y, replicates=12, **options)
    assert longer["noise_at_most"].item() == first["noise_at_most"].item()
    assert biasvar.verify("store").status == "identical"
    with pytest.raises(biasvar.InputError, match=r"keep\.noise"):
        biasvar.decompose(LINE, X, Y, replicates=12, noise=False, **options)


def test_without_a_reference_the_studys_own_models_stand_in_and_the_summary_says_so(monkeypatch):
    x, y = table(200, 2)
    ds = biasvar.decompose(Ridge(), sparse.csr_matrix(x), y, sample_size=50, **FEW)
    assert "stand in for the reference model, since the inputs are no table" in said(ds)
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "sklearn" else find(name))
    ds = biasvar.decompose(LINE | CONSTANT, x, y, sample_size=[50, 100], **FEW)
    assert "since scikit-learn is not installed" in said(ds)
    assert ds["noise_at_most"].values == pytest.approx(ds["expected_error"].values[0, -1])
    assert ds["bias2_at_least_low"].sel(sample_size=50)[1] > 0


def test_a_reference_that_fails_costs_only_its_bound(monkeypatch):
    def fails(*given, **more):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(blend, "fit", fails)
    ds = biasvar.decompose(LINE, X, Y, sample_size=50, **FEW)
    assert "The reference model gave no finite error, so the study's own models stand in." in said(ds)


@pytest.mark.parametrize("noise", [0, 2.5])
def test_a_store_keeps_its_known_noise(noise):
    options = {"sample_size": 50, "folds": 2, "store": "store"}
    biasvar.decompose(LINE, X, Y, noise=noise, replicates=4, **options)
    assert biasvar.decompose(LINE, X, Y, replicates=6, **options)["noise"].item() == pytest.approx(noise)


def test_choosing_among_many_equal_models_does_not_lower_the_bound():
    """Every model's error is 2, and the lowest of 100 estimates is near 1.4."""

    class Guess:
        def __init__(self, which):
            self.which = which

        def fit(self, x, y):
            pass

        def predict(self, x):
            return x[:, self.which]

    rng, floors, lowest = np.random.default_rng(0), [], []
    for _ in range(6):
        x, y = rng.normal(size=(100, 100)), rng.normal(size=100)
        ds = biasvar.decompose(
            Guess, x, y, axes={"which": range(100)}, noise="own_models", sample_size=5, **FEW
        )
        floors.append(ds["noise_at_most"].max().item() - ds["expected_error"].mean().item())
        lowest.append(ds["expected_error"].min().item() - ds["expected_error"].mean().item())
    assert np.mean(lowest) < -0.4
    assert abs(np.mean(floors)) < 0.2


def test_known_noise_gives_the_full_split_in_every_way_of_giving_it(cli):
    noise, options = 0.5 + X[:, 0], {"sample_size": [50, 150]} | FEW
    frame = pd.DataFrame(X).add_prefix("x").assign(scatter=noise)
    frame.assign(y=Y).to_csv("t.csv", index=False)
    command = "--y y --noise scatter --model Ridge --folds 2 --replicates 4 --sample-size 50,150 -o store"
    assert cli("decompose", "t.csv", *command.split()).status == 0
    results = [
        biasvar.decompose(Ridge(), x, Y, noise=own, **options)
        for x, own in ((X, noise), (frame, "scatter"), (X, noise.mean()))
    ]
    for ds in (*results, biasvar.load("store")):
        cell = ds.sel(sample_size=50).squeeze()
        assert cell["noise"] == pytest.approx(noise.mean())
        assert cell["bias2"] + cell["variance"] + cell["noise"] == pytest.approx(
            results[0]["expected_error"].values[0]
        )
    for text in all_outputs_work(cli, "store"):
        assert "noise, which no model can predict" in text
    given = biasvar.from_predictions([Y + 1, Y + 3], Y, noise=0)
    assert (given["bias2"].item(), given["noise"].item()) == pytest.approx((3, 0))


def test_repeats_give_the_scatter_of_equal_inputs_and_copies_do_not_count():
    rng = np.random.default_rng(0)
    x = X[:100].repeat(3, axis=0)
    y = Y[:100].repeat(3) + rng.normal(size=300)
    true = y.reshape(100, 3).var(axis=1, ddof=1).mean()
    assert biasvar.decompose(LINE, x, y, noise="repeats", sample_size=50, **FEW)[
        "noise"
    ].item() == pytest.approx(true)
    ds = biasvar.decompose(
        LINE, np.r_[x, x[:9], X[200:]], np.r_[y, y[:9], Y[200:]], noise="repeats", sample_size=50, **FEW
    )
    assert ds["noise"].item() == pytest.approx(true)
    assert "It is taken to be the same in the other rows. 9 rows that copy" in said(ds)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": -1}, "not negative"),
        ({"noise": Y - 100}, "cannot be negative"),
        ({"noise": Y[1:]}, "one value for each row"),
        ({"noise": "bounds"}, "no column 'bounds'"),
        ({"noise": "repeats"}, "only 0 rows repeat"),
        ({"noise": 1, "loss": "gamma"}, "only under squared error"),
    ],
)
def test_noise_that_cannot_be_used_is_refused(options, message):
    with pytest.raises(biasvar.InputError, match=message):
        biasvar.decompose(CONSTANT, X, np.abs(Y), **options)


@pytest.mark.parametrize("keep", [{"noise": "bound"}, {"rows": True}])
def test_a_simulation_refuses_both(keep):
    with pytest.raises(biasvar.InputError, match="a table"):
        biasvar.run(on_axes({"axes": {"degree": 1}}, keep=keep))
