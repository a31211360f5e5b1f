import numpy as np
import pytest

import biasvar
from support import GRID, UNIFORM, WORKFLOWS, linear_study, study


def assert_agrees(ds, test_error=0.0):
    """Within 4 SEM, plus four times the test set's relative sampling error."""
    for name in ("bias2", "variance"):
        expected = ds[f"theory_{name}"]
        assert (
            abs(ds[name] - expected) <= 4 * ds[f"{name}_sem"] + 4 * test_error * expected + 1e-12
        ).all(), name


@pytest.mark.parametrize(
    "changes",
    [
        {"basis": "legendre", "degree": [2, 11, 30], "inputs": GRID, "intercept": "free"},
        {"basis": {"kind": "kernel", "width": 0.05}, "degree": 0, "inputs": GRID},
        {"basis": {"kind": "gaussian", "width": 0.2}, "inputs": UNIFORM | {"fixed": True}, "sample_size": 40},
        {
            "inputs": GRID,
            "weights": "1 + x",
            "noise": {"kind": "gaussian", "sd": "0.1 + x"},
            "lam_scale": "mean",
        },
        {"inputs": GRID, "penalty": {"kind": "tikhonov", "diagonal": [0, 1, 2, 3]}},
    ],
)
def test_fixed_inputs_agree_with_their_exact_form(changes):
    ds = biasvar.run(study(replicates=3000, **changes))
    assert_agrees(ds)
    assert ds.theory_bias2.accuracy == "exact"


def test_gaussian_designs_agree_with_their_exact_forms():
    target, size = {"kind": "linear", "norm": 1, "decay": 0.25}, 20_000
    ds = biasvar.run(
        linear_study(
            40,
            target=target,
            degree=[0, 5, 13, 28, 40],
            lam=0,
            sample_size=20,
            replicates=4000,
            test={"size": size},
        )
    )
    assert_agrees(ds, (2 / size) ** 0.5)


@pytest.mark.parametrize("decay", [0, 1])
def test_ridge_agrees_with_the_asymptotic_form_within_five_percent(decay):
    inputs = {"kind": "gaussian", "dimension": 400, "decay": decay}
    ds = biasvar.run(
        linear_study(
            400,
            inputs=inputs,
            degree=[100, 400],
            lam=[0, 1, 30],
            sample_size=200,
            replicates=128,
            test={"size": 20_000},
        )
    )
    np.testing.assert_allclose(ds.bias2, ds.theory_bias2, rtol=0.05)
    np.testing.assert_allclose(ds.variance, ds.theory_variance, rtol=0.05)
    assert "asymptotic" in ds.theory_variance.accuracy


def test_theory_alone_gives_the_published_curve():
    ds = biasvar.theory(WORKFLOWS / "double_descent_gaussian.toml").squeeze()
    risk = ds.theory_bias2 + ds.theory_variance
    np.testing.assert_allclose(risk.sel(degree=[9, 60]), [0.878, 0.418], atol=5e-4)
    assert ds.degree[np.isinf(risk)].values.tolist() == [39, 40, 41]


def test_a_study_without_a_closed_form_says_so():
    assert "theory_bias2" not in biasvar.run(study())
    with pytest.raises(biasvar.InputError, match="no closed form"):
        biasvar.theory(study())
