"""Estimators as people bring them, each against plain fits on the replayed data."""

import random
import subprocess
import sys
import warnings

import numpy as np
import pytest
import sklearn
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import all_estimators
from xgboost import XGBRegressor

import biasvar
from biasvar import analysis
from biasvar.models.estimators.model import _by_name
from support import WORKFLOWS, linear_study, on_axes, plain_risk, study, write

X = np.linspace(0, 1, 30)[:, None]
Y = np.cos(9 * X[:, 0])


def on_grid(estimator, degree=0, **changes):
    return study(**{"estimator": estimator, "degree": degree, "lam": 0, "replicates": 6} | changes)


class Accumulator:
    """It learns on from fit to fit, and names its state without an underscore."""

    def __init__(self):
        self.total, self.count = 0.0, 0

    def fit(self, x, y):
        self.total, self.count = self.total + y.sum(), self.count + len(y)
        return self

    def predict(self, x):
        return np.full(len(x), self.total / self.count + getattr(self, "shift", 0))


def boosting():
    return GradientBoostingRegressor(n_estimators=4, warm_start=True)


@pytest.mark.parametrize("make", [boosting, lambda: make_pipeline(MinMaxScaler(), boosting()), Accumulator])
def test_a_fitted_estimator_gives_what_a_new_one_gives(make):
    fitted = make().fit(X, Y + 50)
    before = fitted.predict(X)
    ds = biasvar.run(on_grid(fitted))
    assert ds.variance > 1e-3
    assert ds.digest == biasvar.run(on_grid(make())).digest
    np.testing.assert_array_equal(fitted.predict(X), before)


def test_a_factory_that_hands_out_one_object_does_not_learn_from_fit_to_fit():
    shared = Accumulator()
    assert biasvar.run(on_grid(lambda: shared)).digest == biasvar.run(on_grid(Accumulator)).digest


def test_an_attribute_that_was_set_by_hand_stays():
    shifted = Accumulator().fit(X, Y)
    shifted.shift = 3.0
    curves = [biasvar.run(on_grid(own)).curve_mean for own in (shifted, Accumulator())]
    np.testing.assert_allclose(curves[0] - curves[1], 3)


class Wrapper:
    def __init__(self, k=3):
        self.k, self.inner = k, KNeighborsRegressor(k)

    def fit(self, x, y):
        self.inner.fit(x, y)
        return self

    def predict(self, x):
        return self.inner.predict(x)


class SklearnWrapper(Wrapper, BaseEstimator):
    def __sklearn_is_fitted__(self):
        return True


class Forgetful(Wrapper):
    def __init__(self, weights, k=3):
        self.k, self.inner = k, KNeighborsRegressor(k, weights=weights)


@pytest.mark.parametrize(
    ("estimator", "parameter"),
    [
        (Wrapper(), "k"),
        (Wrapper().fit(X, Y), "k"),
        (SklearnWrapper(), "k"),
        (Pipeline([("w", SklearnWrapper())]), "w__k"),
        (Wrapper, "k"),
        (lambda k: KNeighborsRegressor(k), "k"),
    ],
)
def test_a_model_that_is_built_in_the_constructor_gets_each_value(estimator, parameter):
    document = on_grid({"name": estimator, "degree": parameter}, [1, 5, 10])
    risks = biasvar.run(document).replicate_risk.sel(replicate=2).squeeze()
    np.testing.assert_allclose(risks, [plain_risk(KNeighborsRegressor(k), document, 2) for k in (1, 5, 10)])


def test_a_parameter_that_vanishes_in_keywords_gets_a_warning():
    with pytest.warns(biasvar.BiasvarWarning, match="same predictions for every value of k"):
        biasvar.run(on_axes({"estimator": lambda **_: Wrapper(), "axes": {"k": [1, 5]}}))


def test_one_that_cannot_be_built_again_is_refused():
    with pytest.raises(biasvar.InputError, match=r"same predictions for every value of k.*Pass its class"):
        biasvar.run(on_grid({"name": Forgetful("uniform"), "degree": "k"}, [1, 5]))


class KerasLike:
    """It builds its layers in the constructor, and draws their weights from the global generator."""

    def __init__(self, units=4, activation=np.tanh):
        self.units, self.activation = units, activation
        self.hidden = 4 * np.random.standard_normal((2, units))  # noqa: NPY002

    def layer(self, x):
        return self.activation(np.c_[np.ones(len(x)), x] @ self.hidden)

    def fit(self, x, y, epochs=1, verbose=0):
        self.top = Ridge(1e-3).fit(self.layer(x), y)
        return {"loss": [0.0]}

    def predict(self, x, verbose=0):
        return self.top.predict(self.layer(x))[:, None].astype(np.float32)


