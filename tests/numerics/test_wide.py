"""Ridge with many points and more columns, against least squares on the stacked system."""

import numpy as np
import pytest
from scipy.linalg import lapack

import biasvar
import oracle
from biasvar.linalg.ridge import dual
from biasvar.models.linear_fits import _at_each_size
from support import linear_study

POINTS = dual.LARGE_POINTS


@pytest.mark.parametrize(
    ("lams", "intercept", "weights"),
    [
        ([0, 1e-9, 1e-4, 1e-2, 1, 1e4], "none", None),
        ([0, 1e-3, 1], "free", "1 + x1**2"),
        ([0.5, 0.51, 30], "penalized", None),
        ([0], "none", None),
    ],
)
def test_sweeps_across_the_threshold_match_plain_fits(lams, intercept, weights):
    document = linear_study(
        10,
        basis={"kind": "relu", "redraw": False},
        degree=[50, 90, POINTS + 1, POINTS + 4, 150, 400],
        lam=lams,
        intercept=intercept,
        sample_size=POINTS,
        replicates=3,
        test={"size": 500},
        keep={"coefficients": True},
        **({"weights": weights} if weights else {}),
    )
    oracle.assert_matches(biasvar.run(document), oracle.sweep(document), 1e-9)


@pytest.mark.parametrize("scale", [1e-40, 1, 1e40])
@pytest.mark.parametrize("condition", [3, 300, 1e5])
def test_coefficients_keep_the_digits_that_the_design_allows(condition, scale):
    """In the second replicate the labels lie along the strong directions, which hides the weak ones."""
    rng, terms = np.random.default_rng(0), 3 * POINTS
    left, right = (np.linalg.qr(rng.normal(size=(rows, POINTS)))[0] for rows in (POINTS, terms))
    values = scale * np.geomspace(1, 1 / condition, POINTS)
    rotated = rng.normal(size=(3, POINTS)) * [np.ones(POINTS), (values / scale) ** 4, np.zeros(POINTS)]
    lams = values[-1] ** 2 * np.array([0, 1e-12, 1e-3, 0.03, 2, 1e3])
    design = np.tile(left * values @ right.T, (3, 1, 1))
    fit = dual.solve(design, (rotated @ left.T)[:, :, None], (2 * POINTS, terms), lams)
    shrunk = rotated / (values**2 + lams[:, None, None])
    exact = shrunk * values @ right.T
    assert fit.trusted[1].all()
    errors = np.linalg.norm(fit.coef[1].mT - exact, axis=2)
    assert (errors <= 1e-10 * np.linalg.norm(exact, axis=2)).all()
    np.testing.assert_allclose(fit.rss[1], ((lams[:, None, None] * shrunk) ** 2).sum(axis=2), rtol=1e-7)


def test_nearby_lams_share_one_factorisation(monkeypatch):
    calls, factorise = [], lapack.dpotrf
    monkeypatch.setattr(lapack, "dpotrf", lambda *a, **k: calls.append(1) or factorise(*a, **k))
    data = np.random.default_rng(0).normal(size=(1, POINTS, 1001))
    dual.solve(data[:, :, 1:], data[:, :, :1], (500, 1000), np.array([0, 1e-4, 1e-2]))
    assert len(calls) == 2


def test_several_columns_of_labels_share_their_factors(monkeypatch):
    calls, factorise = [], lapack.dpotrf
    monkeypatch.setattr(lapack, "dpotrf", lambda *a, **k: calls.append(1) or factorise(*a, **k))
    rng, lams = np.random.default_rng(0), np.array([0, 0.5])
    design, labels = rng.normal(size=(POINTS, 300)), rng.normal(size=(POINTS, 3)) * [1e-9, 1, 1e9]
    fit = dual.solve(design[None], labels[None], (POINTS + 1, 300), lams)
    assert (len(calls), fit.trusted.all()) == (4, True)
    for coef in fit.coef:
        left, values, right = np.linalg.svd(design[:, : coef.shape[1]], full_matrices=False)
        exact = right.T @ ((values / (values**2 + lams[:, None]))[:, :, None] * (left.T @ labels))
        assert (np.linalg.norm(coef - exact, axis=1) < 1e-10 * np.linalg.norm(exact, axis=1)).all()


@pytest.mark.parametrize("fits", [1, 16, 17])
def test_predictions_by_bands_of_features_are_those_of_each_size(fits):
    rng, sizes = np.random.default_rng(0), (0, 3, 3, 70, 400)
    rows, columns = [rng.normal(size=(fits, size)) for size in sizes], rng.normal(size=(9, 400))
    found = np.full((len(sizes), fits, 9), np.nan)
    _at_each_size(rows, columns, found)
    np.testing.assert_allclose(found, [own @ columns[:, : own.shape[1]].T for own in rows], atol=1e-12)


def test_a_repeated_row_is_left_to_the_svd():
    data = np.random.default_rng(0).normal(size=(2, POINTS, 301))
    data[1, 5] = data[1, 9]
    with np.errstate(all="ignore"):
        fit = dual.solve(data[:, :, 1:], data[:, :, :1], (200, 300), np.array([0.1, 1]))
    assert fit.trusted.tolist() == [[True, False]] * 2
