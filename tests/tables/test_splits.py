"""Groups, order, folds, pairs and a user's own test rows: nothing leaks."""

import json
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import biasvar
from support import write

pytestmark = pytest.mark.filterwarnings("ignore::biasvar.BiasvarWarning")
few = settings(max_examples=12)


class Witness:
    """It notes the rows that each fit is trained on and asked about. The first input is the row's number."""

    calls: ClassVar[list] = []

    def fit(self, x, y):
        self.rows_ = np.asarray(x)[:, 0].astype(int)

    def predict(self, x):
        Witness.calls.append((self.rows_, np.asarray(x)[:, 0].astype(int)))
        return np.zeros(len(x))


@st.composite
def tables(draw):
    """Groups of uneven size and times with ties, in shuffled rows. With both, groups follow each other."""
    rng, structure = (
        np.random.default_rng(draw(st.integers(0, 2**32))),
        draw(st.sampled_from(["g", "t", "gt", ""])),
    )
    groups = np.repeat(np.arange(30), rng.integers(1, 4, 30))
    times = (
        4 * groups + rng.integers(0, 4, len(groups)) if "g" in structure else rng.integers(0, 40, len(groups))
    )
    frame = pd.DataFrame({"g": groups, "t": times, "a": rng.normal(size=len(groups))}).sample(
        frac=1, random_state=rng
    )
    frame = frame.reset_index(drop=True).assign(n=np.arange(len(frame)), y=rng.normal(size=len(frame)))
    return frame, {key: column for key, column in (("groups", "g"), ("order", "t")) if column in structure}


def assert_apart(frame, roles, train, test):
    assert len(train) > 0 < len(test)
    assert not set(train) & set(test)
    if "groups" in roles:
        assert not set(frame.g[train]) & set(frame.g[test])
        assert set(frame.n[frame.g.isin(frame.g[train])]) == set(train)
    if "order" in roles:
        assert frame.t[train].max() < frame.t[test].min()


@few
@given(
    tables(),
    st.sampled_from([{"folds": 3}, {"fraction": 0.3}]),
    st.sampled_from(["disjoint", "subsample", "bootstrap"]),
)
def test_a_study_keeps_groups_whole_and_tests_on_later_rows(table, test, resample):
    (frame, roles), Witness.calls = table, []
    data = {"table": frame, "y": "y", "x": ["n", "a"], "resample": resample} | roles
    ds = biasvar.run(
        {"data": data, "test": test, "model": Witness(), "grid": {"sample_size": 2, "replicates": 4}}
    )
    fitted, tested = {tuple(train) for train, _ in Witness.calls}, []
    for fold in range(test.get("folds", 1)):
        draws = [biasvar.replay(ds, replicate=k, fold=fold) for k in range(4)]
        tested += draws[0].test_rows.values.tolist()
        for own in draws:
            assert tuple(own.row.values) in fitted
            assert_apart(frame, roles, own.row.values, own.test_rows.values)
        if resample == "disjoint":
            assert not any(set(a.row.values) & set(b.row.values) for a, b in (draws[:2], draws[2:]))
    for train, asked in Witness.calls:
        assert_apart(frame, roles, train, asked[len(train) :])
    assert len(set(tested)) == len(tested) == ds.block_size.sum()
    assert len(tested) == len(frame) or "folds" not in test or "order" in roles


@few
@given(tables(), st.sampled_from([{"folds": 4}, {"method": "holdout"}, {"method": "loo"}]))
def test_select_does_the_same_and_refits_on_all_rows(table, how):
    (frame, roles), Witness.calls = table, []
    if "order" in roles and how.get("method") == "loo":
        with pytest.raises(biasvar.InputError, match="later than the one left out"):
            biasvar.select(frame[["n"]], frame.y, estimator=Witness(), order=frame.t, **how)
        return
    given = {key: frame[column] for key, column in roles.items()}
    found = biasvar.select(frame[["n"]], frame.y, estimator=Witness(), test_fraction=0.25, **how, **given)
    scored = [(train, asked) for train, asked in Witness.calls if not set(asked) <= set(train)]
    for train, asked in scored:
        assert_apart(frame, roles, train, asked)
    untouched = set(scored[-1][1])
    assert len(untouched) == found.n_test_rows
    assert not any(untouched & {*train, *asked} for train, asked in scored[:-1])
    assert found.model.n_rows == len(frame)


MODELS = [
    {"basis": "legendre", "standardize": True, "axes": {"degree": 2, "lam": 1}},
    {"standardize": True, "axes": {"degree": 2, "lam": 1}},
    {"basis": "chebyshev", "axes": {"degree": 2, "lam": 1}},
    {"estimator": "KNeighborsRegressor", "standardize": True, "axes": {"n_neighbors": 2}},
]


@few
@given(tables(), st.sampled_from(MODELS), st.booleans())
def test_changing_a_test_row_changes_no_fit_that_is_scored_on_it(table, model, marked):
    frame, roles = table
    frame = frame.assign(
        part=np.where(frame.t > frame.t.median(), "test", "train") if not roles else "", b=frame.a**2
    )
    test = {"where": {"part": "test"}} if marked and not roles else {"fraction": 0.3}

    def run(rows):
        data = {"table": rows, "y": "y", "x": ["a", "b"]} | roles
        return biasvar.run(
            {"data": data, "test": test, "model": model, "grid": {"sample_size": 8, "replicates": 3}}
        )

    before, changed = run(frame), frame.copy()
    changed.loc[biasvar.replay(before, replicate=0).test_rows.values[0], ["a", "b", "y"]] += 100
    after = run(changed)
    np.testing.assert_array_equal(after.replicate_train_error, before.replicate_train_error)
    assert (after.block_error != before.block_error).any()


