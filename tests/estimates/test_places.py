"""Where the error is: single rows, named segments, and those that a search finds."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.tree import DecisionTreeRegressor

import biasvar
from biasvar import analysis
from support import FEW, all_outputs_work, table, words

LINE = {"line": {}}
X, Y = table(200, 3)
PARTS = ("expected_error", "variance")


def said(ds):
    return words(biasvar.summary(ds))


def test_rows_are_those_of_a_plain_loop_over_pairs():
    ds = biasvar.decompose(LINE, X, Y, sample_size=[20, 40, 100], **FEW)
    fitted = np.empty((4, 200))
    for replicate, fold in np.ndindex(4, 2):
        seen = biasvar.replay(ds, replicate=replicate, sample_size=40, fold=fold)
        train, test = seen["row"].values, seen["test_rows"].values
        fitted[replicate, test] = LinearRegression().fit(X[train], Y[train]).predict(X[test])
    rows = analysis.rows(ds).squeeze()
    assert rows["sample_size"] == 40
    assert rows["label"].values.tolist() == Y.tolist()
    assert rows["prediction"].values == pytest.approx(fitted.mean(axis=0))
    assert rows["expected_error"].values == pytest.approx(((fitted - Y) ** 2).mean(axis=0))
    assert rows["variance"].values == pytest.approx(((fitted[::2] - fitted[1::2]) ** 2).mean(axis=0) / 2)


CASES = {
    "squared": (LINE, Y),
    "outputs": (LINE, np.c_[Y, X[:, 1] ** 2]),
    "brier": (LogisticRegression(), np.digitize(Y, [-0.5, 0.5])),
    "log": (LogisticRegression(), np.digitize(Y, [-0.5, 0.5])),
    "zero_one": (LogisticRegression(), np.where(Y > 0, "yes", "no")),
    "poisson": (PoissonRegressor(), np.round(np.exp(Y / 2))),
}
DESIGNS = [
    {"folds": 2},
    {"folds": 2, "resample": "subsample", "sample_weight": np.arange(200) % 4},
    {"cv": [(np.arange(120), np.arange(120, 200))], "resample": "bootstrap"},
    {"folds": 2, "groups": np.arange(200) // 2, "sample_weight": 1 + X[:, 0] ** 2},
]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("case", CASES)
def test_rows_and_segments_add_up_to_the_whole(case, design):
    model, y = CASES[case]
    ds = biasvar.decompose(
        model, X, y, loss=case.replace("outputs", "squared"), sample_size=25, replicates=6, **design
    )
    rows, segments = analysis.rows(ds), analysis.segments(ds, by="x2")
    weights = np.asarray(design.get("sample_weight", np.ones(200)))[rows["row"]]
    for name in PARTS:
        assert np.average(rows[name].values.ravel(), weights=weights) == pytest.approx(ds[name].item())
    for name in (*PARTS, "bias2_plus_noise"):
        assert (segments[name] * segments["share"]).sum().item() == pytest.approx(ds[name].item())
    assert segments.sizes["segment"] == 5
    assert (segments["share"].sum().item(), segments["error_share"].sum().item()) == pytest.approx((1, 1))


def test_rows_keep_the_users_positions_and_names_where_some_are_dropped():
    frame = pd.DataFrame(X, [f"id{i}" for i in range(200)])
    frame.iloc[5, 0] = np.nan
    with pytest.warns(biasvar.BiasvarWarning, match="dropped"):
        ds = biasvar.decompose(LINE, frame, Y, missing="drop", sample_size=20, **FEW)
    rows = analysis.rows(ds)
    assert 5 not in rows["row"]
    assert (rows["name"].sel(row=6).item(), rows["label"].sel(row=6).item()) == ("id6", Y[6])
    by = analysis.segments(ds, by=np.arange(200) < 10)
    assert by["n_rows"].values.tolist() == [190, 9]


@pytest.mark.parametrize("columns", ["aba", "aaa", "yyy", "yab"])
def test_three_typing_errors_among_5000_rows_are_named_by_their_rows_in_the_file(columns, cli):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(6, 1, (5000, 4)), columns=list("abcd"))
    frame["y"] = frame["a"] + frame["b"] + rng.normal(size=5000)
    for row, column in zip((98, 2498, 4798), columns, strict=True):
        frame.loc[row, column] *= 10
    frame.to_csv("t.csv", index=False)
    text = words(cli("decompose", "t.csv", "--y", "y", "--model", "Ridge", "--sample-size", "2000").out)
    named = ", ".join(re.findall(r"in rows? ([\d, ]+) of the file", text))
    assert set(named.split(", ")) == {"100", "2500", "4800"}


def test_rows_with_far_inputs_are_named_for_the_variance_that_they_hold():
    x, y = table(1000, 3)
    x[[7, 70], 2] = 80, -90
    assert re.search(
        r"% of the variance of the model lies in rows (7, 70|70, 7)\.",
        said(biasvar.decompose(LINE, x, y, sample_size=100)),
    )


def test_a_clean_table_has_no_such_rows_and_no_segment():
    text = said(biasvar.decompose(LINE, *table(2000, 3), sample_size=500, **FEW))
    assert "A search found no segment" in text
    assert not any(phrase in text for phrase in ("lies in row", "far off"))


def test_flipped_labels_are_named():
    x = table(400, 2)[0]
    y, far = x[:, 0] > 0, np.argsort(x[:, 0])[[0, -1]]
    y[far] = ~y[far]
    text = said(biasvar.decompose(LogisticRegression(), x, y, sample_size=100, **FEW))
    assert sorted(text.split("the same way in rows ")[1].split(".")[0].split(", ")) == sorted(map(str, far))


@pytest.mark.parametrize(
    ("index", "name"),
    [
        (pd.date_range("2024-01-01", periods=200), "2024-01-02"),
        (pd.MultiIndex.from_product([["a", "b"], range(100)]), "('a', 1)"),
    ],
)
def test_any_index_names_the_rows(index, name):
    assert analysis.rows(biasvar.from_predictions([Y, -Y], pd.Series(Y, index)))["name"].values[1] == name


def test_a_rare_class_is_not_taken_for_wrong_labels():
    y = np.random.default_rng(0).random(2000) < 0.03
    assert "far off" not in said(
        biasvar.decompose(LogisticRegression(), table(2000, 2)[0], y, sample_size=500, **FEW)
    )


def people(rows=1500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.random(rows), "cut": rng.choice(["Fair", *"abcde"], rows)})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D")
    frame["depth"] = np.where(rng.random(rows) < 0.15, np.nan, rng.random(rows))
    return frame, rng.normal(size=rows), 0.1 * rng.normal(size=(4, rows))


@pytest.mark.parametrize(
    ("inside", "name"),
    [
        (lambda x: x["cut"] == "Fair", "cut = Fair"),
        (lambda x: x["depth"].isna(), "depth is missing"),
        (lambda x: x["day"] > "2024-09-01", "day > 2024-0[89]-..$"),
        (lambda x: (x["size"] > 0.5) & x["cut"].isin(["a", "b"]), r"size > 0\.[45]\d* and cut = a or b"),
    ],
)
def test_the_search_covers_categories_gaps_dates_and_numbers_and_names_the_offset(inside, name):
    frame, noise, runs = people()
    ds = biasvar.from_predictions(runs, noise + 3 * inside(frame).to_numpy(), x=frame)
    worst = analysis.segments(ds).isel(segment=0)
    assert pd.Series([worst["segment"].item()]).str.match(name).all(), worst["segment"].item()
    assert abs(worst["mean_residual"] - 3) < 3 * worst["mean_residual_se"]
    assert worst["n_rows"] < 0.65 * inside(frame).sum()
    assert "Predictions are too low here by" in said(ds)


def test_the_kind_of_a_segment_is_the_one_that_was_planted():
    frame, noise, runs = people()
    inside = (frame["cut"] == "Fair").to_numpy()
    kinds = {
        "too high here": (runs, noise - 3 * inside),
        "mostly variance: few rows are like these": (runs * (1 + 30 * inside), noise),
        "neither variance nor a steady offset": (runs, noise * (1 + 2 * inside)),
    }
    for phrase, case in kinds.items():
        text = said(biasvar.from_predictions(*case, x=frame))
        assert [own for own in kinds if own in text] == [phrase]


def test_segments_by_a_column_and_the_search_reach_the_figures_and_the_page(cli):
    frame, noise, _ = people(600)
    frame = frame[["size", "depth"]].rename(columns={"size": "<b>$size$"})
    models = {
        "tree": DecisionTreeRegressor(max_depth=2),
        "boosting": HistGradientBoostingRegressor(max_iter=2),
    }
    y = noise * (1 + 4 * (frame["<b>$size$"] > 0.8))
    ds = biasvar.decompose(models, frame, y, missing="keep", sample_size=100, store="store", **FEW)
    for text in all_outputs_work(cli, "store", study=models):
        assert "The error is clearly higher" in text
        assert "<b>$size$ > 0." in text
    named = analysis.segments(ds, by="depth")
    assert named["variance"].dims == ("candidate", "segment")
    assert named["segment"].values[-1] == "depth is missing"
    assert len(biasvar.plot.segments(ds, by="depth").axes[0].get_yticklabels()) == 7
    assert analysis.rows(analysis.model(ds, "tree"))["variance"].dims == ("row",)
    with pytest.raises(biasvar.InputError, match="no column 'deep'"):
        analysis.segments(ds, by="deep")


def test_a_larger_size_moves_the_rows_and_gives_a_fresh_runs_result():
    biasvar.decompose(LINE, X, Y, sample_size=[20], store="store", **FEW)
    ds = biasvar.decompose(LINE, X, Y, sample_size=[20, 40], store="store", **FEW)
    assert ds.attrs["digest"] == biasvar.decompose(LINE, X, Y, sample_size=[20, 40], **FEW).attrs["digest"]
    with pytest.raises(biasvar.InputError, match="keeps no rows"):
        analysis.rows(biasvar.decompose(LINE, X, Y, keep={"rows": False}, **FEW))


def test_every_segment_stands_out_from_all_other_rows_and_not_only_from_those_that_are_left():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"area": rng.uniform(30, 200, 1500), "harbour": rng.random(1500) < 1 / 3})
    y = 2 * x.area + 90 * (x.harbour & (x.area > 120)) + rng.normal(0, 20, 1500)
    found = analysis.segments(biasvar.decompose({"line": {}}, x, y, sample_size=300, **FEW))
    assert found.sizes["segment"]
    assert (found.error_share / found.share > 1.2 * (1 - found.error_share) / (1 - found.share)).all()
