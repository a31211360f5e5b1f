"""Real torch networks, and stand-ins that behave as Keras and CatBoost were seen to."""

import copy
import inspect
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import biasvar
from support import FEW, on_axes, optional, page_text, table, warned, words

RNG = np.random.default_rng(1)
X, NOISE = RNG.normal(size=(60, 20)), RNG.normal(size=60)
QUIET = {"train_split": None, "verbose": 0}


@pytest.fixture
def nn():
    return optional("torch").nn


def layers(nn, inputs=20):
    return nn.Sequential(nn.Linear(inputs, 32), nn.Tanh(), nn.Linear(32, 1), nn.Flatten(0)).double()


def regressor(module, **options):
    return optional("skorch").NeuralNetRegressor(module, **QUIET | {"max_epochs": 2} | options)


@pytest.mark.parametrize("form", ["itself", "in a pipeline", "from a function"])
def test_a_trained_network_is_named_in_the_warning_the_summary_and_the_page(nn, cli, form):
    """y is noise, so only a network that has seen the rows can beat its variance."""
    optional("torch").manual_seed(0)
    module = layers(nn)
    net = regressor(module, max_epochs=100, lr=0.2).fit(X, NOISE).set_params(max_epochs=2)
    before = copy.deepcopy(module[0].weight)
    model = {
        "itself": net,
        "in a pipeline": make_pipeline("passthrough", net),
        "from a function": lambda: regressor(module),
    }[form]
    with warned() as said:
        ds = biasvar.decompose(model, X, NOISE, sample_size=10, store="s.zarr", **FEW)
    assert ds.expected_error < NOISE.var() / 2
    for text in (*said, biasvar.summary(ds), cli("show", "s.zarr").out, page_text(cli, "s.zarr")):
        assert "already trained" in words(text)
    assert (len(said), (module[0].weight == before).all()) == (1, True)


def test_shared_initial_weights_are_named_and_fresh_ones_are_not(nn):
    models = {"shared": regressor(layers(nn)), "fresh": lambda: regressor(layers(nn))}
    with warned() as said:
        ds = biasvar.decompose(models, X, NOISE, sample_size=10, keep={"variance_sources": "nested"}, **FEW)
    assert [text.split(",")[0] for text in said] == [
        "The model shared starts every fit from the same initial weights"
    ]
    assert ds.variance_seed.sel(candidate="shared") == pytest.approx(0, abs=1e-20)
    assert ds.variance_seed.sel(candidate="fresh") > 0.01
    assert "initial weights" in words(biasvar.summary(biasvar.analysis.model(ds, "shared")))
    assert "initial weights" not in words(biasvar.summary(biasvar.analysis.model(ds, "fresh")))


def test_one_seed_gives_one_result_and_the_callers_generator_is_left_alone(nn):
    torch = optional("torch")
    state = torch.get_rng_state()
    first, second, other = (
        biasvar.decompose(lambda: regressor(layers(nn, 3)), *table(60, 3), sample_size=15, seed=seed, **FEW)
        for seed in (0, 0, 1)
    )
    assert first.digest == second.digest != other.digest
    assert "classes" not in first.attrs
    assert (torch.get_rng_state() == state).all()


class Guess:
    """It predicts a standard normal number that torch draws, so all its variance, 1, is the seed's."""

    def fit(self, x, y):
        import torch

        self.value = torch.randn(1).item()

    def predict(self, x):
        return np.full(len(x), self.value)


def test_the_variance_of_torchs_draws_is_the_seeds(nn):
    ds = biasvar.run(
        on_axes({"estimator": Guess, "axes": {}}, replicates=150, keep={"variance_sources": "nested"})
    )
    assert abs(ds.variance_seed - 1) < 4 * ds.variance_seed_sem < 0.6


LATE_IMPORT = """
import numpy as np, biasvar
%s
print(biasvar.decompose(Guess, np.arange(20.0), np.arange(20.0), sample_size=4, folds=2, replicates=4).digest)
"""


@pytest.mark.slow
@pytest.mark.usefixtures("reference_model")
def test_torch_is_seeded_where_the_first_fit_imports_it(nn):
    script = LATE_IMPORT % inspect.getsource(Guess)
    done = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", script], capture_output=True, text=True
    )
    here = biasvar.decompose(Guess, np.arange(20.0), np.arange(20.0), sample_size=4, **FEW)
    assert done.stdout.strip() == here.digest, done.stderr


