"""The compiled kernel against the NumPy core, plain least squares, mpmath and NIST."""

import json
import os
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from test_exactness import draw_study
from test_fit import NIST

import biasvar
import exact
from biasvar.data.samples import Interval, Sample
from biasvar.engine.fused import Fused
from biasvar.engine.tree import Tree
from biasvar.engine.workload import Workload
from biasvar.jobs import agreement
from biasvar.linalg import polynomial, ridge
from biasvar.linalg.kernel import factors, solver, totals
from biasvar.linalg.problem import Problem
from biasvar.linalg.ridge.gram import in_lapack
from biasvar.study.study import plan_of
from oracle import source_of
from support import GRID, UNIFORM, WORKFLOWS, linear_study, study

pytestmark = [
    pytest.mark.usefixtures("short_leaves"),
    pytest.mark.filterwarnings("ignore::biasvar.BiasvarWarning"),
]

CASES = int(os.environ.get("BIASVAR_KERNEL_CASES", "30"))
LEAF, REPLICATES = 16, 75
KEEP = {"replicates": 5}


@pytest.fixture
def short_leaves(kernel_at_once, monkeypatch):
    """So that a few replicates pass through kept leaves, growing fused leaves and a partial one."""
    monkeypatch.setattr(Workload, "leaf", LEAF)


@pytest.fixture
def work(monkeypatch):
    """Counts the replicates that the kernel fits singly, and those that it sums up."""
    counts, fit, summary = Counter(), solver._fit, Fused.summary

    def counted_fit(problem, *rest):
        counts["singly"] += len(problem.sample.y)
        return fit(problem, *rest)

    def counted_summary(self):
        found = summary(self)
        counts["fused"] += found["risk"].count if found else 0
        return found

    monkeypatch.setattr(solver, "_fit", counted_fit)
    monkeypatch.setattr(Fused, "summary", counted_summary)
    return counts


def sine(**changes):
    return study(
        **{"replicates": REPLICATES, "keep": KEEP, "sample_size": 30, "degree": [0, 1, 4, 7]} | changes
    )


def on_table(**data):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.random(300), "b": rng.random(300), "g": rng.integers(60, size=300)})
    frame = frame.assign(c=rng.choice(list("pqr"), 300), y=np.sin(3 * frame.a) + rng.normal(size=300))
    frame.to_csv("t.csv", index=False)
    test, data = data.pop("test", {}), {"file": "t.csv", "y": "y", "x": ["a", "b", "c"]} | data
    grid = {"degree": [0, 1, 3], "lam": [0, 0.1], "sample_size": 20, "replicates": REPLICATES + 1}
    return {"data": data, "grid": grid, "keep": KEEP, "test": test}


def assert_backends_agree(document):
    ours, theirs = biasvar.run(document), biasvar.run(document, backend="numpy")
    assert set(ours) == set(theirs)
    assert agreement.compare(theirs, ours).differences == []
    for name in ("n_failed", "n_rank_deficient", "n_replicates"):
        np.testing.assert_array_equal(ours[name], theirs[name])
    return ours