@few
@given(tables(), st.sampled_from(["polynomial", "legendre"]))
def test_nor_does_it_change_the_choice_or_the_fit_with_own_test_rows(table, basis):
    frame = table[0]
    train, test = frame[:-10], frame[-10:]
    options = {"basis": basis, "standardize": True, "lam": 1}
    found = []
    for shift in (0, 100):
        own = (test[["a"]] + shift, test.y + shift)
        fitted = biasvar.fit(train[["a"]], train.y, degree=2, test=own, **options)
        chosen = biasvar.select(train[["a"]], train.y, degree=[1, 2], test=own, **options)
        squares = (fitted.predict(own[0]) - own[1]) ** 2
        np.testing.assert_allclose(
            [fitted.test_error, fitted.test_error_sem], [squares.mean(), squares.sem()]
        )
        np.testing.assert_allclose(chosen.test_error, np.mean((chosen.model.predict(own[0]) - own[1]) ** 2))
        found.append((fitted.coef.tolist(), chosen.scores.held_out_error.values.tolist()))
    assert found[0] == found[1]


def test_a_series_in_time_is_tested_on_its_future(cli):
    month = np.arange(60)
    level = 0.01 * month**2 + 3 * np.sin(month / 6) + np.random.default_rng(0).normal(0, 0.2, 60)
    pd.DataFrame({"month": month, "level": level}).sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    select = ["select", "t.csv", "--y", "level", "--test-fraction", 0.2, "--json"]
    for degree in (2, 8):
        future = np.polynomial.Polynomial.fit(month[:48], level[:48], degree)(month[48:])
        found = json.loads(cli(*select, "--order", "month", "--degree", degree).out)
        np.testing.assert_allclose(found["test_error"], np.mean((future - level[48:]) ** 2), rtol=1e-8)
        assert (found["n_test_rows"], found["method"]) == (12, "10 folds in order of time")


def test_with_groups_a_standard_error_counts_groups():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=20), rng.normal(size=20)
    single = biasvar.select(x, y, degree=1, method="loo").scores
    tenfold = biasvar.select(
        x.repeat(10), y.repeat(10), degree=1, method="loo", groups=np.arange(20).repeat(10)
    ).scores
    for name in ("held_out_error", "held_out_error_sem"):
        np.testing.assert_allclose(tenfold[name], single[name])


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.normal(size=40), "g": np.arange(40) % 10, "t": np.arange(40)})
    return rows.assign(y=rows.a + rng.normal(size=40), train=np.where(rows.t < 30, "T", "F"))


def test_own_test_rows_give_one_result_from_a_file_a_frame_or_a_column(cli, frame):
    frame.to_csv("all.csv", index=False)
    frame[:30].to_csv("train.csv", index=False)
    frame[30:][["y", "a"]].to_csv("test.csv", index=False)
    fits = [
        json.loads(cli("fit", *source, "--y", "y", "--x", "a", "--json").out)
        for source in (["all.csv", "--test-where", "train=F"], ["train.csv", "--test", "test.csv"])
    ]
    line = np.polynomial.Polynomial.fit(frame.a[:30], frame.y[:30], 1)
    assert fits[0] == fits[1]
    np.testing.assert_allclose(fits[0]["test_error"], np.mean((line(frame.a[30:]) - frame.y[30:]) ** 2))
    ways = [
        ({"file": "all.csv"}, {"where": {"train": "F"}}),
        ({"file": "train.csv"}, {"file": "test.csv"}),
        ({"table": frame[:30]}, {"table": frame[30:]}),
    ]
    grid = {"degree": 1, "sample_size": 30, "replicates": 2}
    for i, (data, test) in enumerate(ways):
        ds = biasvar.run(
            {"data": data | {"y": "y", "x": ["a"]}, "test": test, "grid": grid}, store=f"{i}.zarr"
        )
        np.testing.assert_allclose(ds.expected_error.item(), fits[0]["test_error"])
    for path in Path().glob("*.csv"):
        path.unlink()
    assert all(cli("verify", f"{i}.zarr", "--full", "--workers", 0).status == 0 for i in range(3))


@pytest.mark.parametrize(
    ("data", "test", "message"),
    [
        ({"groups": "g"}, {"where": {"train": "F"}}, "10 of the groups have both training and test rows"),
        ({"order": "t"}, {"where": {"train": "T"}}, "30 of the test rows come before a training row"),
        ({"groups": "g", "order": "t"}, {"folds": 2}, "groups overlap in time"),
        ({"groups": "g"}, {"folds": 11}, "there are only 10 groups"),
        ({"groups": "g"}, {"fraction": 0.7}, "only 3 of the 10 groups"),
        ({}, {"folds": 2, "fraction": 0.2}, "both choose the test rows"),
        ({"resample": "disjoint"}, {"folds": 2}, "must be even"),
    ],
)
def test_a_split_that_would_leak_or_cannot_be_made_is_refused(cli, frame, data, test, message):
    frame.to_csv("t.csv", index=False)
    document = {"data": {"file": "t.csv", "y": "y", "x": ["a"]} | data, "test": test}
    result = cli("run", write(document | {"grid": {"degree": 1, "sample_size": 4, "replicates": 5}}))
    assert (result.status, message in result.err) == (2, True), result.err
