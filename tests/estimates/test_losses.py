"""The splits of 0-1, Brier and log loss, against exact cases, plain fits and mlxtend."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlxtend.evaluate import bias_variance_decomp
from scipy.special import logsumexp
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB

import biasvar
import class_intervals
from biasvar.arrays import chance_of_highest
from biasvar.engine.sweep import Sweep
from biasvar.study.study import plan_of
from intervals import scores
from support import GRID, UNIFORM

LOSSES = ("zero_one", "brier", "log")
PARTS = ("noise", "bias2", "variance", "expected_error")


def constant_classes(p, model, loss, size, replicates, seed=0):
    data = {"target": [str(own) for own in p], "inputs": UNIFORM, "noise": "categorical"}
    grid = {"sample_size": size, "replicates": replicates}
    test = {"size": 2, "inputs": GRID}
    return {"seed": seed, "loss": loss, "data": data, "test": test, "model": model, "grid": grid}


def exactly(p, answers, loss):
    """The result of a learner that gives these probabilities in turn, so that they are its exact law."""
    turn = itertools.cycle(answers)

    class Scripted:
        def fit(self, x, y):
            self.answer_ = np.array(next(turn), float)

        def predict_proba(self, x):
            return np.tile(self.answer_, (len(x), 1))

        def predict(self, x):
            return np.full(len(x), self.answer_.argmax())

    plan = plan_of(constant_classes(p, Scripted, loss, 5, len(answers)))
    experiment = plan.experiments[0]
    recorders = experiment.recorders(5)

    found = recorders.finalize(Sweep(recorders, 32).summarise(range(len(answers))))
    return {name: values.item() for name, values in found.items() if values.size == 1}


def one_hot_votes(counts):
    return [row for row, count in zip(np.eye(len(counts)), counts, strict=True) for _ in range(count)]


@pytest.mark.parametrize(
    ("p", "counts", "risk", "split", "instability", "disagreement"),
    [
        ((0.7, 0.3), (784, 216), 0.3864, (0.3, 0, 0.0864), 0.169344, 0.216),
        ((0.6, 0.1, 0.3), (20, 50, 30), 0.74, (0.4, 0.5, -0.16), 0.31, 0.5),
        ((0.6, 0.1, 0.3), (40, 40, 20), 0.66, (0.4, 0.25, 0.01), 0.32, 0.6),
    ],
)
def test_exact_votes_give_the_known_split(p, counts, risk, split, instability, disagreement):
    found, fits = exactly(p, one_hot_votes(counts), "zero_one"), sum(counts)
    np.testing.assert_allclose([found[name] for name in PARTS], [*split, risk], atol=1e-12)
    # The estimate is unbiased for independent fits, so on a whole population it is K/(K − 1) too high.
    assert found["instability"] == pytest.approx(instability * fits / (fits - 1))
    assert found["disagreement"] == pytest.approx(disagreement)
    assert found["error_rate"] == pytest.approx(risk)
    assert found["undecided"] == (max(counts) - sorted(counts)[-2] <= 3 * fits**0.5)


@pytest.mark.parametrize(
    ("p", "counts", "split"),
    [
        ((0.7, 0.3), (784, 216), (0.21, 0.007056, 0.169344)),
        ((0.6, 0.1, 0.3), (20, 50, 30), (0.27, 0.16, 0.31)),
        ((0.6, 0.1, 0.3), (40, 40, 20), (0.27, 0.07, 0.32)),
    ],
)
def test_kohavi_and_wolperts_split_is_half_that_of_the_brier_score_of_the_votes(p, counts, split):
    found, (noise, bias, variance) = exactly(p, one_hot_votes(counts), "brier"), split
    excess = variance / (sum(counts) - 1)
    expected = [noise, bias - excess, variance + excess]
    np.testing.assert_allclose([found[name] / 2 for name in PARTS[:3]], expected, atol=1e-12)


def test_a_vote_of_five_overstates_the_systematic_effect_by_the_known_amount():
    mean = sum(
        math.comb(5, right)
        * 0.784**right
        * 0.216 ** (5 - right)
        * exactly((0.7, 0.3), one_hot_votes((right, 5 - right)), "zero_one")["bias2"]
        for right in range(6)
    )
    assert mean == pytest.approx(0.028378534, abs=1e-9)


class Counting:
    """Where the true probabilities are constant, k-NN on k points is this."""

    def __init__(self, added=0):
        self.added = added

    def fit(self, x, y):
        self.shares_ = (np.bincount(y, minlength=2) + self.added) / (len(y) + 2 * self.added)

    def predict_proba(self, x):
        return np.tile(self.shares_, (len(x), 1))

    def predict(self, x):
        return np.full(len(x), self.shares_.argmax())


# The floor that moves no ninth digit.
NO_FLOOR = {"kind": "log", "floor": 1e-15}
LOG_NOISE = 0.610864302
CASES = [
    (3, 1, NO_FLOOR, (LOG_NOISE, 0.010281652, 0.059374024, 0.680519978)),
    (3, 1, "brier", (0.42, 0.0128, 0.0504, 0.4832)),
    (1, 0, {"kind": "log", "floor": 1e-3}, (LOG_NOISE, 0.279155184, 2.011818021, 2.901837507)),
    (1, 0, NO_FLOOR, (LOG_NOISE, 3.533789865, 10.361631918, 14.506286086)),
]


@pytest.mark.parametrize(("k", "added", "loss", "parts"), CASES)
@pytest.mark.slow
def test_the_exact_law_of_neighbours_gives_the_known_split(k, added, loss, parts):
    """Each of 32 groups of replicates gets the whole law, so the jackknife has nothing to correct."""
    law = [
        [(k - ones + added) / (k + 2 * added), (ones + added) / (k + 2 * added)]
        for ones in range(k + 1)
        for _ in range(math.comb(k, ones) * 7**ones * 3 ** (k - ones))
    ]
    copies = 1 if loss == "brier" else 32
    found = exactly((0.3, 0.7), np.repeat(law, copies, axis=0), loss)
    excess = parts[2] / (len(law) - 1) if loss == "brier" else 0
    expected = np.add(parts, [0, -excess, excess, 0])
    np.testing.assert_allclose([found[name] for name in PARTS], expected, atol=2e-9)
    if loss != "brier":
        assert found["floored"] == pytest.approx(0 if added else 2 * 0.7 * 0.3)


@pytest.mark.parametrize(
    ("k", "added", "loss", "parts"), [*CASES[:3], (3, 0, "zero_one", (0.3, 0, 0.0864, 0.3864))]
)
def test_simulated_neighbours_come_within_their_errors_of_the_known_split(k, added, loss, parts):
    study = constant_classes((0.3, 0.7), Counting(added), loss, k, 1500)
    ds = biasvar.run(study | {"data": study["data"] | {"target": "0.7", "noise": "bernoulli"}})
    for name, value in zip(PARTS, parts, strict=True):
        error = float(ds.get(f"{name}_se", ds.noise * 0).item())
        assert abs(ds[name].item() - value) <= 4 * error + 1e-9
        assert error < 0.06 * parts[-1]


def overlapping(loss, seed, classes, replicates, **changes):
    weights = [f"exp({i % 3 - 1}*2*x1 + {i // 2}*x2)" for i in range(classes)]
    data = {"target": weights, "inputs": {"kind": "gaussian", "dimension": 2}, "noise": "categorical"}
    grid = {"sample_size": 15, "replicates": replicates}
    model = class_intervals.Neighbours(3, classes)
    return {
        "seed": seed,
        "loss": loss,
        "data": data,
        "test": {"size": 30},
        "model": model,
        "grid": grid,
    } | changes


@settings(max_examples=25)
@given(st.sampled_from(LOSSES), st.integers(0, 999), st.integers(2, 5), st.integers(2, 70))
def test_the_parts_add_up_and_follow_from_plain_fits(loss, seed, classes, replicates):
    study = overlapping(loss, seed, classes, replicates)
    ds, source = biasvar.run(study).squeeze(), plan_of(study).experiments[0].source
    sample, p = source.sample(15, range(replicates)), source.holdout.truth.reshape(30, classes)
    q = np.empty((replicates, 30, classes))
    for own, x, y in zip(q, sample.x, sample.y.astype(int), strict=True):
        study["model"].fit(x, y)
        own[:] = study["model"].predict_proba(source.holdout.x)
    assert float(ds.noise + ds.bias2 + ds.variance) == pytest.approx(float(ds.expected_error), rel=1e-12)
    assert float(ds.noise + ds.risk) == pytest.approx(float(ds.expected_error), rel=1e-12)
    assert float(ds.block_error.mean()) == pytest.approx(float(ds.expected_error), rel=1e-12)
    votes = np.eye(classes)[q.argmax(axis=2)].mean(axis=0)
    assert float(ds.error_rate) == pytest.approx(1 - (p * votes).sum(axis=1).mean())
    if loss == "brier":
        assert float(ds.variance) == pytest.approx(q.var(axis=0, ddof=1).sum(axis=1).mean())
    elif loss == "zero_one":
        main = votes >= votes.max(axis=1, keepdims=True) - 1e-12
        assert float(ds.bias2) == pytest.approx(np.mean(p.max(axis=1) - p.mean(axis=1, where=main)))
    else:
        logs = np.log((1 - classes * 1e-6) * q + 1e-6)
        assert float(ds.expected_error) == pytest.approx(-(p * logs).sum(axis=2).mean())
        if replicates <= 32:
            without = [np.delete(logs, k, axis=0) for k in range(replicates)]
            whole, *rest = (-logsumexp(own.mean(axis=0), axis=1).mean() for own in (logs, *without))
            assert float(ds.variance) == pytest.approx(replicates * whole - (replicates - 1) * np.mean(rest))
            assert float(ds.variance_sem) == pytest.approx(np.std(rest) * (replicates - 1) ** 0.5, abs=1e-12)


@pytest.fixture(scope="module")
def wine():
    x, y = load_wine(return_X_y=True)
    return x[::2, :2], y[::2]


@settings(max_examples=12)
@given(st.sampled_from(LOSSES), st.permutations(range(3)), st.sampled_from(["int", "str", "category"]))
def test_renaming_the_classes_changes_nothing(wine, loss, order, kind):
    x, y = wine
    names = np.array([-4, 10, 7] if kind == "int" else ["é", "10", "b c"])[order][y]
    renamed = pd.Series(pd.Categorical(names, pd.unique(names)[::-1])) if kind == "category" else names
    models = {"bayes": GaussianNB()} | ({} if loss == "log" else {"line": {"axes": {"degree": [0, 1]}}})
    plain, other = (
        biasvar.decompose(models, x, labels, loss=loss, folds=2, sample_size=20, replicates=6)
        for labels in (y, renamed)
    )
    other = other.sel(true_class=[str(names[y == own][0]) for own in range(3)])
    for name in plain.data_vars.keys() - {"table_y", "row_prediction"}:
        np.testing.assert_allclose(other[name], plain[name], atol=1e-10, err_msg=name)
    np.testing.assert_allclose(np.sort(other["row_prediction"]), np.sort(plain["row_prediction"]), atol=1e-10)


def test_given_the_same_fits_mlxtend_prints_the_same_three_numbers():
    x, y = load_wine(return_X_y=True)
    x, y, test = x[::2, :2], y[::2], (x[1::2, :2], y[1::2])
    ds = biasvar.decompose(
        GaussianNB(),
        x,
        y,
        test=test,
        loss="zero_one",
        resample="bootstrap",
        sample_size=len(y),
        replicates=41,
    ).squeeze()
    draws = (biasvar.replay(ds, replicate=k) for k in range(41))
    votes = []

    class SameFits:
        def fit(self, *_):
            draw = next(draws)
            self.fitted_ = GaussianNB().fit(draw.x.values, draw.y.values.astype(int))
            return self

        def predict(self, points):
            votes.append(self.fitted_.predict(points))
            return votes[-1]

    theirs = bias_variance_decomp(SameFits(), x, y, *test, loss="0-1_loss", num_rounds=41, random_seed=0)
    counts = np.sort(np.eye(3)[votes].sum(axis=0))
    assert (counts[:, -1] > counts[:, -2]).all()
    np.testing.assert_allclose([ds.expected_error, ds.bias2_plus_noise, ds.disagreement], theirs)
    assert abs(theirs[1] + theirs[2] - theirs[0]) > 0.01


def test_disjoint_pairs_give_the_brier_variance_and_instability_of_plain_fits(wine):
    x, y = wine
    options = {"folds": 2, "sample_size": 20, "replicates": 6}
    brier, vote = (
        biasvar.decompose(GaussianNB(), x, y, loss=own, **options) for own in ("brier", "zero_one")
    )
    q = np.zeros((6, len(y), 3))
    for k, fold in np.ndindex(6, 2):
        draw = biasvar.replay(brier, replicate=k, sample_size=20, fold=fold)
        fitted, rows = GaussianNB().fit(draw.x.values, draw.y.values.astype(int)), draw.test_rows.values
        q[k, rows[:, None], fitted.classes_] = fitted.predict_proba(x[rows])
    assert brier.variance.item() == pytest.approx(((q[::2] - q[1::2]) ** 2).sum(axis=2).mean() / 2)
    assert brier.expected_error.item() == pytest.approx(((q - np.eye(3)[y]) ** 2).sum(axis=2).mean())
    chosen = q.argmax(axis=2)
    assert vote.instability.item() == pytest.approx((chosen[::2] != chosen[1::2]).mean() / 2)
    assert vote.expected_error.item() == brier.error_rate.item() == pytest.approx((chosen != y).mean())


def test_bernoulli_noise_under_squared_error_is_regression_on_the_labels():
    study = constant_classes((0.3, 0.7), {"axes": {"degree": 0}}, "squared", 10, 4000)
    study["data"] |= {"target": "0.7", "noise": "bernoulli"}
    ds, brier = (biasvar.run(study | {"loss": loss}).squeeze() for loss in ("squared", "brier"))
    assert float(ds.noise) == pytest.approx(0.21)
    assert abs(ds.variance - 0.021) < 4 * ds.variance_se < 0.003
    for name in PARTS:
        assert float(brier[name]) == pytest.approx(2 * float(ds[name]))


@pytest.mark.slow
def test_intervals_hold_the_true_parts():
    """Few studies, so each part is judged over the three losses."""
    frame = class_intervals.on_problem("two classes, 9-NN, test grid", 60, effort=0.3, seed=0)
    found = scores(frame, ["quantity", "loss"]).groupby("quantity").mean()
    assert (found.coverage >= 0.88).all()
    assert (found.width <= 3).all()


@pytest.mark.parametrize("classes", [2, 16, 17])
@pytest.mark.parametrize("order", ["C", "F"])
def test_tied_classes_share_the_chance_of_a_hit(classes, order):
    rng = np.random.default_rng(classes)
    votes = np.array(rng.integers(3, size=(2, 30, 4, classes)), float, order=order)
    chances = rng.dirichlet(np.ones(classes), size=(30, 1))
    found = chance_of_highest(votes, chances)
    for place in np.ndindex(votes.shape[:-1]):
        winners = chances[place[1], 0][votes[place] == max(votes[place])]
        assert found[place] == pytest.approx(math.fsum(winners) / len(winners), rel=1e-14)
