"""Models on their own axes, and several of them in one study."""

import csv
import io
import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.neighbors import KNeighborsRegressor

import biasvar
from biasvar import analysis
from biasvar.engine.sweep import Sweep
from biasvar.settings.document import to_toml
from support import GRID, checkpoints, on_axes, study, write

MODELS = {
    "ridge": {"axes": {"lam": [0.1, 1], "degree": {"from": 1, "to": 3}}},
    "tree": {
        "estimator": "DecisionTreeRegressor",
        "axes": {"max_depth": [2, "None"], "max_features": ["sqrt", 1.0]},
    },
    "kernel": {"basis": {"kind": "kernel", "width": 0.2}, "axes": {"lam": 0.1}},
    "line": {},
}


def joint(models=MODELS, **changes):
    return on_axes(None, **{"sample_size": [8, 12]} | changes) | {"models": models}


def test_built_in_axes_give_the_numbers_of_the_grid():
    axes = {"penalty": ["lasso", "ridge"], "lam": [0, 0.1], "degree": [0, 1, 3]}
    ds = biasvar.run(on_axes({"axes": axes}, replicates=40))
    assert ds.risk.dims == ("penalty", "lam", "degree", "sample_size")
    assert ds.n_params.dims == ("degree",)
    for penalty in axes["penalty"]:
        alone = biasvar.run(study(penalty=penalty))
        for name in ("replicate_risk", "variance_se", "curve_mean"):
            own = ds[name].sel(penalty=penalty, drop=True).transpose(*alone[name].dims)
            xr.testing.assert_equal(own, alone[name])


def test_nested_settings_and_whole_kinds_are_axes(cli):
    Path("s.toml").write_text(
        to_toml(on_axes(None))
        + '[model]\nsolver = { kind = "gd", step = 0.5 }\n[model.axes]\ndegree = 2\n'
        + 'solver.epochs = { from = 1, to = 30, count = 3, scale = "log" }\n'
        + (
            'basis = ["legendre", { kind = "gaussian", width = 0.2 }, '
            '"network"]\nintercept = ["none", "free"]\n'
        )
    )
    assert cli("run", "s.toml", "-o", "s.zarr", "--workers", 0).status == 0
    ds = biasvar.load("s.zarr")
    assert ds.solver_epochs.values.tolist() == [1, 5, 30]
    assert ds.basis.values.tolist() == ["legendre", "gaussian(width=0.2)", "network"]
    assert "lam" not in ds.dims
    assert ds.n_params.sel(degree=2).transpose("basis", "intercept").values.tolist() == [
        [2, 3],
        [2, 3],
        [6, 7],
    ]
    solver = {"kind": "gd", "step": 0.5, "epochs": 5}
    alone = biasvar.run(
        study(basis="network", intercept="free", solver=solver, degree=2, lam=0, replicates=6)
    )
    assert ds.risk.sel(basis="network", intercept="free", solver_epochs=5).item() == alone.risk.item()
    assert cli("verify", "s.zarr", "--full", "--workers", 0).status == 0


def test_a_name_that_the_result_uses_gets_a_prefix():
    axes = {"order": [1, 2], "noise": [0.1]}
    ds = biasvar.run(on_axes({"estimator": lambda order, noise: KNeighborsRegressor(order), "axes": axes}))
    assert ds.noise.dims == ("model_order", "model_noise", "sample_size")


def test_candidates_are_labelled_by_model_and_values():
    ds = biasvar.run(joint(keep={"coefficients": True}))
    labels = ds.candidate.values.tolist()
    assert labels[:2] + labels[6:] == [
        "ridge(lam=0.1, degree=1)",
        "ridge(lam=0.1, degree=2)",
        "tree(max_depth=2, max_features=sqrt)",
        "tree(max_depth=2, max_features=1.0)",
        "tree(max_depth=None, max_features=sqrt)",
        "tree(max_depth=None, max_features=1.0)",
        "kernel(lam=0.1)",
        "line",
    ]
    assert ds.model.values.tolist() == ["ridge"] * 6 + ["tree"] * 4 + ["kernel", "line"]
    np.testing.assert_array_equal(ds.n_params.sel(sample_size=8), [2, 3, 4] * 2 + [np.nan] * 4 + [9, 2])
    assert ds.term_name.sel(candidate="line").values.tolist() == ["constant", "x", *[""] * 11]
    assert ds.coef_mean.where(ds.model == "tree").isnull().all()


@pytest.mark.parametrize("inputs", [GRID, {"kind": "uniform", "low": 0, "high": 1}])
def test_each_model_has_the_numbers_that_it_gives_alone(inputs):
    common = {"inputs": inputs, "vary": {"data.noise.sd": [0.1, 0.3]}, "sample_size": [8, 12]}
    biasvar.run(joint(keep={"coefficients": True}, **common), store="s.zarr")
    ds = biasvar.load("s.zarr")
    for name, model in MODELS.items():
        alone = biasvar.run(on_axes({"axes": {}} | model, keep={"coefficients": name != "tree"}, **common))
        part = analysis.model(ds, name)
        xr.testing.assert_equal(part, alone)
        assert part.digest == alone.digest


