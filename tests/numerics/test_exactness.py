"""Every direct fit has six digits of its risk, or is counted. The reference is mpmath.

BIASVAR_EXACT_CASES sets how many random studies are drawn, and BIASVAR_FIRST_CASE the first seed.
"""

import itertools
import os
import warnings
from collections import Counter
from typing import NamedTuple

import mpmath
import numpy as np
import pytest

import biasvar
import exact
from biasvar.settings.document import assign
from oracle import source_of
from support import GRID, UNIFORM, linear_study, study

CASES = int(os.environ.get("BIASVAR_EXACT_CASES", "100"))
FIRST_CASE = int(os.environ.get("BIASVAR_FIRST_CASE", "0"))
PENALTIES = ["ridge", "tikhonov", "lasso", "quartic", "squared_ridge"]
BASES = ["polynomial"] * 6 + ["linear"] * 2 + ["legendre", "chebyshev", "sine", "gaussian", "sigmoid", "tanh"]
BASES += ["kernel", "relu", "cosine", "custom"]

WELL_CONDITIONED = 1e6
"""A design of this condition number leaves ten digits to a stable method, whatever λ is."""


class Cell(NamedTuple):
    degree: int
    lam: float
    verdict: str
    error: float
    well_conditioned: bool


def relative_errors(complete, source, row, lams, **options):
    """At one degree, the worst error of a replicate's risk for each of some λ."""
    errors, first = dict.fromkeys(lams, 0.0), int(complete["model"]["intercept"] == "none")
    for k in row.replicate.values.tolist():
        coef = dict(zip(row.lam.values, row.replicate_coef.values[:, first:, k], strict=True))
        found = dict(zip(row.lam.values, row.replicate_risk.values[:, k], strict=True))
        # A perfect fit has no digits to keep, so the labels set a floor, as docs/methods.md says.
        floor = 1e-8 * np.mean(source.sample(int(row.sample_size), range(k, k + 1)).y ** 2) + 1e-300
        starts = {lam: coef[lam] for lam in lams}
        for lam, risk in exact.risks(complete, source, int(row.degree), k, starts, **options).items():
            errors[lam] = float(np.maximum(errors[lam], abs(found[lam] - risk) / (risk + floor)))
    return errors


def judge(document):
    """Each cell of a study as right, flagged or wrong, or as right for a rank that rounding lowers."""
    document = document | {"keep": {"coefficients": True}}
    complete, source = biasvar.Study(document).to_dict(), source_of(document)
    ds = biasvar.run(document).isel(sample_size=0)
    for degree in ds.degree.values.tolist():
        row = ds.sel(degree=degree)
        unflagged = row.lam.values[row.n_inaccurate.values + row.n_failed.values == 0].tolist()
        errors = relative_errors(complete, source, row, unflagged)
        verdicts = {lam: "right" if error <= 1e-6 else "wrong" for lam, error in errors.items()}
        if row.n_rank_deficient.any() and (missed := [lam for lam in errors if verdicts[lam] == "wrong"]):
            again = relative_errors(complete, source, row, missed, truncated=True)
            verdicts |= {lam: "right at its rank" for lam in missed if again[lam] <= 1e-6}
        conditions = [exact.condition(complete, source, degree, k) for k in ds.replicate.values.tolist()]
        for lam in ds.lam.values.tolist():
            verdict, error = verdicts.get(lam, "flagged"), errors.get(lam, np.nan)
            yield Cell(degree, lam, verdict, error, bool(np.max(conditions) < WELL_CONDITIONED))


def verdicts_of(**settings):
    return {cell.verdict for cell in judge(study(**{"replicates": 3, "test": {"size": 11}} | settings))}


THOUSAND = {"target": "sin(3*x/1000)", "inputs": UNIFORM | {"high": 1000}}
SECOND_DIFFERENCES = np.diff(np.eye(10), 2, axis=0)


def tikhonov(**settings):
    return {"kind": "tikhonov"} | settings


