"""One training run serves every number of epochs."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, SGDClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor

import biasvar
from support import FEW, POSIX, ROOT, halted, on_axes, optional, table

EPOCHS = [1, 3, 7]
X, Y = table(80, 3)


class Creeping:
    """Each step halves the distance to the mean of the labels."""

    steps = 0

    def __init__(self):
        self.value = 0.0

    def partial_fit(self, x, y):
        Creeping.steps += 1
        self.value = (self.value + y.mean()) / 2

    def predict(self, x):
        return np.full(len(x), self.value)


def staged(estimator, epochs=EPOCHS, **changes):
    return on_axes({"estimator": estimator, "axes": {"epochs": epochs}, "stages": "epochs"}, **changes)


def test_each_step_is_taken_once_and_other_points_are_still_predicted():
    options = {"target": "1", "noise": {"kind": "gaussian", "sd": 0}}
    Creeping.steps = 0
    ds = biasvar.run(staged(Creeping, [1, 10, 500], replicates=6, **options))
    assert 6 * 500 <= Creeping.steps <= 6 * 500 + 20
    np.testing.assert_allclose(ds.risk.squeeze(), 0.25 ** np.array([1.0, 10, 500]), atol=1e-30)
    keep = {"integration_orders": [1], "statistics": {"value": lambda fit, x, y: fit.value}}
    ds = biasvar.run(staged(Creeping(), keep=keep, **options)).squeeze()
    np.testing.assert_allclose([ds.integration_error, 1 - ds.statistic], [0.5 ** np.array(EPOCHS)] * 2)


@pytest.mark.parametrize(
    ("estimator", "y", "scoring"),
    [
        (MLPRegressor(hidden_layer_sizes=5), Y, "r2"),
        (MLPClassifier(hidden_layer_sizes=5), np.array(list("abc"))[np.digitize(Y, [-1, 1])], "accuracy"),
        (SGDClassifier(), Y > 0, "roc_auc"),
    ],
)
def test_scikit_learns_networks_give_the_scores_of_separate_runs(estimator, y, scoring):
    from sklearn.metrics import get_scorer

    keep = {"statistics": {"seed": lambda fit, x, y: fit.random_state}}
    tested = {"test": (X[50:], y[50:]), "sample_size": 25, "replicates": 4, "scoring": scoring, "keep": keep}
    ds = biasvar.decompose(estimator, X[:50], y[:50], axes={"epochs": EPOCHS}, stages="epochs", **tested)
    rows, ds = biasvar.replay(ds, replicate=1).row.values, ds.squeeze().sel(replicate=1)
    for epochs in EPOCHS:
        plain = clone(estimator).set_params(random_state=int(ds.replicate_statistic[0]))
        for _ in range(epochs):
            plain.partial_fit(X[rows], y[rows], **({} if y is Y else {"classes": np.unique(y)}))
        score = get_scorer(scoring)(plain, X[50:], y[50:])
        assert ds.replicate_score.sel(epochs=epochs) == pytest.approx(score, rel=1e-9)


@pytest.mark.parametrize("library", ["torch", "skorch"])
def test_torch_networks_give_the_predictions_of_separate_runs(library):
    torch, x = optional("torch"), X.astype(np.float32)
    if library == "torch":
        from torch_network import Network as model
    else:

        def module():
            return torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Dropout(0.3), torch.nn.Linear(8, 2))

        options = {"criterion": torch.nn.CrossEntropyLoss, "max_epochs": 1, "train_split": None, "verbose": 0}

        def model():
            return optional("skorch").NeuralNetClassifier(module(), iterator_train__shuffle=True, **options)

    def errors(epochs):
        options = {"axes": {"epochs": epochs}, "stages": "epochs", "sample_size": 20, "loss": "brier"}
        return biasvar.decompose(model, x, (Y > 0).astype(int), **options, **FEW).replicate_test_error.values

    together = errors(EPOCHS)
    np.testing.assert_array_equal(together[1:], np.concatenate([errors([3]), errors([7])]))
    assert len(np.unique(together)) == together.size


class Disturbed(Creeping):
    def predict(self, x):
        self.value += 1
        return super().predict(x)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (staged(LinearRegression()), "needs partial_fit"),
        (staged(Creeping, [0, 1]), "whole numbers from 1"),
        (on_axes({"estimator": Creeping, "axes": {}}), "has no fit"),
        (on_axes({"estimator": MLPRegressor(), "axes": {"alpha": 1}, "stages": "epoch"}), "which is no axis"),
        (staged(Disturbed), "predicting changes how"),
    ],
)
def test_what_cannot_run_in_stages_is_refused(document, message):
    with pytest.raises(biasvar.InputError, match=message):
        biasvar.run(document)


def test_stages_do_not_import_torch():
    code = (
        "import sys, biasvar, test_stages; biasvar.run(test_stages.staged(test_stages.Creeping)); "
        "assert 'torch' not in sys.modules"
    )
    paths = f"import sys; sys.path += [{str(ROOT / 'tests')!r}, {str(ROOT / 'tests' / 'models')!r}]; "
    subprocess.run([sys.executable, "-c", paths + code], check=True)


@pytest.mark.slow
@pytest.mark.skipif(not POSIX, reason="kills a process group")
def test_a_generator_and_a_torch_model_give_one_digest_here_on_two_workers_and_after_a_kill(monkeypatch):
    optional("torch")
    import torch_study

    monkeypatch.setenv("PYTHONPATH", torch_study.PATH, prepend=os.pathsep)
    with halted("killed", module="torch_study"):
        pass
    with pytest.raises(biasvar.BiasvarError, match="unfinished"):
        biasvar.load("killed")
    here = biasvar.run(torch_study.STUDY).digest
    assert biasvar.run(torch_study.STUDY, store="killed").digest == here
    assert biasvar.run(torch_study.STUDY, workers=2).digest == here
