"""Inputs that are no table, and several outputs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import biasvar
import raw_jobs
from support import (
    FEW,
    ROOT,
    all_outputs_work,
    halted,
    optional,
    plain_errors,
    table,
)


class Insists(BaseEstimator):
    """It predicts the mean, and fails unless its inputs pass the check."""

    def __init__(self, check=None):
        self.check = check

    def fit(self, x, y):
        assert self.check(x), type(x)
        self.mean_ = y.mean()

    def predict(self, x):
        assert self.check(x), type(x)
        return np.full(x.shape[0] if hasattr(x, "shape") else len(x), self.mean_)


X, Y = table(40, 3)
KINDS = {
    "csr": (sparse.csr_matrix(X), lambda x: type(x) is sparse.csr_matrix),
    "coo": (sparse.coo_array(X), lambda x: type(x) is sparse.coo_array),
    "cube": (np.ones((40, 2, 2), np.uint8), lambda x: x.dtype == np.uint8 and x.shape[1:] == (2, 2)),
    "texts": ([f"text {i}" * (i > 0) for i in range(40)], lambda x: type(x) is list and type(x[0]) is str),
    "series": (pd.Series([f"t{i}" for i in range(40)]), lambda x: type(x) is pd.Series),
    "ragged": ([list(range(i)) for i in range(40)], lambda x: type(x[0]) is list),
    "float32": (X.astype(np.float32), lambda x: x.dtype == np.float32),
    "frame32": (pd.DataFrame(X.astype(np.float32)), lambda x: set(x.dtypes) == {np.dtype(np.float32)}),
    "categories": (pd.Series(list("ab") * 20), lambda x: x.ndim == 2),
}


@pytest.mark.parametrize("kind", KINDS)
def test_an_estimator_gets_its_rows_in_the_type_in_which_they_came(kind):
    x, check = KINDS[kind]
    for test in (None, (x, Y)):
        ds = biasvar.decompose(Insists(check), x, Y, sample_size=10, replicates=4, test=test)
        assert not ds["n_failed"].any()


@pytest.mark.parametrize("job", ["text", "sparse", "images"])
def test_raw_inputs_agree_with_a_plain_loop_and_verify(job, cli):
    if job == "images":
        optional("torch")
    make, x, y = getattr(raw_jobs, job)(60)
    ds = biasvar.decompose(make(), x, y, sample_size=[15, 30], store="store", **FEW)
    plain = plain_errors(ds, make, x, y, raw_jobs.take)
    assert ds["replicate_test_error"].isel(sample_size=-1).values == pytest.approx(plain, rel=1e-5)
    assert "inputs: " in all_outputs_work(cli, "store", study=make(), x=x)[0]
    with pytest.raises(biasvar.InputError, match="keeps only their hash"):
        biasvar.verify("store", study=make())
    with pytest.raises(biasvar.InputError, match="Those that were given differ"):
        biasvar.verify("store", study=make(), x=raw_jobs.take(x, np.arange(60)[::-1]))


@pytest.mark.slow
@pytest.mark.parametrize(("job", "rows"), [("text", 3000), ("sparse", 100_000), ("images", 1500)])
def test_raw_inputs_on_dask_resume_after_a_kill_and_agree_with_a_plain_loop(
    job, rows, monkeypatch, reference_model
):
    if job == "images":
        optional("torch")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=":")
    with halted(job, rows, "store", module="raw_jobs"):
        pass
    with pytest.raises(biasvar.UnfinishedStoreError):
        biasvar.load("store")
    ds, here = raw_jobs.run(job, rows, "store", workers=2), raw_jobs.run(job, rows, None, workers=0)
    assert ds.attrs["digest"] == here.attrs["digest"]
    make, x, y = getattr(raw_jobs, job)(rows)
    plain = plain_errors(ds, make, x, y, raw_jobs.take)
    assert ds["replicate_test_error"].isel(sample_size=-1).values == pytest.approx(plain, rel=1e-5)


def test_a_table_is_packed_once_for_all_models(monkeypatch):
    from biasvar.runtime import on_dask

    sizes, dumps = [], on_dask.cloudpickle.dumps
    x, y = np.random.default_rng(0).random((200, 40, 40)), np.arange(200.0)

    def counted(value, *arguments, **options):
        packed = dumps(value, *arguments, **options)
        sizes.append(len(packed) * type(value).__module__.startswith("biasvar"))
        return packed

    monkeypatch.setattr(on_dask.cloudpickle, "dumps", counted)
    models = {
        name: {"estimator": "DummyRegressor", "axes": {"strategy": [name]}} for name in ("mean", "median")
    }
    biasvar.decompose(models, x, y, workers=1, **FEW)
    assert x.nbytes < sum(sizes) < 1.1 * x.nbytes


def test_a_precomputed_kernel_gives_what_the_estimators_own_kernel_gives():
    own = biasvar.decompose(KernelRidge(kernel="rbf", gamma=0.3), X, Y, **FEW)
    given = biasvar.decompose(KernelRidge(kernel="precomputed"), rbf_kernel(X, gamma=0.3), Y, **FEW)
    assert given["replicate_test_error"].values == pytest.approx(own["replicate_test_error"].values)
    pair = rbf_kernel(X[30:], X[:30], gamma=0.3), Y[30:]
    own = biasvar.decompose(KernelRidge(kernel="rbf", gamma=0.3), X[:30], Y[:30], test=(X[30:], Y[30:]))
    given = biasvar.decompose(
        KernelRidge(kernel="precomputed"), rbf_kernel(X[:30], gamma=0.3), Y[:30], test=pair
    )
    assert given["expected_error"].values == pytest.approx(own["expected_error"].values)
    with pytest.raises(biasvar.InputError, match="precomputed kernel, but x has shape"):
        biasvar.decompose(KernelRidge(kernel="precomputed"), X, Y)


def test_few_distinct_texts_reach_a_vectoriser_and_gaps_among_them_are_named():
    texts, y = pd.Series(["good fine", "bad poor", "", "good"] * 10), ["yes", "no", "no", "yes"] * 10
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=100))
    assert biasvar.decompose(model, texts, y, sample_size=20, **FEW)["error_rate"].item() == 0
    texts[5] = None
    with pytest.raises(biasvar.InputError, match="nan in row 5"):
        biasvar.decompose(model, texts, y)
    with pytest.warns(biasvar.BiasvarWarning, match="dropped 1 of 40"):
        ds = biasvar.decompose(model, texts, y, missing="drop", sample_size=19, **FEW)
    assert ds["error_rate"].item() == 0


def test_dicts_reach_their_vectoriser_and_a_built_in_model_says_that_it_cannot_take_them():
    rows = [dict(zip("abc", row, strict=True)) for row in X.tolist()]
    found = biasvar.decompose(make_pipeline(DictVectorizer(sparse=False), Ridge()), rows, Y, **FEW)
    assert found["variance"].values == pytest.approx(
        biasvar.decompose(Ridge(), X, Y, **FEW)["variance"].values, nan_ok=True
    )
    with pytest.raises(
        biasvar.InputError, match="needs a table of numbers, but the inputs are objects of type dict"
    ):
        biasvar.decompose({"line": {}}, rows, Y)


def test_a_store_that_was_computed_in_double_precision_stays_so():
    x = X.astype(np.float32)
    before = biasvar.decompose(Ridge(), x.astype(float), Y, store="store", **FEW)
    assert biasvar.decompose(Ridge(), x, Y, store="store", **FEW).attrs["digest"] == before.attrs["digest"]
    assert biasvar.decompose(Ridge(), x, Y, **FEW).attrs["digest"] != before.attrs["digest"]


def test_arrays_need_no_file_reader():
    code = (
        "import biasvar, sys; biasvar.decompose({'line': {}}, range(40), [i % 7 for i in range(40)]); "
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "biasvar.data.tables.arrays" in loaded
    assert not {f"biasvar.data.tables.{name}" for name in ("read", "sources", "delimited")} & set(
        loaded.split()
    )


OUTPUTS = pd.DataFrame({"height": Y, "weight": 3 * X[:, 1] + Y[::-1], "age": X[:, 2] ** 2})


@pytest.mark.parametrize(
    "model", [KNeighborsRegressor(3), {"line": {}}, {"ridge": {"standardize": True, "axes": {"lam": [1, 5]}}}]
)
@pytest.mark.parametrize("split", [{"folds": 2}, {"test": True, "resample": "subsample"}])
def test_several_outputs_give_the_mean_of_what_each_gives_alone(model, split):
    def result(y):
        rows = {"test": (X[30:], y[30:])} if "test" in split else {}
        return biasvar.decompose(model, X[:30], y[:30], sample_size=7, replicates=6, **split | rows)

    joint, alone = result(OUTPUTS), [result(OUTPUTS[name]) for name in OUTPUTS]
    for name in ("expected_error", "variance", "bias2_plus_noise", "train_error", "block_error"):
        assert joint[name].values == pytest.approx(np.mean([own[name].values for own in alone], axis=0))
    for name, own in zip(OUTPUTS, alone, strict=True):
        assert joint["output_error"].sel(output=name).values == pytest.approx(own["expected_error"].values)
        assert joint["output_error_se"].sel(output=name).values == pytest.approx(
            own["expected_error_se"].values
        )


def test_squared_error_on_indicators_is_not_clipped():
    indicators = np.eye(3)[np.digitize(Y, [-0.5, 0.5])]
    ds = biasvar.decompose({"line": {}}, X, indicators, sample_size=6, **FEW)
    assert ds["replicate_test_error"].values.ravel() == pytest.approx(
        plain_errors(ds, LinearRegression, X, indicators)
    )
    with pytest.raises(biasvar.InputError, match="scores one column of classes, but y has 3"):
        biasvar.decompose(LogisticRegression(), X, indicators)
    with pytest.raises(biasvar.InputError, match="only for a single output"):
        biasvar.decompose({"line": {}}, X, indicators, keep={"coefficients": True})


def test_several_outputs_go_from_a_file_to_a_page(cli):
    OUTPUTS.assign(a=X[:, 0], b=X[:, 1]).to_csv("people.csv", index=False)
    options = "--y height --y weight --x a --folds 2 --replicates 4 --model Ridge -o store"
    assert cli("decompose", "people.csv", *options.split()).status == 0
    for text in all_outputs_work(cli, "store"):
        assert "That is a mean over the outputs" in text
    study = {"data": {"file": "people.csv", "y": ["height", "weight"], "x": "a"}}
    ds = biasvar.run(study | {"grid": {"degree": [0, 1], "sample_size": 20, "replicates": 4}})
    assert ds["output"].values.tolist() == ["height", "weight"]


def test_an_axis_called_output_keeps_its_name_unless_there_are_several():
    def make(output):
        return Ridge(output)

    assert "output" in biasvar.decompose(make, X, Y, axes={"output": [1, 2]}, **FEW)["variance"].dims
    assert "model_output" in biasvar.decompose(make, X, OUTPUTS, axes={"output": [1, 2]}, **FEW).dims