THREE_INPUTS = {"inputs": UNIFORM | {"dimension": 3}, "target": "sin(3*x1) + x2*x3", "sample_size": 60}
FUSED = {
    "powers": {},
    "one fit": {"degree": 0, "lam": 0},
    "one λ": {"lam": 0.01},
    "200 λ": {"lam": {"from": 1e-10, "to": 10, "count": 200, "scale": "log"}, "degree": [2, 5]},
    "λ in three bases": {"degree": [3, 20], "lam": [0, 1e-12, 1e-6, 10], "sample_size": 200},
    "many points": {"sample_size": 5001},
    "fewer points than terms": {"sample_size": 4, "lam": [1e-3, 1]},
    "fixed inputs": {"inputs": GRID},
    "fixed inputs with weights": {"inputs": GRID, "weights": "1 + x"},
    "weights": {"weights": "exp(3*x)"},
    "weights of zero": {"weights": "x > 0.1", "degree": [1, 3]},
    "free intercept": {"intercept": "free", "lam": [0, 1, 1e12]},
    "no intercept": {"intercept": "none"},
    "mean scale": {"lam_scale": "mean"},
    "coefficients": {"keep": KEEP | {"coefficients": True}},
    "coefficients without a constant": {"keep": KEEP | {"coefficients": True}, "intercept": "none"},
    "three inputs": THREE_INPUTS | {"degree": [0, 2, 3]},
    "interactions": THREE_INPUTS | {"degree": [1, 3], "basis": {"kind": "polynomial", "interactions": True}},
    "linear": THREE_INPUTS | {"degree": [1, 3], "basis": "linear"},
    "legendre, 48 terms": {"basis": "legendre", "degree": [5, 47], "sample_size": 600},
    "chebyshev": {"basis": "chebyshev"},
    "sine": {"basis": {"kind": "sine", "frequency": 3}},
    "bumps": {"basis": {"kind": "gaussian", "width": 0.2}, "keep": KEEP | {"coefficients": True}},
    "bumps on many points": {"basis": {"kind": "tanh", "width": 0.2}, "sample_size": 5001},
    "formulas": {"basis": {"kind": "custom", "features": ["x", "exp(x)"]}, "degree": [1, 2]},
    "cosines": THREE_INPUTS | {"basis": {"kind": "cosine", "redraw": False}},
    "labels far from zero": {"target": "1e4 + sin(6*x)"},
}
SINGLY = {
    "a small test set": {"test": {"size": 9}},
    "features drawn anew": THREE_INPUTS | {"basis": {"kind": "cosine", "redraw": True}},
    "a term for each point": {"basis": {"kind": "kernel", "width": 0.05}, "degree": 0, "intercept": "none"},
    "narrow and wide sizes": {"degree": [3, 9, 40], "sample_size": 12, "lam": [0.01, 1]},
    "sources of variance": {"keep": KEEP | {"variance_sources": True}},
    "degrees of freedom": {"keep": KEEP | {"degrees_of_freedom": True}},
    "classes": {"target": "0.2 + 0.6*x", "noise": "bernoulli", "loss": "brier"},
    "standardized inputs": {"model": {"standardize": True}},
}


QUICK = {"powers", "λ in three bases", "fixed inputs", "weights", "coefficients", "interactions", "bumps"}


@pytest.mark.parametrize(
    "shape", [pytest.param(own, marks=[pytest.mark.slow] * (own not in QUICK)) for own in FUSED]
)
def test_the_fused_kernel_gives_every_variable_as_numpy_does(shape, work):
    assert_backends_agree(sine(**FUSED[shape]))
    assert work["fused"] >= 0.9 * (REPLICATES - LEAF)


@pytest.mark.slow
@pytest.mark.parametrize("shape", SINGLY)
def test_sweeps_that_need_each_fit_agree_too(shape, work):
    assert_backends_agree(sine(**SINGLY[shape]))
    assert work["singly"] >= REPLICATES


@pytest.mark.slow
@pytest.mark.parametrize(
    "data", [{}, {"resample": "bootstrap"}, {"resample": "disjoint"}, {"test": {"folds": 3}}], ids=str
)
def test_tables_agree(data, work):
    assert_backends_agree(on_table(**data))
    assert work.total() >= REPLICATES


def factored(cholesky, matrix, shift=0):
    factor = cholesky(np.asfortranarray(np.tril(matrix)), shift)
    factor.lower[:] = np.nan  # Whatever the memory held must not matter.
    factor.renew()
    return factor


