"""Datasets in, Datasets out: choices, paired differences, double descent and convergence."""

from biasvar.analysis.by_row import rows
from biasvar.analysis.by_segment import segments
from biasvar.analysis.choice import at_optimal_lam, best
from biasvar.analysis.descent import double_descent
from biasvar.analysis.ensemble import ensemble
from biasvar.analysis.extrapolation import extrapolate
from biasvar.analysis.models import model
from biasvar.analysis.paired import difference, rank
from biasvar.analysis.replicates import half_mse, quantiles, running

__all__ = [
    "at_optimal_lam",
    "best",
    "difference",
    "double_descent",
    "ensemble",
    "extrapolate",
    "half_mse",
    "model",
    "quantiles",
    "rank",
    "rows",
    "running",
    "segments",
]
