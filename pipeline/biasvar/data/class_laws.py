"""Class probabilities, or mean counts, from a study's target."""

from collections.abc import Sequence

import numpy as np

from biasvar.arrays import Array, Function
from biasvar.settings import formula
from biasvar.settings.section import SettingError

KEY = "data.target"


def bernoulli(target: Function) -> Function:
    """From the probability of class 1."""

    def probabilities(x: Array) -> Array:
        chance = target(x)
        _require(
            x, (chance >= 0) & (chance <= 1), "must be a probability from 0 to 1", "Try 1/(1 + exp(-(...)))."
        )
        return np.stack([1 - chance, chance], axis=-1)

    return probabilities


def categorical(weights: Function) -> Function:
    """From a weight for each class."""

    def probabilities(x: Array) -> Array:
        own = weights(x)
        total = own.sum(axis=-1, keepdims=True)
        usable = (own >= 0).all(axis=-1) & (total[..., 0] > 0) & np.isfinite(total[..., 0])
        _require(
            x,
            usable,
            "must give finite weights that are not negative, nor all zero",
            "Try exp(...) for each.",
        )
        return np.asarray(own / total)

    return probabilities


def mean_count(target: Function) -> Function:
    def checked(x: Array) -> Array:
        mean = target(x)
        _require(x, (mean >= 0) & (mean <= 1e9), "must be a mean count from 0 to 1e9", "Try exp(...).")
        return mean

    return checked


def from_formulas(texts: Sequence[str], dimension: int) -> Function:
    functions = [formula.guarded(formula.parse(text, dimension, KEY), KEY) for text in texts]
    return lambda x: np.stack([function(x) for function in functions], axis=-1)


def _require(x: Array, good: np.ndarray[tuple[int, ...], np.dtype[np.bool_]], need: str, remedy: str) -> None:
    if not good.all():
        point = ", ".join(f"{value:.6g}" for value in x[~good][0, :5])
        raise SettingError(KEY, f"{need}, but does not at x = {point}. {remedy}")
