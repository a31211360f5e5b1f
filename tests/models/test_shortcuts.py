"""Estimators that share work along an axis, against plain fits of the library's own classes."""

import itertools
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from xgboost import XGBClassifier, XGBRegressor

import biasvar
from biasvar.data.samples import Interval, Sample
from biasvar.data.streams import Stream, generator
from biasvar.errors import StoppedError
from biasvar.models.estimators.learner import EstimatorLearner
from biasvar.models.estimators.sharing import Line, Together
from biasvar.models.estimators.shortcuts import SHORTCUTS, forest
from biasvar.models.estimators.shortcuts.neighbours import Neighbours
from biasvar.models.setup import Inputs, Setup
from biasvar.runtime.threads import one_thread
from biasvar.settings.axes import Axis
from support import on_axes

# Not in sorted order, so that a tie between classes must go to the same one as in the library.
CLASSES = ("pear", "apple", "fig")

COUNTING = [shortcut for shortcut in SHORTCUTS if shortcut.takes(1) and not shortcut.takes(0.5)]


@dataclass
class Data:
    x: np.ndarray
    y: np.ndarray
    test: np.ndarray
    weights: np.ndarray | None = None


def data(kind, inputs=3, rows=30, seed=0):
    rng = np.random.default_rng(seed)
    x = (
        rng.integers(4, size=(rows + 40, inputs)) / 3
        if kind == "lattice"
        else rng.random((rows + 40, inputs))
    )
    y = np.round(np.sin(5 * x[:, 0]) + rng.normal(size=len(x)), 0 if kind == "lattice" else 9)
    if kind == "missing":
        x[rng.random(x.shape) < 0.1] = np.nan
    if kind == "missing in the test set":
        x[-5:, 0] = np.nan
    own = rng.integers(rows, size=rows) if kind == "copies" else np.arange(rows)
    return Data(x[own], y[own], x[rows:], rng.random(rows) if kind == "weighted" else None)


@pytest.fixture
def shared(monkeypatch):
    """Each time that a shortcut has answered."""
    calls, answers = [], Together._answers

    def counted(*arguments):
        found = answers(*arguments)
        calls.append(len(found))
        return found

    monkeypatch.setattr(Together, "_answers", counted)
    return calls


def compare(estimator, axes, data, answer="number", rtol=0):
    """The learner's predictions in every cell must be those of a plain fit with the replicate's seed."""
    classes = () if answer == "number" else CLASSES
    y = np.digitize(data.y, [-0.5, 0.6]).astype(float) if classes else data.y
    cells = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    named = tuple(Axis(name, tuple(values), name, name) for name, values in axes.items())
    setup = Setup(named, Inputs.numeric(data.x.shape[1]), Interval.around(data.x), len(y), seed=3)
    learner = EstimatorLearner(
        estimator, {}, cells, replace(setup, classes=classes, answer=answer), standardize=False
    )
    weights = {} if data.weights is None else {"sample_weight": data.weights}
    fits = learner.fit(Sample(np.array([7]), data.x[None], y[None], data.weights[None] if weights else None))
    points = np.vstack([data.x, data.test])
    found = np.reshape(fits.predict(points[None]), (len(cells), len(points), -1))
    seed = int(generator(3, Stream.ESTIMATOR, len(y), 7).integers(2**31))
    names = np.arange(3) if isinstance(estimator, XGBClassifier) else np.array(CLASSES)
    for cell, own in zip(cells, found, strict=True):
        plain = estimator(**cell) if callable(estimator) else clone(estimator).set_params(**cell)
        plain.set_params(**{name: seed for name in plain.get_params() if name.endswith("random_state")})
        plain.fit(data.x, names[y.astype(int)] if classes else y, **weights)
        if answer == "probabilities":
            expected = plain.predict_proba(points).astype(float) @ (plain.classes_[:, None] == names)
            np.testing.assert_allclose(
                own, expected / expected.sum(1, keepdims=True), 1e-14, err_msg=str(cell)
            )
        else:
            expected = plain.predict(points)[:, None]
            expected = expected == names if classes else expected
            np.testing.assert_allclose(own, expected, rtol, rtol, err_msg=str(cell))


def answers_of(estimator):
    return ("class", "probabilities") if is_classifier(estimator) else ("number",)


