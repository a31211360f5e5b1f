"""Making a cell's estimators, with all their randomness from one seed."""

import copy
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biasvar.models.estimators import networks, parts
from biasvar.models.estimators.builders import Builder


class _GlobalGenerators:
    """Those of NumPy and Python, and of torch and Keras if they are loaded."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # They belong to the process, so a worker's threads take turns.
        self._idle = False

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Saving their states costs as much as a small fit, so this does it once for all seeding within."""
        with self._lock, nullcontext() if self._idle else _given_back():
            was, self._idle = self._idle, True
            try:
                yield
            finally:
                self._idle = was

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        with self.borrowed():
            np.random.seed(seed)  # noqa: NPY002
            random.seed(seed)
            networks.seed(seed)
            self._idle = False
            yield


@contextmanager
def _given_back() -> Iterator[None]:
    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
    try:
        with networks.generators_given_back():
            yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)


GLOBAL_GENERATORS = _GlobalGenerators()


class Maker:
    """Unfitted estimators for one cell."""

    def __init__(self, builder: Builder, values: dict[str, Any], *, one_thread: bool = False) -> None:
        self._builder, self._values, self._one_thread = builder, values, one_thread
        with GLOBAL_GENERATORS.seeded(0):
            self._seeds = builder.seeds(values)
            self.example = builder.build(values | dict.fromkeys(self._seeds, 0))
        self.needs_global_seed = parts.may_use_global_generators(self.example) or builder.runs_user_code
        # Building costs as much as a small fit. An estimator that only stores its parameters is copied.
        self._copied = not self.needs_global_seed and not parts.is_composite(self.example)
        self._validated = False
        if one_thread and self._copied:
            parts.keep_to_one_thread(self.example)

    def new(self, seed: int) -> Any:
        if self._copied:
            estimator = copy.deepcopy(self.example)
            vars(estimator).update(dict.fromkeys(self._seeds, seed))
        else:
            estimator = self._builder.build(self._values | dict.fromkeys(self._seeds, seed))
            if self._one_thread:
                parts.keep_to_one_thread(estimator)
        for part in parts.unseeded(estimator):
            part.random_state = seed
        return estimator

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        return GLOBAL_GENERATORS.seeded(seed) if self.needs_global_seed else nullcontext()

    def shares_initial_weights(self) -> bool:
        if not networks.inside(self.example):
            return False
        with GLOBAL_GENERATORS.seeded(1):
            return networks.start_alike(self.example, self.new(1))

    @contextmanager
    def validating_once(self) -> Iterator[None]:
        """scikit-learn's check of the parameters costs as much as a small fit."""
        sklearn = sys.modules.get("sklearn")
        skip = sklearn and self._validated
        with sklearn.config_context(skip_parameter_validation=True) if sklearn and skip else nullcontext():
            yield
        self._validated = True


@dataclass
class Makers:
    """Of a model's cells, made as they are needed. Each costs as much as several small fits."""

    builder: Builder | None = None
    by_cell: dict[int, Maker] = field(default_factory=dict)
