"""Datasets in, Datasets out: choices, double descent, paired differences and convergence."""

from biasvar.analysis.choice import at_optimal_lam, best
from biasvar.analysis.descent import double_descent
from biasvar.analysis.replicates import difference, half_mse, quantiles, running

__all__ = ["at_optimal_lam", "best", "difference", "double_descent", "half_mse", "quantiles", "running"]
