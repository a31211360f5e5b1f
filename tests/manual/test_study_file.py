"""What a study file may say, and what happens when it says something else."""

import json
import os
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import biasvar
from biasvar.settings import axes, formula
from biasvar.settings.document import to_toml
from support import GRID, UNIFORM, linear_study, study, write

SGD = {"kind": "sgd", "step": 0.1, "epochs": 1}
TREE = {"name": "DecisionTreeRegressor", "degree": "max_depth"}

REFUSED = [
    (study(noise={"kind": "gaussian", "sigma": 1}), "data.noise.sigma", "Did you mean sd?"),
    (study(grids={"a": 1}), "grids", "Did you mean grid?"),
    (study(noise="gausian"), "data.noise", "Did you mean gaussian?"),
    (study(noise="gaussian"), "data.noise.sd", "Add it"),
    (study(noise={"kind": "student", "scale": 1, "df": 2}), "data.noise.df", "greater than 2"),
    (study(noise={"kind": "gaussian", "sd": "x - 0.5"}), "data.noise.sd", "not negative"),
    (study(noise={"kind": "gaussian", "sd": True}), "data.noise.sd", "formula"),
    (study(lam=[-1, 0]), "grid.lam", "at least 0"),
    (study(lam="0.1"), "grid.lam", "without quotes"),
    (study(lam={"from": 0, "to": 1, "count": 3, "scale": "log"}), "grid.lam.from", "To include 0"),
    (study(replicates=1), "grid.replicates", "at least 2"),
    (study(replicates=2.5), "grid.replicates", "whole number"),
    (study(replicates=10**15), "grid.replicates", "limit"),
    (study(replicates={"rel_sem": 0.1}), "grid.replicates.max", "Add it"),
    (study(degree=[]), "grid.degree", "at least one value"),
    (study(degree={"from": 5, "to": 1}), "grid.degree", "Swap"),
    (study(degree=1.5), "grid.degree", "whole numbers"),
    (study(degree={"from": 0, "to": 1e12}), "grid.degree", "limit"),
    (study(degree=5000), "grid.degree", "limit"),
    (study(degree=300, inputs=UNIFORM | {"high": 100}), "grid.degree", "legendre"),
    (study(sample_size=0), "grid.sample_size", "at least 1"),
    (study(sample_size=10**12), "grid.sample_size", "limit"),
    (study(sample_size={"from": 1, "to": 9000}, lam={"from": 1, "to": 9000}), "grid", "limit of 1,000,000"),
    (
        study(lam={"from": 1, "to": 9000}, replicates=10**6, keep={"replicates": 10**6}),
        "grid",
        "keep.replicates",
    ),
    (linear_study(10, basis="relu", degree=900_000, sample_size=50_000), "grid", "GiB for one task"),
    (study(inputs=UNIFORM | {"low": 1}), "data.inputs.low", "below high"),
    (study(test={"inputs": UNIFORM | {"dimension": 2}}), "test.inputs", "Make them equal"),
    (study(test={"fraction": 0.5}), "test.fraction", "test.size"),
    (study(target="__import__('os').getcwd()"), "data.target", "not allowed"),
    (study(target="x.real"), "data.target", "not allowed"),
    (study(target="sine(x)"), "data.target", "Did you mean sin"),
    (study(target="2x"), "data.target", "product"),
    (study(target="x2"), "data.target", "the only input is x"),
    (study(target="-" * 4000 + "x"), "data.target", "nested"),
    (study(target="9**9**9**9"), "data.target", "finite"),
    (study(target="log(x - 0.5)"), "data.target", "finite"),
    (study(target="1/x", inputs=GRID), "data.target", "at x = 0"),
    (study(target={"kind": "python", "name": "f", "held": "os.system"}), "data.target", "From Python"),
    (
        study(target={"kind": "linear", "coefficients": [1, 2]}),
        "data.target.coefficients",
        "one for each input",
    ),
    (study(intercept="yes"), "model.intercept", "'free'"),
    (study(basis="linear"), "grid.degree", "only the 1 input"),
    (linear_study(3, basis={"kind": "gaussian", "width": 1}), "model.basis", "takes one input"),
    (study(basis={"kind": "kernel", "width": 1}), "grid.degree", "no degree"),
    (study(basis={"kind": "custom", "features": ["log(x - 2)"]}, degree=1), "model.basis.features", "finite"),
    (study(basis="network"), "model.basis", "sgd"),
    (study(penalty="lasso", solver=SGD), "model.penalty", "direct"),
    (study(penalty={"kind": "tikhonov", "diagonal": [1, 1]}), "model.penalty", "Enlarge"),
    (
        study(penalty={"kind": "tikhonov", "matrix": [[1, 2], [2, 1]]}, degree=1),
        "model.penalty.matrix",
        "semidefinite",
    ),
    (study(distance="perpendicular"), "model.distance", "straight line"),
    (study(distance="horizontal", degree=1), "model.distance", "no penalty"),
    (study(weights="x - 1"), "model.weights", "not negative"),
    (study(weights="0"), "model.weights", "zero at every"),
    (study(weights="inverse_variance", noise={"kind": "gaussian", "sd": 0}), "model.weights", "finite"),
    (study(estimator="os.system", degree=0, lam=0), "model.estimator.name", "not a scikit-learn regressor"),
    (study(estimator=TREE), "grid.lam", "model.estimator.lam"),
    (study(estimator=TREE | {"lam": "alpha"}), "model.estimator.lam", "ccp_alpha"),
    (study(estimator=TREE, basis="legendre"), "model.basis", "takes the place of"),
    (study(estimator=TREE, lam=0, keep={"coefficients": True}), "keep.coefficients", "no basis"),
    (study(estimator="KNeighborsRegressor", degree=0, lam=0, weights="x"), "model.weights", "sample_weight"),
    (study(vary={"seed": [1, 2]}), "vary.seed", "cannot vary"),
    (study(vary={"test.size": [10, 20]}), "vary.test.size", "cannot vary"),
    (study(vary={"data.noise.sd": [-1, 2]}), "vary.data.noise.sd", "at least 0"),
    (study(vary={"data.noise.scale": [1, 2]}), "vary.data.noise.scale", "not a setting"),
    (study(vary={"data.target": [1, 2]}), "vary.data.target", "not a numeric setting"),
    (study(solver=SGD, vary={"model.solver.epochs": [1, 2.5]}), "vary.model.solver.epochs", "whole"),
]


