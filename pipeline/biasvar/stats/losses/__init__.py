"""The losses. A new one is a file here and a row below."""

from biasvar.stats.losses import deviances, log, squared, zero_one
from biasvar.stats.losses.loss import Loss

LOSSES: dict[str, type[Loss]] = {
    "squared": squared.Squared,
    "zero_one": zero_one.ZeroOne,
    "brier": squared.Brier,
    "log": log.Log,
    "poisson": deviances.Poisson,
    "gamma": deviances.Gamma,
}

SQUARED = squared.Squared(kind="squared")