def test_all_models_see_the_same_draws():
    seen = {"a": set(), "b": set()}

    def spy(name):
        class Spy(KNeighborsRegressor):
            def fit(self, x, y):
                seen[name].add((x.tobytes(), y.tobytes()))
                return super().fit(x, y)

        return Spy

    ds = biasvar.run(joint({"a": spy("a"), "b": spy("b")()}))
    draws = (biasvar.replay(ds, replicate=k, sample_size=m) for k in range(6) for m in (8, 12))
    assert seen["a"] == seen["b"] == {(own.x.values.tobytes(), own.y.values.tobytes()) for own in draws}


def test_models_that_look_alike_keep_their_own_numbers():
    models = {"one": lambda: KNeighborsRegressor(1), "five": lambda: KNeighborsRegressor(5), "a": {}, "b": {}}
    ds = biasvar.run(joint(models), store="s.zarr")
    assert ds.train_error.sel(candidate="one").max() == 0 < ds.train_error.sel(candidate="five").min()
    np.testing.assert_array_equal(ds.risk.sel(candidate="a"), ds.risk.sel(candidate="b"))
    assert biasvar.verify("s.zarr", study=models, full=True).status == "identical"


@pytest.fixture
def computed(monkeypatch):
    """The names of the models whose replicates were summarised."""
    names, summarise = set(), Sweep.summarise

    def spy(self, replicates):
        names.add(self.subject.setup.name)
        return summarise(self, replicates)

    monkeypatch.setattr(Sweep, "summarise", spy)
    return names


def test_adding_a_model_or_a_value_computes_only_that(computed):
    first = {name: MODELS[name] for name in ("tree", "line")}
    biasvar.run(joint(first), store="s.zarr")
    before, _ = checkpoints("s.zarr"), computed.clear()
    ds = biasvar.run(joint(), store="s.zarr")
    assert (computed, before <= checkpoints("s.zarr")) == ({"ridge", "kernel"}, True)
    assert ds.digest == biasvar.run(joint()).digest
    wider = joint(MODELS | {"kernel": MODELS["kernel"] | {"axes": {"lam": [0.1, 1]}}}, replicates=6)
    computed.clear()
    assert biasvar.run(wider, store="s.zarr").sizes["candidate"] == 13
    assert computed == {"kernel"}
    longer = joint(wider["models"], replicates=50)
    assert biasvar.run(longer, store="s.zarr").digest == biasvar.run(longer).digest


def test_a_lone_model_can_be_joined_by_others(computed):
    biasvar.run(on_axes(MODELS["tree"], sample_size=[8, 12]), store="s.zarr")
    computed.clear()
    assert biasvar.run(joint(), store="s.zarr").digest == biasvar.load("s.zarr").digest
    assert computed == {"ridge", "kernel", "line"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tree": None}, "the model tree, which this study lacks"),
        (
            {"ridge": {"axes": {"lam": [0.1], "degree": [1, 2, 3]}}},
            r"models.ridge.axes.lam = \[0.1, 1.0\], not \[0.1\]",
        ),
        (
            {"kernel": {"basis": {"kind": "kernel", "width": 0.3}, "axes": {"lam": 0.1}}},
            "models.kernel.basis.width = 0.2",
        ),
        (
            {"tree": MODELS["tree"] | {"axes": {"max_depth": [2, "None"], "max_features": ["sqrt", 1]}}},
            r"lacks \[1.0\]",
        ),
    ],
)
def test_a_change_that_would_lose_a_models_results_is_refused(change, message):
    biasvar.run(joint(), store="s.zarr")
    with pytest.raises(biasvar.InputError, match=message):
        biasvar.run(
            joint({name: own for name, own in (MODELS | change).items() if own is not None}), store="s.zarr"
        )


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (
            joint(MODELS | {"knn": {"estimator": "KNeighborsRegressor", "axes": {"n_neighbors": [1, 9]}}}),
            "models.knn.estimator refuses n_neighbors=9 on 8",
        ),
        (
            joint({"t": {"estimator": "DecisionTreeRegressor", "axes": {"max_features": ["sqrt", "half"]}}}),
            "models.t.estimator refuses max_features='half'",
        ),
        (
            joint({"t": {"estimator": "DecisionTreeRegressor", "axes": {"depth": [1]}}}),
            "models.t.axes.depth names 'depth'",
        ),
        (joint({"t": {"estimator": "Ridge", "axes": {"random_state": [1]}}}), "is set for each replicate"),
        (
            joint({"p": {"axes": {"penalty": ["ridge", "laso"]}}}),
            "models.p.axes.penalty has no kind 'laso'. Did you mean lasso",
        ),
        (joint({"p": {"axes": {"degree": [-1]}}}), "models.p.axes.degree must be at least 0"),
        (joint({"p": {"axes": {"degree": [1.5]}}}), "models.p.axes.degree takes whole numbers"),
        (joint({"p": {"axes": {"lamda": [1]}}}), "models.p.axes.lamda is not a setting"),
        (joint({"p": {"axes": {"lam": []}}}), "models.p.axes.lam is empty"),
        (joint({"p": {"basis": "relu"}}), "models.p.axes.degree is missing"),
        (joint({"p": {"basis": "linear", "axes": {"degree": 2}}}), "models.p.axes.degree reaches 2"),
        (joint(vary={"model.solver.step": [1, 2]}), "vary.model.solver.step cannot vary"),
        (joint() | {"model": {"basis": "legendre"}}, "models stands beside"),
        (study() | {"models": MODELS}, "grid.degree cannot stand beside"),
        (study(model={"axes": {"lam": [1]}}), "grid.degree cannot stand beside model.axes"),
        (joint({"t": MODELS["tree"]}, keep={"coefficients": True}), "keep.coefficients cannot be used"),
    ],
)
def test_a_fault_exits_2_before_the_sweep_and_names_model_and_value(cli, document, message):
    result = cli("run", write(document), "-o", "s.zarr")
    assert (result.status, message in result.err, Path("s.zarr").exists()) == (2, True, False), result.err


