"""Scores, weights, arguments of fit and splits, against scikit-learn's own cross-validation."""

import copy

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier, SGDRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import biasvar
from biasvar import analysis
from support import FEW, all_outputs_work, on_axes, table, words

X, Y = table(120, 3)
WHOLE = {"sample_size": "all", "replicates": 4}
PINBALL = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.8, greater_is_better=False)
OF_NUMBERS = [
    "r2",
    "neg_mean_absolute_error",
    "neg_root_mean_squared_error",
    "neg_median_absolute_error",
    PINBALL,
]
OF_CLASSES = ["accuracy", "f1_macro", "balanced_accuracy", metrics.make_scorer(metrics.cohen_kappa_score)]
OF_TWO = ["roc_auc", "average_precision", "f1", "recall"]


def drawn_case(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    x, y = table(int(rng.integers(150, 220)), 3, seed)
    classes, groups = (0, 2, 3)[seed % 3], rng.choice([f"g{i}" for i in range(25)], len(y))
    weights = pick(None, rng.lognormal(size=len(y)), rng.integers(4, size=len(y)) * 1.0)
    model, scorers = pick(Ridge(), LinearRegression()), OF_NUMBERS
    if classes:
        y = pick(np.array([0, 1, 2]), np.array([1, 2, 5]))[np.digitize(y, [0.2, 1][: classes - 1])]
        model = pick(LogisticRegression(), GaussianNB(), RidgeClassifier(), SVC())
        scorers = OF_CLASSES + OF_TWO * (classes == 2)
        scorers += ["neg_log_loss", "roc_auc_ovr"] * hasattr(model, "predict_proba")
    shuffled = rng.permutation(len(y))
    cv = pick(
        3,
        ms.KFold(4, shuffle=True, random_state=seed),
        ms.TimeSeriesSplit(2, gap=3),
        ms.GroupKFold(3),
        ms.ShuffleSplit(1, test_size=0.4, random_state=seed),
        [(shuffled[:90], shuffled[90:]), (shuffled[60:], shuffled[:60])],
    )
    scoring = {f"score {i}": scorers[i] for i in rng.permutation(len(scorers))[:3]}
    return (
        model,
        pick(False, True),
        x,
        y,
        weights,
        groups if isinstance(cv, ms.GroupKFold) else None,
        cv,
        scoring,
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(
    "seed", [*range(9), *(pytest.param(k, marks=pytest.mark.slow) for k in range(9, 36))]
)
def test_on_the_whole_pool_scores_are_those_of_cross_validate(seed):
    model, in_pipeline, x, y, weights, groups, cv, scoring = drawn_case(seed)
    ours = make_pipeline(StandardScaler(), model) if in_pipeline else model
    ds = biasvar.decompose(ours, x, y, cv=cv, scoring=scoring, sample_weight=weights, groups=groups, **WHOLE)
    with sklearn.config_context(enable_metadata_routing=True):
        theirs = sklearn.clone(model).set_fit_request(sample_weight=True)
        if in_pipeline:
            theirs = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), theirs)
        scorers = {
            name: copy.deepcopy(metrics.get_scorer(own)).set_score_request(sample_weight=True)
            for name, own in scoring.items()
        }
        params = {
            name: own for name, own in {"sample_weight": weights, "groups": groups}.items() if own is not None
        }
        true = ms.cross_validate(theirs, x, y, cv=cv, scoring=scorers, params=params, error_score="raise")
    for name in scoring:
        assert ds["score"].sel(metric=name).item() == pytest.approx(true[f"test_{name}"].mean(), rel=1e-9)


def test_training_rows_come_in_the_splitters_order():
    model, cv = SGDRegressor(shuffle=False, max_iter=2, tol=None), ms.ShuffleSplit(1, random_state=0)
    ds = biasvar.decompose(model, X, Y, cv=cv, scoring="r2", **WHOLE)
    assert ds["score"].item() == pytest.approx(ms.cross_val_score(model, X, Y, cv=cv).mean(), rel=1e-12)


