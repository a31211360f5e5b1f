"""The same sweeps by other means. Each computes only the risk, on biasvar's own data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from biasvar.data.streams import Stream, generator
from biasvar.study.study import plan_of


@dataclass(frozen=True)
class Work:
    """Features in the user's basis, made in advance: no baseline pays for drawing or for features."""

    design: Any  # (replicate, point, term)
    y: Any
    test: Any
    truth: Any
    sizes: list[int]
    lams: Any

    @classmethod
    def of(cls, study: Any, replicates: int) -> "Work":
        unit = plan_of(study).units[0]
        source, family = unit.experiment.source, unit.experiment.folds[0].features[0]
        sample = source.sample(unit.sample_size, range(replicates))
        design, test = (
            family.change.user_columns(x) if family.change else family.columns(x, sample)
            for x in (sample.x, source.holdout.x[None])
        )
        lams = np.array(unit.experiment.settings.grid.lam)
        return cls(
            np.ascontiguousarray(design),
            sample.y,
            test[0].copy(),
            source.holdout.truth,
            list(family.sizes),
            lams,
        )

    @property
    def fits(self) -> int:
        return len(self.y) * len(self.sizes) * len(self.lams)


def operations_per_fit(work: Work) -> float:
    """Of one QR, one fold and one solve per λ, Gram matrices and their factors past m, and the scoring."""
    m, lams = work.y.shape[1], len(work.lams)
    narrow = [p for p in work.sizes if p <= m]
    total = 2 * m * narrow[-1] ** 2 - 2 * narrow[-1] ** 3 / 3 + (lams - 1) * 2 * narrow[-1] ** 3 / 3
    total += lams * sum(p * p for p in narrow) + (m * m * work.sizes[-1] if work.sizes[-1] > m else 0)
    total += lams * sum(m**3 / 3 + 2 * m * m + 2 * m * p for p in work.sizes if p > m)
    total += lams * sum(p * p * (2 if work.sizes[-1] <= 48 else 1) for p in work.sizes)
    return total / (len(work.sizes) * lams)


def batched(work: Work) -> Any:
    """An expert's NumPy: one stacked SVD per degree serves every λ, and all replicates of fixed inputs."""
    risk = np.empty((len(work.sizes), len(work.lams)))
    fitted = np.empty((len(work.y), len(work.truth)))
    for i, size in enumerate(work.sizes):
        left, values, right = np.linalg.svd(work.design[:, :, :size], full_matrices=False)
        rotated = (work.y @ left[0] if len(left) == 1 else np.vecmat(work.y, left)) * values
        scaled = rotated[:, None] / (values[:, None] ** 2 + work.lams[:, None])
        coef = scaled @ right
        for j in range(len(work.lams)):
            np.matmul(coef[:, j], work.test[:, :size].T, out=fitted)
            centre = fitted.mean(axis=0)
            fitted -= centre
            risk[i, j] = np.vdot(fitted, fitted) / fitted.size + np.mean((centre - work.truth) ** 2)
    return risk


def loop(work: Work) -> Any:
    """One `lstsq` per fit, on whichever side of the problem is smaller."""
    risk = np.zeros((len(work.sizes), len(work.lams)))
    for k, i, j in np.ndindex(len(work.y), *risk.shape):
        design, y, root = (
            work.design[k % len(work.design), :, : work.sizes[i]],
            work.y[k],
            work.lams[j] ** 0.5,
        )
        rows, terms = design.shape
        if terms <= rows:
            coef = np.linalg.lstsq(np.vstack([design, root * np.eye(terms)]), np.r_[y, np.zeros(terms)])[0]
        else:
            coef = np.linalg.lstsq(np.hstack([design, root * np.eye(rows)]), y)[0][:terms]
        risk[i, j] += np.mean((work.test[:, :terms] @ coef - work.truth) ** 2)
    return risk / len(work.y)


def mlxtend(work: Work) -> Any:
    """`bias_variance_decomp` with Ridge, handed each replicate in place of its bootstrap sample."""
    from mlxtend.evaluate import bias_variance_decomp
    from sklearn.linear_model import Ridge

    class Replaying(Ridge):
        def fit(self, *_: Any) -> Any:
            design, y = next(self.samples)
            return super().fit(design, y)

    risk = np.empty((len(work.sizes), len(work.lams)))
    for i, j in np.ndindex(risk.shape):
        size, model = work.sizes[i], Replaying(work.lams[j], fit_intercept=False, solver="svd")
        model.samples = zip(work.design[:, :, :size], work.y, strict=True)
        data = (work.design[0, :, :size], work.y[0], work.test[:, :size], work.truth)
        risk[i, j] = bias_variance_decomp(model, *data, loss="mse", num_rounds=len(work.y), random_seed=0)[0]
    return risk


def sgd_loop(work: Work, step: float, epochs: int) -> Any:
    """One replicate and one point at a time, at the largest degree and λ = 0."""
    rng, risks = np.random.default_rng(0), []
    for design, y in zip(work.design, work.y, strict=True):
        coef = np.zeros(design.shape[1])
        for _ in range(epochs):
            for i in rng.permutation(len(y)):
                coef -= step * (design[i] @ coef - y[i]) * design[i]
        risks.append(np.mean((work.test @ coef - work.truth) ** 2))
    return np.mean(risks)


def estimator_loop(study: Any, kind: type, parameter: str, values: list[int]) -> Iterator[list[float]]:
    """One `fit` and one `predict` for each value. Yields the risks of one replicate after another."""
    plan = plan_of(study)
    source, size, grid = plan.units[0].experiment.source, plan.units[0].sample_size, plan.settings.grid
    sample, test = source.sample(size, range(grid.most_replicates)), source.holdout
    takes_seed = "random_state" in kind().get_params()
    for k, (x, y) in enumerate(zip(sample.x, sample.y, strict=True)):
        seed = int(generator(plan.settings.seed, Stream.ESTIMATOR, size, k).integers(2**31))
        fixed = {"random_state": seed} if takes_seed else {}
        fits = (kind(**{parameter: value}, **fixed).fit(x, y) for value in values)
        yield [np.mean((fit.predict(test.x) - test.truth) ** 2) for fit in fits]
