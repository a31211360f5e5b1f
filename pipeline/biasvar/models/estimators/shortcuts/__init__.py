"""The estimators whose fits along an axis can share their work."""

from biasvar.models.estimators.shortcuts import adaboost, forest, lgbm, neighbours, ridge, staged, tree, xgb
from biasvar.models.estimators.shortcuts.shortcut import Shortcut

SHORTCUTS: list[type[Shortcut]] = [
    neighbours.Neighbours,
    tree.Tree,
    forest.Forest,
    staged.GradientBoosting,
    staged.HistGradientBoosting,
    adaboost.AdaBoost,
    xgb.XGBoost,
    lgbm.LightGBM,
    ridge.Ridge,
    ridge.KernelRidge,
]