SMALL_LEAVES = {"min_child_samples": 2, "min_child_weight": 0, "verbose": -1, "n_jobs": 1}
EXAMPLES = {
    "Neighbours": [KNeighborsRegressor(), KNeighborsClassifier()],
    "Tree": [
        tree.DecisionTreeRegressor(),
        tree.DecisionTreeClassifier(),
        tree.ExtraTreeRegressor(),
        tree.ExtraTreeClassifier(),
    ],
    "Forest": [
        ensemble.RandomForestRegressor(),
        ensemble.RandomForestClassifier(),
        ensemble.ExtraTreesRegressor(),
        ensemble.ExtraTreesClassifier(),
    ],
    "GradientBoosting": [
        ensemble.GradientBoostingRegressor(subsample=0.7, max_features=1),
        ensemble.GradientBoostingClassifier(subsample=0.7),
    ],
    "HistGradientBoosting": [
        ensemble.HistGradientBoostingRegressor(min_samples_leaf=3, max_features=0.5),
        ensemble.HistGradientBoostingClassifier(min_samples_leaf=3),
    ],
    "AdaBoost": [ensemble.AdaBoostRegressor(), ensemble.AdaBoostClassifier()],
    "XGBoost": [XGBRegressor(subsample=0.7, colsample_bynode=0.5, n_jobs=1), XGBClassifier(n_jobs=1)],
    "LightGBM": [
        LGBMRegressor(subsample=0.7, subsample_freq=1, **SMALL_LEAVES),
        LGBMClassifier(**SMALL_LEAVES),
    ],
}


@pytest.fixture(autouse=True)
def on_one_thread():
    with one_thread():
        yield


@pytest.mark.parametrize("kind", ["smooth", "lattice", "copies"])
@pytest.mark.parametrize("shortcut", COUNTING, ids=lambda shortcut: shortcut.__name__)
def test_each_class_of_each_shortcut_predicts_as_plain_fits_do(shortcut, kind, shared):
    examples = EXAMPLES[shortcut.__name__]
    assert {type(example).__name__ for example in examples} == set(shortcut.names)
    for example in examples:
        for answer in answers_of(example):
            shared.clear()
            compare(example, {shortcut.parameter: [4, 1, 2]}, data(kind), answer)
            assert len(shared) == 2


@given(
    kind=st.sampled_from(["smooth", "lattice", "copies"]),
    inputs=st.sampled_from([1, 2, 16]),
    seed=st.integers(0, 99),
    counts=st.lists(st.integers(1, 40), min_size=2, max_size=5, unique=True),
    answer=st.sampled_from(["number", "class", "probabilities"]),
    weights=st.sampled_from(["uniform", "distance"]),
    search=st.sampled_from(
        [{}, {"leaf_size": 2}, {"algorithm": "ball_tree", "leaf_size": 3}, {"algorithm": "brute"}, {"p": 1}]
    ),
)
def test_neighbours_break_ties_as_plain_fits_do(kind, inputs, seed, counts, answer, weights, search):
    estimator = (KNeighborsRegressor if answer == "number" else KNeighborsClassifier)(
        weights=weights, **search
    )
    # Equally near neighbours may be added in another order.
    rtol = 0 if kind == "smooth" else 1e-14
    compare(estimator, {"n_neighbors": counts}, data(kind, inputs, 40, seed), answer, rtol)


@given(
    kind=st.sampled_from(["smooth", "lattice", "copies", "weighted", "missing", "missing in the test set"]),
    inputs=st.sampled_from([1, 1, 3]),
    seed=st.integers(0, 99),
    answer=st.sampled_from(["number", "class", "probabilities"]),
    limit=st.sampled_from(
        [{}, {"splitter": "random"}, {"max_leaf_nodes": 6}, {"ccp_alpha": 0.02}, {"min_samples_leaf": 3}]
    ),
)
def test_trees_of_every_depth_are_the_plain_ones(kind, inputs, seed, answer, limit):
    estimator = (tree.DecisionTreeRegressor if answer == "number" else tree.DecisionTreeClassifier)(**limit)
    compare(estimator, {"max_depth": [1, None, 2, 3, 5, 8, 20, 30]}, data(kind, inputs, 30, seed), answer)


STOPS = {"n_iter_no_change": 1, "validation_fraction": 0.3, "learning_rate": 0.9}