@pytest.mark.parametrize("estimator", [KerasLike, KerasLike()])
def test_a_keras_like_wrapper_gets_new_weights_of_the_swept_size_in_each_replicate(estimator):
    quiet = {"noise": {"kind": "gaussian", "sd": 0}, "inputs": {"kind": "grid", "low": 0, "high": 1}}
    document = on_axes({"estimator": estimator, "axes": {"units": [1, 30], "activation": [np.tanh]}}, **quiet)
    ds = biasvar.run(document).squeeze()
    assert ds.risk.sel(units=30) < ds.risk.sel(units=1) / 10
    assert len(set(ds.replicate_risk.sel(units=30).values)) == ds.sizes["replicate"]
    assert ds.digest == biasvar.run(document).digest


@pytest.mark.parametrize("kind", [XGBRegressor, LGBMRegressor])
@pytest.mark.parametrize("as_class", [False, True])
def test_xgboost_and_lightgbm_give_their_own_numbers(kind, as_class):
    fixed = {"n_estimators": 3, "n_jobs": 1} | (
        {"min_child_samples": 2, "verbosity": -1} if kind is LGBMRegressor else {}
    )
    estimator = {"name": kind, "params": fixed} if as_class else kind(**fixed)
    document = on_axes({"estimator": estimator, "axes": {"max_depth": [1, 3]}}, sample_size=40, replicates=3)
    ds = biasvar.run(document)
    expected = [plain_risk(kind(**fixed, max_depth=depth), document, 1) for depth in (1, 3)]
    np.testing.assert_allclose(ds.replicate_risk.sel(replicate=1).squeeze(), expected, rtol=1e-6)
    package = kind.__module__.split(".")[0]
    assert f'"{package}": "{sys.modules[package].__version__}"' in ds.provenance
    with pytest.raises(biasvar.InputError, match="Did you mean max_depth"):
        biasvar.Study(on_axes({"estimator": estimator, "axes": {"max_dept": [1]}}))


def test_a_pipeline_takes_nested_parameters_tuples_and_whole_steps():
    pipeline = Pipeline([("scale", MinMaxScaler()), ("powers", PolynomialFeatures()), ("last", Ridge())])
    axes = {"scale__feature_range": [(0, 1), (-3, 3)], "last": [Ridge(), Lasso()], "last__alpha": [0.01]}
    document = on_axes({"estimator": pipeline, "axes": axes}, replicates=3)
    ds = biasvar.run(document, store="s.zarr")
    risk = ds.replicate_risk.sel(scale__feature_range="(-3, 3)", last="Lasso()", replicate=0)
    plain = make_pipeline(MinMaxScaler((-3, 3)), PolynomialFeatures(), Lasso(0.01))
    np.testing.assert_allclose(risk.item(), plain_risk(plain, document, 0))
    assert biasvar.verify("s.zarr", study=document, full=True).status == "identical"


class Spy:
    seen = []  # noqa: RUF012

    def __init__(self, value=0):
        self.value = value

    def fit(self, x, y):
        Spy.seen.append(repr(self.value))

    def predict(self, x):
        return x[:, 0]


@pytest.mark.parametrize(
    ("written", "received", "coordinate"),
    [
        ([1, 0.5], [0.5, 1], [0.5, 1]),
        ([1, 1.0], [1, 1.0], ["1", "1.0"]),
        ({"from": 1, "to": 2}, [1, 2], [1, 2]),
        ([0.5, {"from": 1, "to": 2}], [0.5, 1, 2], [0.5, 1, 2]),
        ({"from": 0, "to": 1, "count": 3}, [0.0, 0.5, 1.0], [0, 0.5, 1]),
    ],
)
@pytest.mark.parametrize("under", ["vary", "axes"])
def test_a_number_reaches_the_model_as_written(monkeypatch, under, written, received, coordinate):
    monkeypatch.setattr(Spy, "seen", [])
    if under == "vary":
        ds = biasvar.run(on_grid(Spy(), vary={"model.estimator.params.value": written}))
    else:
        ds = biasvar.run(on_axes({"estimator": Spy(), "axes": {"value": written}}))
    assert set(Spy.seen) == set(map(repr, received))
    assert ds["value" if under == "axes" else "model_estimator_params_value"].values.tolist() == coordinate


def test_any_other_value_reaches_it_too_in_its_order(monkeypatch):
    monkeypatch.setattr(Spy, "seen", [])
    values = ["b", None, True, [2, 1], (2, 1), {0: 1}, float("inf"), np.float32(0.5), Wrapper, "None"]
    ds = biasvar.run(on_axes({"estimator": Spy, "axes": {"value": values}}))
    texts = ["b", "None", "True", "[2, 1]", "(2, 1)", "{0: 1}", "inf", "0.5", "Wrapper"]
    assert ds["value"].values.tolist() == texts
    assert set(Spy.seen) == {"'b'", *texts[1:-1], repr(Wrapper)}


