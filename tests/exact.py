"""Fits from their definitions, in mpmath with hundreds of digits. Only the data are shared with biasvar."""

import itertools

import mpmath
import numpy as np
from mpmath import fdot, mpf

from biasvar.data.streams import Stream, generator

DIGITS = 500
TIE_BREAK = mpf(10) ** -250
"""A ridge of this share of the data's scale picks the fit of least norm, and changes nothing else."""

FORMULAS = {
    "x": lambda x: x,
    "2*x": lambda x: 2 * x,
    "x**2": lambda x: x**2,
    "x**3": lambda x: x**3,
    "x**5": lambda x: x**5,
    "abs(x)**0.5": lambda x: mpmath.sqrt(abs(x)),
}
SHAPES = {
    "gaussian": lambda z: mpmath.exp(-(z**2) / 2),
    "sigmoid": lambda z: 1 / (1 + mpmath.exp(-z)),
    "tanh": lambda z: mpmath.tanh(z / 2),
}


def numbers(array):
    return np.frompyfunc(mpf, 1, 1)(np.asarray(array, float))


def _orthogonal(kind, t, degree):
    values = [t * 0 + 1, t]
    for j in range(2, degree + 1):
        a, b = (mpf(2 * j - 1) / j, mpf(j - 1) / j) if kind == "legendre" else (2, 1)
        values.append(t * values[-1] * a - values[-2] * b)
    return [column for value in values[1 : degree + 1] for column in value.T]


def _each(function, values):
    # Sixty digits are far past what a double can tell apart, and much faster.
    with mpmath.workdps(60):
        return np.frompyfunc(function, 1, 1)(values)


def features(study, degree, points, interval, sample):
    """With the constant, if the model has one. (point, input) -> (point, term)"""
    basis, x, inputs = study["model"]["basis"], numbers(points), range(points.shape[1])
    kind, low, high, powers = basis["kind"], interval.low, interval.high, range(1, degree + 1)
    if kind == "polynomial" and basis["interactions"]:
        products = [c for k in powers for c in itertools.combinations_with_replacement(inputs, k)]
        columns = [x[:, list(c)].prod(axis=1) for c in products]
    elif kind == "polynomial":
        columns = [x[:, i] ** k for k in powers for i in inputs]
    elif kind in ("legendre", "chebyshev"):
        columns = _orthogonal(kind, (x - numbers(interval.centre)) / numbers(interval.radius), degree)
    elif kind == "linear":
        columns = list(x.T[:degree])
    elif kind == "sine":
        columns = [_each(mpmath.sin, x[:, 0] * (k * basis["frequency"])) for k in powers]
    elif kind in SHAPES:
        centres = (low + high) / 2 if degree == 1 else np.linspace(low[0], high[0], degree)
        columns = [_each(SHAPES[kind], (x[:, 0] - float(c)) / basis["width"]) for c in centres]
    elif kind == "kernel":
        distances = [((x - c) ** 2).sum(axis=1) for c in numbers(sample.x[0])]
        columns = [_each(mpmath.exp, -d / (2 * basis["width"] ** 2)) for d in distances]
    elif kind == "custom":
        columns = [np.frompyfunc(FORMULAS[text], 1, 1)(x[:, 0]) for text in basis["features"][:degree]]
    else:
        columns = _random_features(study, degree, x, sample)
    constant = [x[:, 0] * 0 + 1] * (study["model"]["intercept"] != "none")
    return np.array(constant + columns, object).T


def _random_features(study, degree, x, sample):
    basis, dimension = study["model"]["basis"], x.shape[1]
    address = (sample.size, int(sample.replicates[0])) if basis["redraw"] else ()
    directions = generator(study["seed"], Stream.DIRECTIONS, *address).standard_normal((degree, dimension))
    angles = numbers(directions * basis["scale"] / dimension**0.5) @ x.T
    if basis["kind"] == "relu":
        return list(np.maximum(angles, mpf(0)))
    phases = generator(study["seed"], Stream.PHASES, *address).uniform(0, 2 * np.pi, degree)
    return list(_each(mpmath.cos, angles + numbers(phases)[:, None]))


def times(matrix, vector):
    return np.array([fdot(row, vector) for row in matrix], object)


def solve(matrix, right):
    """By Cholesky's method, for a positive definite matrix."""
    lower, z = [], []
    for i, row in enumerate(matrix):
        own = []
        for j in range(i):
            own.append((row[j] - fdot(own, lower[j][:j])) / lower[j][j])
        pivot = row[i] - fdot(own, own)
        assert pivot > 0, "the reference needs more digits"
        lower.append([*own, mpmath.sqrt(pivot)])
        z.append((right[i] - fdot(own, z)) / lower[i][i])
    for i in reversed(range(len(z))):
        z[i] = (z[i] - fdot([row[i] for row in lower[i + 1 :]], z[i + 1 :])) / lower[i][i]
    return np.array(z, object)


def without_rounding(design, labels):
    """Drop the directions that docs/methods.md calls dependent, such as sines on a symmetric grid.

    They must be negligible however the rows and columns are scaled. Otherwise nothing is dropped.
    """
    scaled = design.astype(float)
    left, values, _ = np.linalg.svd(scaled, full_matrices=False)
    cut = max(design.shape) * np.finfo(float).eps
    rank = np.count_nonzero(values > cut * values[0])
    for axis in (0, 1):
        sizes = abs(scaled).max(axis=axis, keepdims=True)
        scaled /= np.where(sizes > 0, sizes, 1)
    if np.linalg.matrix_rank(scaled, rtol=100 * cut) > rank:
        return design, labels
    kept = numbers(left[:, :rank].T)
    return kept @ design, kept @ labels


