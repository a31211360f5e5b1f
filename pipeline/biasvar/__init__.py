"""Where does my model's error come from? Bias², variance and noise, with standard errors.

The names in `__all__` are the public interface. They load on first use, so `biasvar --help` is quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

from biasvar.errors import (
    BiasvarError,
    BiasvarWarning,
    DamagedStoreError,
    InputError,
    StoppedError,
    UnfinishedStoreError,
)
from biasvar.version import __version__

if TYPE_CHECKING:
    from biasvar import analysis, plot
    from biasvar.jobs.compare import Comparison, compare
    from biasvar.jobs.decompose import decompose
    from biasvar.jobs.fit import FittedModel, fit
    from biasvar.jobs.from_predictions import from_predictions
    from biasvar.jobs.replay import replay, theory
    from biasvar.jobs.run import load, run
    from biasvar.jobs.select import Selection, select
    from biasvar.jobs.verify import Verification, verify
    from biasvar.report.frame import to_frame
    from biasvar.report.summary import summary
    from biasvar.study.study import Study

__all__ = [
    "BiasvarError",
    "BiasvarWarning",
    "Comparison",
    "DamagedStoreError",
    "FittedModel",
    "InputError",
    "Selection",
    "StoppedError",
    "Study",
    "UnfinishedStoreError",
    "Verification",
    "__version__",
    "analysis",
    "compare",
    "decompose",
    "fit",
    "from_predictions",
    "load",
    "plot",
    "replay",
    "run",
    "select",
    "summary",
    "theory",
    "to_frame",
    "verify",
]

_HOMES = {
    "jobs.compare": ("Comparison", "compare"),
    "jobs.decompose": ("decompose",),
    "jobs.from_predictions": ("from_predictions",),
    "report.frame": ("to_frame",),
    "report.summary": ("summary",),
    "jobs.fit": ("FittedModel", "fit"),
    "jobs.replay": ("replay", "theory"),
    "jobs.run": ("load", "run"),
    "jobs.select": ("Selection", "select"),
    "jobs.verify": ("Verification", "verify"),
    "study.study": ("Study",),
}


def __getattr__(name: str) -> Any:
    if name in ("analysis", "plot"):
        return importlib.import_module(f"biasvar.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"biasvar.{module}"), name)
    raise AttributeError(f"module 'biasvar' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