@pytest.mark.parametrize(
    ("estimator", "axes", "kind", "lines"),
    [
        (ensemble.RandomForestRegressor(), {"n_estimators": [1, 3], "max_depth": [2, None]}, "smooth", 2),
        (ensemble.RandomForestRegressor(3), {"max_features": [1, "sqrt", 1.0]}, "lattice", 3),
        (ensemble.RandomForestRegressor(), {"n_estimators": [1, 3]}, "weighted", 1),
        (ensemble.RandomForestRegressor(), {"n_estimators": [1, 3]}, "missing", 1),
        (ensemble.RandomForestRegressor(), {"n_estimators": [1, 3]}, "missing in the test set", 1),
        (ensemble.RandomForestRegressor(max_samples=0.5), {"n_estimators": [1, 3]}, "smooth", 1),
        (ensemble.RandomForestClassifier(class_weight={"fig": 5}), {"n_estimators": [1, 3]}, "smooth", 1),
        (ensemble.GradientBoostingRegressor(**STOPS), {"n_estimators": [1, 30, 40]}, "weighted", 1),
        (
            ensemble.HistGradientBoostingRegressor(early_stopping=True, min_samples_leaf=2, **STOPS),
            {"max_iter": [1, 30, 40]},
            "missing",
            1,
        ),
        (ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier()), {"n_estimators": [1, 3]}, "smooth", 1),
        (tree.DecisionTreeRegressor(criterion="absolute_error"), {"max_depth": [1, 3]}, "lattice", 1),
        (KNeighborsRegressor, {"p": [1, 2], "n_neighbors": [1, 3]}, "smooth", 2),
        (
            make_pipeline(MinMaxScaler(), KNeighborsClassifier()),
            {"kneighborsclassifier__n_neighbors": [2, 5]},
            "lattice",
            1,
        ),
        # The rest must take plain fits.
        (
            make_pipeline(OneHotEncoder(), tree.DecisionTreeRegressor()),
            {"decisiontreeregressor__max_depth": [1, 3]},
            "lattice",
            0,
        ),
        (KNeighborsRegressor(weights=lambda d: 1 / (1 + d - d.mean())), {"n_neighbors": [1, 3]}, "smooth", 0),
        (
            lambda n_neighbors: KNeighborsRegressor(n_neighbors, p=n_neighbors),
            {"n_neighbors": [1, 3]},
            "smooth",
            0,
        ),
        (XGBRegressor(booster="gblinear", n_jobs=1), {"n_estimators": [1, 3]}, "smooth", 0),
        (LGBMRegressor(boosting_type="dart", **SMALL_LEAVES), {"n_estimators": [1, 9]}, "smooth", 0),
        (LGBMRegressor(boosting="dart", **SMALL_LEAVES), {"n_estimators": [1, 9]}, "smooth", 0),
    ],
)
def test_other_parameters_and_other_data_keep_the_plain_predictions(estimator, axes, kind, lines, shared):
    compare(estimator, axes, data(kind), "number" if callable(estimator) else answers_of(estimator)[-1])
    assert len(shared) == 2 * lines


class Doubled(KNeighborsRegressor):
    def predict(self, x):
        return 2 * super().predict(x)


def test_a_subclass_is_fitted_plainly(shared):
    compare(Doubled(), {"n_neighbors": [1, 3]}, data("smooth"))
    assert not shared


def test_a_forest_is_grown_by_the_library_if_that_draws_otherwise(monkeypatch):
    assert forest._grows_alike(ensemble.RandomForestRegressor)
    monkeypatch.setattr(forest, "_grows_alike", forest._grows_alike.__wrapped__)
    monkeypatch.setattr(forest, "reseeded", lambda seed: np.random.RandomState(seed + 1))
    compare(ensemble.RandomForestRegressor(), {"n_estimators": [1, 3]}, data("smooth"))


@pytest.mark.parametrize("loss", ["squared", "log"])
def test_a_study_of_a_frame_has_the_bits_of_plain_fits(loss, shared, monkeypatch):
    found = data("lattice", rows=60)
    x = pd.DataFrame({"a": found.x[:, 0], "b": (3 * found.x[:, 1]).astype(int), "c": found.x[:, 2] > 0.5})
    # The rare class is missing from some training sets, and the smallest sets may hold a single class.
    y = found.y if loss == "squared" else np.array(CLASSES)[np.digitize(found.y, [-0.5, 2])]
    kind = "Regressor" if loss == "squared" else "Classifier"
    neighbours = KNeighborsRegressor() if loss == "squared" else KNeighborsClassifier()
    models = {
        "knn": {"estimator": neighbours, "axes": {"n_neighbors": [1, 2]}},
        "forest": {"estimator": getattr(ensemble, f"RandomForest{kind}")(), "axes": {"n_estimators": [1, 2]}},
    }
    options = {"loss": loss, "folds": 2, "replicates": 4, "sample_size": [3, 14]}
    ds = biasvar.decompose(models, x, y, **options)
    assert len(shared) > 16
    monkeypatch.setattr("biasvar.models.estimators.sharing.SHORTCUTS", [])
    assert biasvar.decompose(models, x, y, **options).digest == ds.digest