@pytest.mark.parametrize("rare", [0, 1, 2])
@pytest.mark.parametrize("loss", ["brier", "zero_one"])
def test_a_network_may_lack_a_class_in_its_training_set(nn, rare, loss):
    """It is never trained, and gives every point the probabilities 0.2, 0.3 and 0.5."""
    torch, chances = optional("torch"), np.array([0.2, 0.3, 0.5])

    class Fixed(nn.Module):
        def __init__(self):
            super().__init__()
            self.logits = nn.Parameter(torch.tensor(np.log(chances)))

        def forward(self, x):
            return self.logits.softmax(0).expand(len(x), 3)

    y = np.append(np.delete(np.arange(3), rare).repeat(20), [rare, rare])
    net = optional("skorch").NeuralNetClassifier(Fixed, max_epochs=1, lr=0, **QUIET)
    with warned():
        ds = biasvar.decompose(net, X[:42], y, loss=loss, sample_size=10, **FEW)
    expected = ((np.eye(3)[y] - chances) ** 2).sum(1).mean() if loss == "brier" else np.mean(y != 2)
    assert ds.expected_error.item() == pytest.approx(expected)


class KerasModel:
    """Like Keras, it draws from a generator of its own, and goes on from its weights in each `fit`."""

    generator = np.random.default_rng()

    def __init__(self, **options):
        self.weights, self.optimizer = self.generator.normal(size=20), SimpleNamespace(iterations=0)

    def get_weights(self):
        return [self.weights]

    def fit(self, x, y):
        self.weights = self.weights + 0.01 * x.T @ (y - x @ self.weights)
        self.optimizer.iterations += 1
        return self

    def predict(self, x):
        return x @ self.weights


@pytest.fixture
def keras(monkeypatch):
    def set_random_seed(seed):
        KerasModel.generator = np.random.default_rng(seed)

    module = SimpleNamespace(Model=KerasModel, utils=SimpleNamespace(set_random_seed=set_random_seed))
    monkeypatch.setitem(sys.modules, "keras", module)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: KerasModel, None),
        (KerasModel, "same initial weights"),
        (lambda: KerasModel().fit(X, NOISE), "already trained"),
    ],
)
def test_keras_is_seeded_and_its_kept_weights_are_named(keras, make, expected):
    model = make()
    with warned() as said:
        first, second = (biasvar.decompose(model, X, NOISE, sample_size=10, **FEW) for _ in range(2))
    assert first.digest == second.digest
    assert [expected in text for text in said] == [True, True] if expected else not said


class Boost:
    """Like CatBoost, it lists only the parameters that were set, has `classes_`, and has two names for its
    seed."""

    _estimator_type = "regressor"
    classes_ = np.array([])

    def __init__(self, depth=None, random_state=None, random_seed=None):
        given = {"depth": depth, "random_state": random_state, "random_seed": random_seed}
        self._given = {name: value for name, value in given.items() if value is not None}

    def __sklearn_tags__(self):
        return Ridge().__sklearn_tags__()

    def __sklearn_is_fitted__(self):
        return hasattr(self, "_tree")

    def get_params(self, deep=True):
        return dict(self._given)

    def set_params(self, **values):
        self._given |= values
        return self

    def fit(self, x, y):
        (seed,) = (value for name, value in self._given.items() if name.startswith("random"))
        self._tree = DecisionTreeRegressor(
            max_depth=self._given.get("depth"), splitter="random", random_state=seed
        )
        self._tree.fit(x, y)
        return self

    def predict(self, x):
        return self._tree.predict(x)


@pytest.mark.parametrize("model", [Boost(), Boost(random_seed=3), Boost], ids=["bare", "seeded", "class"])
def test_a_regressor_with_classes_takes_a_parameter_that_was_never_set_as_an_axis(model):
    options = FEW | {"sample_size": 20, "keep": {"variance_sources": "nested"}}
    ds = biasvar.decompose(model, *table(80, 3), axes={"depth": [1, 4]}, **options)
    plain = DecisionTreeRegressor(splitter="random")
    same = biasvar.decompose(plain, *table(80, 3), axes={"max_depth": [1, 4]}, **options)
    for name in ("expected_error", "variance_seed"):
        np.testing.assert_allclose(ds[name], same[name])


def test_an_unset_parameter_of_a_pipelines_step_is_an_axis_and_a_misspelt_one_is_refused():
    model, options = make_pipeline(StandardScaler(), Boost()), FEW | {"sample_size": 20}
    ds = biasvar.decompose(model, *table(80, 3), axes={"boost__depth": [1, 4]}, **options)
    assert ds.train_error[0] > ds.train_error[1]
    with pytest.raises(biasvar.InputError, match="Did you mean boost__depth"):
        biasvar.decompose(model, *table(80, 3), axes={"boost__deepth": [1, 4]}, **options)