class Fragile(KNeighborsRegressor):
    def fit(self, x, y):
        if len(y) > 10 and self.n_neighbors == 2:
            raise ArithmeticError("too many")
        return super().fit(x, y)


@pytest.mark.parametrize("remedy", [{}, {"fragile": Fragile(3)}])
def test_a_model_that_fails_later_is_named_and_the_others_work_is_kept(computed, remedy):
    fragile = {"fragile": {"estimator": Fragile(), "axes": {"n_neighbors": [1, 2]}}}
    with pytest.raises(
        biasvar.StoppedError, match=r"model fragile failed at n_neighbors=2, sample size 12.*too many"
    ):
        biasvar.run(joint(MODELS | fragile), store="s.zarr")
    computed.clear()
    ds = biasvar.run(joint(MODELS | remedy), store="s.zarr")
    assert computed == set(remedy)
    assert ds.digest == biasvar.run(joint(MODELS | remedy)).digest


def test_commands_and_analyses_work_along_candidate(cli):
    models = MODELS | {"=cmd|x": {"axes": {"degree": 0}}}
    assert "26 cells × 6 replicates" in cli("run", write(joint(models)), "--dry-run").out
    shown = cli("run", write(joint(models)), "-o", "s.zarr", "--workers", 0).out
    ds = biasvar.load("s.zarr")
    best = analysis.best(ds)
    assert best.candidate.values.tolist() == ds.expected_error.idxmin("candidate").values.tolist()
    assert best.candidate_1se.values.tolist() == best.candidate.values.tolist()
    assert all(label in shown for label in best.candidate.values)
    assert "max_depth" in cli("show", "s.zarr", "--all").out.split("Decomposition of tree")[1]
    rows = list(csv.DictReader(io.StringIO(cli("show", "s.zarr", "--csv").out)))
    assert [float(row["risk"]) for row in rows] == ds.risk.values.ravel().tolist()
    assert (rows[-1]["candidate"], rows[-1]["model"]) == ("'=cmd|x(degree=0)", "'=cmd|x")
    gap = analysis.difference(ds, {"candidate": "line"}, {"candidate": "kernel(lam=0.1)"})
    np.testing.assert_allclose(
        gap.difference, ds.risk.sel(candidate="line") - ds.risk.sel(candidate="kernel(lam=0.1)")
    )
    tree = analysis.model(ds, "tree")
    gap = analysis.difference(tree, {"max_depth": None}, {"max_depth": 2})
    np.testing.assert_allclose(gap.difference, tree.risk.diff("max_depth").squeeze("max_depth"))
    assert cli("run", write(joint(models, seed=2)), "-o", "other.zarr", "--workers", 0).status == 0
    assert "(" in json.loads(cli("compare", "s.zarr", "other.zarr", "--json").out)["largest_gap_at"]
    Path("again.toml").write_text(to_toml(json.loads(ds.study)), encoding="utf-8")
    assert biasvar.run("again.toml").digest == ds.digest
    assert tomllib.loads(Path("again.toml").read_text())["models"]["tree"]["axes"]["max_depth"] == [2, "None"]


def test_the_stopping_rule_waits_for_every_candidate():
    models = {"steady": {"axes": {"degree": 0}}, "restless": {"axes": {"degree": 3, "lam": 1e-3}}}
    rule = {"replicates": {"rel_sem": 0.02, "max": 10**5}, "sample_size": 30}
    ds = biasvar.run(joint(models, **rule))
    assert (ds.risk_sem <= 0.02 * ds.risk).all()
    assert ds.n_replicates.min() > biasvar.run(joint({"steady": models["steady"]}, **rule)).n_replicates.max()


def test_workers_give_the_same_digest():
    document = joint(MODELS | {"knn": lambda: KNeighborsRegressor(2)})
    assert biasvar.run(document, workers=2).digest == biasvar.run(document).digest
    with pytest.raises(biasvar.InputError, match="workers must be a whole number"):
        biasvar.run(document, workers=-1)
