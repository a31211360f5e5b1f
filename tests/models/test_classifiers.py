"""Classifiers on tables and in simulations: what real labels bring, and everything that a study can do."""

import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from matplotlib.text import Text
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import biasvar
from biasvar import InputError, analysis, plot
from biasvar.models.each_output import nearest_probabilities
from biasvar.report.cautions import cautions
from biasvar.report.figures import catalogue, drawing
from support import checkpoints, halted, short_tasks, write

LOSSES = ("zero_one", "brier", "log")
SMALL = {"folds": 2, "replicates": 4, "sample_size": 30}


@pytest.fixture(scope="module")
def iris():
    data = load_iris(as_frame=True)
    return data.data.iloc[:, :2], pd.Series(data.target_names[data.target], name="species")


def simulated(loss, **changes):
    inputs = {"kind": "uniform", "low": -1, "high": 1, "dimension": 2}
    data = {"target": ["1", "exp(4*x1)", "exp(4*x2)"], "inputs": inputs, "noise": "categorical"}
    grid = {"sample_size": [20, 40], "replicates": 8}
    return {
        "loss": loss,
        "data": data,
        "test": {"size": 120},
        "model": {"estimator": "GaussianNB"},
        "grid": grid,
    } | changes


def warnings_of(ds):
    return " ".join(caution.text for caution in cautions(ds))


def test_decompose_picks_the_loss_from_the_models_and_labels(iris):
    x, y = iris
    codes = y.astype("category").cat.codes

    def loss(model, labels):
        return biasvar.decompose(model, x, labels, **SMALL).expected_error.long_name

    assert "Brier" in loss(GaussianNB(), codes)
    assert "Brier" in loss(GaussianNB(), y == "setosa")
    assert "Brier" in loss({"line": {}}, y)
    assert "error rate" in loss({"a": GaussianNB(), "b": RidgeClassifier()}, y)
    assert "squared" in loss(LinearRegression(), codes)
    assert "squared" in loss(LinearRegression(), y == "setosa")


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), LogisticRegression()),
        GaussianNB(var_smoothing=1),
        XGBClassifier(n_estimators=2, n_jobs=1),
        LGBMClassifier(n_estimators=2, n_jobs=1, verbose=-1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_training_set_of_one_class_predicts_it_and_a_missing_class_gets_nothing(model):
    x, y = np.arange(12.0)[:, None], ["b"] * 6 + ["a", "c", "c", "c", "d", "d"]
    options = {"resample": "subsample", "replicates": 2}
    lone = biasvar.decompose(model, x[:6], y[:6], test=(x[5:], y[5:]), sample_size=5, **options)
    assert lone.error_rate.item() == pytest.approx(6 / 7)
    assert lone.expected_error.item() == pytest.approx(2 * 6 / 7)
    train, test = [0, 1, 2, 10, 11], [6, 7, 8]
    labels = np.array(y)
    gaps = biasvar.decompose(
        model, x[train], labels[train], test=(x[test], labels[test]), sample_size=5, loss="log", **options
    )
    assert gaps.floored.item() == gaps.error_rate.item() == 1
    assert gaps.expected_error.item() == pytest.approx(-np.log(1e-6))
    assert "the floor decides" in warnings_of(gaps)


@pytest.mark.parametrize("loss", ["zero_one", "brier"])
def test_a_class_of_three_rows_is_scored_on_every_row_and_named(loss):
    rng = np.random.default_rng(0)
    y = np.array(["common"] * 97 + ["rare"] * 3)
    ds = biasvar.decompose(
        DummyClassifier(), rng.normal(size=(100, 1)), y, loss=loss, sample_size=30, replicates=4
    )
    assert ds.error_rate.item() == pytest.approx(0.03)
    assert "rare (3 rows)" in warnings_of(ds)


class Reversed(GaussianNB):
    def fit(self, x, y):
        self.inner_ = GaussianNB().fit(x, y)
        self.classes_ = self.inner_.classes_[::-1]

    def predict_proba(self, x):
        return self.inner_.predict_proba(x)[:, ::-1]


def test_a_classifiers_own_order_of_classes_is_followed(iris):
    ds = biasvar.decompose({"usual": GaussianNB(), "reversed": Reversed()}, *iris, **SMALL)
    assert ds.expected_error[0].item() == pytest.approx(ds.expected_error[1].item())
    assert ds.error_rate[0].item() < 0.35


def test_a_classifier_sees_the_users_labels(iris):
    weighted = LogisticRegression(class_weight={"setosa": 1e-9, "versicolor": 1e-9, "virginica": 1})
    assert biasvar.decompose(weighted, *iris, **SMALL).error_rate.item() == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": LinearSVC()}, "no probabilities.*zero_one"),
        ({"model": LinearRegression(), "loss": "zero_one"}, "needs a classifier"),
        ({"model": {"axes": {"degree": 1}}, "loss": "log"}, "least squares.*brier"),
        ({"loss": {"kind": "log", "floor": 0.4}}, "loss.floor.*Lower it"),
        ({"loss": {"kind": "brier", "floor": 0.1}}, "loss.floor"),
        ({"loss": "logloss"}, "Did you mean log"),
        ({"loss": "squared"}, "categorical gives classes"),
        (
            {"loss": "log", "keep": {"variance_sources": "nested"}},
            "exact only for squared error and the Brier",
        ),
        ({"keep": {"degrees_of_freedom": True}}, "only for loss"),
        ({"keep": {"variance_sources": True}}, "only for loss"),
        ({"keep": {"integration_orders": [1]}}, "only for loss"),
        (
            {"model": {"axes": {"degree": 1}, "basis": "linear"}, "keep": {"coefficients": True}},
            "only for loss",
        ),
        ({"target": ["1", "x1"]}, "not negative"),
        ({"target": ["1"]}, "at least two classes"),
        ({"target": "x1"}, "a weight for each class"),
        ({"target": "2*x1", "noise": "bernoulli"}, "a probability from 0 to 1"),
        ({"target": "x1", "noise": {"kind": "gaussian", "sd": 1}}, "these labels are numbers"),
    ],
)
def test_what_cannot_be_scored_is_refused_with_a_remedy(changes, message):
    study = simulated("brier")
    study["data"] |= {key: value for key, value in changes.items() if key in ("target", "noise")}
    with pytest.raises(InputError, match=message):
        biasvar.run(study | {key: value for key, value in changes.items() if key not in study["data"]})


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.linspace(0, 1, 40), "holds fractions"),
        (["a"] * 40, "only the one value"),
        (np.arange(40), "40 values"),
    ],
)
def test_labels_that_are_no_classes_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        biasvar.decompose(GaussianNB(), np.arange(40.0), y)


