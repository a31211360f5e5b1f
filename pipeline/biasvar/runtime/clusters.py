"""Starting, joining and leaving Dask clusters."""

import importlib.util
import inspect
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
from distributed import Client

from biasvar.errors import InputError, StoppedError
from biasvar.runtime.config import Config, Own
from biasvar.runtime.driver import Listener

CLOSE_SECONDS = 10


@contextmanager
def connected(
    config: Config, scheduler: str | None, workers: int, wait: float, listener: Listener
) -> Iterator[Client]:
    """A client of the scheduler at an address, or else of a new cluster of the configured class."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(config.dask))
        stack.enter_context(_without_dask_logs())
        if scheduler:
            listener.note(f"Connecting to {scheduler}" + (f", for up to {wait:g} s." if wait else "."))
            client = _join(scheduler, wait)
        else:
            cluster = make_cluster(config.own, workers)
            stack.callback(_close, cluster)
            if not config.own.cluster.local:
                _scale(cluster, workers)
            listener.note(f"Dask {type(cluster).__name__} with {workers} worker{'s' * (workers != 1)}.")
            client = _join(cluster, wait)
        stack.callback(_close, client)
        if importlib.util.find_spec("bokeh"):
            # A scheduler may have been started without a dashboard.
            with suppress(KeyError):
                listener.note(f"Dashboard: {client.dashboard_link}")
        yield client


def make_cluster(own: Own, workers: int) -> Any:
    """A local cluster comes with its workers; any other has asked for none yet."""
    spec, arguments = own.cluster, dict(own.cluster.arguments)
    cluster_class = spec.load()
    options = next(
        (
            key
            for key in ("scheduler_kwargs", "scheduler_options")
            if key in inspect.signature(cluster_class).parameters
        ),
        None,
    )
    if options:
        address = arguments.get("dashboard_address", own.dashboard_address)
        arguments[options] = {"dashboard_address": address} | arguments.get(options, {})
    if spec.local:
        arguments["n_workers"] = workers
    try:
        return cluster_class(**arguments)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{spec.name} refused biasvar.cluster.arguments: {error}. Correct the Dask configuration."
        ) from error
    except (OSError, RuntimeError) as error:
        raise StoppedError(
            f"{spec.name} did not start: {error}. Check the Dask configuration, or use --workers 0."
        ) from error


def _scale(cluster: Any, workers: int) -> None:
    try:
        cluster.scale(workers)
        # Scaling happens in the background, where a refused job submission would go unseen.
        if hasattr(cluster, "_correct_state"):
            cluster.sync(cluster._correct_state)
    except (OSError, RuntimeError) as error:
        raise StoppedError(
            f"The cluster could not start workers: {error}. Check the Dask configuration."
        ) from error


def _join(target: Any, wait: float) -> Client:
    while True:
        try:
            return Client(target, timeout=wait or 30, set_as_default=False)
        except ValueError as error:
            raise InputError(
                f"{target} is not a scheduler's address ({error}). Write tcp://HOST:PORT."
            ) from error
        except (OSError, TimeoutError) as error:
            if wait:
                raise StoppedError(
                    f"No Dask scheduler answered at {target} within {wait:g} s. Start it, "
                    "or allow more time with --wait."
                ) from error


def _close(resource: Any) -> None:
    # Closing can hang or fail on a broken cluster. Results are safe by now, and workers follow their parent.
    with suppress(OSError, TimeoutError, RuntimeError, AssertionError):
        resource.close(timeout=CLOSE_SECONDS)


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """Dask logs a traceback for each failure that the watchdog explains in one line."""
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="distributed")
            yield
    finally:
        logging.disable(logging.NOTSET)
