"""Every fast path against the plain implementation."""

import numpy as np
import pytest

import biasvar
import oracle
from biasvar.models.bases import BASES
from support import GRID, UNIFORM, linear_study, study


def wavelets(x, degree):
    return np.cos(np.outer(x + 0.1 * degree, 3 * np.arange(1, degree + 1)))


ONE = {"kind": "uniform", "low": -1, "high": 2}
TWO = {"kind": "gaussian", "dimension": 2, "decay": 1}
TEN = {"kind": "gaussian", "dimension": 10}
# With 6 points, these degrees lie below, at and above p = m under every intercept rule.
DEGREES = [0, 1, 3, 5, 6, 7, 10]

CASES = {
    "polynomial": ("polynomial", {"kind": "uniform", "low": -1, "high": 1.2}, DEGREES),
    "several inputs": ("polynomial", TWO, [0, 1, 2, 3, 5]),
    "interactions": ({"kind": "polynomial", "interactions": True}, TWO, [0, 1, 2, 3]),
    "legendre": ("legendre", ONE, DEGREES),
    "chebyshev": ("chebyshev", TWO, [1, 2, 3, 5]),
    "sine": ({"kind": "sine", "frequency": 1.3}, ONE, DEGREES),
    "gaussian": ({"kind": "gaussian", "width": 0.6}, ONE, DEGREES),
    "sigmoid": ({"kind": "sigmoid", "width": 0.3}, ONE, DEGREES),
    "tanh": ({"kind": "tanh", "width": 0.3}, ONE, DEGREES),
    "kernel": ({"kind": "kernel", "width": 0.7}, TWO, [0]),
    "linear": ("linear", TEN, DEGREES),
    "relu": ("relu", TEN, DEGREES),
    "shared relu": ({"kind": "relu", "redraw": False, "scale": 2}, TEN, DEGREES),
    "cosine": ("cosine", TEN, DEGREES),
    "custom": ({"kind": "custom", "features": list(oracle.CUSTOM)}, ONE, DEGREES),
    "python": (wavelets, ONE, DEGREES),
}


def test_every_basis_has_a_case():
    assert set(BASES) - set(CASES) == set()


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("intercept", ["penalized", "free", "none"])
@pytest.mark.parametrize("case", CASES)
def test_sweep_matches_plain_fits(case, intercept, fixed):
    basis, inputs, degrees = CASES[case]
    document = study(
        target="sin(2*x1)",
        inputs=inputs | {"fixed": fixed},
        basis=basis,
        intercept=intercept,
        degree=degrees,
        lam=[0, 1e-3, 2],
        sample_size=6,
        replicates=4,
        keep={"coefficients": True},
    )
    ds = biasvar.run(document)
    oracle.assert_matches(ds, oracle.sweep(document))
    assert not ds.n_failed.any()


WIDE = {
    "cholesky": {"lam": [0, 1e-3, 1]},
    "no zero": {"lam": [1e-3, 1]},
    "many lam": {"lam": [0, {"from": 1e-4, "to": 10, "count": 14, "scale": "log"}]},
    "free": {"intercept": "free", "lam_scale": "mean"},
    "weighted": {"intercept": "free", "weights": "1 + x1**2"},
    "small test set": {"test": {"size": 30}},
    "fixed": {"inputs": TEN | {"fixed": True}},
}


@pytest.mark.parametrize("case", WIDE)
def test_wide_models_match_plain_fits(case):
    basis, degrees = {"kind": "relu", "redraw": False}, [20, 59, 60, 61, 64, 150, 300]
    base = {"basis": basis, "degree": degrees, "sample_size": 60, "replicates": 3, "test": {"size": 400}}
    document = linear_study(10, **base | WIDE[case])
    oracle.assert_matches(biasvar.run(document), oracle.sweep(document))