def test_objects_that_look_alike_stay_apart_and_show_no_address():
    document = on_axes({"estimator": lambda k: Wrapper(k()), "axes": {"k": [lambda: 1, lambda: 5]}})
    ds = biasvar.run(document)
    assert ds["k"].values.tolist() == ["<lambda>", "<lambda> #2"]
    np.testing.assert_allclose(ds.replicate_risk[1, 0, 0], plain_risk(Wrapper(5), document, 0))


def test_one_feature_and_all_features_differ_under_vary(cli):
    estimator = {"name": "ExtraTreesRegressor", "params": {"n_estimators": 2}}
    risks = {}
    for values in ([0.5, 1.0], [0.5, 1]):
        document = linear_study(6, degree=0, lam=0, replicates=4) | {"model": {"estimator": estimator}}
        document["vary"] = {"model.estimator.params.max_features": values}
        # The first is what biasvar 0.1.0 stored for the second, which therefore replaces it.
        assert cli("run", write(document), "-o", "s.zarr", "--workers", 0).status == 0
        risks[repr(values[1])] = biasvar.load("s.zarr").risk.values.ravel()
        assert biasvar.verify("s.zarr").ok
    assert (risks["1"] == risks["1.0"]).tolist() == [True, False]


def test_a_classifier_on_three_classes_is_refused_and_on_two_it_works():
    quiet = {"noise": {"kind": "gaussian", "sd": 0}, "sample_size": 20}
    for target in ("floor(3*x)", "x"):
        with pytest.raises(
            biasvar.InputError, match=r"is a classifier.*depend on how the classes are numbered"
        ):
            biasvar.run(on_grid(KNeighborsClassifier(), target=target, **quiet))
    with pytest.raises(biasvar.InputError, match="is a classifier"):
        biasvar.select(X, np.arange(30) % 3, estimator=make_pipeline(KNeighborsClassifier()))
    document = on_grid(KNeighborsClassifier(), target="x > 0.5", **quiet)
    risk = biasvar.run(document).replicate_risk.sel(replicate=0).item()
    np.testing.assert_allclose(risk, plain_risk(KNeighborsClassifier(), document, 0))


class Jittery:
    def __init__(self, source):
        self.source = source

    def fit(self, x, y):
        self.value_ = self.source()

    def predict(self, x):
        return np.full(len(x), self.value_ + self.source())


@pytest.mark.parametrize(
    "estimator",
    [
        GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 2, 4]}, cv=KFold(3, shuffle=True)),
        Jittery(lambda: np.random.random()),  # noqa: NPY002
        Jittery(lambda: random.random()),
        lambda: RandomForestRegressor(2),
    ],
)
@pytest.mark.filterwarnings("error::biasvar.BiasvarWarning")
def test_randomness_is_seeded_and_the_callers_generators_are_left_as_they_were(estimator):
    digests = []
    for seed in (1, 2):
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        digests.append(biasvar.run(on_grid(estimator, replicates=4)).digest)
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
        assert random.random() == random.Random(seed).random()
    assert digests[0] == digests[1]


def test_randomness_that_cannot_be_reached_gets_a_warning():
    with pytest.warns(biasvar.BiasvarWarning, match=r"not reproducible.*random_state"):
        biasvar.run(on_grid(Jittery(lambda: np.random.default_rng().random())))


def test_a_factory_gets_a_seed_that_differs_between_replicates_only():
    seeds = set()

    def make(depth, random_state):
        seeds.add(random_state)
        return DecisionTreeRegressor(max_depth=depth, random_state=random_state)

    biasvar.run(on_axes({"estimator": make, "axes": {"depth": [1, 2]}}, replicates=5))
    assert len(seeds - {0}) == 5


@pytest.mark.parametrize("changes_numbers", [False, True])
def test_under_another_version_a_store_is_extended_only_if_its_numbers_come_back(
    monkeypatch, changes_numbers
):
    biasvar.run(on_grid("Ridge"), store="s.zarr")
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    longer = on_grid("Ridge", replicates=40)
    if not changes_numbers:
        with pytest.warns(biasvar.BiasvarWarning, match="scikit-learn 99.0"):
            assert biasvar.run(longer, store="s.zarr").digest == biasvar.run(longer).digest
        return
    predict = Ridge.predict
    monkeypatch.setattr(Ridge, "predict", lambda self, x: predict(self, x) + 0.1)
    with pytest.raises(
        biasvar.InputError, match=r"gives other numbers.*scikit-learn .* against 99.0.*overwrite=True"
    ):
        biasvar.run(longer, store="s.zarr")
    assert biasvar.run(on_grid("Ridge"), store="s.zarr").n_replicates == 6


