"""Penalties, descent, lines, the network and estimators, each against an independent answer."""

from unittest import mock

import numpy as np
import pytest
import scipy.optimize
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

import biasvar
import oracle
from biasvar.data.streams import Stream, block_length, generator
from biasvar.linalg import linear_descent
from biasvar.linalg.solvers import newton
from biasvar.models import network
from biasvar.models.objectives import PENALTIES
from support import GRID, UNIFORM, linear_study, study, write

KEEP = {"coefficients": True}
MATRIX = (np.diag([1.0, 2, 3, 4, 5]) + 0.5).tolist()
SMOOTH = {
    "ridge": ("ridge", lambda w: w @ w / 2),
    "quartic": ("quartic", lambda w: np.sum(w**4)),
    "squared_ridge": ("squared_ridge", lambda w: (w @ w) ** 2),
    "tikhonov": (
        {"kind": "tikhonov", "matrix": MATRIX},
        lambda w: w @ np.array(MATRIX)[: len(w), : len(w)] @ w,
    ),
}
INTERCEPTS = ["penalized", "free", "none"]


def small(**changes):
    return linear_study(
        4,
        **{"degree": [2, 4], "lam": [0, 0.3, 5], "sample_size": 15, "replicates": 3, "keep": KEEP} | changes,
    )


def test_every_penalty_is_tested():
    assert set(PENALTIES) == {*SMOOTH, "lasso"}


@pytest.mark.parametrize("weights", [None, "1 + x1**2"])
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("penalty", ["lasso", "ridge"])
def test_lasso_ridge_and_weights_agree_with_scikit_learn(penalty, intercept, weights):
    def solve(design, y, lam, intercept, theta):
        free, total = intercept == "free", len(y) if theta is None else theta.sum()
        model = Lasso(lam / total, tol=1e-14, max_iter=10**6) if penalty == "lasso" else Ridge(lam)
        model.set_params(fit_intercept=free).fit(
            design if free else oracle.with_ones(design, intercept), y, theta
        )
        return np.r_[[model.intercept_] * free, model.coef_]

    document = small(penalty=penalty, intercept=intercept, weights=weights, lam=[0.05, 1, 4], sample_size=15)
    ds, expected = biasvar.run(document), oracle.sweep(document, solve)
    oracle.assert_matches(ds, expected)
    assert (ds.replicate_coef == 0).sum() == sum((w == 0).sum() for w in expected["coef"].values())


def test_lasso_with_more_inputs_than_points_agrees_with_scikit_learn():
    def solve(design, y, lam, *_):
        return Lasso(lam / len(y), fit_intercept=False, tol=1e-13, max_iter=10**6).fit(design, y).coef_

    document = linear_study(
        30, penalty="lasso", degree=[10, 30], lam=[0.02, 1], sample_size=10, replicates=4, keep=KEEP
    )
    ds = biasvar.run(document)
    oracle.assert_matches(ds, oracle.sweep(document, solve))
    assert (abs(ds.replicate_coef) > 0).sum("term").max() <= 10


@pytest.mark.parametrize("size", [3, 15])
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("name", ["quartic", "squared_ridge", "tikhonov"])
def test_smooth_penalties_agree_with_a_general_optimiser(name, intercept, size):
    penalty, g = SMOOTH[name]

    def solve(design, y, lam, intercept, _):
        if lam == 0:
            return oracle.ridge(design, y, 0, intercept)
        full = oracle.with_ones(design, intercept)
        mask = np.arange(full.shape[1]) >= (intercept == "free")

        def objective(w):
            return (full @ w - y) @ (full @ w - y) / 2 + lam * g(w * mask)

        return scipy.optimize.minimize(objective, np.zeros(len(mask)), jac="cs", options={"gtol": 1e-12}).x

    document = small(penalty=penalty, intercept=intercept, sample_size=size)
    oracle.assert_matches(biasvar.run(document), oracle.sweep(document, solve), 1e-6)


@pytest.mark.parametrize("inputs", [GRID, UNIFORM])
@pytest.mark.parametrize("penalty", ["lasso", "quartic", "squared_ridge"])
def test_ill_conditioned_paths_are_solved_and_ordered(penalty, inputs):
    lam = [0, {"from": 1e-12, "to": 1e3, "count": 16, "scale": "log"}]
    ds = biasvar.run(
        study(penalty=penalty, inputs=inputs, degree=[0, 9, 14], lam=lam, sample_size=10, replicates=32)
    )
    assert not ds.n_failed.any()
    # A larger penalty can never fit the training data better, which a solver that stopped early would break.
    assert (ds.replicate_train_error.diff("lam") >= -1e-9).all()