@pytest.mark.parametrize("routed", [False, True])
def test_a_search_gets_groups_and_weights(routed):
    rng = np.random.default_rng(0)
    groups, weights = rng.permutation(120) // 6 * 7 % 20, rng.lognormal(size=120)
    with sklearn.config_context(enable_metadata_routing=routed):
        ridge = (
            Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
            if routed
            else Ridge()
        )
        search = ms.GridSearchCV(ridge, {"alpha": np.logspace(0, 2, 9)}, cv=ms.GroupKFold(3))
        model = search if routed else make_pipeline(StandardScaler(), search)
        ds = biasvar.decompose(
            model, X, Y, cv=ms.GroupKFold(2), groups=groups, sample_weight=weights, **WHOLE
        )
        prefix, squares = "" if routed else "gridsearchcv__", np.zeros(120)
        for train, test in ms.GroupKFold(2).split(X, Y, groups):
            given = {f"{prefix}groups": groups[train], f"{prefix}sample_weight": weights[train]}
            squares[test] = (
                sklearn.clone(model).fit(X[train], Y[train], **given).predict(X[test]) - Y[test]
            ) ** 2
    assert ds["expected_error"].item() == pytest.approx(np.average(squares, weights=weights))


def test_a_search_over_a_forest_takes_weights():
    search = ms.GridSearchCV(RandomForestClassifier(2), {"max_depth": [1]}, cv=2)
    ds = biasvar.decompose(search, X, Y > 0, sample_weight=1 + 1e6 * (Y > 0), sample_size=30, **FEW)
    assert ds["error_rate"].item() < 0.01


def test_a_score_that_differs_is_seen_beside_a_huge_error():
    ds = biasvar.decompose(Ridge(), X, 1e6 * Y, scoring="r2", sample_size=30, **FEW)
    assert not biasvar.compare(ds, ds.assign(score=ds["score"] + 1e-3).assign_attrs(digest="other")).ok


def test_arguments_of_fit_are_cut_to_the_training_rows_also_where_some_are_dropped():
    weights, gappy = pd.Series(np.random.default_rng(0).lognormal(size=120), range(500, 620)), X.copy()
    gappy[3, 0], kept = np.nan, np.arange(120) != 3
    model, name = make_pipeline(StandardScaler(), Ridge()), "ridge__sample_weight"
    options = {"cv": 3, "scoring": "r2", "missing": "drop", "store": "store"} | WHOLE
    with pytest.warns(biasvar.BiasvarWarning, match="dropped 1"):
        ds = biasvar.decompose(model, gappy, Y, params={name: weights}, **options)
    true = ms.cross_val_score(model, X[kept], Y[kept], cv=3, params={name: weights[kept]})
    assert ds["score"].item() == pytest.approx(true.mean())
    assert biasvar.verify("store", study={"model": {"estimator": model, "fit_params": {name: weights}}}).ok
    with pytest.warns(biasvar.BiasvarWarning), pytest.raises(biasvar.InputError, match="was computed with"):
        biasvar.decompose(model, gappy, Y, params={name: weights * 2}, **options)


@pytest.mark.parametrize("loss", ["squared", "poisson", "brier", "log", "zero_one"])
def test_whole_weights_give_the_estimates_of_repeated_rows(loss):
    rng = np.random.default_rng(1)
    y, runs, weights = rng.integers(2, size=90), rng.uniform(0.1, 0.9, (8, 90)), rng.integers(4, size=90)
    scoring = {"brier": ["roc_auc", "average_precision", "f1"], "squared": ["r2", "neg_mean_absolute_error"]}
    options = {"loss": loss, "scoring": scoring.get(loss), "truth": rng.uniform(0.2, 0.8, 90)}
    weighted = biasvar.from_predictions(runs, y, sample_weight=weights, **options)
    options["truth"] = options["truth"].repeat(weights)
    repeated = biasvar.from_predictions(runs.repeat(weights, axis=1), y.repeat(weights), **options)
    names = ["expected_error", "bias2", "variance", "noise", "test_error", "score", "constant_score"]
    for name in [*names, "error_rate", "instability", "disagreement", "constant_error_rate"]:
        if name in repeated:
            assert weighted[name].values == pytest.approx(repeated[name].values, rel=1e-9), name
    assert weighted["expected_error_se"].item() != pytest.approx(
        repeated["expected_error_se"].item(), rel=0.01
    )