def test_the_simplest_k_nn_has_more_neighbours(cli):
    estimator = {"name": "KNeighborsRegressor", "degree": "n_neighbors"}
    noisy = {"noise": {"kind": "gaussian", "sd": 0.5}, "sample_size": 80, "replicates": 20}
    cli("run", write(on_grid(estimator, [1, 3, *range(5, 15), 20], **noisy)), "-o", "s.zarr")
    ds = biasvar.load("s.zarr")
    best, error = analysis.best(ds).squeeze(), ds.expected_error.squeeze()
    within = error.degree[error <= best.expected_error + best.expected_error_sem]
    assert best.degree_1se == within.max() > best.degree > within.min()
    assert f"n_neighbors {int(best.degree_1se)}" in cli("show", "s.zarr", "--all").out


@pytest.mark.parametrize(
    ("estimator", "axes", "simplest"),
    [
        ("DecisionTreeRegressor", {"max_depth": ["None", 30, 20]}, "20"),
        ("DecisionTreeRegressor", {"ccp_alpha": [1e-9, 1e-8]}, 1e-8),
        ("Ridge", {"alpha": [1e-9, 1e-8]}, 1e-8),
        ("Ridge", {"tol": [1e-3, 1e-2]}, None),
        ("Ridge", {"alpha": [1e-9, 1e-8], "copy_X": [True, False]}, None),
    ],
)
def test_a_simplest_cell_is_named_only_where_the_direction_is_known(cli, estimator, axes, simplest):
    cli("run", write(on_axes({"estimator": estimator, "axes": axes})), "-o", "s.zarr")
    best, dim = analysis.best(biasvar.load("s.zarr")), next(iter(axes))
    assert best[f"{dim}_1se"].item() == (best[dim].item() if simplest is None else simplest)
    assert ("simplest" in cli("show", "s.zarr", "--all").out) == (simplest is not None)


def test_select_takes_an_estimator_and_agrees_with_scikit_learns_search():
    from sklearn.model_selection import LeaveOneOut

    y = Y + np.random.default_rng(0).normal(0, 0.3, len(Y))
    x = np.sort(np.random.default_rng(1).random((30, 1)), axis=0)
    axes = {"n_neighbors": [1, 3, 9], "weights": ["uniform", "distance"]}
    with warnings.catch_warnings(action="error"):
        found = biasvar.select(x, y, estimator=KNeighborsRegressor(), axes=axes, method="loo")
    search = GridSearchCV(
        KNeighborsRegressor(), axes, cv=LeaveOneOut(), scoring="neg_mean_squared_error"
    ).fit(x, y)
    np.testing.assert_allclose(
        found.scores.held_out_error.values.ravel(), -search.cv_results_["mean_test_score"]
    )
    assert found.best == found.one_se == {"inputs": "all"} | search.best_params_
    np.testing.assert_allclose(found.model.predict(X), search.predict(X))
    assert found.model.estimator.get_params() == search.best_estimator_.get_params()


def test_select_takes_built_in_settings_as_axes():
    found = biasvar.select(X, Y, axes={"penalty": ["ridge", "lasso"], "lam": [0.01, 1], "degree": [2, 5]})
    alone = biasvar.select(X, Y, penalty="lasso", lam=[0.01, 1], degree=[2, 5]).scores.held_out_error
    np.testing.assert_array_equal(
        found.scores.held_out_error.sel(penalty="lasso").transpose(*alone.dims), alone
    )


def test_every_estimator_of_scikit_learn_has_its_name_and_looking_it_up_imports_no_torch():
    expected = dict(all_estimators(type_filter=["regressor", "classifier"]))
    assert _by_name() == expected
    path = str(WORKFLOWS / "decision_tree.toml")
    code = f"import sys, biasvar; biasvar.Study({path!r}); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


class DrawsGlobally:
    def fit(self, x, y):
        self.shift_ = np.random.normal() + random.random()  # noqa: NPY002

    def predict(self, x):
        return self.shift_ + np.random.normal(size=len(x))  # noqa: NPY002


def test_the_callers_global_generators_go_on_as_if_nothing_had_run():
    def draws(between):
        np.random.seed(1)  # noqa: NPY002
        random.seed(1)
        np.random.normal()  # noqa: NPY002  # This leaves a second normal number waiting.
        return between(), np.random.normal(size=3).tolist(), random.random()  # noqa: NPY002

    document = on_axes({"estimator": DrawsGlobally()}, replicates=40)
    ds, *after = draws(lambda: biasvar.run(document))
    assert after == list(draws(lambda: None)[1:])
    assert ds.digest == biasvar.run(document).digest
    assert len(np.unique(ds.replicate_risk)) == 40
