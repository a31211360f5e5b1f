import json
import runpy

import numpy as np
import pytest

import biasvar
from biasvar.data.tables.arrays import from_arrays
from biasvar.jobs.validation import Method
from support import WORKFLOWS

RNG = np.random.default_rng(0)
X = np.sort(RNG.random(40))
Y = np.sin(2 * np.pi * X) + 0.2 * RNG.normal(size=40)


def test_leave_one_out_on_three_points():
    found = biasvar.select([0, 1, 2], [0, 1, 3], degree=1, method="loo")
    np.testing.assert_allclose(found.scores.squared_error.squeeze(), [1, 0.25, 1])


@pytest.mark.filterwarnings("ignore::biasvar.BiasvarWarning")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lam_scale": "mean", "intercept": "penalized"},
        {"standardize": True},
        {"basis": "legendre"},
        {"basis": {"kind": "gaussian", "width": 0.1}, "intercept": "none"},
        {"penalty": "lasso"},
        {"weights": np.linspace(1, 3, 8)},
    ],
)
def test_leave_one_out_equals_refitting_without_the_row(options):
    x, y = X[::5], Y[::5]
    found = biasvar.select(x, y, degree=[2, 7], lam=[0, 0.1], method="loo", **options).scores.squared_error[0]
    for degree, lam, row in np.ndindex(found.shape):
        own = options | ({"weights": np.delete(options["weights"], row)} if "weights" in options else {})
        model = biasvar.fit(
            np.delete(x, row), np.delete(y, row), degree=[2, 7][degree], lam=[0, 0.1][lam], **own
        )
        np.testing.assert_allclose(found[degree, lam, row], (model.predict(x[row]) - y[row]) ** 2, rtol=1e-7)


@pytest.mark.parametrize("method", ["kfold", "holdout"])
def test_splits_equal_separate_fits_standardised_on_training_rows_only(method):
    found = biasvar.select(
        X, Y, degree=3, lam=1, method=method, repeats=2, standardize=True, h=0.25
    ).scores.squeeze()
    train, held_out = [], []
    for rows, others in Method(
        method=method, folds=None, holdout=None, repeats=2, h=0, test_fraction=0
    ).splits(from_arrays(X, Y), 0):
        assert sorted([*rows, *others]) == list(range(40))
        mean, sd = X[rows].mean(), X[rows].std()
        model = biasvar.fit((X[rows] - mean) / sd, Y[rows], degree=3, lam=1)
        train.append(model.train_error)
        held_out.append(np.mean((model.predict((X[others] - mean) / sd) - Y[others]) ** 2))
    np.testing.assert_allclose([found.train_error, found.held_out_error], [np.mean(train), np.mean(held_out)])
    np.testing.assert_allclose(found.held_out_error_sd, np.std(held_out, ddof=1))
    np.testing.assert_allclose(found.criterion, 0.25 * np.mean(train) + 0.75 * np.mean(held_out))


def test_a_row_of_weight_zero_is_absent():
    weighted = biasvar.select([*X, 0.5], [*Y, 1000], weights=[1] * 40 + [0]).scores
    np.testing.assert_allclose(weighted.criterion, biasvar.select(X, Y).scores.criterion)


def test_rows_sorted_by_x_still_choose_sensibly():
    found = biasvar.select(X, Y, folds=4)
    assert 3 <= found.one_se["degree"] <= found.best["degree"] <= 7
    assert (found.model.degree, found.model.n_rows) == (found.best["degree"], 40)


def test_repeating_splits_does_not_shrink_the_standard_error():
    few, many = (biasvar.select(X, Y, degree=3, repeats=n).scores.held_out_error_sem.item() for n in (1, 100))
    assert 0.8 < many / few < 1.25


def test_test_rows_take_no_part_in_the_choice():
    found = biasvar.select(X, Y, test_fraction=0.25, method="loo")
    test = np.setdiff1d(np.arange(40), found.scores.row)
    spoiled = Y + 100 * np.isin(np.arange(40), test)
    assert biasvar.select(X, spoiled, test_fraction=0.25, method="loo").scores.equals(found.scores)
    model = biasvar.fit(np.delete(X, test), np.delete(Y, test), degree=found.best["degree"])
    np.testing.assert_allclose(found.test_error, np.mean((model.predict(X[test]) - Y[test]) ** 2))


DIABETES = {
    "all": (3079, 205),
    "s5, bmi": (3272, 200),
    "s5": (4089, 260),
    "bmi": (3945, 234),
    "s4, s3": (4854, 286),
    "s4": (4906, 291),
    "s3": (5077, 277),
    "none": (5980, 300),
}


def test_the_diabetes_example_gives_the_reference_table():
    scores = runpy.run_path(str(WORKFLOWS / "diabetes.py"))["compare_inputs"]().scores.squeeze()
    for name, (mean, sd) in DIABETES.items():
        # Both sides are estimates from 2,000 splits.
        assert abs(scores.held_out_error.sel(inputs=name) - mean) <= 4 * sd * (2 / 2000) ** 0.5
        assert abs(scores.held_out_error_sd.sel(inputs=name) - sd) <= 4 * sd / 2000**0.5


def test_the_command_compares_sets_of_inputs_and_owns_up_to_optimism(cli, reference):
    arguments = ["select", reference / "diabetes.csv", "--y", "y", "--degree", "1..2", "--lam", "0,1..100"]
    arguments += ["--inputs", "two=S5,bmi", "--inputs", "s3", "--inputs", "none="]
    assert "optimistic" in cli(*arguments).out
    found = json.loads(cli(*arguments, "--json", "--test-fraction", 0.2).out)
    assert (len(found["scores"]), found["best"]["inputs"], found["model"]["inputs"]) == (
        24,
        "two",
        ["s5", "bmi"],
    )
    assert found["n_test_rows"] == 88
    assert cli(*arguments, "--method", "loo", "--folds", 3).status == 2