@pytest.mark.parametrize("inputs", [GRID, UNIFORM])
@pytest.mark.parametrize("intercept", ["penalized", "free", "none"])
@pytest.mark.parametrize("weights", ["1 + 3*x", "inverse_variance", "where(x < 0.2, 0, 2)"])
def test_weighted_fits_match_plain_fits(weights, intercept, inputs):
    noise = {"kind": "student", "scale": "0.1 + x", "df": 5}
    document = study(
        weights=weights,
        intercept=intercept,
        inputs=inputs,
        noise=noise,
        replicates=5,
        keep={"coefficients": True},
    )
    oracle.assert_matches(biasvar.run(document), oracle.sweep(document))


@pytest.mark.parametrize("size", [1, 3, 200])
def test_any_test_set_size_gives_the_right_curves(size):
    document = study(test={"size": size}, degree=[0, 2, 5], replicates=6)
    oracle.assert_matches(biasvar.run(document), oracle.sweep(document))


def test_sigmoid_and_tanh_give_the_same_unpenalised_fit_with_a_free_intercept():
    common = {"intercept": "free", "lam": 0, "degree": [1, 4, 11, 20], "inputs": GRID}
    sigmoid, tanh = (
        biasvar.run(study(basis={"kind": kind, "width": 0.1}, **common)) for kind in ("sigmoid", "tanh")
    )
    np.testing.assert_allclose(sigmoid.replicate_risk, tanh.replicate_risk, rtol=1e-8)


DEPENDENT = {
    "huge kernel width": study(basis={"kind": "kernel", "width": 1e12}, degree=0),
    "repeated features": study(
        basis={"kind": "custom", "features": ["x", "cos(5*x)", "x", "x"]}, degree=[3, 4]
    ),
    "dead units": study(basis="relu", degree=[5, 30]),
    "a row of zeros": study(inputs=GRID, intercept="none", sample_size=4, degree=[4, 6]),
}


@pytest.mark.parametrize("case", DEPENDENT)
def test_dependent_columns_give_the_minimum_norm_fit_and_are_counted(case):
    document = DEPENDENT[case] | {"keep": {"coefficients": True}}
    ds = biasvar.run(document)
    oracle.assert_matches(ds, oracle.sweep(document))
    assert (ds.n_rank_deficient == 40).all()
    assert not ds.n_inaccurate.any()


def test_variance_sources_and_integration_errors_match_their_definitions():
    document = study(keep={"variance_sources": True, "integration_orders": [1, 2, 3]})
    ds = biasvar.run(document).isel(sample_size=0)
    noiseless = oracle.sweep(study(noise={"kind": "gaussian", "sd": 0}))
    np.testing.assert_allclose(ds.variance_design, noiseless["variance"], rtol=1e-9)
    np.testing.assert_allclose(ds.variance_design + ds.variance_noise, ds.variance, rtol=1e-12)
    errors = abs(oracle.sweep(document)["errors"])
    for order in (1, 2, 3):
        np.testing.assert_allclose(
            ds.integration_error.sel(order=order), (errors**order).mean(axis=(2, 3)), rtol=1e-9
        )


def test_a_python_target_gives_what_its_formula_gives():
    by_formula, by_callable = (
        biasvar.run(study(target=t)) for t in ("sin(2*pi*x)", lambda x: np.sin(2 * np.pi * x))
    )
    assert by_formula.digest == by_callable.digest


def test_n_params_counts_the_constant_along_the_dimension_it_depends_on():
    assert biasvar.run(study()).n_params.values.tolist() == [1, 2, 4]
    kernel = biasvar.run(
        study(basis={"kind": "kernel", "width": 1}, degree=0, sample_size=[5, 8], keep={"coefficients": True})
    )
    assert (kernel.n_params.dims, kernel.n_params.values.tolist()) == (("sample_size",), [6, 9])
    assert kernel.coef_mean.isel(degree=0, lam=1).count("term").values.tolist() == [6, 9]
