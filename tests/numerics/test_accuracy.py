"""Digits of single replicates against 400-digit arithmetic."""

import mpmath
import numpy as np
import pytest

import biasvar
from oracle import source_of
from support import GRID, UNIFORM, study, write

pytestmark = pytest.mark.usefixtures("either_backend")

LAMS = [0, 1e-30, 1e-18, 1e-14, 1e-13, 1e-12, 1e-10, 1e-6, 1, 1e8]


def exact_risks(x, y, test, degrees, lams):
    """Normal equations in powers of x. λ = 1e-200 stands for the minimum norm."""
    with mpmath.workdps(400):
        x, y, terms = [mpmath.mpf(v) for v in x], [mpmath.mpf(v) for v in y], degrees[-1] + 1
        moments = [mpmath.fsum(v**k for v in x) for k in range(2 * terms)]
        right = [mpmath.fdot([v**k for v in x], y) for k in range(terms)]
        risks = np.empty((len(degrees), len(lams)))
        for j, lam in enumerate(lams):
            gram = mpmath.matrix([moments[a : a + terms] for a in range(terms)]) + (
                lam or 1e-200
            ) * mpmath.eye(terms)
            lower, z = mpmath.cholesky(gram, tol=mpmath.mpf(10) ** -390).tolist(), []
            for a in range(terms):
                z.append((right[a] - mpmath.fdot(lower[a][:a], z)) / lower[a][a])
            for i, degree in enumerate(degrees):
                w = [0] * (degree + 1)
                for a in reversed(range(degree + 1)):
                    w[a] = (z[a] - mpmath.fsum(lower[c][a] * w[c] for c in range(a + 1, degree + 1))) / lower[
                        a
                    ][a]
                errors = [
                    mpmath.polyval(w[::-1], t) - f for t, f in zip(test.x[:, 0], test.truth, strict=True)
                ]
                risks[i, j] = mpmath.fdot(errors, errors) / len(errors)
    return risks


def digits(document):
    ds, source = biasvar.run(document).isel(sample_size=0), source_of(document)
    samples = (source.sample(int(ds.sample_size), range(k, k + 1)) for k in ds.replicate.values)
    exact = [
        exact_risks(s.x[0, :, 0], s.y[0], source.holdout, ds.degree.values.tolist(), ds.lam.values.tolist())
        for s in samples
    ]
    return ds, -np.log10(abs(ds.replicate_risk / np.stack(exact, axis=-1) - 1) + 1e-17)


@pytest.mark.parametrize(
    ("inputs", "size", "degrees", "wanted"),
    [
        (GRID, 10, [3, 9, 10, 12, 17, 18, 20, 25], 9),
        (UNIFORM, 100, [5, 15, 20, 25], 9),
        (UNIFORM, 60, [10, 15], 9),
        (UNIFORM, 36, [9], 9),
        (GRID, 10, [35], 9),
        (UNIFORM, 100, [30], 7),
    ],
)
def test_risks_keep_the_promised_digits(inputs, size, degrees, wanted):
    ds, found = digits(
        study(inputs=inputs, sample_size=size, degree=degrees, lam=LAMS, replicates=3, test={"size": 120})
    )
    assert found.min() >= wanted
    assert not ds.n_rank_deficient.any()
    assert wanted < 9 or not ds.n_inaccurate.any()


@pytest.mark.parametrize(("size", "degrees"), [(20, [10, 19, 25]), (31, [30])])
def test_fits_with_fewer_than_six_digits_are_counted(size, degrees):
    ds, found = digits(
        study(sample_size=size, degree=degrees, lam=[0, 1e-24, 1e-3], replicates=12, test={"size": 120})
    )
    assert ((found < 6).sum("replicate") <= ds.n_inaccurate).all()
    assert (ds.n_inaccurate <= (found < 9.5).sum("replicate")).all()
    assert (found < 6).any()


@pytest.mark.parametrize("lam", [1e-14, 1e-12, 1e-10, 1e-8])
def test_penalties_that_suit_neither_basis_keep_eleven_digits(lam):
    _, found = digits(study(sample_size=100, degree=[25, 30], lam=lam, replicates=4, test={"size": 130}))
    assert found.min() >= 11


@pytest.mark.parametrize(("low", "high"), [(2000, 2020), (100, 110), (-50, 50), (0, 1e-3)])
def test_ridge_on_any_interval_is_accurate_or_counted(low, high):
    inputs, target = UNIFORM | {"low": low, "high": high}, f"sin(6 * (x - {low}) / ({high} - {low}))"
    common = {"inputs": inputs, "target": target, "lam": [0, 1e-9, 1], "replicates": 2, "test": {"size": 24}}
    ds, found = digits(study(sample_size=30, degree=[5, 9, 14], **common))
    assert (found.min() >= 9, ds.n_inaccurate.any()) == (True, False)
    ds, found = digits(study(sample_size=6, degree=[5, 7, 12], **common))
    assert ((found < 6).sum("replicate") <= ds.n_inaccurate).all()


def test_show_names_the_inaccurate_cells(cli):
    result = cli("run", write(study(sample_size=20, degree=[3, 25], lam=[0, 1])))
    assert "Rounding has left fewer than 6 correct digits" in result.out
    assert "degree 25; λ 0\n" in cli("show", "results/study.zarr", "--all").out


def test_inputs_far_from_zero_lose_nothing():
    near = biasvar.run(study(degree=[9], lam=0, sample_size=40))
    far = biasvar.run(
        study(
            degree=[9],
            lam=0,
            sample_size=40,
            target="sin(2*pi*(x - 1000))",
            inputs=UNIFORM | {"low": 1000, "high": 1001},
        )
    )
    np.testing.assert_allclose(far.replicate_risk, near.replicate_risk, rtol=1e-8)


@pytest.mark.parametrize("low", [0, -1])
def test_degrees_far_past_the_points_keep_their_digits(low):
    common = {"sample_size": 8, "lam": [0, 1e-6, 1], "replicates": 3, "test": {"size": 60}}
    _, found = digits(study(inputs=UNIFORM | {"low": low}, degree=[29, 40, 50], **common))
    assert found.min() >= 9