def test_tikhonov_with_a_spared_constant_and_few_points_has_the_risk_of_mpmath():
    test = {"size": 11, "inputs": GRID | {"high": 1000}}
    grid = {"degree": 9, "lam": 1, "sample_size": 5, "replicates": 4}
    ds = biasvar.run(study(seed=0, penalty=tikhonov(diagonal=[0] + [1] * 9), test=test, **THOUSAND, **grid))
    assert (round(ds.risk.item()), ds.n_inaccurate.item()) == (8694, 0)


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
@pytest.mark.parametrize(
    "penalty",
    [
        tikhonov(diagonal=[0, 0] + [1] * 8),
        tikhonov(diagonal=[1, 1, 1, 0] + [1] * 6),
        tikhonov(matrix=(SECOND_DIFFERENCES.T @ SECOND_DIFFERENCES).tolist()),
    ],
)
def test_singular_tikhonov_is_right_with_more_terms_than_points(penalty, intercept):
    assert verdicts_of(penalty=penalty, intercept=intercept, degree=9, lam=1, sample_size=5, **THOUSAND) == {
        "right"
    }


@pytest.mark.parametrize("spared", [1, 3, 7])
def test_singular_tikhonov_is_right_at_any_lam(spared):
    penalty = tikhonov(diagonal=[0] * spared + [1] * (10 - spared))
    lams = [1e-100, 1e-30, 1, 1e30, 1e100]
    assert verdicts_of(penalty=penalty, degree=[6, 9], lam=lams, sample_size=5) == {"right"}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(300108, id="spared sigmoids only seem dependent"),
        pytest.param(400828, id="centring rounds the light rows"),
        pytest.param(600089, id="a direction that is cut is nearly as large as one that is kept"),
        pytest.param(600632, id="a poor condition hides a tie of the lasso"),
    ],
)
def test_draws_whose_loss_of_digits_is_easily_missed(case):
    assert {cell.verdict for cell in judge(draw_study(case))} <= {"right", "flagged"}


@pytest.mark.parametrize("penalty", ["lasso", "quartic", "squared_ridge"])
def test_a_tiny_lam_still_chooses_among_the_fits_that_interpolate(penalty):
    assert verdicts_of(penalty=penalty, degree=7, lam=[1e-60, 1e-20, 1e-14], sample_size=4) == {"right"}


def test_small_columns_are_not_taken_for_dependent_ones():
    basis = {"kind": "custom", "features": ["x", "x**2", "x**5"]}
    common = {"basis": basis, "degree": 3, "target": "sin(3*x/1e4)", "inputs": UNIFORM | {"high": 1e4}}
    assert verdicts_of(lam=[1e-6, 1], **common) == {"right"}
    assert verdicts_of(lam=0, **common) <= {"right", "flagged"}


def test_zeros_that_rounding_misses_are_still_zeros():
    ds = biasvar.run(
        study(basis={"kind": "sine", "frequency": np.pi}, inputs=GRID, degree=11, sample_size=12)
    )
    assert ds.n_rank_deficient.all()
    assert not ds.n_inaccurate.any()


def test_a_high_power_on_a_wide_grid_is_right_or_flagged():
    common = {"target": "1000 + sin(x/200)", "inputs": GRID | {"high": 1000}, "sample_size": 4}
    assert "wrong" not in verdicts_of(degree=[4, 7], lam=[0, 1], **common)


EVERY_PENALTY = [tikhonov(diagonal=[1] * 4) if kind == "tikhonov" else kind for kind in PENALTIES]


