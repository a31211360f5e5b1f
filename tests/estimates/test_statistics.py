"""The estimators, their standard errors and the heavy-tail flag."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import biasvar
import oracle
from biasvar.stats.comoments import CoMoments, GroupMeans
from biasvar.stats.moments import Spread
from biasvar.stats.uncertainty import dominates
from biasvar.study.study import plan_of
from support import GRID, study, write

CLOUDS = {
    "full": lambda e, first=0: CoMoments.of(e, 0.0),
    "grouped": lambda e, first=0: GroupMeans.of(e, 0.0, first, 16),
}
HALF_WIDTH = {"kind": "uniform", "half_width": 0.8}


@pytest.mark.parametrize("kind", CLOUDS)
def test_three_predictions_give_the_unbiased_values(kind):
    errors = (np.array([[1, 2], [3, 2], [2, 5]]) - [0, 1]).T[None] / 2**0.5
    found = CLOUDS[kind](errors).decompose()
    np.testing.assert_allclose([found.bias2, found.variance], [[10 / 3], [2]], rtol=1e-14)


@pytest.mark.parametrize("kind", CLOUDS)
@given(
    seed=st.integers(0, 999),
    count=st.integers(3, 90),
    cut=st.floats(0, 1),
    offset=st.sampled_from([0, 1, 1e6]),
)
def test_merging_parts_gives_the_whole(kind, seed, count, cut, offset):
    errors, split = (
        np.random.default_rng(seed).standard_t(5, (2, 3, count)) + offset,
        1 + int(cut * (count - 2)),
    )
    merged = CLOUDS[kind](errors[..., :split]).merge(CLOUDS[kind](errors[..., split:], split))
    np.testing.assert_allclose(merged.decompose(), CLOUDS[kind](errors).decompose(), rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(
        merged.decompose().variance, errors.var(axis=-1, ddof=1).sum(axis=1), rtol=1e-8
    )
    spread = Spread.of(errors[..., :split]).merge(Spread.of(errors[..., split:]))
    np.testing.assert_allclose(spread.variance, errors.var(axis=-1, ddof=1), rtol=1e-8)


@pytest.fixture(scope="module")
def fixed():
    document = study(
        inputs=GRID,
        noise=HALF_WIDTH,
        degree=list(range(10)),
        lam=[0, 1e-6, 1e-3, 1],
        sample_size=10,
        replicates=5000,
    )
    return document, biasvar.run(document).isel(sample_size=0)


def smoother_form(document, lams, degrees):
    """Bias² and variance from the hat vectors, written out."""
    source, x = oracle.source_of(document), np.linspace(0, 1, 10)
    found = np.empty((2, len(degrees), len(lams)))
    for (i, n), (j, lam) in ((a, b) for a in enumerate(degrees) for b in enumerate(lams)):
        solutions = np.linalg.pinv(np.vstack([np.vander(x, n + 1), lam**0.5 * np.eye(n + 1)]))[:, :10]
        hat = np.vander(source.holdout.x[:, 0], n + 1) @ solutions
        found[:, i, j] = (
            np.mean((hat @ np.sin(2 * np.pi * x) - source.holdout.truth) ** 2),
            (hat**2).sum(1).mean() * 0.8**2 / 3,
        )
    return found


def test_fixed_inputs_match_the_closed_form_within_four_sems(fixed):
    document, ds = fixed
    bias2, variance = smoother_form(document, ds.lam.values, ds.degree.values)
    assert (abs(ds.bias2 - bias2) <= 4 * ds.bias2_sem).all()
    assert (abs(ds.variance - variance) <= 4 * ds.variance_sem).all()
    np.testing.assert_allclose(
        [ds.theory_bias2, ds.theory_variance], [bias2, variance], rtol=1e-6, atol=1e-12
    )


def test_risk_is_bias2_plus_variance(fixed):
    ds = fixed[1]
    np.testing.assert_allclose(ds.bias2 + ds.variance, ds.risk, rtol=1e-10)
    np.testing.assert_allclose(ds.expected_error - ds.risk, 0.8**2 / 3, rtol=1e-10)


def test_the_cubic_on_ten_points_has_the_known_integrals():
    test = {"size": 10**6, "inputs": GRID}
    ds = biasvar.theory(study(inputs=GRID, noise=HALF_WIDTH, degree=3, lam=0, sample_size=10, test=test))
    np.testing.assert_allclose(
        [ds.theory_bias2.item(), ds.theory_variance.item()], [0.006614, 0.070447], atol=1e-6
    )


def summaries_over_seeds(document, seeds):
    """What `run` would report, without building a Dataset for each seed."""
    for seed in seeds:
        plan = plan_of(document | {"seed": seed})
        experiment, size = plan.experiments[0], plan.settings.grid.sample_size[0]
        summary = experiment.sweep(size).summarise(range(plan.settings.grid.replicates))
        yield experiment.recorders(size).finalize(summary)


@pytest.mark.parametrize(("test_size", "summary"), [(200, "co-moments"), (30, "groups")])
def test_intervals_cover_over_200_seeds(test_size, summary):
    # A test grid is the same for every seed, and so are the true values.
    common = {
        "inputs": GRID,
        "noise": HALF_WIDTH,
        "sample_size": 10,
        "test": {"size": test_size, "inputs": GRID},
    }
    document = study(degree=[1, 3, 9], lam=[1e-3, 0.1, 1], replicates=200, **common)
    assert (plan_of(document).units[0].workload.subject.replicate_groups is None) == (summary == "co-moments")
    truth = dict(zip(("bias2", "variance"), smoother_form(document, [1e-3, 0.1, 1], [1, 3, 9]), strict=True))
    truth["risk"] = truth["bias2"] + truth["variance"]
    runs = list(summaries_over_seeds(document, range(200)))
    for name, value in truth.items():
        coverage = np.mean([abs(run[name] - value) <= 1.96 * run[f"{name}_sem"] for run in runs], axis=0)
        assert 0.90 <= coverage.mean() <= 0.98, name
        # One cell's share of 200 has a sampling sd of 1.5 points, so it gets three of those about 94.5%.
        assert (abs(coverage - 0.945) <= 0.046).all(), (name, coverage)


@pytest.mark.slow
def test_two_replicates_are_unbiased():
    document = study(
        inputs=GRID,
        noise=HALF_WIDTH,
        sample_size=10,
        test={"size": 50, "inputs": GRID},
        degree=[1, 6],
        lam=0,
        replicates=2,
    )
    runs = list(summaries_over_seeds(document, range(500)))
    for name, value in zip(("bias2", "variance"), smoother_form(document, [0], [1, 6]), strict=True):
        values = np.array([run[name] for run in runs])
        assert (abs(values.mean(axis=0) - value) <= 4 * values.std(axis=0) / 500**0.5).all()
        assert all((run[f"{name}_sem"] > 0).all() for run in runs)


def test_ten_random_points_have_heavy_tails_and_show_explains_them(cli):
    result = cli(
        "run", write(study(degree=list(range(10)), lam=0, sample_size=10, replicates=1000)), "-o", "s.zarr"
    )
    ds = biasvar.load("s.zarr").squeeze()
    assert ds.heavy_tail.sel(degree=slice(5, 9)).all()
    assert not ds.heavy_tail.sel(degree=0)
    assert "A few wild fits dominate" in result.out
    median = float(ds.replicate_risk.sel(degree=7).median())
    assert f"degree 7: median risk {median:.3g}" in cli("show", "s.zarr", "--all").out


@pytest.mark.parametrize("count", [2, 3, 4, 6, 8, 15, 40, 75, 150, 350, 700, 1000, 3000])
def test_the_heaviest_light_tail_is_flagged_in_under_one_percent(count):
    risks = np.random.default_rng(count).standard_normal((3000, count)) ** 2
    spread = Spread.of(risks)
    assert dominates(risks.max(axis=1) - spread.mean, spread.scatter, count).mean() < 0.01


@pytest.mark.parametrize(
    "noise", [HALF_WIDTH, {"kind": "gaussian", "sd": 0.5}, {"kind": "gaussian", "sd": 0}]
)
def test_fixed_inputs_are_rarely_flagged(noise):
    flags = [
        run["heavy_tail"]
        for count in (2, 5, 20, 100, 1000)
        for run in summaries_over_seeds(
            study(inputs=GRID, noise=noise, degree=[0, 3, 9], sample_size=10, replicates=count), range(25)
        )
    ]
    assert np.mean(flags) < 0.01


@pytest.mark.parametrize(
    ("noise", "variance"),
    [
        ({"kind": "gaussian", "sd": "2*x"}, 4 / 3),
        ({"kind": "uniform", "half_width": 3}, 3),
        ({"kind": "student", "scale": 2, "df": 10}, 5),
    ],
)
def test_noise_has_the_stated_variance(noise, variance):
    ds = biasvar.run(
        study(
            target="0", noise=noise, degree=0, lam=1e12, sample_size=500, replicates=400, test={"size": 10**5}
        )
    )
    np.testing.assert_allclose(ds.noise, variance, rtol=0.01)
    assert abs(ds.train_error - variance) <= 4 * ds.train_error_sem