@pytest.mark.parametrize("resample", ["disjoint", "subsample"])
def test_with_the_fits_held_fixed_weighted_test_rows_are_repeated_ones(resample):
    frame = pd.DataFrame(X).assign(w=np.r_[np.ones(80), np.arange(40) % 4])
    again = 80 + np.arange(40).repeat(np.arange(40) % 4)
    options = {"sample_weight": "w", "resample": resample, "sample_size": 20, "replicates": 6}
    weighted = biasvar.decompose({"line": {}}, frame[:80], Y[:80], test=(frame[80:], Y[80:]), **options)
    repeated = biasvar.decompose(
        {"line": {}}, frame[:80], Y[:80], test=(frame.iloc[again].assign(w=1), Y[again]), **options
    )
    for name in ("expected_error", "variance", "bias2_plus_noise"):
        assert weighted[name].item() == pytest.approx(repeated[name].item())


def test_a_score_that_is_the_loss_has_the_losss_error_bars_and_differences():
    models = {"ridge": Ridge(30), "knn": KNeighborsRegressor()}
    scoring = {
        "fast": "neg_mean_squared_error",
        "slow": metrics.make_scorer(metrics.mean_squared_error, greater_is_better=False),
    }
    ds = biasvar.decompose(models, X, Y, scoring=scoring, sample_size=40, replicates=4)
    cells = {"candidate": "ridge"}, {"candidate": "knn"}
    gap = analysis.difference(ds, *cells, metric="expected_error")
    for metric in scoring:
        own = ds.sel(metric=metric)
        assert -own["block_score"].values == pytest.approx(ds["block_error"].values)
        assert own["score_se"].values == pytest.approx(ds["expected_error_se"].values)
        assert -own["block_constant_score"].values == pytest.approx(ds["block_constant_error"].values)
        found = analysis.difference(ds, *cells, metric=metric)
        assert found["difference"].item() == pytest.approx(-gap["difference"].item())
        assert found["difference_low"].item() == pytest.approx(-gap["difference_high"].item())


def test_scores_cost_no_further_fits(monkeypatch):
    counts, fit = [], RandomForestClassifier.fit
    monkeypatch.setattr(
        RandomForestClassifier, "fit", lambda *given, **more: counts.append(1) or fit(*given, **more)
    )
    options = {"axes": {"n_estimators": [2, 4]}, "sample_size": 30} | FEW
    biasvar.decompose(RandomForestClassifier(), X, Y > 0, **options)
    counts.clear()  # The first call also probed the library.
    biasvar.decompose(RandomForestClassifier(), X, Y > 0, **options)
    without = len(counts)
    biasvar.decompose(RandomForestClassifier(), X, Y > 0, scoring=["roc_auc", "f1"], **options)
    assert len(counts) == 2 * without


class Shifted(LogisticRegression):
    """It ranks well, and its probabilities are far too high."""

    def predict_proba(self, x):
        chance = super().predict_proba(x)[:, 1] ** 0.1
        return np.c_[1 - chance, chance]


def test_the_first_score_decides_everywhere(cli):
    x, y = table(400, 2)
    models = {"flat": "DummyClassifier", "shifted": Shifted()}
    options = {"scoring": ["average_precision", "neg_log_loss"], "sample_size": [100, 200], "store": "store"}
    ds = biasvar.decompose(models, x, np.where(y > 1, "yes", "no"), **options, **FEW)
    assert set(analysis.best(ds)["candidate"].values) == {"shifted"}
    assert set(analysis.best(ds, metric="expected_error")["candidate"].values) == {"flat"}
    assert analysis.rank(ds)["tied"].sel(sample_size=200).values.tolist() == [False, True]
    assert ds["constant_score"].sel(metric="average_precision").values == pytest.approx((y > 1).mean())
    for text in all_outputs_work(cli, "store", study=models):
        assert "The average precision decides. Of those tried, shifted is better than every other." in text
        assert "The Brier score is lowest for flat" in text
        assert "The positive class is yes" in text
        assert "the log loss is 1." in text
    assert biasvar.to_frame(ds).columns[-4] == "score_neg_log_loss"