def test_bases_classify_by_least_squares_on_indicators(iris):
    x, y = iris
    options = SMALL | {"loss": "zero_one"}
    ds = biasvar.decompose({"ours": {"axes": {"lam": 2}}, "theirs": RidgeClassifier(2)}, x, y, **options)
    np.testing.assert_allclose(*ds.replicate_test_error)
    ds = biasvar.decompose(
        {"ours": {}}, x, y, test=(x, y), resample="subsample", sample_size=150, replicates=2
    )
    indicators = pd.get_dummies(y).to_numpy(float)
    q = nearest_probabilities(LinearRegression().fit(x, indicators).predict(x))
    assert ds.expected_error.item() == pytest.approx(((q - indicators) ** 2).sum(axis=1).mean())


def test_the_nearest_probabilities_beat_all_others():
    rng = np.random.default_rng(0)
    scores, others = rng.normal(size=(200, 4)), rng.dirichlet([0.3] * 4, (500, 1))
    q = nearest_probabilities(scores)
    np.testing.assert_allclose(q.sum(axis=1), 1)
    assert (q >= 0).all()
    assert (((q - scores) ** 2).sum(axis=1) <= ((others - scores) ** 2).sum(axis=2) + 1e-12).all()


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_each_class_of_a_replicate_gets_the_same_random_features():
    """Without a penalty, indicators that add up to 1 then give scores that do, in any order of classes."""
    study = simulated("brier", model={"basis": "relu", "axes": {"degree": 4}})
    experiment = biasvar.study.study.plan_of(study).experiments[0]
    learner, sample = experiment.folds[0].learner(), experiment.source.sample(20, range(3))
    together = learner.fit(sample).predict(sample.x)[0]
    for k in range(3):
        alone = experiment.source.sample(20, range(k, k + 1))
        np.testing.assert_allclose(
            learner.fit(alone).predict(alone.x)[0][..., 0], together[..., k], atol=1e-9
        )


def test_an_ensemble_is_exact_under_the_brier_score_and_refused_under_the_rest():
    def forest(trees, **changes):
        grid = {"sample_size": 30, "replicates": 60}
        return biasvar.run(
            simulated("brier", model=ExtraTreesClassifier(trees), grid=grid, **changes)
        ).squeeze()

    foreseen = analysis.ensemble(forest(1, keep={"variance_sources": "nested"}), members=4).squeeze()
    measured = forest(4)
    error = np.hypot(foreseen.expected_error_sem, measured.expected_error_sem)
    assert abs(foreseen.expected_error - measured.expected_error) < 4 * error < 0.08
    with pytest.raises(InputError, match="exact only for squared error and the Brier"):
        analysis.ensemble(biasvar.run(simulated("zero_one")))