@pytest.mark.parametrize("cholesky", [solver.cholesky, in_lapack], ids=["kernel", "lapack"])
@pytest.mark.parametrize("size", [128, 129, 130, 131, 143, 200, 399, 400])
def test_the_cholesky_factor_gives_back_its_matrix(size, cholesky):
    rows = np.random.default_rng(size).normal(size=(size, size + 3)) * np.geomspace(1e-8, 1e8, size)[:, None]
    gram, lengths = rows @ rows.T, np.linalg.norm(rows, axis=1)
    factor, shifted = factored(cholesky, gram, 1e-17), gram + 1e-17 * np.eye(size)
    lower = np.tril(factor.lower)
    assert np.abs((lower @ lower.T - shifted) / np.outer(lengths, lengths)).max() < 1e-14
    first, second = factor.solve(rows[:, 0]), factor.solve(rows[:, 1])
    for y, solved in ((rows[:, 0], first), (rows[:, 1], second)):
        assert (np.abs(shifted @ solved - y) / (np.abs(shifted) @ np.abs(solved))).max() < 1e-14
    for place in (0, size // 2, size - 1):
        for pivot in (-1, 0, np.nan):
            broken = gram.copy()
            broken[place] = broken[:, place] = 0
            broken[place, place] = pivot
            assert not factored(cholesky, broken).lower[-1, -1] > 0


@pytest.mark.parametrize("cholesky", [solver.cholesky, in_lapack], ids=["kernel", "lapack"])
def test_a_factor_that_failed_recovers_when_its_matrix_grows(cholesky):
    matrix = np.zeros((130, 130), order="F")
    factor = cholesky(matrix, 0)
    factor.renew()
    assert not factor.lower[-1, -1] > 0
    matrix += 4 * np.eye(130)
    factor.renew()
    np.testing.assert_array_equal(factor.solve(np.arange(130.0)), np.arange(130) / 4)


@pytest.mark.parametrize("replicates_at_once", [1, 2.5])
@pytest.mark.parametrize("basis", [{"kind": "relu", "redraw": False}, "cosine", "polynomial"], ids=str)
def test_wide_designs_give_the_same_fits_in_pieces(basis, replicates_at_once, monkeypatch):
    degrees, terms = ([1, 3, 5], 16) if basis == "polynomial" else ([4, 30, 55], 56)
    document = linear_study(3, basis=basis, degree=degrees, lam=[0, 0.1], sample_size=12, replicates=7)
    whole, pieces, at_once = biasvar.run(document, backend="numpy"), [], ridge._at_once
    monkeypatch.setattr(ridge, "WIDE_VALUES", replicates_at_once * 12 * terms)
    monkeypatch.setattr(ridge, "_at_once", lambda own: pieces.append(len(own.sample.y)) or at_once(own))
    cut = biasvar.run(document, backend="numpy")
    assert sum(pieces) >= 7
    assert max(pieces) <= 3
    for name in ("replicate_risk", "replicate_train_error", "bias2", "variance"):
        np.testing.assert_allclose(cut[name], whole[name], rtol=1e-9, atol=1e-18)


@pytest.mark.parametrize(("dimension", "basis"), [(10, "relu"), (1, "cosine")], ids=["regular", "singular"])
def test_wide_sweeps_agree(dimension, basis, monkeypatch):
    calls, cholesky = [], solver.cholesky
    monkeypatch.setattr(solver, "cholesky", lambda *own: calls.append(1) or cholesky(*own))
    grid = {"degree": [100, 131, 400], "lam": [0, 1e-3, 1], "sample_size": 130, "replicates": 4}
    assert_backends_agree(linear_study(dimension, basis={"kind": basis, "redraw": False}, **grid))
    assert len(calls) >= 8


def test_leaves_grow_where_they_do_in_released_stores(monkeypatch):
    monkeypatch.undo()
    workload = plan_of(WORKFLOWS / "benchmarks/narrow.toml").on_backend("auto").units[0].workload
    assert workload.tree == Tree(512, None, (4096, 8192))


def test_samples_of_unequal_size_agree():
    assert_backends_agree(on_table(groups="g"))


def test_sums_carry_over_between_batches_and_cache_loads(monkeypatch, work):
    monkeypatch.setattr(totals, "CACHED_BYTES", 0)
    monkeypatch.setattr(factors, "FEATURE_BLOCK", 100)
    assert_backends_agree(sine(replicates=5000, basis={"kind": "sine", "frequency": 3}))
    assert work["fused"] == 5000 - LEAF


def test_only_the_suspect_replicates_are_fitted_again(work):
    document = sine(degree=[3, 15], lam=[0, 1e-3], sample_size=20, replicates=512)
    experiment = plan_of(document).on_backend("numpy").experiments[0]
    with np.errstate(all="ignore"):
        fits = experiment.folds[0].learner().fit(experiment.source.sample(20, range(LEAF, 512)))
    suspects = fits.suspect.any(axis=(0, 1)).sum()
    assert 20 < suspects < 250
    assert_backends_agree(document)
    # In each of the five fused leaves, a lone suspect would take a neighbour along.
    assert suspects <= 512 - LEAF - work["fused"] <= suspects + 5


def test_replicates_that_the_kernel_kept_pass_the_spot_check_on_both_backends():
    biasvar.run(sine(keep={"replicates": 50}), store="s.zarr")
    assert biasvar.verify("s.zarr").status == "identical"
    assert biasvar.verify("s.zarr", backend="numpy").status == "equal to rounding"


def test_dependent_columns_are_counted_and_fitted_as_in_numpy():
    twice = {"kind": "custom", "features": ["x", "x > 0.95", "2*x"]}
    ds = assert_backends_agree(sine(basis=twice, degree=[1, 2]))
    assert 0 < ds.n_rank_deficient.sel(degree=2, lam=0).item() < REPLICATES
    ds = assert_backends_agree(sine(basis=twice, degree=3))
    assert (ds.n_rank_deficient == REPLICATES).all()


def test_fits_that_overflow_are_counted_as_in_numpy():
    far = {"size": 200, "inputs": UNIFORM | {"high": 1e23}}
    ds = assert_backends_agree(sine(test=far, degree=[1, 7]))
    assert ds.n_failed.sel(degree=7).all()
    assert not ds.n_failed.sel(degree=1).any()


def test_the_fused_moments_are_those_of_plain_least_squares(work):
    document = linear_study(6, degree=6, lam=0.5, sample_size=15, replicates=REPLICATES, keep=KEEP)
    ds, source = biasvar.run(document).squeeze(), source_of(document)
    sample, test = source.sample(15, range(REPLICATES)), source.holdout
    coef = np.linalg.solve(sample.x.mT @ sample.x + 0.5 * np.eye(6), sample.x.mT @ sample.y[..., None])[
        ..., 0
    ]
    predictions = coef @ test.x.T
    risks = ((predictions - test.truth) ** 2).mean(axis=1)
    wanted = {
        "variance": predictions.var(axis=0, ddof=1).mean(),
        "risk": risks.mean(),
        "risk_sem": risks.std(ddof=1) / REPLICATES**0.5,
        "test_error": ((predictions - test.labels) ** 2).mean(),
        "train_error": ((np.matvec(sample.x, coef) - sample.y) ** 2).mean(),
    }
    np.testing.assert_allclose([ds[name] for name in wanted], list(wanted.values()), rtol=1e-12)
    assert work["fused"] == REPLICATES - LEAF


@pytest.mark.slow
@pytest.mark.parametrize(("size", "degree"), [(60, 15), (100, 25), (8, 12)])
def test_fused_risks_keep_nine_digits_of_mpmath(size, degree, work):
    lams = [1e-10, 1e-6, 1, 1e8] if size < degree else [0, 1e-18, 1e-12, 1e-6, 1, 1e8]
    document = sine(sample_size=size, degree=degree, lam=lams, test={"size": 104})
    experiment, replicates = plan_of(document).experiments[0], range(LEAF, LEAF + 2)
    found = experiment.sweep(size).summarise(replicates)["risk"].mean[0]
    complete, starts = biasvar.Study(document).to_dict(), dict.fromkeys(lams, np.zeros(degree + 1))
    risks = [list(exact.risks(complete, experiment.source, degree, k, starts).values()) for k in replicates]
    np.testing.assert_allclose(found, np.mean(np.array(risks, float), axis=0), rtol=1e-9)
    assert work["fused"] == 2


@pytest.mark.parametrize("name", NIST)
@pytest.mark.parametrize("solve", [ridge.solve, solver.solve], ids=["numpy", "kernel"])
def test_both_solvers_meet_the_nist_coefficients_in_any_order_of_rows(reference, solve, name):
    """`fit` refines its one fit to 13 digits. A sweep does not, and promises six."""
    certified = json.loads((reference / "nist" / "certified.json").read_text())[name]
    frame = pd.read_csv(reference / "nist" / f"{name}.csv", dtype=str).map(float)
    y, x, rng = frame.pop("y").values, frame.values, np.random.default_rng(0)
    orders = np.array([rng.permutation(len(y)) for _ in range(11)])
    terms = polynomial.list_terms(certified["degree"], (None,) * x.shape[1], False, certified["intercept"])
    family = polynomial.powers(terms, (len(terms),), Interval.around(x), full_rank=True)
    with np.errstate(all="ignore"):
        found = solve(Problem(family, Sample(np.arange(11), x[orders], y[orders]), np.zeros(1), False, True))
    wanted = np.array(certified["coefficients"], float)
    np.testing.assert_allclose(found.user[0][0].T, np.tile(wanted, (11, 1)), rtol=1e-6)


@pytest.mark.slow
def test_a_random_store_from_either_backend_verifies_under_the_other(work):
    failures = []
    for case in range(CASES):
        document = draw_study(case)
        document["model"]["penalty"], document["grid"]["replicates"] = "ridge", 41
        document |= {"test": {"size": 200}, "keep": KEEP | {"coefficients": case % 3 == 0}}
        writer, checker = ("auto", "numpy") if case % 2 else ("numpy", "auto")
        biasvar.run(document, store=f"{case}.zarr", backend=writer)
        failures += [
            (case, own) for own in biasvar.verify(f"{case}.zarr", full=True, backend=checker).problems
        ]
    assert failures == []
    assert work["fused"] > 5 * CASES