def test_a_lasso_on_powers_of_years_is_counted_as_inaccurate():
    ds = biasvar.run(
        study(penalty="lasso", inputs=UNIFORM | {"low": 2000, "high": 2020}, degree=[1, 9], lam=0.1)
    )
    assert ds.n_inaccurate.squeeze().values.tolist() == [0, 40]


def test_a_missed_optimality_condition_is_a_failure(monkeypatch, cli):
    monkeypatch.setattr(newton, "MAX_STEPS", 1)
    result = cli("run", write(study(penalty="quartic", degree=3)), "-o", "s.zarr", "--workers", 0)
    ds = biasvar.load("s.zarr").squeeze()
    assert ds.n_failed.values.tolist() == [0, 40]
    assert np.isnan(ds.risk).values.tolist() == [False, True]
    assert "missed its optimality condition" in " ".join(result.out.split())


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("name", SMOOTH)
def test_descent_converges_to_the_direct_solution(name, intercept):
    common = {
        "penalty": SMOOTH[name][0],
        "intercept": intercept,
        "weights": "1 + 0.1*x1**2",
        "sample_size": 30,
    }
    descent = biasvar.run(small(solver={"kind": "gd", "step": 0.1, "epochs": 1500}, **common))
    np.testing.assert_allclose(descent.replicate_coef, biasvar.run(small(**common)).replicate_coef, atol=1e-8)


@pytest.mark.parametrize("basis", ["polynomial", "cosine", {"kind": "kernel", "width": 0.2}])
@pytest.mark.parametrize("batch_size", [1, 5, 50])
def test_sgd_takes_the_documented_steps(batch_size, basis):
    calls = iter(np.repeat(np.arange(3), 2))

    def solve(design, y, lam, intercept, _):
        full, rng, k = oracle.with_ones(design, intercept), generator(1, Stream.SHUFFLE, 12), next(calls)
        w = np.zeros(full.shape[1])
        for _ in range(4):
            order = rng.permuted(np.tile(np.arange(12), (block_length(12), 1)), axis=1)[k]
            for rows in np.split(order, range(batch_size, 12, batch_size)):
                w = w - 0.1 * np.mean([(full[i] @ w - y[i]) * full[i] + lam / 12 * w for i in rows], axis=0)
        return w

    solver = {"kind": "sgd", "step": 0.1, "epochs": 4, "batch_size": batch_size}
    document = study(
        solver=solver, basis=basis, degree=0 if isinstance(basis, dict) else 3, replicates=3, keep=KEEP
    )
    oracle.assert_matches(biasvar.run(document), oracle.sweep(document, solve), 1e-12)


@pytest.mark.parametrize("inputs", ["grid", "uniform"])
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize(
    ("solver", "penalty", "joined"),
    [
        ({"kind": "sgd", "epochs": 3}, "ridge", "in_blocks"),
        ({"kind": "gd", "epochs": 77}, "ridge", "by_doubling"),
        ({"kind": "gd", "epochs": 64}, {"kind": "tikhonov", "diagonal": [1, 0, 2, 3]}, "by_doubling"),
    ],
)
def test_steps_that_are_taken_together_end_where_single_steps_do(solver, penalty, joined, intercept, inputs):
    settings = {"penalty": penalty, "intercept": intercept, "weights": "1 + x"}
    settings["inputs"] = {"kind": inputs, "low": 0, "high": 1}
    document = study(solver=solver | {"step": 0.1}, lam=[0, 0.1, 5], degree=[0, 1, 3], keep=KEEP, **settings)
    with mock.patch.object(linear_descent, joined, wraps=getattr(linear_descent, joined)) as spy:
        together = biasvar.run(document)
    with mock.patch.multiple(linear_descent, BLOCK_LAMS=4, doubling_pays=lambda *_: False):
        single = biasvar.run(document)
    assert spy.called
    assert together.digest != single.digest
    np.testing.assert_allclose(together.replicate_coef, single.replicate_coef, rtol=0, atol=1e-13)


def test_a_billion_full_steps_match_their_closed_form():
    def solve(design, y, lam, intercept, _):
        left, values, right = np.linalg.svd(oracle.with_ones(design, intercept), full_matrices=False)
        reached = -np.expm1(10**9 * np.log1p(-0.1 * (values**2 + lam) / len(y)))
        return (y @ left * values / (values**2 + lam) * reached) @ right

    document = study(solver={"kind": "gd", "step": 0.1, "epochs": 10**9}, degree=8, replicates=3, keep=KEEP)
    oracle.assert_matches(biasvar.run(document), oracle.sweep(document, solve), 1e-6)