def test_the_released_degree_takes_the_shortcut_too(shared):
    document = on_axes({"estimator": {"name": "KNeighborsRegressor", "degree": "n_neighbors"}})
    ds = biasvar.run(document | {"grid": document["grid"] | {"degree": [1, 2, 5]}})
    assert len(shared) == 6 + 1  # One more is held against plain fits.
    same = biasvar.run(on_axes({"estimator": "KNeighborsRegressor", "axes": {"n_neighbors": [1, 2, 5]}}))
    np.testing.assert_array_equal(ds.variance.squeeze(), same.variance.squeeze())


def test_a_failure_names_its_own_cell():
    with pytest.raises(StoppedError, match="at n_neighbors=31, sample size 30, replicate 7"):
        compare(KNeighborsRegressor(), {"n_neighbors": [1, 31, 35]}, data("smooth"))
    too_large = data("smooth")
    too_large.test[0, 0] = 1e300
    for estimator in (tree.DecisionTreeRegressor(), ensemble.RandomForestRegressor(2)):
        with pytest.raises(StoppedError, match="too large"), np.errstate(over="ignore"):
            compare(estimator, {"max_depth": [1, 2]}, too_large)


def test_lightgbm_has_the_same_error_beside_longer_runs_although_rounds_find_no_split(shared, monkeypatch):
    monkeypatch.setattr(EstimatorLearner, "shortcuts_differ", lambda *_: False)
    model = LGBMRegressor(subsample=0.5, subsample_freq=1, n_jobs=1, verbose=-1)
    alone, beside = (
        biasvar.decompose(
            model,
            *load_diabetes(return_X_y=True),
            axes={"n_estimators": rounds},
            sample_size=88,
            replicates=4,
        )
        for rounds in ([10], [10, 100])
    )
    assert shared
    assert beside.expected_error[0].item() == pytest.approx(alone.expected_error[0].item(), rel=1e-14)


@pytest.mark.parametrize("shortcut", COUNTING, ids=lambda shortcut: shortcut.__name__)
def test_a_shortcut_declines_a_parameter_that_it_does_not_know(shortcut, monkeypatch):
    example = EXAMPLES[shortcut.__name__][0]
    cells, get_params = [{shortcut.parameter: value} for value in (1, 2)], type(example).get_params
    for value, declined in ((None, False), ("anything", True)):
        monkeypatch.setattr(
            type(example),
            "get_params",
            lambda self, deep=True, value=value: get_params(self, deep) | {"novelty": value},
        )
        assert (Line.of(example, cells, "predict") is None) == declined


@pytest.mark.skipif(
    "categorical_features" not in tree.DecisionTreeRegressor().get_params(), reason="needs scikit-learn 1.10"
)
@pytest.mark.parametrize("kind", [tree.DecisionTreeRegressor, partial(ensemble.RandomForestRegressor, 3)])
def test_trees_with_categories_score_as_plain_fits_do(kind):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {"shop": pd.Categorical(rng.choice(list("abcdefgh"), 200)), "size": rng.normal(size=200)}
    )
    y = 3.0 * x["shop"].isin(list("adg")) + 0.4 * rng.normal(size=200)
    options = {"folds": 2, "replicates": 4, "sample_size": 100}
    ds = biasvar.decompose(kind(max_depth=1, categorical_features="from_dtype"), x, y, **options)
    plain = biasvar.decompose(
        lambda random_state: kind(max_depth=1, categorical_features="from_dtype", random_state=random_state),
        x,
        y,
        **options,
    )
    assert ds.expected_error.item() == plain.expected_error.item() < 0.3