@pytest.mark.parametrize("size", [3, 20])
@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize("penalty", EVERY_PENALTY, ids=PENALTIES)
def test_no_penalty_touches_a_free_intercept(penalty, unit, size):
    lams = [1e12, 1e13, 1e100]
    data = {"target": f"{unit} * (5 + 2*x)", "noise": {"kind": "gaussian", "sd": 0.3 * unit}}
    grid = {"degree": 3, "lam": lams, "sample_size": size, "replicates": 2}
    document = study(
        penalty=penalty, intercept="free", weights="1 + x", keep={"coefficients": True}, **data, **grid
    )
    ds, sample = biasvar.run(document).squeeze(), source_of(document).sample(size, range(2))
    assert not (ds.n_failed + ds.n_inaccurate).any()
    for k, (x, y, weights) in enumerate(zip(sample.x[:, :, 0], sample.y, sample.weights, strict=True)):
        for lam in lams:
            settings = {"degree": 3, "lam": lam, "penalty": penalty, "weights": weights}
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The 4 columns have rank 3")
                alone = biasvar.fit(x, y, **settings).coef
            for coef in (ds.replicate_coef.sel(lam=lam, replicate=k).values, alone):
                # The optimality condition of a free constant: the residuals' weighted mean is zero.
                assert abs(np.average(np.polyval(coef[::-1], x) - y, weights=weights)) <= 1e-9 * unit


def test_the_lasso_keeps_its_risk_as_lam_grows():
    lams = [1e12, 1e13, 1e100]
    assert verdicts_of(penalty="lasso", intercept="free", target="5 + 2*x", degree=3, lam=lams) == {"right"}


@pytest.mark.parametrize("size", [5, 7, 9])
def test_a_lasso_whose_best_fits_tie_and_differ_is_right_or_flagged(size):
    """The bumps are nearly one for each point, so the constant is a median of an even number of labels."""
    common = {"basis": {"kind": "kernel", "width": 0.01}, "intercept": "penalized", "target": "1000 + x"}
    found = verdicts_of(penalty="lasso", inputs=GRID, degree=0, lam=[1e-12, 0.01], sample_size=size, **common)
    assert "flagged" in found
    assert "wrong" not in found


def test_a_light_row_beside_heavy_ones_is_fitted_or_flagged():
    """At degree 21, the powers of 563 are lost beside those of 7,359."""
    document = assign(draw_study(200111), "model.penalty", "ridge")
    assert "wrong" not in {cell.verdict for cell in judge(document)}


def test_a_weighted_lasso_whose_best_fits_tie_is_flagged():
    assert {cell.verdict for cell in judge(draw_study(70152))} == {"flagged"}


def test_a_lasso_whose_tied_fits_are_one_function_is_not_flagged():
    bases = [{"kind": "custom", "features": own} for own in (["x", "x**2", "x", "-x**2"], ["x", "x**2"])]
    twice, once = (
        biasvar.run(study(penalty="lasso", basis=own, degree=len(own["features"]), lam=[0.01, 0.1])).squeeze()
        for own in bases
    )
    assert not twice.n_inaccurate.any()
    np.testing.assert_allclose(twice.risk, once.risk, rtol=1e-9)


def test_a_closed_form_at_its_pole_is_left_out_and_the_result_is_kept():
    ds = biasvar.run(linear_study(5, degree=[2, 5], lam=1e-300, sample_size=5, replicates=2)).squeeze()
    assert np.isfinite(ds.risk).all()
    assert np.isnan(ds.theory_variance).values.tolist() == [False, True]


def asymptotic_form(variances, beta, noise, terms, size, lam):
    """bias², variance and 1 − q, as docs/methods.md defines them."""
    with mpmath.workdps(400):
        e, power = exact.numbers(variances[:terms]), exact.numbers(variances) * exact.numbers(beta) ** 2
        low, high = mpmath.mpf(10) ** -500, mpmath.mpf(10) ** 500
        for _ in range(60):
            kappa = mpmath.sqrt(low * high)
            low, high = (kappa, high) if lam / kappa + sum(e / (e + kappa)) > size else (low, kappa)
        q = sum((e / (e + kappa)) ** 2) / size
        bias2 = sum(power[:terms] / (e + kappa) ** 2) * kappa**2 + sum(power[terms:])
        return float(bias2), float((bias2 + noise) * q / (1 - q)), float(1 - q)