@pytest.mark.parametrize("loss", LOSSES)
def test_a_table_with_groups_is_ranked_stored_verified_and_reported(cli, iris, loss):
    iris[0].assign(species=iris[1], plant=np.arange(150) % 50).to_csv("iris.csv", index=False)
    done = cli(
        *("decompose", "iris.csv", "--y", "species", "--groups", "plant", "--loss", loss, "-o", "s.zarr"),
        *("--model", "GaussianNB", "--model", "DummyClassifier", "--folds", 2, "--replicates", 4),
        *("--sample-size", "12", "--workers", 0),
    )
    ds, said = biasvar.load("s.zarr").squeeze(), " ".join(done.out.split())
    assert json.loads(ds.classes) == ["setosa", "versicolor", "virginica"]
    assert analysis.rank(ds).tied.values.tolist() == [True, False]
    assert ("holds given this table" in said) == (loss != "brier")
    assert "squared" not in said + cli("show", "s.zarr").out
    assert cli("verify", "s.zarr", "--full", "--workers", 0).status == 0
    assert cli("report", "s.zarr", "-o", "s.html").status == 0


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        ("zero_one", {"systematic effect", "variance effect", "error rate"}),
        ("brier", {"bias²", "variance", "Brier score"}),
        ("log", {"bias", "variance", "log loss"}),
    ],
)
def test_figures_name_the_parts_by_their_loss(loss, words):
    ds = biasvar.run(simulated(loss))
    drawn = {name: drawing.draw(*own) for name, own in catalogue.applicable(ds).items()}
    texts = {name: {text.get_text() for text in figure.findobj(Text)} for name, figure in drawn.items()}
    assert words <= texts["decomposition_sample_size"]
    assert "best possible rule" in texts["boundaries"]
    assert not any("squared" in text for own in texts.values() for text in own)


def test_boundaries_lie_where_the_fits_change_their_class():
    study = simulated("zero_one", model=LogisticRegression(), grid={"sample_size": 60, "replicates": 5})
    study["data"] |= {"target": "1/(1 + exp(-8*(x1 - x2)))", "noise": "bernoulli"}
    ds = biasvar.run(study)
    mesh, *lines, best = plot.boundaries(ds, study=study).axes[0].collections
    draws = [biasvar.replay(ds, replicate=k, study=study) for k in range(5)]
    fits = [LogisticRegression().fit(draw.x.values, draw.y.values) for draw in draws]
    for line, fit in zip(lines, fits[:4], strict=True):
        assert np.abs(fit.decision_function(line.get_paths()[0].vertices)).max() < 0.05
    np.testing.assert_allclose(*best.get_paths()[0].vertices.T, atol=1e-3)
    corners = mesh.get_coordinates()
    centres = np.asarray((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2)
    share = np.mean([fit.predict(centres) for fit in fits], axis=0)
    np.testing.assert_allclose(mesh.get_array().ravel(), np.minimum(share, 1 - share), atol=1e-12)
    with pytest.raises(InputError, match="study="):
        plot.boundaries(ds)


@pytest.mark.parametrize("loss", LOSSES)
def test_extending_and_the_stopping_rule_give_a_fresh_runs_digest(loss):
    def study(replicates):
        return simulated(loss, grid={"sample_size": 20, "replicates": replicates})

    biasvar.run(study(9), store="s.zarr")
    assert biasvar.run(study(41), store="s.zarr").digest == biasvar.run(study(41)).digest
    stopped = biasvar.run(study({"rel_sem": 0.035, "max": 4000}))
    assert 128 < stopped.n_replicates.item() < 4000
    assert (stopped.risk_sem <= 0.035 * stopped.risk).all() or stopped.heavy_tail.all()


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
def test_workers_and_a_kill_change_no_bit(loss):
    study = write(simulated(loss, grid={"sample_size": [20, 40], "replicates": 320}))
    with halted("run", study, "-o", "s.zarr", "--workers", 0, *short_tasks()) as child:
        child.send_signal(signal.SIGKILL)
        assert child.wait() == -signal.SIGKILL
    assert biasvar.run(study, store="s.zarr", workers=2).digest == biasvar.run(study).digest


_MANY_CLASSES = """
import resource, sys
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
import biasvar
rng = np.random.default_rng(0)
y = np.arange(12_000) % 100
x = rng.normal(size=(100, 3))[y] + 0.3 * rng.normal(size=(12_000, 3))
options = {"sample_size": 1000, "replicates": int(sys.argv[2]), "loss": sys.argv[1], "store": sys.argv[2]}
biasvar.decompose(LinearDiscriminantAnalysis(), x[:2000], y[:2000], test=(x[2000:], y[2000:]), **options)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
def test_a_hundred_classes_on_ten_thousand_test_rows_fit_in_two_gibibytes(loss):
    def peak(replicates):
        command = [sys.executable, "-c", _MANY_CLASSES, loss, str(replicates)]
        return int(subprocess.run(command, capture_output=True, text=True, check=True).stdout)

    # From 64 replicates on, each of the 32 groups of replicates holds a pair.
    few, many = peak(66), peak(264)
    assert many < min(2 * 2**30, 1.25 * few)


def test_a_grid_that_cannot_fit_is_refused_before_it_starts():
    y = np.arange(40_000) % 1000
    x = np.arange(40_000.0)[:, None]
    with pytest.raises(InputError, match=r"memory|GiB"):
        biasvar.decompose(
            KNeighborsClassifier(), x, y, axes={"n_neighbors": range(1, 200)}, loss="log", store="s.zarr"
        )
    assert not checkpoints("s.zarr")