def test_an_edited_scorer_is_not_mistaken_for_the_stored_one():
    def run(power):
        def miss(y, fitted):
            return np.mean(np.abs(y - fitted) ** power)

        scorer = metrics.make_scorer(miss, greater_is_better=False)
        return scorer, biasvar.decompose(Ridge(), X, Y, scoring=scorer, store="store", sample_size=30, **FEW)

    scorer, ds = run(1)
    assert ds["metric"].values.tolist() == ["miss"]
    assert biasvar.verify("store", study={"model": Ridge(), "scoring": scorer}).ok
    with pytest.raises(biasvar.InputError, match="Python objects that give other numbers"):
        run(3)


def test_in_time_each_fold_trains_on_all_earlier_rows_and_an_older_store_keeps_its_sizes():
    ds = biasvar.decompose(Ridge(), X, Y, order=np.arange(120), scoring="r2", replicates=4)
    assert ds["sample_size"].values.tolist() == [30, 60]
    assert ds["overlap"].values.tolist() == [False, True]
    true = ms.cross_val_score(Ridge(), X, Y, cv=ms.TimeSeriesSplit(5)).mean()
    assert ds["score"].values[-1, 0] == pytest.approx(true)
    options = {"order": np.arange(120), "replicates": 4, "store": "store"}
    before = biasvar.decompose(Ridge(), X, Y, sample_size=[10, 20], **options)
    assert biasvar.decompose(Ridge(), X, Y, **options).attrs["digest"] == before.attrs["digest"]


def test_shares_are_those_of_learning_curve_and_extend_a_store():
    options = {"cv": ms.TimeSeriesSplit(3), "replicates": 4, "store": "store"}
    biasvar.decompose(Ridge(), X, Y, sample_size=[0.5], **options)
    ds = biasvar.decompose(Ridge(), X, Y, sample_size=[0.25, 0.5, 1], **options)
    assert ds["sample_size"].values.tolist() == [15, 30, 60]
    rows = [
        [biasvar.replay(ds, replicate=k, sample_size=30, fold=f)["row"].values for k in (0, 1)]
        for f in range(3)
    ]
    assert [sorted(np.concatenate(pair)) for pair in rows] == [list(range(count)) for count in (30, 60, 90)]
    with pytest.raises(biasvar.InputError, match="pool_shares"):
        biasvar.decompose(Ridge(), X, Y, sample_size=[15, 30, "all"], **options)
    assert (
        biasvar.decompose({"c": {"axes": {"degree": 0}}}, X, Y, sample_size=1, **FEW)["sample_size"].item()
        == 1
    )


def test_a_study_file_and_the_command_take_them_too(cli):
    weights = np.random.default_rng(0).lognormal(size=120)
    pd.DataFrame({"a": X[:, 0], "w": weights, "y": Y}).to_csv("t.csv", index=False)
    cv = "KFold(3, shuffle=True, random_state=1)"
    options = "--y y --weights w --scoring r2 --model Ridge --sample-size 0.5,all --replicates 4 -o store"
    assert cli("decompose", "t.csv", "--cv", cv, *options.split()).status == 0
    study = {
        "data": {"file": "t.csv", "y": "y", "sample_weight": "w", "resample": "disjoint"},
        "test": {"cv": cv},
    }
    study |= {
        "scoring": "r2",
        "model": {"estimator": "Ridge"},
        "grid": {"sample_size": [0.5, 1], "replicates": 4},
    }
    splitter = ms.KFold(3, shuffle=True, random_state=1)
    true = biasvar.decompose(Ridge(), X[:, :1], Y, sample_weight=weights, cv=splitter, scoring="r2", **WHOLE)
    for ds in (biasvar.load("store"), biasvar.run(study), biasvar.run(study | {"test": {"cv": splitter}})):
        assert ds["score"].values.ravel()[-1] == pytest.approx(true["score"].item())
    assert "120 weighted rows" in all_outputs_work(cli, "store")[0]


