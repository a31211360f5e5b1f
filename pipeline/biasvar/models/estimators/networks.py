"""The networks of torch and Keras inside an estimator. Neither library is ever imported here."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np

from biasvar.models.estimators.parts import parts

_WRITES_BEFORE_TRAINING = 3
"""torch counts the writes to a tensor. Initialising it and loading it take no more than these."""


def loaded() -> list[str]:
    return [name for name in ("torch", "keras") if name in sys.modules]


def seed(number: int) -> None:
    if torch := sys.modules.get("torch"):
        # Seeding the processor's alone takes a hundredth of the time, which counts beside a small fit.
        (torch if _has_accelerator(torch) else torch.default_generator).manual_seed(number)
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(number)


@contextmanager
def generators_given_back() -> Iterator[None]:
    """torch gets its generators back as they were. Keras has no way to give its own back."""
    with ExitStack() as stack:
        if (torch := sys.modules.get("torch")) and _has_accelerator(torch):
            devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
            stack.enter_context(torch.random.fork_rng(devices))
        elif torch:
            stack.callback(torch.set_rng_state, torch.get_rng_state())
        yield


@cache
def _has_accelerator(torch: Any) -> bool:
    return bool(torch.cuda.is_available() or torch.backends.mps.is_available())


def inside(estimator: Any) -> list[Any]:
    return [part for part in parts(estimator) if _is_torch(part) or _is_keras(part)]


def are_shared(first: Any, second: Any) -> bool:
    """Whether two estimators hold the very same network, so that fitting one would change the other."""
    return not {*map(id, inside(first))}.isdisjoint(map(id, inside(second)))


def start_alike(first: Any, second: Any) -> bool:
    """Whether some weights are equal in both, apart from constants such as the zeros of a bias."""
    pairs = zip(_weights(first), _weights(second), strict=False)
    return any(one.size > 1 and np.ptp(one) > 0 and np.array_equal(one, other) for one, other in pairs)


def are_trained(estimator: Any) -> bool:
    """As far as that shows. Weights that were loaded from a file look like new ones."""
    return any(map(_is_trained, inside(estimator)))


def _is_torch(part: Any) -> bool:
    return isinstance(part, getattr(sys.modules.get("torch.nn"), "Module", ()))


def _is_keras(part: Any) -> bool:
    return isinstance(part, getattr(sys.modules.get("keras"), "Model", ()))


def _weights(estimator: Any) -> Iterator[np.ndarray[Any, Any]]:
    for network in inside(estimator):
        if _is_keras(network):
            yield from network.get_weights()
        else:
            is_lazy = sys.modules["torch.nn"].parameter.is_lazy
            yield from (p.detach().cpu().double().numpy() for p in network.parameters() if not is_lazy(p))


def _is_trained(network: Any) -> bool:
    if _is_keras(network):
        return int(getattr(getattr(network, "optimizer", None), "iterations", 0)) > 0
    return any(p.grad is not None or p._version > _WRITES_BEFORE_TRAINING for p in network.parameters())
