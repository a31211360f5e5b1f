"""`fit` against certified values and known traps."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import biasvar
import oracle
from biasvar.models.bases import BASES
from biasvar.models.objectives import PENALTIES

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]


@pytest.mark.parametrize("name", NIST)
def test_nist_sets_keep_13_digits(cli, reference, name):
    certified = json.loads((reference / "nist" / "certified.json").read_text())[name]
    intercept = "free" if certified["intercept"] else "none"
    arguments = ["--y", "y", "--degree", certified["degree"], "--intercept", intercept, "--json"]
    found = json.loads(cli("fit", reference / "nist" / f"{name}.csv", *arguments).out)
    np.testing.assert_allclose(found["coef"], np.array(certified["coefficients"], float), rtol=1e-13)
    np.testing.assert_allclose(found["r_squared"], float(certified["r_squared"]), rtol=1e-10)
    if float(certified["residual_sd"]):
        np.testing.assert_allclose(found["coef_se"], np.array(certified["coefficient_sd"], float), rtol=1e-10)
        np.testing.assert_allclose(found["residual_sd"], float(certified["residual_sd"]), rtol=1e-10)
    assert found["rank"] == len(found["coef"])


def test_the_ten_point_table(reference):
    x, y = np.loadtxt(reference / "ten_points.csv", delimiter=",", skiprows=1, unpack=True)
    table = json.loads((reference / "ten_points.json").read_text())
    for degree, expected in table["coefficients_by_degree"].items():
        assert (
            abs(biasvar.fit(x, y, degree=int(degree)).coef - expected)
            <= np.where(np.abs(expected) >= 1000, 1, 0.005)
        ).all()
    np.testing.assert_allclose(
        biasvar.fit(x, y, degree=9, lam=1, intercept="penalized").coef, table["degree_9_lam_1"], atol=0.005
    )


def test_interpolation_at_degree_9():
    i = np.arange(10)
    model = biasvar.fit(i / 9, np.sin(2 * np.pi * i / 9) + 0.1 * (-1) ** i, degree=9)
    np.testing.assert_allclose(model.predict([0.05]), [-1.27928701], atol=5e-9)
    assert np.isnan(model.residual_sd)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("basis", ["polynomial", "linear"])
def test_a_large_offset_keeps_the_slope(basis):
    model = biasvar.fit(4e9 + np.arange(5), [1, 3, 5, 7, 9], basis=basis)
    np.testing.assert_allclose(model.coef, [1 - 8e9, 2], rtol=1e-14)
    np.testing.assert_allclose(model.predict(4e9 + 5), [11], rtol=1e-13)


def test_identical_columns_share_their_weight_with_a_warning():
    with pytest.warns(biasvar.BiasvarWarning, match="rank 1"):
        model = biasvar.fit([[1, 1], [2, 2], [3, 3]], [1, 2, 2], intercept="none")
    np.testing.assert_allclose(model.coef, [11 / 28, 11 / 28], rtol=1e-14)
    assert model.rank == 1


@pytest.mark.parametrize(("intercept", "expected"), [("free", 2), ("penalized", 4 / 3)])
def test_the_minimum_norm_spares_a_free_intercept(intercept, expected):
    with pytest.warns(biasvar.BiasvarWarning):
        np.testing.assert_allclose(
            biasvar.fit(np.eye(2), [1, 3], intercept=intercept).coef[0], expected, rtol=1e-14
        )


def test_a_model_matches_columns_by_name_and_can_be_pickled():
    x = pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, 0, 2, 7]})
    model = pickle.loads(pickle.dumps(biasvar.fit(x, x.a + 10 * x.b)))
    for row in (pd.DataFrame({"b": [1], "a": [0]}), pd.Series({"b": 1, "a": 0}), [0, 1]):
        np.testing.assert_allclose(model.predict(row), [10])
    with pytest.raises(biasvar.InputError, match="no column 'a'"):
        model.predict(pd.DataFrame({"b": [1], "A": [0]}))


def test_constant_labels_have_no_r_squared():
    assert np.isnan(biasvar.fit([1, 2, 3], [0.1] * 3).r_squared)


def test_any_shape_or_type_of_y_gives_the_same_fit():
    x, y = [0, 1, 2, 3], [1, 2, 2, 5]
    plain = biasvar.fit(np.array(x, float), np.array(y, float))
    for given_y in (
        y,
        np.array(y)[:, None],
        pd.Series(y, index=[9, 8, 7, 6]),
        pd.DataFrame({"y": y}),
        np.array(y, np.uint8),
    ):
        np.testing.assert_array_equal(biasvar.fit(x, given_y).coef, plain.coef)


@given(
    seed=st.integers(0, 9999),
    lam=st.sampled_from([0, 0.5]),
    intercept=st.sampled_from(["free", "penalized", "none"]),
)
def test_weighted_ridge_and_its_standard_errors_match_the_textbook(seed, lam, intercept):
    rng = np.random.default_rng(seed)
    x, y, theta = rng.normal(size=(20, 3)), rng.normal(size=20), rng.uniform(0.5, 2, 20)
    model = biasvar.fit(x, y, lam=lam, intercept=intercept, weights=theta)
    design = oracle.with_ones(x, intercept) * np.sqrt(theta)[:, None]
    solve = np.linalg.solve(
        design.T @ design + lam * np.diag(np.arange(design.shape[1]) >= (intercept == "free")), design.T
    )
    left = np.eye(20) - design @ solve
    sd = np.linalg.norm(left @ (y * np.sqrt(theta))) / np.linalg.norm(left)
    np.testing.assert_allclose(model.coef, solve @ (y * np.sqrt(theta)), atol=1e-12)
    np.testing.assert_allclose(
        [*model.coef_se, model.residual_sd], [*(sd * np.linalg.norm(solve, axis=1)), sd], rtol=1e-10
    )
    np.testing.assert_allclose(model.condition_number, np.linalg.cond(design), rtol=1e-10)


WIDTH = {"width": 0.3}
SETTINGS = {
    "sine": {"frequency": 3},
    "custom": {"features": ["x", "x^2", "x^3"]},
    "tikhonov": {"diagonal": [1, 1, 1, 1]},
}
SETTINGS |= dict.fromkeys(["gaussian", "sigmoid", "tanh", "kernel"], WIDTH)


@pytest.mark.filterwarnings("ignore::biasvar.BiasvarWarning")
@pytest.mark.parametrize(
    ("setting", "kind"),
    [("basis", b) for b in [*BASES, "network"] if b != "python"] + [("penalty", p) for p in PENALTIES],
)
def test_every_basis_and_penalty_fits_and_selects(setting, kind):
    x = np.linspace(-1, 1, 30)
    y, degree = np.sin(2 * x), {"kernel": None, "linear": 1}.get(kind, 3)
    options = {setting: {"kind": kind} | SETTINGS.get(kind, {}), "degree": degree, "standardize": True}
    options |= {"solver": {"kind": "gd", "step": 0.3, "epochs": 300}} if kind == "network" else {}
    model = biasvar.fit(x, y, lam=0.01, **options)
    np.testing.assert_allclose(model.train_error, np.mean((model.predict(x) - y) ** 2), rtol=1e-8)
    assert len(model.terms) == len(model.coef)
    assert model.train_error < 1.001 * y.var()
    chosen = biasvar.select(x, y, lam=[0.01, 1e4], folds=3, **options)
    np.testing.assert_array_equal(
        chosen.model.coef, biasvar.fit(x, y, lam=chosen.best["lam"], **options).coef
    )


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1, 2, np.nan], [1, 2, 3], {}, "row 2"),
        ([1, 2, 3], [1, 2], {}, "3 rows"),
        (["a", "b"], [1, 2], {}, "real numbers"),
        ([], [], {}, "empty"),
        ([1, 2], [1, 2], {"lam": -1}, "lam must be at least 0"),
        ([1, 2], [1, 2], {"degree": [1, 2]}, "use select"),
        ([1, 2], [1, 2], {"weights": [1, -1]}, "negative"),
        ([1, 2], [1, 2], {"basis": "legendr"}, "^basis .* Did you mean legendre"),
    ],
)
def test_bad_arguments_are_explained(x, y, options, message):
    with pytest.raises(biasvar.InputError, match=message):
        biasvar.fit(x, y, **options)


def test_the_command_reports_predicts_and_draws_and_names_stay_text(cli):
    Path("t.csv").write_text("=SUM(1) $a^$,y,w\n0,1,1\n1,3,2\n2,5,1\n3,8,0\n")
    arguments = ["fit", "t.csv", "--y", "y", "--weights", "w"]
    out = cli(*arguments, "--plot", "fit.svg").out
    assert all(
        part in out
        for part in ("free intercept", "summed", "R² 1", "rank 2 of 2", "condition number", "=SUM(1) $a^$")
    )
    assert "=SUM(1) $a^$" in Path("fit.svg").read_text().replace("\\$", "$")
    header, *rows = cli(*arguments, "--predict", "t.csv").out.splitlines()
    assert header == "'=SUM(1) $a^$,predicted y"
    np.testing.assert_allclose([float(row.split(",")[1]) for row in rows], [1, 3, 5, 7])