def normal_equations(design, labels, penalised):
    """ΦᵀΦ with the tie-break on its diagonal, and Φᵀy."""
    gram = np.empty((design.shape[1],) * 2, object)
    for i, column in enumerate(design.T):
        gram[i, i:] = gram[i:, i] = times(design.T[i:], column)
    scale = min((entry for entry in gram.diagonal() if entry), default=mpf(1))
    return gram + np.diag(penalised * (TIE_BREAK * scale)), times(design.T, labels)


def lasso(gram, right, lam, penalised, w):
    """Move from face to face. It returns only where the KKT conditions hold, so the start cannot mislead."""
    signs = np.array([int(mpmath.sign(v)) for v in w]) * penalised
    for _ in range(1000):
        active, goal = np.flatnonzero((signs != 0) | (penalised == 0)), w * 0
        goal[active] = solve(gram[np.ix_(active, active)], (right - signs * lam)[active])
        if crossings := [(w[j] / (w[j] - goal[j]), j) for j in active if goal[j] * int(signs[j]) < 0]:
            length, j = min(crossings)
            w = w + (goal - w) * length
            w[j], signs[j] = mpf(0), 0
            continue
        w, pull = goal, right - times(gram, goal)
        j = np.argmax(abs(pull))
        if abs(pull[j]) <= lam * (1 + mpf(10) ** -40):
            return w
        signs[j] = int(mpmath.sign(pull[j]))
    raise AssertionError("the reference lasso did not end")


def _quartic(w):
    return sum(w**4), 4 * w**3, np.diag(12 * w**2)


def _squared_ridge(w):
    square = fdot(w, w)
    return square**2, w * (4 * square), np.eye(len(w), dtype=int) * (4 * square) + 8 * np.outer(w, w)


def newton(gram, right, lam, penalised, w, penalty):
    """It returns only where a full step moves no coefficient in its twelfth digit."""

    def objective(w):
        return fdot(w, times(gram, w) / 2 - right) + lam * penalty(w * penalised)[0]

    for _ in range(1000):
        _, slope, curvature = penalty(w * penalised)
        hessian = gram + curvature * np.outer(penalised, penalised) * lam
        step = solve(hessian, right - times(gram, w) - slope * lam)
        if all(abs(step) <= abs(w) * 1e-12 + max(abs(w)) * 1e-100):
            return w + step
        before, shrink = objective(w), 2
        while objective(w + step) > before:
            step, shrink = step / shrink, min(2 * shrink, 1024)
        w = w + step
    raise AssertionError("the reference Newton method did not end")


def minimiser(gram, right, lam, penalty, penalised, start):
    kind, terms = penalty["kind"], len(right)
    if kind == "ridge" or not lam:
        return solve(gram + np.diag(penalised * lam), right)
    if kind == "tikhonov":
        matrix = np.array(penalty.get("matrix") or np.diag(penalty["diagonal"]))[:terms, :terms]
        return solve(gram + numbers(matrix * np.outer(penalised, penalised)) * (2 * lam), right)
    if kind == "lasso":
        return lasso(gram, right, lam, penalised, numbers(start))
    curved = _quartic if kind == "quartic" else _squared_ridge
    return newton(gram, right, lam, penalised, numbers(start), curved)


def risks(study, source, degree, replicate, starts, *, truncated=False):
    """The risk of one replicate at each λ of `starts`, which maps it to coefficients to iterate from."""
    model, size = study["model"], study["grid"]["sample_size"][0]
    sample, test = source.sample(size, range(replicate, replicate + 1)), source.holdout
    with mpmath.workdps(DIGITS):
        design, on_test = (features(study, degree, x, source.interval, sample) for x in (sample.x[0], test.x))
        penalised = (np.arange(design.shape[1]) >= (model["intercept"] == "free")).astype(int)
        root = _each(mpmath.sqrt, numbers(sample.weights_or_ones[0]))
        rows = design * root[:, None], numbers(sample.y[0]) * root
        # The tie-break is a share of the smallest column, and must not vanish beside the largest.
        squares = [square for column in rows[0].T if (square := fdot(column, column))] or [1]
        mpmath.mp.dps += max(0, int(mpmath.log10(max(squares) / min(squares))) - 100)
        gram, right = normal_equations(*(without_rounding(*rows) if truncated else rows), penalised)
        found = {}
        for lam, start in starts.items():
            strength = mpf(lam) * (size if model["lam_scale"] == "mean" else 1)
            w = minimiser(gram, right, strength, model["penalty"], penalised, start[: len(right)])
            errors = times(on_test, w) - numbers(test.truth)
            found[lam] = float(fdot(errors, errors) / len(errors))
    return found


def condition(study, source, degree, replicate):
    """Of the weighted design in the named basis, over as many singular values as it can have."""
    sample = source.sample(study["grid"]["sample_size"][0], range(replicate, replicate + 1))
    with mpmath.workdps(30):
        design = features(study, degree, sample.x[0], source.interval, sample).astype(float)
    weights = sample.weights_or_ones[0]
    return np.linalg.cond((design * np.sqrt(weights)[:, None])[weights > 0])
