"""An estimator gets what scikit-learn would give it, and its failures cost no more than they must."""

import datetime
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
import threadpoolctl
from dateutil import tz
from distributed import Client
from lightgbm import LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import biasvar
from biasvar.runtime.threads import one_thread
from support import FEW, page_text, study, table, warned, words


def spy():
    """A class of estimators, and the list of the inputs that they are fitted to."""
    seen = []

    class Spy:
        def fit(self, x, y):
            seen.append(x)

        def predict(self, x):
            return np.zeros(len(x))

    return Spy, seen


@pytest.fixture
def threaded_client():
    local = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "dashboard_address": None}
    with Client(**local, host="127.0.0.1", protocol="tcp://", set_as_default=False) as client:
        yield client


RNG = np.random.default_rng(0)
GROUPS, TIMES = RNG.permutation(np.arange(120) // 3), RNG.permutation(120)
ROWS = np.c_[np.arange(120) + 0.5, TIMES + 0.5, TIMES // 4 + 0.5]


@pytest.mark.parametrize(
    ("split", "column"),
    [({"groups": GROUPS}, 0), ({"order": TIMES}, 1), ({"order": TIMES, "groups": TIMES // 4}, 1)],
)
@pytest.mark.parametrize("job", ["disjoint", "subsample", "bootstrap", "select"])
def test_rows_come_in_the_order_of_the_table_or_of_time(split, column, job):
    model, seen = spy()
    if job == "select":
        biasvar.select(ROWS, RNG.normal(size=120), estimator=model, folds=3, test_fraction=0.2, **split)
    else:
        biasvar.decompose(model, ROWS, RNG.normal(size=120), resample=job, sample_size=[4, 8], **FEW, **split)
    assert len(seen) > 4
    assert all((np.diff(x[:, column]) >= 0).all() for x in seen)


def test_replay_gives_the_rows_in_the_order_that_the_model_got():
    model, seen = spy()
    ds = biasvar.decompose(model, ROWS, ROWS[:, 0], groups=GROUPS, sample_size=8, **FEW)
    replayed = biasvar.replay(ds, replicate=3, fold=1).x.values
    assert any(np.array_equal(replayed, x) for x in seen)


@pytest.mark.parametrize(
    "zone",
    [
        tz.gettz("Europe/Berlin"),
        tz.gettz("America/Argentina/Salta"),
        tz.tzutc(),
        tz.tzoffset("IST", 19_800),
        tz.tzlocal(),
        datetime.timezone(datetime.timedelta(hours=-3)),
        "Asia/Tokyo",
    ],
    ids=str,
)
def test_times_keep_their_zone(zone):
    model, seen = spy()
    when = pd.date_range("2024-01-01 05:00", periods=40, freq="7D", tz=zone)
    biasvar.decompose(model, pd.DataFrame({"when": when}), np.arange(40.0), sample_size=10, **FEW)
    assert {moment.isoformat() for x in seen for moment in x["when"]} <= {
        moment.isoformat() for moment in when
    }
    assert seen


def test_workers_have_the_callers_settings_of_scikit_learn(threaded_client):
    """The second step takes a column by name, which needs the first to give a frame."""
    x, y = table(60, 2)
    frame = pd.DataFrame(x, columns=["a", "b"])
    model = make_pipeline(StandardScaler(), make_column_transformer((FunctionTransformer(), ["a"])), Ridge())
    with sklearn.config_context(transform_output="pandas"):
        here, there = (
            biasvar.decompose(model, frame, y, sample_size=10, client=c, **FEW)
            for c in (None, threaded_client)
        )
    assert here.digest == there.digest


def test_a_kernel_may_be_an_axis_or_a_setting():
    (x, y), choices = table(60, 1), [kernels.RBF(0.1), kernels.RBF(1) + kernels.WhiteKernel()]
    process, options = GaussianProcessRegressor(alpha=1, optimizer=None), FEW | {"sample_size": 15}
    ds = biasvar.decompose(process, x, y, axes={"kernel": choices}, **options)
    for kernel, error in zip(choices, ds.expected_error, strict=True):
        model = {"gp": {"estimator": {"name": process, "params": {"kernel": kernel}}}}
        assert biasvar.decompose(model, x, y, **options).expected_error.item() == error.item()
    assert ds.kernel[0] == "RBF(length_scale=0.1)"


def counts():
    return {library["num_threads"] for library in threadpoolctl.threadpool_info()}


def test_every_thread_gets_one_thread_of_every_library_whichever_leaves_first():
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        before, limits = counts(), {pool: one_thread() for pool in (first, second)}
        for pool, limit in limits.items():
            pool.submit(limit.__enter__).result()
        for pool, limit in limits.items():
            assert pool.submit(counts).result() == {1}
            pool.submit(limit.__exit__, None, None, None).result()
    assert counts() == before


THREADS = """
import numpy as np, biasvar
from concurrent.futures import ThreadPoolExecutor
from distributed import Client
x = np.random.default_rng(0).normal(size=(500, 150))
def digest(client=None):
    options = {"sample_size": 200, "folds": 2, "replicates": 4, "client": client}
    return biasvar.decompose("Ridge", x, x[:, 0] ** 2, **options).digest
local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "set_as_default": False}
with Client(processes=False, threads_per_worker=2, **local) as client:
    print(len({digest(), ThreadPoolExecutor().submit(digest).result(), digest(client)}))
"""


@pytest.mark.slow
def test_the_digest_does_not_depend_on_the_thread_that_runs_the_study():
    unlimited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", THREADS], env=unlimited, text=True) == "1\n"


@pytest.mark.parametrize(("given", "used"), [(None, 1), (2, 2)])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_lightgbm_takes_one_thread_unless_it_is_given_a_number(monkeypatch, given, used, in_pipeline):
    import lightgbm.sklearn

    threads, train = set(), lightgbm.sklearn.train
    monkeypatch.setattr(
        lightgbm.sklearn, "train", lambda **own: threads.add(own["params"]["num_threads"]) or train(**own)
    )
    model = LGBMRegressor(n_estimators=2, n_jobs=given, verbose=-1)
    biasvar.decompose(
        make_pipeline(StandardScaler(), model) if in_pipeline else model, *table(60, 2), sample_size=20, **FEW
    )
    assert threads == {used}


@pytest.mark.parametrize(
    "model",
    [QuadraticDiscriminantAnalysis(), CalibratedClassifierCV(GaussianNB(), cv=7)],
    ids=["qda", "calibrated"],
)
def test_a_size_that_is_too_small_for_a_classifier_does_not_cost_the_result(model):
    with warned() as said:
        ds = biasvar.decompose(model, *load_iris(return_X_y=True), folds=3, replicates=4)
    whole, by_folds = (
        ds.sel(sample_size=100),
        1 - cross_val_score(model, *load_iris(return_X_y=True), cv=3).mean(),
    )
    assert abs(whole.error_rate - by_folds) < 2 * whole.error_rate_se
    assert any("left out" in text or "no result where a fit failed" in text for text in said)


def shops():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {"size": rng.normal(size=200), "shop": ["north"] * 100 + ["south"] * 90 + ["isle"] * 10}
    )
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough"), Ridge()
    )
    return model, frame, frame["size"] + (frame.shop == "south") + rng.normal(size=200) / 2


def test_a_failure_at_a_usual_size_leaves_out_that_size_for_that_model_alone(cli):
    model, frame, y = shops()
    models, options = {"encoded": model, "line": {}}, {"replicates": 4, "folds": 3}
    with warned() as said:
        ds = biasvar.decompose(models, frame, y, store="s.zarr", **options)
    failed = ds.sample_size[ds.expected_error.sel(candidate="encoded").isnull()].values.tolist()
    working = [size for size in ds.sample_size.values.tolist() if size not in failed]
    assert (16 in failed, 133 in working, ds.expected_error.sel(candidate="line").notnull().all()) == (
        True,
        True,
        True,
    )
    chosen = biasvar.decompose(models, frame, y, sample_size=working, **options)
    np.testing.assert_array_equal(ds.expected_error.sel(sample_size=working), chosen.expected_error)

    (warning,) = said
    assert warning.startswith(
        f"The model encoded has no result where a fit failed, at sample size {str(failed)[1:-1]}."
    )
    for text in (warning, biasvar.summary(ds), cli("show", "s.zarr").out, page_text(cli, "s.zarr")):
        assert "unknown categories" in words(text)
    assert biasvar.verify("s.zarr", study=models, full=True).status == "identical"
    with warned() as again:
        longer = biasvar.decompose(models, frame, y, store="s.zarr", **options | {"replicates": 6})
        assert longer.digest == biasvar.decompose(models, frame, y, **options | {"replicates": 6}).digest
    assert len(set(again)) == 1


def test_a_failure_at_a_size_that_the_user_chose_ends_the_run():
    model, frame, y = shops()
    with pytest.raises(biasvar.BiasvarError, match="unknown categories"):
        biasvar.decompose(model, frame, y, sample_size=[16, 133], replicates=4, folds=3)


def test_a_model_that_needs_many_rows_leaves_the_small_sizes_to_the_others():
    models = {"knn": {"estimator": KNeighborsRegressor(), "axes": {"n_neighbors": [2, 30]}}, "ridge": Ridge()}
    with pytest.warns(biasvar.BiasvarWarning, match=r"knn has no result .* size 12, 25\. .*n_neighbors"):
        ds = biasvar.decompose(models, *table(100, 2), **FEW)
    assert ds.expected_error.isnull().values.tolist() == [[False] * 3, [True, True, False], [False] * 3]


def test_a_store_with_sizes_left_out_is_found_complete():
    with warned():
        first, second = (
            biasvar.decompose(KNeighborsRegressor(30), *table(100, 2), store="s.zarr", **FEW)
            for _ in range(2)
        )
    assert (first.digest, second.sample_size.values.tolist()) == (second.digest, [50])


class Fragile(Ridge):
    """Its trial works, and every later fit raises."""

    error, fits = ValueError, 0

    def fit(self, x, y):
        Fragile.fits += 1
        if Fragile.fits > 2:
            raise self.error("no luck")
        return super().fit(x, y)


@pytest.mark.parametrize("error", [ValueError, OSError])
def test_a_run_without_any_result_or_on_a_failing_machine_stops_with_the_cause(monkeypatch, error):
    monkeypatch.setattr(Fragile, "fits", 0)
    monkeypatch.setattr(Fragile, "error", error)
    models = {"fragile": Fragile()} | ({"line": {}} if error is OSError else {})
    with pytest.raises(biasvar.StoppedError, match="no luck"):
        biasvar.decompose(models, *table(60, 2), **FEW)


GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    "changes",
    [
        {"target": lambda x: 2 * x + GENERATOR.normal(size=len(x))},
        {"target": lambda x: 1e6 + GENERATOR.normal(size=len(x))},
        {"target": lambda x: x + np.random.default_rng(0).normal(size=len(x))},
        {"target": lambda x: GENERATOR.random((len(x), 3)), "noise": "categorical", "loss": "brier"},
        {"basis": lambda x, degree: np.maximum(x[:, None] * GENERATOR.normal(size=degree), 0)},
    ],
)
def test_a_target_or_basis_that_draws_random_numbers_is_refused(changes):
    with pytest.raises(biasvar.InputError, match="drew random numbers"):
        biasvar.run(study(**changes))


def test_fit_refuses_such_a_basis_too_and_features_that_were_drawn_once_are_taken():
    x, y = table(30, 1)
    with pytest.raises(biasvar.InputError, match="drew random numbers"):
        biasvar.fit(x, y, basis=lambda x, degree: np.cos(x[:, None] * GENERATOR.normal(size=degree)))
    fixed = biasvar.fit(x, y, basis=lambda x, n: np.cos(x[:, None] * np.random.default_rng(0).normal(size=n)))
    assert np.isfinite(fixed.coef).all()


def test_decompose_takes_a_name_and_overwrites_when_asked():
    x, y = table(60, 2)
    ds = biasvar.decompose("Ridge", x, y, name="House prices", store="s.zarr", **FEW)
    assert (json.loads(ds.study)["name"], "House prices" in biasvar.summary(ds)) == ("House prices", True)
    with pytest.raises(biasvar.InputError, match=r"or pass overwrite=True\.$"):
        biasvar.decompose("Ridge", x, -(y**2), store="s.zarr", **FEW)
    changed = biasvar.decompose("Ridge", x, -(y**2), store="s.zarr", overwrite=True, **FEW)
    assert biasvar.load("s.zarr").digest == changed.digest != ds.digest
