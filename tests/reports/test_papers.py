"""The gallery's papers, each on part of its grid, against a formula or a plain loop."""

import importlib

import numpy as np
import pytest
from scipy.stats import norm

import biasvar
from biasvar.settings.document import assign
from support import optional

pytestmark = pytest.mark.slow


def part_of(name, **changes):
    document = importlib.import_module(name).STUDY
    for key, value in changes.items():
        document = assign(document, key.replace("__", "."), value)
    return biasvar.run(document).squeeze()


def agree(values, mean, se):
    """Within four standard errors of the two together."""
    return abs(np.mean(values) - mean) < 4 * np.hypot(np.std(values, ddof=1) / len(values) ** 0.5, se)


def test_least_norm_has_hasties_risk_and_that_of_a_plain_loop_on_correlated_inputs():
    ds = part_of("hastie", vary={"data.inputs.dimension": [50, 200], "data.inputs.correlation": [0, 0.5]})
    isotropic = ds.sel(data_inputs_correlation=0)
    assert (abs(isotropic.risk - [50 / 49, 5 * (1 - 100 / 200) + 100 / 99]) < 4 * isotropic.risk_se).all()
    rng, beta, risks = np.random.default_rng(0), np.full(200, (5 / 200) ** 0.5), []
    covariance = 0.5 ** abs(np.subtract.outer(range(200), range(200)))
    for x in rng.normal(size=(200, 100, 200)) @ np.linalg.cholesky(covariance).T:
        miss = np.linalg.lstsq(x, x @ beta + rng.normal(size=100))[0] - beta
        risks.append(miss @ covariance @ miss)
    cell = ds.sel(data_inputs_correlation=0.5, data_inputs_dimension=200)
    assert agree(risks, cell.risk, cell.risk_se)


def test_fourier_features_have_the_error_and_norm_of_a_plain_loop_and_both_peak():
    paper, rng = importlib.import_module("belkin"), np.random.default_rng(0)
    ds = part_of("belkin", model__axes={"degree": [80, 290, 700]}, grid__replicates=8)
    x, y = paper.PIXELS.values / 16, np.eye(10)[paper.DIGITS]
    for degree in (80, 700):
        errors, norms = [], []
        for _ in range(12):
            features, (train, test) = paper.fourier(x, degree, rng), np.split(rng.permutation(len(y)), [300])
            weights = np.linalg.lstsq(features[train], y[train])[0]
            errors.append(np.mean((features[test] @ weights - y[test]) ** 2))
            norms.append(np.linalg.norm(weights))
        cell = ds.sel(degree=degree)
        assert agree(errors, cell.expected_error, cell.expected_error_se)
        assert agree(norms, cell.statistic, cell.statistic_sem)
    assert ds.expected_error.idxmax() == ds.statistic.idxmax() == 290


def trained(width, epochs, seed, wrong=0.0):
    """The probabilities that one network gives to the last 700 images, and their digits."""
    paper, rng = importlib.import_module("yang"), np.random.default_rng(seed)
    order = np.random.default_rng(0).permutation(len(paper.DIGITS))
    x, y = paper.PIXELS.values[order] / 16, paper.DIGITS.values[order]
    rows = np.random.default_rng(seed // 2).permutation(len(y) - 700)[250 * (seed % 2) :][:250]
    labels = np.where(rng.random(250) < wrong, (y[rows] + rng.integers(1, 10, 250)) % 10, y[rows])
    optional("torch").manual_seed(seed)
    optional("torch").set_num_threads(1)
    network = paper.Network(width, 10)
    for _ in range(epochs):
        network.partial_fit(x[rows], labels)
    return network.predict_proba(x[-700:]), y[-700:]


def test_a_networks_variance_rises_and_falls_with_its_width_as_in_a_plain_loop():
    optional("torch")
    ds = part_of("yang", model__axes={"width": [1, 4, 64], "epochs": 300}, grid__replicates=8)
    assert ds.variance.idxmax() == 4
    assert (ds.bias2_plus_noise.diff("width") < 0).all()
    for width in (4, 64):
        fits = np.array([trained(width, 300, seed)[0] for seed in range(8)])
        halves = ((fits[::2] - fits[1::2]) ** 2).sum(axis=2).mean(axis=1) / 2
        assert agree(halves, ds.variance.sel(width=width), ds.variance_se.sel(width=width))


def test_a_wide_network_learns_the_wrong_labels_as_in_a_plain_loop():
    optional("torch")
    ds = part_of("nakkiran", model__axes={"width": 64, "epochs": [3, 30, 1000]})
    assert ds.expected_error.idxmin() == 30
    for epochs in (30, 1000):
        runs = (trained(64, epochs, seed, wrong=0.2) for seed in range(4))
        cell = ds.sel(epochs=epochs)
        assert agree(
            [np.mean(p.argmax(axis=1) != y) for p, y in runs], cell.expected_error, cell.expected_error_se
        )


def test_an_interval_that_assumes_even_noise_covers_as_the_sandwich_formula_says():
    ds = part_of("morris", vary={"data.params.power": [0, 0.5, 1]})
    # For a Gaussian x, E[x²·|x|^2k] / E[|x|^2k] = 2k + 1: the true variance over the assumed one.
    expected = 2 * norm.cdf(1.96 / np.sqrt(2 * ds.data_params_power + 1)) - 1
    coverage, slope = (ds.sel(statistic_name=name) for name in ("coverage", "slope"))
    assert (abs(coverage.statistic - expected) < 3 * coverage.statistic_sem).all()
    assert (abs(slope.statistic - 1) < 3 * slope.statistic_sem).all()
