"""Frames, categories, dates, gaps and scaling, in fits and in studies."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import biasvar
import oracle
from support import study, write


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "dose": rng.uniform(1, 5, 80),
            "site": rng.choice(["west", "east", "north"], 80),
            "zip": rng.choice([90210, 10001, 501], 80),
            "smoker": rng.random(80) < 0.4,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(400, size=80), "D"),
        }
    )
    return rows.assign(y=2 * rows.dose + 5 * (rows.site == "west") + rows.smoker + rng.normal(size=80))


@pytest.mark.parametrize(
    ("inputs", "options", "formula"),
    [
        (["dose", "site"], {}, {"dose": "dose", "site=north": "site[T.north]", "site=west": "site[T.west]"}),
        (
            ["zip", "smoker", "day"],
            {"categorical": ["zip"]},
            {
                "zip=10001": "C(zip)[T.10001]",
                "zip=90210": "C(zip)[T.90210]",
                "smoker": "smoker[T.True]",
                "day": "days",
            },
        ),
        (["site"], {"degree": 3}, {"site=north": "site[T.north]", "site=west": "site[T.west]"}),
        (
            ["site", "dose"],
            {"degree": 2},
            {
                "site=north": "site[T.north]",
                "site=west": "site[T.west]",
                "dose": "dose",
                "dose^2": "I(dose ** 2)",
            },
        ),
        (
            ["dose", "site"],
            {"degree": 2, "basis": {"kind": "polynomial", "interactions": True}},
            {
                "dose": "dose",
                "site=north": "site[T.north]",
                "site=west": "site[T.west]",
                "dose^2": "I(dose ** 2)",
                "dose*site=north": "dose:site[T.north]",
                "dose*site=west": "dose:site[T.west]",
            },
        ),
    ],
)
def test_coefficients_and_standard_errors_agree_with_statsmodels(frame, inputs, options, formula):
    terms = " + ".join(dict.fromkeys(name.split("[")[0] for name in formula.values()))
    days = (frame.day - pd.Timestamp("1970-01-01")).dt.days
    expected, names = smf.ols(f"y ~ {terms}", frame.assign(days=days)).fit(), ["Intercept", *formula.values()]
    for rows in (frame[inputs], pl.from_pandas(frame[inputs])):
        fitted = biasvar.fit(rows, frame.y, **options)
        assert fitted.terms == ["intercept", *formula]
        np.testing.assert_allclose(fitted.coef, expected.params[names], rtol=1e-7)
        np.testing.assert_allclose(fitted.coef_se, expected.bse[names], rtol=1e-7)
        np.testing.assert_allclose(
            fitted.predict(frame[frame.columns[::-1]]), expected.fittedvalues, rtol=1e-7
        )


@pytest.mark.parametrize("basis", ["legendre", "chebyshev"])
def test_an_orthogonal_basis_keeps_a_category_as_0_and_1(frame, basis):
    fits = [
        biasvar.fit(frame[["dose", "site"]], frame.y, degree=2, basis=own) for own in ("polynomial", basis)
    ]
    np.testing.assert_allclose(fits[0].coef[2:4], fits[1].coef[2:4])
    assert fits[1].terms[2:4] == ["site=north", "site=west"]


def test_names_win_over_positions():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["x1", "x2"])
    y = rows.x1 + 10 * rows.x2
    for fitted in (biasvar.fit(rows, y), biasvar.fit(rows.to_numpy(), y), biasvar.select(rows, y).model):
        np.testing.assert_allclose(fitted.predict(rows[["x2", "x1"]]), y)
    with pytest.warns(biasvar.BiasvarWarning, match="position"):
        assert (
            biasvar.fit(rows[::-1], y).coef.tolist()
            == biasvar.fit(rows[::-1].to_numpy(), y.to_numpy()).coef.tolist()
        )


def on_table(rows, model, x=("dose", "site"), size=30, **data):
    source = {"file": rows} if isinstance(rows, str) else {"table": rows}
    grid = {"sample_size": size, "replicates": 4}
    return {"data": source | {"y": "y", "x": list(x)} | data, "models": model, "grid": grid}


def by_hand(ds, frame, estimator, columns):
    draw = biasvar.replay(ds, replicate=1)
    train, test = frame.iloc[draw.row.values], frame.iloc[draw.test_rows.values]
    return np.mean((estimator.fit(train[columns], train.y).predict(test[columns]) - test.y) ** 2)


@pytest.mark.parametrize("form", ["pandas", "polars", "file"])
def test_a_pipeline_gets_columns_by_name_and_a_bare_estimator_the_encoding(frame, form):
    frame.to_csv("t.csv", index=False)
    picks = make_column_transformer((OneHotEncoder(drop="first"), ["site"]), ("passthrough", ["dose"]))
    pipeline = make_pipeline(picks, LinearRegression())
    models = {"pipeline": pipeline, "bare": LinearRegression(), "name": "LinearRegression", "own": {}}
    rows = {"pandas": frame, "polars": pl.from_pandas(frame), "file": "t.csv"}[form]
    with pytest.warns(
        biasvar.BiasvarWarning, match=r"LinearRegression\(\) takes only numbers.*site"
    ) as caught:
        ds = biasvar.run(on_table(rows, models), store="s.zarr")
    assert [own.category for own in caught].count(biasvar.BiasvarWarning) == 1
    expected = by_hand(ds, frame, pipeline, ["dose", "site"])
    np.testing.assert_allclose(ds.replicate_test_error.sel(replicate=1).squeeze(), [expected] * 4)
    Path("t.csv").unlink()
    assert biasvar.verify("s.zarr", study=models, full=True).status == "identical"
    files = [path.read_bytes() for path in Path("s.zarr").rglob("*") if path.is_file()]
    assert not any(b"cloudpickle" in content or content.startswith(b"\x80\x05\x95") for content in files)


def test_an_estimator_gets_the_users_types_from_a_frame_and_an_array_from_plain_numbers(frame):
    seen = []

    class Spy:
        def fit(self, x, y):
            seen.append(x)

        def predict(self, x):
            return np.zeros(len(x))

    frame, inputs = frame.astype({"site": "category"}), ["dose", "site", "zip", "smoker", "day"]
    ds = biasvar.run(on_table(frame, {"spy": Spy}, inputs))
    expected = frame.iloc[biasvar.replay(ds, replicate=3).row.values][inputs].reset_index(drop=True)
    pd.testing.assert_frame_equal([x for x in seen if len(x) == 30][-1], expected)
    frame.to_csv("t.csv", index=False)
    biasvar.run(on_table("t.csv", {"spy": Spy}, ["dose", "zip"]))
    assert type(seen[-1]) is np.ndarray


@pytest.mark.filterwarnings("ignore::biasvar.BiasvarWarning")
def test_a_bare_estimator_does_not_take_declared_codes_for_amounts(frame):
    ds = biasvar.run(on_table(frame, {"bare": LinearRegression(), "own": {}}, ["zip"], categorical=["zip"]))
    np.testing.assert_allclose(*ds.expected_error.values)


@pytest.mark.filterwarnings("ignore::biasvar.BiasvarWarning")
def test_a_category_that_a_training_set_lacks_is_no_crash(frame):
    frame.loc[:1, "site"] = ["aaa", "zzz"]
    models = {"own": {}, "scaled": {"standardize": True, "basis": "legendre"}, "bare": LinearRegression()}
    ds = biasvar.run(on_table(frame, models, size=8) | {"test": {"folds": 4}})
    assert not ds.n_failed.any()
    assert ds.expected_error.max() < 10 * frame.y.var()
    assert biasvar.select(frame[["dose", "site"]], frame.y).scores.held_out_error.notnull().all()


def test_gaps_reach_an_estimator_that_takes_them_and_dropped_rows_are_counted(cli, frame):
    frame.loc[:9, "dose"], frame.loc[20:22, "y"] = np.nan, np.nan
    frame.to_csv("t.csv", index=False, na_rep="-99")
    boosting = {"name": "HistGradientBoostingRegressor", "params": {"max_iter": 3, "min_samples_leaf": 2}}
    document = on_table("t.csv", {"boosting": {"estimator": boosting}}, ["dose"], missing="keep", na=[-99])
    result = cli("run", write(document), "-o", "s.zarr", "--workers", 0)
    assert "77 rows; 1 input: dose; 3 more rows dropped" in result.out
    ds = biasvar.load("s.zarr")
    expected = by_hand(
        ds, frame.dropna(subset="y"), HistGradientBoostingRegressor(**boosting["params"]), ["dose"]
    )
    np.testing.assert_allclose(ds.replicate_test_error.sel(replicate=1).item(), expected)
    assert cli("verify", "s.zarr", "--full", "--workers", 0).status == 0
    for models, message in (
        ({"own": {}}, "cannot take the table's missing"),
        ({"r": {"estimator": "Ridge"}}, "NaN"),
    ):
        result = cli("run", write(document | {"models": models}))
        assert (result.status, message in result.err) == (2, True)
    assert cli("fit", "t.csv", "--y", "y", "--x", "dose", "--na=-99", "--missing", "keep").status == 2


def test_standardising_uses_each_training_set_alone(frame):
    models = {
        "own": {"standardize": True, "axes": {"lam": 30}},
        "name": {"estimator": {"name": "Ridge", "params": {"alpha": 30}}, "standardize": True},
        "object": {"estimator": Ridge(30), "standardize": True},
    }
    ds = biasvar.run(on_table(frame, models, ["dose", "zip"]))
    expected = by_hand(ds, frame, make_pipeline(StandardScaler(), Ridge(30)), ["dose", "zip"])
    np.testing.assert_allclose(ds.replicate_test_error.sel(replicate=1).squeeze(), [expected] * 3)


@pytest.mark.parametrize("basis", ["polynomial", "legendre"])
def test_standardising_in_a_simulation_does_what_fit_does_on_the_same_interval(basis):
    common = {"basis": basis, "intercept": "free", "degree": 3, "lam": 2, "replicates": 3}
    ds, test = biasvar.run(study(**common, **{"model.standardize": True})), oracle.source_of(study()).holdout
    if basis == "legendre":
        # Its interval is the study's in any units, so scaling changes nothing.
        np.testing.assert_allclose(ds.replicate_risk, biasvar.run(study(**common)).replicate_risk)
        return
    draw = biasvar.replay(ds, replicate=2)
    fitted = biasvar.fit(draw.x, draw.y, degree=3, lam=2, standardize=True)
    np.testing.assert_allclose(
        ds.replicate_risk[..., 2].item(), np.mean((fitted.predict(test.x) - test.truth) ** 2)
    )


def test_predictions_come_back_with_categories_and_dates_as_text(cli, frame):
    frame["site"] = frame.site.replace("west", "=1+1")
    frame.to_csv("t.csv", index=False)
    fit = ["fit", "t.csv", "--y", "y", "--x", "site", "--x", "day", "--predict", "t.csv"]
    rows = list(csv.DictReader(io.StringIO(cli(*fit, "--plot").out)))
    assert [row["site"] for row in rows] == frame.site.replace("=1+1", "'=1+1").tolist()
    assert [row["day"] for row in rows] == frame.day.astype(str).tolist()
    assert [float(row["predicted y"]) for row in rows] == json.loads(cli(*fit, "--json").out)["predictions"]