@pytest.mark.parametrize(("scale", "sd"), [(1, 0.3), (1, 0), (1e-100, 1e-100), (1e-100, 1), (1e60, 0.3)])
def test_the_asymptotic_form_is_right_or_left_out_at_any_scale(scale, sd):
    inputs = {"kind": "gaussian", "dimension": 7, "sd": scale, "decay": 1}
    lams = [1e-300, 1e-200, 1e-30, 1e-12, 1, 1e100]
    ds = biasvar.theory(
        linear_study(7, sd, inputs=inputs, degree=[2, 5, 7], lam=lams, sample_size=5)
    ).squeeze()
    for terms, lam in itertools.product([2, 5, 7], lams):
        cell = ds.sel(degree=terms, lam=lam)
        *form, slack = asymptotic_form(scale**2 / np.arange(1, 8), np.full(7, 7**-0.5), sd**2, terms, 5, lam)
        wanted = form if slack > 1e-8 else [np.nan] * 2
        np.testing.assert_allclose([cell.theory_bias2, cell.theory_variance], wanted, rtol=1e-9, atol=1e-300)


def test_a_form_on_fixed_inputs_is_left_out_where_rounding_decides_it():
    inputs = GRID | {"low": 2000, "high": 2020}
    ds = biasvar.theory(study(inputs=inputs, target="sin(x)", degree=[2, 12], lam=1e-9, sample_size=6))
    assert np.isnan(ds.theory_variance).squeeze().values.tolist() == [False, True]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def draw_inputs(rng, dimension):
    """The inputs, their span, and a formula that maps the first of them to about [0, 1]."""
    span = pick(rng, 1.0, 1.0, 2.0, 10.0 ** int(rng.integers(-3, 4)), 10.0 ** int(rng.integers(-6, 7)))
    low = span * pick(rng, 0, 0, 0, -0.5, -0.5, 1, 100)
    kind = pick(rng, "uniform", "uniform", "gaussian", "grid" if dimension == 1 else "uniform")
    inputs = {"kind": kind, "low": low, "high": low + span}
    if kind == "gaussian":
        inputs, low = {"kind": kind, "sd": span / 4, "decay": pick(rng, 0, 0, 2, 12)}, -span / 2
    if kind != "grid":
        inputs |= {"dimension": dimension, "fixed": pick(rng, False, False, True)}
    return inputs, span, f"(({'x' if dimension == 1 else 'x1'} - ({low})) / {span})"