@pytest.mark.parametrize(
    ("document", "key", "remedy"), REFUSED, ids=[f"{key}-{remedy}" for _, key, remedy in REFUSED]
)
def test_bad_input_names_file_key_and_remedy_and_writes_nothing(cli, document, key, remedy):
    result = cli("run", write(document))
    assert result.status == 2
    assert f"study.toml: {key}" in result.err
    assert remedy in result.err
    assert (result.out, os.listdir()) == ("", ["study.toml"])


@pytest.mark.parametrize(
    ("text", "hint"), [("[grid\n", "line 1"), ("name = “a”\n", "typographic"), ("seed = nan\n", "seed")]
)
def test_broken_toml_is_refused(cli, text, hint):
    Path("s.toml").write_text(text, encoding="utf-8")
    result = cli("run", "s.toml")
    assert (result.status, "s.toml" in result.err, hint in result.err) == (2, True, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_study_saved_on_windows_reads_the_same(encoding):
    text = to_toml(study(name="Größe"))
    Path("windows.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert biasvar.Study("windows.toml").to_dict() == biasvar.Study(study(name="Größe")).to_dict()


@pytest.mark.parametrize(
    ("given", "whole", "expected"),
    [
        (3, True, [3]),
        ([2, 1, 2.0, {"from": 4, "to": 8, "step": 2}], True, [1, 2, 4, 6, 8]),
        ({"from": 1, "to": 10, "count": 4, "scale": "log"}, True, [1, 2, 5, 10]),
        ({"from": 0, "to": 0.3, "step": 0.1}, False, [0, 0.1, 0.2, 0.3]),
        ({"from": -0.3, "to": 0.1, "step": 0.1}, False, [-0.3, -0.2, -0.1, 0, 0.1]),
        (
            [0.1 * 3, 0.3, 0, {"from": 1e-6, "to": 1e-4, "count": 3, "scale": "log"}],
            False,
            [0, 1e-6, 1e-5, 1e-4, 0.3],
        ),
    ],
)
def test_axes_are_sorted_distinct_and_rounded(given, whole, expected):
    assert axes.expand(given, whole=whole) == expected


@given(st.lists(st.floats(0, 1e30), min_size=1))
def test_expanding_an_axis_twice_changes_nothing(values):
    once = axes.expand(values, whole=False)
    assert axes.expand(once, whole=False) == once


def test_formulas_mean_what_numpy_means():
    x = np.random.default_rng(0).random((9, 2))
    a, b = x.T
    found = formula.parse("-x1^2 + where(0.2 < x2 <= 0.7, sinc(x1), e) - (x1 > x2) * maximum(x1, pi/9)", 2)(x)
    np.testing.assert_array_equal(
        found,
        -(a**2) + np.where((b > 0.2) & (b <= 0.7), np.sinc(a), np.e) - (a > b) * np.maximum(a, np.pi / 9),
    )


def test_set_replaces_values_and_expands_bare_kinds(cli):
    settings = [
        "model.solver=gd",
        "model.solver.step=0.1",
        "model.solver.epochs=3",
        "grid.lam=[1]",
        "data.target=x^2",
    ]
    settings += ["vary.data.noise.sd=[1, 2]", "name=../a b", "model.basis.interactions=true"]
    assert (
        cli("run", write(study()), *(part for setting in settings for part in ("--set", setting))).status == 0
    )
    stored = json.loads(biasvar.load("results/a-b.zarr").study)
    assert stored["model"]["solver"] == {"kind": "gd", "step": 0.1, "epochs": 3}
    assert (stored["grid"]["lam"], stored["data"]["target"], stored["vary"]) == (
        [1],
        "x^2",
        {"data.noise.sd": [1, 2]},
    )


def test_the_complete_study_is_a_study_again():
    complete = biasvar.Study(
        study(
            name='a "b"\\',
            degree=np.arange(3),
            lam=(0, np.float32(0.5)),
            vary={"data": {"noise": {"sd": [1, 2]}}},
        )
    ).to_dict()
    assert (
        biasvar.Study(complete).to_dict()
        == biasvar.Study(tomllib.loads(to_toml(complete))).to_dict()
        == complete
    )


def test_each_varied_value_gives_what_the_study_gives_alone():
    ds = biasvar.run(
        study(
            solver=SGD,
            sample_size=[5, 12],
            vary={"data.noise.sd": [0.1, 0.5], "model.solver.epochs": [1, 4, 9]},
        )
    )
    assert (ds.model_solver_epochs.dtype, ds.data_noise_sd.dtype) == (np.int64, np.float64)
    alone = biasvar.run(
        study(solver=SGD | {"epochs": 4}, sample_size=[5, 12], noise={"kind": "gaussian", "sd": 0.5})
    )
    assert ds.sel(data_noise_sd=0.5, model_solver_epochs=4, drop=True).equals(alone)
