"""The Poisson and gamma deviances, and Poisson noise."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn.linear_model import GammaRegressor, PoissonRegressor
from sklearn.metrics import mean_gamma_deviance, mean_poisson_deviance
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeRegressor

import biasvar
from biasvar.data.simulation import CountNoise
from biasvar.stats.losses import LOSSES
from support import FEW, all_outputs_work, on_axes, words

DEVIANCES = {"poisson": mean_poisson_deviance, "gamma": mean_gamma_deviance}
EXACT = {"poisson": (2, 0.432791, 1, 1.432791), "gamma": (1.6, 0.492783, 0.446287, 0.939070)}


def counts(rows=300):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 2))
    return x, rng.poisson(np.exp(0.3 + 0.7 * x[:, 0])).astype(float)


@pytest.mark.parametrize("kind", EXACT)
def test_fits_of_1_or_4_for_a_label_of_3_give_the_known_split(kind):
    loss, truth = LOSSES[kind](kind=kind), np.array([[3.0]])
    mean = loss.averaged(np.array([[[1.0]], [[4.0]]]), truth).mean(axis=0)
    bias, variance = loss.parts(mean, truth)
    found = loss.inverse(mean[:, 0]), bias, variance, bias + variance
    assert np.ravel(found) == pytest.approx(EXACT[kind], abs=1e-6)


@pytest.mark.parametrize("kind", EXACT)
def test_few_such_runs_give_it_on_average(kind):
    runs = np.random.default_rng(0).choice([1.0, 4.0], (16, 40_000))
    ds = biasvar.from_predictions(runs, np.full(40_000, 3.0), loss=kind, runs="independent").squeeze()
    for name, true in zip(("bias2_plus_noise", "variance", "expected_error"), EXACT[kind][1:], strict=True):
        assert ds[name].item() == pytest.approx(true, rel=0.01)


@pytest.mark.parametrize(("kind", "model"), [("poisson", PoissonRegressor), ("gamma", GammaRegressor)])
def test_on_the_whole_pool_the_error_is_that_of_scikit_learn(kind, model):
    x, y = counts()
    y = y + (kind == "gamma")
    ds = biasvar.decompose(model(), x, y, loss=kind, sample_size=150, **FEW)
    seen = [biasvar.replay(ds, replicate=0, fold=fold) for fold in range(2)]
    folds = [(own["row"].values, own["test_rows"].values) for own in seen]
    true = DEVIANCES[kind](y, cross_val_predict(model(), x, y, cv=folds))
    assert ds["expected_error"].item() == pytest.approx(true, rel=1e-9)


def test_counts_are_drawn_from_the_poisson_law():
    rng = np.random.default_rng(0)
    mean, uniform = 10 ** rng.uniform(-3, 6, 5000), rng.random(5000)
    assert np.array_equal(CountNoise(None).labels(None, mean, uniform), stats.poisson.ppf(uniform, mean))
    assert CountNoise(None).labels(None, np.zeros(2), np.array([0, 0.99])).tolist() == [0, 0]


@pytest.mark.parametrize("mean", [0.05, 3, 40, 5000])
def test_the_noise_of_counts_is_their_mean_deviance_or_their_variance(mean):
    k = np.arange(10_000)
    true = stats.poisson.pmf(k, mean) @ (2 * (k * np.log(np.maximum(k, 1) / mean) - k + mean))
    study = on_axes({"axes": {"degree": 0}}, target=str(mean), noise="poisson", sample_size=400)
    assert biasvar.run(study | {"loss": "poisson"})["noise"].item() == pytest.approx(true, rel=1e-8)
    ds = biasvar.run(study | {"grid": {"sample_size": 20, "replicates": 2000}}).squeeze()
    assert ds["noise"].item() == pytest.approx(mean)
    assert abs(ds["variance"] - mean / 20) < 4 * ds["variance_sem"]


def test_the_noise_under_the_gamma_deviance_is_its_integral():
    true = integrate.quad(lambda y: 2 * (y / 2 - 1 - np.log(y / 2)) / 3, 0.5, 3.5)[0]
    study = on_axes({"axes": {"degree": 0}}, target="2", noise={"kind": "uniform", "half_width": 1.5})
    assert biasvar.run(study | {"loss": "gamma"})["noise"].item() == pytest.approx(true, rel=1e-9)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"loss": "gamma"}, "gamma scores amounts above zero, but the labels go down to 0"),
        ({"noise": {"kind": "gaussian", "sd": 1}}, "poisson scores counts, but the labels go down to -"),
        ({"target": "x - 0.5"}, "must be a mean count"),
        ({"keep": {"coefficients": True}}, 'only for loss = "squared"'),
        ({"keep": {"degrees_of_freedom": True}}, 'only for loss = "squared"'),
        ({"keep": {"integration_orders": [2]}}, 'only for loss = "squared"'),
        ({"keep": {"variance_sources": "nested"}}, "keep.variance_sources"),
    ],
)
def test_what_a_deviance_cannot_serve_is_refused(changes, message):
    given = {"target": "2 + x", "noise": "poisson", "loss": "poisson"} | changes
    with pytest.raises(biasvar.InputError, match=message):
        biasvar.run(on_axes({"axes": {"degree": 0}}, **given))


def test_a_model_that_predicts_zero_is_refused_and_one_with_a_log_link_is_named():
    with pytest.raises(biasvar.InputError, match=r"predicts 0, but the Poisson deviance.*PoissonRegressor"):
        biasvar.decompose(DecisionTreeRegressor(), *counts(), loss="poisson")
    line = on_axes({"axes": {"degree": 1}}, target="4*x*x", noise="poisson", loss="poisson", replicates=200)
    with pytest.raises(biasvar.InputError, match="needs predictions above zero"):
        biasvar.run(line)


def test_the_usual_log_linear_model_fits_small_rates_too(cli):
    x, y = counts()
    pd.DataFrame({"a": x[:, 0], "rate": y / 1e6}).to_csv("rates.csv", index=False)
    options = "--y rate --loss poisson --folds 2 --replicates 4 --sample-size 150"
    assert "log-linear is better than every other" in words(
        cli("decompose", "rates.csv", *options.split()).out
    )


def test_counts_go_from_a_file_to_a_page_in_their_own_words(cli):
    x, y = counts()
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "claims": y}).to_csv("claims.csv", index=False)
    options = "--y claims --loss poisson --folds 2 --replicates 4 --sample-size 70,150 -o store"
    assert "log-linear is better than every other" in words(
        cli("decompose", "claims.csv", *options.split()).out
    )
    for text in all_outputs_work(cli, "store"):
        assert "the Poisson deviance on new data is" in text
        assert not any(word in text for word in ("squared error is", "bias²", "Brier", "error rate"))
    ds = biasvar.load("store")
    for function in (biasvar.analysis.half_mse, biasvar.analysis.ensemble):
        with pytest.raises(biasvar.InputError, match="squared error"):
            function(ds)
