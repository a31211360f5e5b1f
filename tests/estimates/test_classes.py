"""The error rate within each class."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import recall_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

import biasvar
from support import study


@pytest.mark.parametrize("loss", ["zero_one", "brier", "log"])
def test_on_the_whole_pool_it_is_one_less_the_recall_of_cross_val_predict(loss):
    rng = np.random.default_rng(0)
    y = rng.choice(["pear", "apple", "quince"], 200, p=[0.6, 0.3, 0.1])
    x = rng.normal(size=(200, 2)) + np.c_[y == "pear", y == "quince"]
    ds = biasvar.decompose(GaussianNB(), x, y, cv=KFold(4), sample_size="all", replicates=4, loss=loss)
    recall = recall_score(y, cross_val_predict(GaussianNB(), x, y, cv=KFold(4)), average=None)
    assert ds.true_class.values.tolist() == ["apple", "pear", "quince"]
    np.testing.assert_allclose(ds.class_error_rate.squeeze(), 1 - recall)


def test_weights_count_and_the_classes_add_up_to_the_error_rate():
    rng = np.random.default_rng(0)
    y, weights, predictions = rng.integers(3, size=150), rng.random(150), rng.integers(3, size=(5, 150))
    ds = biasvar.from_predictions(predictions, y, loss="zero_one", sample_weight=weights).squeeze()
    misses = (predictions != y).mean(axis=0)
    expected = [np.average(misses[y == own], weights=weights[y == own]) for own in range(3)]
    np.testing.assert_allclose(ds.class_error_rate, expected)
    assert np.bincount(y, weights) @ expected / weights.sum() == pytest.approx(ds.error_rate.item())


@pytest.mark.slow
def test_its_interval_holds_the_truth_for_a_small_class_too():
    rng, held, true = np.random.default_rng(0), [], []

    def draw(rows):
        y = (rng.random(rows) < 0.1).astype(int)
        return (rng.normal(size=rows) + 2.5 * y)[:, None], y

    points = norm.ppf(np.linspace(0.0005, 0.9995, 1000))[:, None]
    for _ in range(400):
        fit = GaussianNB().fit(*draw(160))
        true.append([fit.predict(points).mean(), 1 - fit.predict(points + 2.5).mean()])
    true = np.mean(true, axis=0)
    for _ in range(100):
        ds = biasvar.decompose(GaussianNB(), *draw(200), sample_size=160, replicates=4).squeeze()
        held.append((ds.class_error_rate_low <= true) & (true <= ds.class_error_rate_high))
    print(np.mean(held, axis=0))
    assert (np.mean(held, axis=0) >= 0.9).all()


def test_it_is_refused_without_classes():
    with pytest.raises(biasvar.InputError, match=r"keep\.classes needs a classifier"):
        biasvar.Study(study(keep={"classes": True}))