def test_a_simulation_takes_scores():
    ds = biasvar.run(on_axes({"axes": {"degree": [1, 3]}}, scoring="neg_mean_squared_error"))
    assert -ds["score"].values[..., 0] == pytest.approx(ds["test_error"].values)


def test_rare_classes_are_named_with_their_count_in_each_fold():
    y = np.where(np.arange(120) % 10 == 0, "buyer", "other")
    ds = biasvar.decompose(GaussianNB(), X, y, cv=3, scoring="roc_auc", **WHOLE)
    assert "buyer in each fold: 4, 4, 4" in words(biasvar.summary(ds))


ROWS = np.arange(120)


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (Ridge(), Y, {"sample_weight": Y}, "must not be negative"),
        (Ridge(), Y, {"sample_weight": ROWS * 0}, "nor all zero"),
        (Ridge(), Y, {"sample_weight": ROWS[1:]}, "Give one value for each row"),
        (Ridge(), Y, {"sample_weight": np.where(ROWS == 5, np.nan, 1)}, "weights is nan in row 5"),
        (Ridge(), Y, {"sample_weight": ROWS > 50, "cv": 3}, "zero in all test rows of fold 0"),
        (
            make_pipeline(StandardScaler(), KNeighborsRegressor()),
            Y,
            {"sample_weight": ROWS},
            "takes no sample_weight",
        ),
        (Ridge(), Y, {"cv": [(ROWS[:80], ROWS[70:])]}, "trains on 10 of its own test rows"),
        (Ridge(), Y, {"cv": ms.RepeatedKFold()}, "tests 120 rows more than once"),
        (Ridge(), Y, {"cv": [(ROWS[:80], [500])]}, "row numbers from 0 to 119"),
        (Ridge(), Y, {"cv": ms.GroupKFold()}, "Give groups too"),
        (Ridge(), Y, {"cv": 5, "groups": ROWS % 10}, "GroupKFold keeps groups whole"),
        (Ridge(), Y, {"cv": 5, "order": ROWS}, "would see their future"),
        (Ridge(), Y, {"cv": 1}, "cv cannot be"),
        (Ridge(), Y, {"cv": 3, "folds": 4}, "both choose"),
        (Ridge(), Y, {"sample_size": [0.5, 30]}, "30 beside shares"),
        (ms.GridSearchCV(Ridge(), {"alpha": [1]}, cv=ms.GroupKFold()), Y, {}, "needs groups"),
        (Ridge(), Y, {"scoring": "mean_absolute_error"}, "Did you mean neg_mean_absolute_error"),
        (Ridge(), Y, {"scoring": metrics.r2_score}, "make_scorer"),
        (Ridge(), Y, {"scoring": "roc_auc"}, "gives no decision_function or predict_proba"),
        (Ridge(), Y, {"scoring": "accuracy"}, "cannot score fold 0"),
        (Ridge(), Y, {"params": {"speed": 3}}, "unexpected keyword argument 'speed'"),
        (SVC(), Y > 0, {"scoring": "neg_log_loss"}, "gives no predict_proba"),
        (SVC(), ROWS < 30, {"scoring": "roc_auc", "cv": ms.KFold()}, "class False. Use cv=StratifiedKFold"),
        (SVC(), ROWS % 40 == 0, {"scoring": "average_precision"}, "class True. Use cv=StratifiedKFold"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(model, y, options, message, tmp_path):
    with pytest.raises(biasvar.InputError, match=message):
        biasvar.decompose(model, X, y, store=tmp_path / "store", **options)
    assert not (tmp_path / "store").exists()