def draw_basis(rng, kind, dimension, span):
    """The basis, and its largest degree."""
    basis, degree = {"kind": kind}, int(rng.integers(1, 13 // dimension + 1))
    if kind == "polynomial" and dimension == 2 and pick(rng, False, True):
        basis, degree = basis | {"interactions": True}, min(degree, 3)
    elif kind == "polynomial" and dimension == 1 and rng.random() < 0.1:
        degree = int(rng.integers(14, 23))
    elif kind == "linear":
        degree = dimension
    elif kind == "sine":
        basis["frequency"] = pick(rng, 1, 3) / span
    elif kind in ("gaussian", "sigmoid", "tanh", "kernel"):
        basis["width"] = span * pick(rng, 0.03, 0.1, 0.3, 1)
    elif kind in ("relu", "cosine"):
        basis |= {"scale": pick(rng, 1, 3) / span, "redraw": pick(rng, False, True)}
        degree = int(rng.integers(1, 14))
    elif kind == "custom":
        basis["features"], degree = rng.permutation(list(exact.FORMULAS)).tolist(), min(degree, 6)
    return basis, 0 if kind == "kernel" else degree


def draw_tikhonov(rng, terms=24):
    """Small integers times powers of two, so that a singular matrix is exactly singular."""
    scales = 2.0 ** (rng.integers(-20, 21, terms) * pick(rng, 0, 0, 1))
    spared = pick(rng, np.arange(terms) < rng.integers(5), rng.random(terms) < 0.3, np.zeros(terms, bool))
    scales[spared] = 0
    if pick(rng, False, True):
        return {"kind": "tikhonov", "diagonal": (scales**2).tolist()}
    differences = np.diff(np.eye(terms), pick(rng, 1, 2), axis=0)
    root = pick(rng, differences, rng.integers(-3, 4, (pick(rng, 1, 3, 8, 30), terms))) * scales
    return {"kind": "tikhonov", "matrix": (root.T @ root).tolist()}


def draw_study(case):
    rng = np.random.default_rng(case)
    kind, penalty = pick(rng, *BASES), pick(rng, *PENALTIES, "ridge", "tikhonov")
    dimensions = {"linear": (2, 5, 12), "relu": (2, 5), "cosine": (1, 3), "kernel": (1, 2)}
    dimension = pick(rng, *(dimensions | {"polynomial": (1, 1, 1, 2), "legendre": (1, 2)}).get(kind, (1,)))
    inputs, span, t = draw_inputs(rng, dimension)
    basis, degree = draw_basis(rng, kind, dimension, span)
    unit, terms = pick(rng, 1.0, 1.0, 10.0 ** int(rng.integers(-12, 13))), degree * dimension + 1
    size = max(2, pick(rng, terms // 2, terms - 1, terms, terms + 1, 2 * terms, 30, 5))
    weights = pick(rng, None, None, None, f"1 + {t}**2", f"exp(-20 * abs({t}))", f"1e8 * (2 + sin(9 * {t}))")
    if size > 12 and rng.random() < 0.15:
        weights = f"abs({t} - 0.3) + ({t} - 0.3)"
    exponents = [rng.uniform(-6, 2), pick(rng, rng.uniform(-16, 16), rng.uniform(-40, 40))]
    return study(
        seed=case,
        inputs=inputs,
        target=f"{unit} * ({pick(rng, 0, 0, 5, 1000)} + {pick(rng, f'sin(5 * {t})', f'sin(5 * {t})', t)})",
        noise={"kind": "gaussian", "sd": unit * pick(rng, 0.3, 0.3, 0.3, 1e-3, 0)},
        test={"size": 9},
        model={"basis": basis} | ({"weights": weights} if weights else {}),
        penalty=draw_tikhonov(rng) if penalty == "tikhonov" else penalty,
        intercept=pick(rng, "free", "penalized", "none"),
        lam_scale=pick(rng, "sum", "sum", "mean"),
        degree=sorted({degree, pick(rng, degree, (degree + 1) // 2)}),
        lam=sorted([0.0] * pick(rng, 0, 0, 1) + [float(10**e) for e in exponents]),
        sample_size=min(size, 12 if kind == "kernel" else 30),
        replicates=2,
    )


@pytest.mark.slow
def test_random_studies_are_right_or_flagged():
    assert_right_or_flagged(draw_study)


@pytest.mark.slow
@pytest.mark.usefixtures("kernel_at_once")
def test_random_ridge_studies_are_right_or_flagged_in_the_kernel():
    assert_right_or_flagged(lambda case: assign(draw_study(case), "model.penalty", "ridge"))


@pytest.mark.usefixtures("either_backend")
def test_diagonal_tikhonov_by_the_routes_of_ridge_is_right_or_flagged():
    def narrow(case):
        rng, document = np.random.default_rng([case, 1]), draw_study(case)
        while "diagonal" not in (penalty := draw_tikhonov(rng, 26)):
            pass
        return assign(assign(document, "model.penalty", penalty), "grid.sample_size", 24)

    assert_right_or_flagged(narrow, CASES // 5)


def assert_right_or_flagged(draw, count=CASES):
    cells = [(case, cell) for case in range(FIRST_CASE, FIRST_CASE + count) for cell in judge(draw(case))]
    well = Counter(cell.verdict for _, cell in cells if cell.well_conditioned)
    print(f"{count} studies: {Counter(cell.verdict for _, cell in cells)}; well conditioned: {well}")
    assert [(case, cell) for case, cell in cells if cell.verdict == "wrong"] == []
    assert well["flagged"] < well.total() / 10