def test_divergence_is_counted_and_never_averaged(cli):
    vary = {"model.solver.step": [0.1, 1.9, 50]}
    result = cli(
        "run", write(study(solver={"kind": "gd", "epochs": 300}, vary=vary, degree=3, lam=0)), "-o", "s.zarr"
    )
    ds = biasvar.load("s.zarr").squeeze()
    assert (result.status, ds.n_failed[0], ds.n_failed[2]) == (0, 0, 40)
    for name in ("risk", "bias2", "variance_sem", "train_error", "risk_median", "curve_mean"):
        assert (ds[name].isnull() == (ds.n_failed > 0)).all(), name
    assert "Descent diverged" in " ".join(result.out.split())


def test_a_cell_with_a_few_failures_has_no_mean():
    ds = biasvar.run(
        study(solver={"kind": "gd", "epochs": 400, "step": 1.35}, degree=3, lam=0, replicates=200)
    )
    assert 0 < ds.n_failed.item() < 200
    assert ds.replicate_risk.isnull().sum() == ds.n_failed.item()
    assert np.isnan(ds.risk.item())


def line(distance, **changes):
    data = {
        "target": "3*x",
        "inputs": UNIFORM | {"high": 5},
        "noise": {"kind": "gaussian", "sd": "sqrt(0.3)*x"},
    }
    return study(**{"distance": distance, "degree": 1, "lam": 0, "keep": KEEP} | data | changes)


@pytest.mark.parametrize("weights", [None, "1 + x"])
@pytest.mark.parametrize("intercept", ["free", "none"])
@pytest.mark.parametrize("distance", ["perpendicular", "horizontal"])
def test_lines_minimise_their_distance(distance, intercept, weights):
    def solve(design, y, lam, intercept, theta):
        full = oracle.with_ones(design, intercept)

        def distances(w):
            stretch = np.sqrt(1 + w[-1] ** 2) if distance == "perpendicular" else w[-1]
            return (1 if theta is None else np.sqrt(theta)) * (full @ w - y) / stretch

        start = oracle.ridge(design, y, 0, intercept)
        return scipy.optimize.least_squares(distances, start, jac="cs", xtol=1e-15, ftol=1e-15, gtol=1e-15).x

    common = {
        "intercept": intercept,
        "weights": weights,
        "replicates": 3,
        "target": "1 + 2*x",
        "inputs": UNIFORM | {"low": -1},
    }
    common["noise"] = {"kind": "gaussian", "sd": 0.3}
    expected = oracle.sweep(line(distance, **common), solve)
    for solver in ("direct", {"kind": "gd", "step": 0.2, "epochs": 30_000}):
        oracle.assert_matches(biasvar.run(line(distance, solver=solver, **common)), expected, 1e-6)


def test_network_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    parameters, x = rng.normal(size=(2, 1, 1 + 3 * 4)), rng.normal(size=(2, 7, 2))
    y, weights = rng.normal(size=(2, 7)), rng.random((2, 7))

    def loss(p, k):
        units = p[1:].reshape(3, 4)
        output = p[0] + (1 / (1 + np.exp(-(x[k] @ units[:, 1:3].T + units[:, 3])))) @ units[:, 0]
        return np.mean(weights[k] * (output - y[k]) ** 2) / 2

    numeric = [
        [(loss(parameters[k, 0] + h, k) - loss(parameters[k, 0] - h, k)) / 2e-6 for h in 1e-6 * np.eye(13)]
        for k in (0, 1)
    ]
    np.testing.assert_allclose(network.data_gradient(parameters, x, y, weights)[:, 0], numeric, atol=1e-8)


@pytest.mark.parametrize("intercept", INTERCEPTS)
def test_a_network_predicts_what_its_coefficients_say_whatever_the_other_widths(intercept):
    common = {
        "basis": "network",
        "intercept": intercept,
        "solver": {"kind": "sgd", "step": 0.2, "epochs": 20},
        "keep": KEEP,
        "replicates": 3,
    }
    ds = biasvar.run(study(degree=[0, 2, 5], **common)).sel(degree=2, lam=0.1).squeeze()
    np.testing.assert_allclose(
        ds.replicate_risk, biasvar.run(study(degree=2, **common)).replicate_risk.sel(lam=0.1).squeeze()
    )
    w, test = ds.replicate_coef.values[:7, 1], oracle.source_of(study()).holdout
    assert np.isnan(w[0]) == (intercept == "none")
    output = np.nan_to_num(w[0]) + sum(
        a / (1 + np.exp(-(b * test.x[:, 0] + c))) for a, b, c in w[1:].reshape(2, 3)
    )
    np.testing.assert_allclose(ds.replicate_risk[1], np.mean((output - test.truth) ** 2))


