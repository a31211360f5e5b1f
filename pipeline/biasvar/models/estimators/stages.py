"""An estimator that is trained step by step, so that one run serves every number of steps."""

import inspect
from functools import partial
from typing import Any

import numpy as np

from biasvar import signals
from biasvar.models.estimators import parts


class Stepping:
    """Its `fit` takes the first steps, and `go_on` further ones. All else is the estimator's own."""

    def __init__(self, estimator: Any, steps: int, classes: tuple[Any, ...]) -> None:
        self.estimator, self._first, self._classes, self._done = estimator, steps, classes, 0

    def fit(self, x: Any, y: Any, **arguments: Any) -> None:
        takes_classes = "classes" in inspect.signature(self.estimator.partial_fit).parameters
        if takes_classes and (self._classes or parts.is_classifier(self.estimator)):
            arguments = {"classes": np.array(self._classes) if self._classes else np.unique(y)} | arguments
        self._step = partial(self.estimator.partial_fit, x, y, **arguments)
        self.go_on(self._first)

    def go_on(self, steps: int) -> None:
        """Until so many have been taken in all."""
        while self._done < steps:
            self._step()
            signals.check()
            self._done += 1

    def __getattr__(self, name: str) -> Any:
        return getattr(self.estimator, name)
