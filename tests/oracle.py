"""The plain implementation: one fit at a time, straight from the definitions. It shares only the data."""

import itertools

import numpy as np
from numpy.polynomial import chebyshev, legendre

import biasvar
from biasvar.data.streams import Stream, generator
from biasvar.study.study import plan_of

CUSTOM = {"x": lambda x: x, "cos(5*x)": lambda x: np.cos(5 * x), "abs(x - 0.4)": lambda x: abs(x - 0.4)}
CUSTOM |= {f"sin({k}*x)": (lambda x, k=k: np.sin(k * x)) for k in (7, 11, 16, 22, 29, 37, 46)}


def source_of(document):
    return plan_of(document).experiments[0].source


def features(basis, n, x, low, high, train_x, seed, replicate):
    """Beside the constant. (point, input) -> (point, feature)"""
    kind, d, t = basis["kind"], x.shape[1], (2 * x - low - high) / (high - low)
    if kind == "polynomial" and basis["interactions"]:
        products = [c for k in range(1, n + 1) for c in itertools.combinations_with_replacement(range(d), k)]
        columns = [x[:, list(c)].prod(axis=1) for c in products]
    elif kind in ("polynomial", "legendre", "chebyshev"):
        value = {
            "polynomial": lambda i, k: x[:, i] ** k,
            "legendre": lambda i, k: legendre.Legendre.basis(k)(t[:, i]),
            "chebyshev": lambda i, k: chebyshev.Chebyshev.basis(k)(t[:, i]),
        }[kind]
        columns = [value(i, k) for k in range(1, n + 1) for i in range(d)]
    elif kind == "sine":
        columns = [np.sin(j * basis["frequency"] * x[:, 0]) for j in range(1, n + 1)]
    elif kind in ("gaussian", "sigmoid", "tanh"):
        shape = {
            "gaussian": lambda z: np.exp(-(z**2) / 2),
            "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
            "tanh": lambda z: np.tanh(z / 2),
        }[kind]
        centres = [(low[0] + high[0]) / 2] if n == 1 else np.linspace(low[0], high[0], n)
        columns = [shape((x[:, 0] - centre) / basis["width"]) for centre in centres]
    elif kind == "kernel":
        columns = [np.exp(-((x - point) ** 2).sum(axis=1) / (2 * basis["width"] ** 2)) for point in train_x]
    elif kind == "linear":
        columns = list(x.T[:n])
    elif kind in ("relu", "cosine"):
        address = (len(train_x), replicate) if basis["redraw"] else ()
        omega = generator(seed, Stream.DIRECTIONS, *address).standard_normal((n, d)) * basis["scale"] / d**0.5
        phases = generator(seed, Stream.PHASES, *address).uniform(0, 2 * np.pi, n)
        columns = [
            np.maximum(x @ w, 0) if kind == "relu" else np.cos(x @ w + b)
            for w, b in zip(omega, phases, strict=True)
        ]
    elif kind == "custom":
        columns = [CUSTOM[text](x[:, 0]) for text in basis["features"][:n]]
    else:
        return basis["function"](x[:, 0], n)
    return np.array(columns).reshape(len(columns), len(x)).T


def ridge(design, y, lam, intercept, weights=None):
    """Coefficients, constant first if there is one. The design has no column of ones."""
    theta = np.ones(len(y)) if weights is None else weights
    if intercept == "free":
        mean_x, mean_y = theta @ design / theta.sum(), theta @ y / theta.sum()
        w = ridge(design - mean_x, y - mean_y, lam, "none", weights)
        return np.r_[mean_y - mean_x @ w, w]
    if intercept == "penalized":
        design = with_ones(design, intercept)
    stacked = np.vstack([design * np.sqrt(theta)[:, None], lam**0.5 * np.eye(design.shape[1])])
    return np.linalg.lstsq(stacked, np.r_[y * np.sqrt(theta), np.zeros(design.shape[1])], rcond=1e-13)[0]


def with_ones(design, intercept):
    return design if intercept == "none" else np.column_stack([np.ones(len(design)), design])


def sweep(document, solve=ridge):
    """Per-replicate values and their statistics at the first sample size, as (degree, lam, ...)."""
    complete, source = biasvar.Study(document).to_dict(), source_of(document)
    grid, model, test = complete["grid"], complete["model"], source.holdout
    basis = model["basis"] | {"function": document.get("model", {}).get("basis")}
    m, count, intercept = grid["sample_size"][0], grid["replicates"], model["intercept"]
    low, high = source.interval.low, source.interval.high
    curve = np.linspace(low, high, 201)
    shape = (len(grid["degree"]), len(grid["lam"]), count)
    on_test, on_curve, train, coef = (
        np.empty((*shape, len(test.x))),
        np.empty((*shape, 201)),
        np.empty(shape),
        {},
    )
    for k in range(count):
        sample = source.sample(m, range(k, k + 1))
        x, y, weights = sample.x[0], sample.y[0], None if sample.weights is None else sample.weights[0]
        for i, n in enumerate(grid["degree"]):
            designs = [
                features(basis, n, points, low, high, x, complete["seed"], k) for points in (x, test.x, curve)
            ]
            for j, lam in enumerate(grid["lam"]):
                w = coef[i, j, k] = solve(
                    designs[0], y, lam * (m if model["lam_scale"] == "mean" else 1), intercept, weights
                )
                fitted, on_test[i, j, k], on_curve[i, j, k] = (with_ones(d, intercept) @ w for d in designs)
                train[i, j, k] = np.mean((fitted - y) ** 2)
    variance = on_test.var(axis=2, ddof=1).mean(axis=-1)
    return {
        "replicate_risk": ((on_test - test.truth) ** 2).mean(axis=-1),
        "replicate_test_error": ((on_test - test.labels) ** 2).mean(axis=-1),
        "replicate_train_error": train,
        "variance": variance,
        "bias2": ((on_test.mean(axis=2) - test.truth) ** 2).mean(axis=-1) - variance / count,
        "curve_mean": on_curve.mean(axis=2),
        "curve_variance": on_curve.var(axis=2, ddof=1),
        "coef": coef,
        "errors": on_test - test.truth,
    }


def assert_matches(ds, expected, tolerance=1e-7):
    """Within `tolerance` of the cell's expected error, or of a coefficient vector's norm."""
    cell = ds.isel(sample_size=0)
    for name in expected.keys() & ds.keys():
        scale = cell["expected_error"] ** (0.5 if name == "curve_mean" else 1) + abs(cell[name])
        assert (abs(cell[name] - expected[name]) <= tolerance * scale).all(), name
    if "replicate_coef" in ds:
        for (i, j, k), w in expected["coef"].items():
            own = cell["replicate_coef"].values[i, j, :, k]
            assert np.linalg.norm(own[~np.isnan(own)] - w) <= 10 * tolerance * np.linalg.norm(w), (i, j, k)