@pytest.mark.parametrize("job", ["decompose", "select"])
@pytest.mark.parametrize("from_rows", [0, 30])
def test_a_shortcut_that_a_library_has_outgrown_gives_way_to_plain_fits(monkeypatch, job, from_rows):
    """Its fault may show only at the larger sample size."""
    found, axes, predict = data("smooth", rows=80), {"n_neighbors": [1, 2, 4]}, Neighbours.predict

    def errors():
        if job == "select":
            return biasvar.select(
                found.x, found.y, estimator=KNeighborsRegressor(), axes=axes, folds=2
            ).scores.held_out_error
        options = {"folds": 2, "replicates": 4, "sample_size": [10, 40]}
        return biasvar.decompose(KNeighborsRegressor(), found.x, found.y, axes=axes, **options).expected_error

    right = errors()
    monkeypatch.setattr(
        Neighbours,
        "predict",
        lambda self, x, method: [p + (len(self._y) > from_rows) for p in predict(self, x, method)],
    )
    np.testing.assert_array_equal(errors(), right)


SHARES, BOOLEANS = [0.5, 0.8, 1.0], [False, True]
GROWTH = {
    "max_depth": [None, 1, 3],
    "min_samples_split": [2, 5, 0.3],
    "min_samples_leaf": [1, 3, 0.2],
    "min_weight_fraction_leaf": [0.0, 0.1],
    "max_features": [None, 1, "sqrt", 0.6],
    "max_leaf_nodes": [None, 4],
    "min_impurity_decrease": [0.0, 0.02],
    "ccp_alpha": [0.0, 0.02],
}
TREES = GROWTH | {
    "criterion": ["squared_error", "absolute_error", "poisson", "gini", "entropy"],
    "class_weight": [None, "balanced"],
    "monotonic_cst": [[1], [0, -1, 1]],
    "categorical_features": [[0]],
}
STOPPING = {"n_iter_no_change": [1, 3], "validation_fraction": [0.2, 0.4], "learning_rate": [0.1, 0.9]}
CHOICES = {
    "Neighbours": {
        "weights": ["uniform", "distance"],
        "algorithm": ["auto", "ball_tree", "kd_tree", "brute"],
        "leaf_size": [2, 30],
        "p": [1, 2, 3],
        "metric": ["minkowski", "chebyshev", "cosine", "canberra"],
        "n_jobs": [1],
    },
    "Tree": TREES | {"splitter": ["best", "random"]},
    "Forest": TREES | {"bootstrap": BOOLEANS, "max_samples": [None, 0.6], "warm_start": BOOLEANS},
    "GradientBoosting": GROWTH
    | STOPPING
    | {
        "loss": ["squared_error", "absolute_error", "huber", "quantile", "log_loss"],
        "subsample": SHARES,
        "init": [None, "zero"],
        "warm_start": BOOLEANS,
    },
    "HistGradientBoosting": STOPPING
    | {
        "loss": ["squared_error", "absolute_error", "log_loss"],
        "max_depth": [None, 2],
        "min_samples_leaf": [2, 12, 20],
        "l2_regularization": [0.0, 3.0],
        "max_features": SHARES,
        "max_bins": [4, 255],
        "early_stopping": BOOLEANS,
        "class_weight": [None, "balanced"],
        "interaction_cst": [None, "no_interactions"],
        "categorical_features": [[0]],
    },
    "AdaBoost": {"learning_rate": [0.2, 1.0, 3.0], "loss": ["linear", "square", "exponential"]},
    "XGBoost": {
        "max_depth": [1, 4],
        "learning_rate": [0.1, 1.0],
        "booster": ["gbtree", "gbtree", "dart"],
        "tree_method": ["exact", "approx", "hist"],
        "gamma": [0, 2, 50],
        "min_child_weight": [0, 8],
        "subsample": SHARES,
        "colsample_bytree": SHARES,
        "num_parallel_tree": [1, 3],
        "grow_policy": ["depthwise", "lossguide"],
        "reg_alpha": [0, 1],
    },
    "LightGBM": {
        "boosting_type": ["gbdt", "gbdt", "dart", "rf"],
        "num_leaves": [2, 31],
        "min_child_samples": [2, 8, 11, 14, 20],
        "min_split_gain": [0, 0.5, 3],
        "subsample": SHARES,
        "subsample_freq": [0, 1, 2],
        "colsample_bytree": [0.3, 1.0],
        "reg_alpha": [0, 2],
        "class_weight": [None, "balanced"],
        "extra_trees": [True],
    },
}
FIRST_SEED, CASES = (
    int(os.environ.get(f"BIASVAR_SHORTCUT_{name}", usual)) for name, usual in (("SEED", 0), ("CASES", 96))
)