def test_a_pipeline_gives_what_the_polynomial_basis_gives():
    pipeline = make_pipeline(PolynomialFeatures(), Ridge(fit_intercept=False))
    estimator = {"name": pipeline, "degree": "polynomialfeatures__degree", "lam": "ridge__alpha"}
    ours, theirs = (
        biasvar.run(study(degree=[1, 3], lam=[0.01, 1], **model)) for model in ({}, {"estimator": estimator})
    )
    for name in ("bias2", "variance", "train_error", "test_error", "curve_mean", "curve_variance"):
        np.testing.assert_allclose(theirs[name], ours[name], rtol=1e-8)


def test_a_regressor_by_name_gets_its_parameters_and_weights():
    estimator = {"name": "DecisionTreeRegressor", "degree": "max_depth", "params": {"min_samples_leaf": 2}}
    document = study(
        estimator=estimator,
        degree=[1, 3],
        lam=0,
        weights="1 + x",
        vary={"model.estimator.params.min_samples_leaf": [2, 4]},
    )
    ds, test = biasvar.run(document), oracle.source_of(document).holdout
    data = biasvar.replay(ds, replicate=5)
    tree = DecisionTreeRegressor(max_depth=3, min_samples_leaf=4).fit(
        data.x.values[:, None], data.y.values, 1 + data.x.values
    )
    risk = ds.replicate_risk.sel(degree=3, replicate=5, model_estimator_params_min_samples_leaf=4)
    np.testing.assert_allclose(risk, np.mean((tree.predict(test.x) - test.truth) ** 2))


def test_random_state_differs_between_replicates_and_repeats_between_runs():
    document = study(
        estimator="ExtraTreeRegressor", degree=0, lam=0, inputs=GRID, noise={"kind": "gaussian", "sd": 0}
    )
    first = biasvar.run(document)
    assert first.variance > 1e-4
    assert first.digest == biasvar.run(document).digest


class Mean:
    """An estimator that knows nothing of scikit-learn."""

    shift, poison = 0.0, None

    def fit(self, x, y):
        if y[0] == Mean.poison:
            raise ArithmeticError("poisoned")
        self.value = y.mean() + self.shift

    def predict(self, x):
        return np.full((len(x), 1), self.value)


def test_an_estimator_that_raises_stops_the_run_and_keeps_finished_work(monkeypatch):
    document = study(estimator=Mean(), degree=0, lam=0, replicates=1500)
    whole = biasvar.run(document)
    monkeypatch.setattr(Mean, "poison", biasvar.replay(whole, replicate=1400).y.values[0])
    with pytest.raises(
        biasvar.StoppedError, match=r"sample size 12, replicate 1400, with ArithmeticError: poisoned"
    ):
        biasvar.run(document, store="s.zarr")
    monkeypatch.setattr(Mean, "poison", biasvar.replay(whole, replicate=1010).y.values[0] + 1)
    assert biasvar.run(document, store="s.zarr").digest == whole.digest


def test_every_cells_parameters_are_validated_by_scikit_learn():
    estimator = {"name": "SGDRegressor", "lam": "l1_ratio", "params": {"tol": None, "max_iter": 5}}
    with pytest.raises(biasvar.InputError, match=r"refuses l1_ratio=2.0 .*InvalidParameterError"):
        biasvar.run(study(estimator=estimator, degree=0, lam=[0.5, 2]))


def test_a_store_made_with_an_object_opens_anywhere_and_says_what_it_needs(cli, monkeypatch):
    document = study(estimator=Mean(), degree=0, lam=0)
    biasvar.run(document, store="s.zarr")
    assert cli("show", "s.zarr").status == cli("plot", "s.zarr", "-o", "figures").status == 0
    refused = cli("verify", "s.zarr")
    assert refused.status == 2
    assert "Python object Mean" in refused.err
    assert biasvar.verify("s.zarr", study=document, full=True).status == "identical"
    monkeypatch.setattr(Mean, "shift", 0.01)
    assert not biasvar.verify("s.zarr", study=document).ok
    with pytest.raises(biasvar.InputError, match="Python objects that give other numbers"):
        biasvar.run(study(estimator=Mean(), degree=0, lam=0, replicates=80), store="s.zarr")