def random_case(shortcut, rng):
    """An estimator with its data and answer, which the library itself accepts."""

    def pick(values):
        return values[rng.integers(len(values))]

    while True:
        estimator = clone(pick(EXAMPLES[shortcut.__name__]))
        choices = CHOICES[shortcut.__name__]
        names = [name for name in choices if name in estimator.get_params() or name == "extra_trees"]
        estimator.set_params(
            **{
                name: pick(choices[name])
                for name in names
                if rng.random() < (0.15 if len(choices[name]) == 1 else 0.5)
            }
        )
        kind = pick(["smooth", "lattice", "copies", "weighted", "missing"])
        found = data(kind, pick([1, 3]), pick([24, 40]), rng.integers(2**32))
        if getattr(estimator, "categorical_features", None) == [0]:
            for x in (found.x, found.test):
                x[:, 0] = np.round(3 * x[:, 0])
        y = np.digitize(found.y, [-0.5, 0.6]) if is_classifier(estimator) else found.y
        weights = {} if found.weights is None else {"sample_weight": found.weights}
        with suppress(Exception):
            if len(np.unique(y)) > 2:
                clone(estimator).set_params(**{shortcut.parameter: 2}).fit(found.x, y, **weights).predict(
                    found.test
                )
                return estimator, found, pick(answers_of(estimator))


@pytest.mark.parametrize("shortcut", COUNTING, ids=lambda shortcut: shortcut.__name__)
def test_random_parameters_give_the_predictions_of_plain_fits(shortcut, shared):
    """No study's own check stands between the shortcut and this comparison."""
    seeds, taken = range(FIRST_SEED, FIRST_SEED + CASES // len(COUNTING)), 0
    for seed in seeds:
        rng = np.random.default_rng(seed)
        estimator, found, answer = random_case(shortcut, rng)
        values = rng.choice(np.arange(1, 10), rng.integers(2, 4), replace=False).tolist()
        shared.clear()
        try:
            compare(estimator, {shortcut.parameter: values}, found, answer, rtol=1e-14)
        except StoppedError as failure:
            # Only a plain fit ends a study, so the library has failed by itself, as AdaBoost may.
            print(f"seed {seed}: {failure}")
        except AssertionError as failure:
            raise AssertionError(f"seed {seed}: {estimator!r}") from failure
        taken += bool(shared)
    print(f"{shortcut.__name__}: {len(seeds)} cases, {taken} through the shortcut")
    assert taken >= len(seeds) / 4


ALPHAS = [np.geomspace(1e-3, 100, count).tolist() for count in (4, 15)]


@pytest.mark.parametrize("alphas", ALPHAS)
@pytest.mark.parametrize(("kind", "inputs"), [("plain", 3), ("weighted", 3), ("plain", 50), ("weighted", 50)])
@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(),
        Ridge(fit_intercept=False),
        KernelRidge(),
        KernelRidge(kernel="rbf", gamma=0.3),
        make_pipeline(MinMaxScaler(), Ridge()),
    ],
    ids=str,
)
def test_one_gram_matrix_gives_the_fits_of_every_alpha(shared, estimator, kind, inputs, alphas):
    is_pipeline = hasattr(estimator, "steps")
    own = data("plain" if is_pipeline else kind, inputs)
    compare(estimator, {"ridge__alpha" if is_pipeline else "alpha": alphas}, own, rtol=1e-9)
    assert shared


@pytest.mark.parametrize(
    "estimator", [Ridge(solver="lsqr"), Ridge(positive=True), KernelRidge(kernel=np.dot)]
)
def test_ridge_by_other_means_is_fitted_plainly(shared, estimator):
    compare(estimator, {"alpha": ALPHAS[0]}, data("plain"))
    assert not shared


def test_ridge_shares_its_work_among_outputs_too(shared):
    own = data("plain", rows=60)
    y, options = np.c_[own.y, own.x[:, 1]], {"sample_size": 20, "folds": 2, "replicates": 4}
    together = biasvar.decompose(Ridge(), own.x, y, axes={"alpha": [0.1, 10.0]}, **options)
    assert shared
    alone = biasvar.decompose(Ridge(alpha=10.0), own.x, y, **options)
    np.testing.assert_allclose(together.output_error[1], alone.output_error, rtol=1e-10)
