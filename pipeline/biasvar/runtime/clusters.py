"""Starting, joining and leaving Dask clusters."""

import inspect
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
from distributed import Client
from distributed.comm.core import FatalCommClosedError
from distributed.utils import format_dashboard_link

from biasvar import signals
from biasvar.errors import BiasvarWarning, InputError, StoppedError
from biasvar.runtime import encryption, forking
from biasvar.runtime.config import Config
from biasvar.runtime.driver import Listener, Silent
from biasvar.terminal import as_typed

CLOSE_SECONDS = 10
GUARD = '`if __name__ == "__main__":`'


@contextmanager
def connected(
    config: Config, scheduler: str | None, workers: int, wait: float, listener: Listener
) -> Iterator[tuple[Client, Callable[[], None] | None]]:
    """A client of the scheduler at an address, or else of a new cluster of the configured class.

    With a batch cluster comes a function that raises once it can get no more workers.
    """
    spec, check = config.own.cluster, None
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(forking.dask_settings() | config.dask))
        stack.enter_context(_without_dask_logs())
        if scheduler:
            if scheduler.startswith("tls://"):
                encryption.require_client_keys(scheduler)
            listener.note(f"Connecting to {scheduler}" + (f", for up to {wait:g} s." if wait else "."))
            client = _join(scheduler, wait)
            stack.callback(_close, client)
        else:
            with ExitStack() as starting:
                if spec.local or spec.batch:
                    starting.enter_context(signals.deferred())
                if spec.local:
                    starting.enter_context(signals.deaf_children())
                cluster = stack.enter_context(
                    started(config, workers, watched=not isinstance(listener, Silent))
                )
                over = ", over TLS" * cluster.scheduler_address.startswith("tls://")
                listener.note(
                    f"Dask {type(cluster).__name__} with {workers} worker{'s' * (workers != 1)}{over}."
                )
                client = _join(cluster, wait)
                stack.callback(_close, client)
                if spec.batch:
                    from biasvar.runtime.batch import Jobs

                    check = stack.enter_context(Jobs(cluster, workers, listener)).check
                elif not spec.local:
                    _scale(cluster, workers)
        # A scheduler may have been started without a dashboard.
        with suppress(KeyError):
            listener.note(f"Dashboard: {_dashboard_link(client)}")
        yield client, check


def _dashboard_link(client: Client) -> str:
    """Dask's own link names the scheduler's host, even where the dashboard listens only on loopback."""
    link, scheduler = client.dashboard_link, getattr(client.cluster, "scheduler", None)
    server = getattr(scheduler, "http_server", None)
    if server and encryption.is_loopback(server.address):
        return str(format_dashboard_link(server.address, server.port))
    return str(link)


@contextmanager
def started(config: Config, workers: int, *, watched: bool = True) -> Iterator[Any]:
    """A local cluster comes with its workers; any other has asked for none yet.

    `watched` says whether anybody will be given the dashboard's link.
    """
    spec, arguments = config.own.cluster, dict(config.own.cluster.arguments)
    cluster_class = spec.load()
    parameters = inspect.signature(cluster_class).parameters
    options = _scheduler_options(config)
    if spec.local and not watched and str(options["dashboard_address"]).endswith(":0"):
        options.setdefault("dashboard", False)  # Nobody would find its port, and it is slow to start.
    for key in parameters.keys() & {"scheduler_kwargs", "scheduler_options"}:
        arguments[key] = options
    reach = arguments | options
    host = reach.get("host") or ""
    if spec.local and reach.get("host") is None and not reach.get("interface"):
        host = "127.0.0.1"
    chosen = encryption.is_chosen(reach)
    loopback = encryption.is_loopback(host) if host else reach.get("interface") in ("lo", "lo0")
    exposed = not (chosen or loopback)
    keys: dict[str, Any] = {}
    if spec.local:
        arguments["n_workers"] = workers
        keys = encryption.temporary_keys() if exposed else {}
        if not chosen:
            arguments["protocol"] = "tls://" if exposed else "tcp://"
    elif spec.batch:
        from biasvar.runtime import job_scripts

        if exposed and job_scripts.keeps_secrets(cluster_class.job_cls):
            keys, arguments["protocol"] = encryption.temporary_keys(), "tls://"
        settings = {key: value for key, value in config.dask.items() if key.startswith("distributed.")}
        arguments["job_cls"] = job_scripts.job_class(cluster_class.job_cls, settings | keys)
    if exposed and not keys and "security" in parameters:
        arguments["security"] = True
    with dask.config.set(keys):
        cluster = _construct(cluster_class, spec.name, arguments)
        try:
            address = cluster.scheduler_address
            if exposed and address.startswith("tcp://") and not encryption.is_loopback(address):
                text = (
                    f"{spec.name} takes no keys from biasvar. Whoever reaches {address} can run code as you."
                )
                warnings.warn(f"{text} Set up TLS in Dask's configuration.", BiasvarWarning, 2)
            yield cluster
        finally:
            _close(cluster)


def _scheduler_options(config: Config) -> dict[str, Any]:
    """The user's over the site's, and those over biasvar's."""
    spec = config.own.cluster
    given = spec.arguments.get("scheduler_kwargs") or spec.arguments.get("scheduler_options") or {}
    site = dict(spec.site_setting("scheduler-options") or {})
    if {"host", "interface"} & given.keys():
        site = {key: value for key, value in site.items() if key not in ("host", "interface")}
    dashboard = spec.arguments.get("dashboard_address", config.own.dashboard_address)
    options = {"dashboard_address": dashboard} | site | given
    if spec.batch and not {"host", "interface"} & options.keys():
        options["interface"] = spec.arguments.get("interface") or spec.site_setting("interface")
    return options


def _construct(cluster_class: Any, name: str, arguments: dict[str, Any]) -> Any:
    try:
        return cluster_class(**arguments)
    except (AttributeError, ImportError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} refused biasvar.cluster.arguments: {error}. Correct the Dask configuration."
        ) from error
    except (OSError, RuntimeError) as error:
        remedy = as_typed(
            f"Put the script's work under {GUARD}, since each worker imports it. Or pass workers=0.",
            "Check the Dask configuration, or use --workers 0.",
        )
        raise StoppedError(f"{name} did not start: {str(error).rstrip('.')}. {remedy}") from None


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
        signals.check()
        try:
            return Client(target, timeout=wait or 30, set_as_default=False)
        except ValueError as error:
            raise InputError(
                f"{target} is not a scheduler's address ({error}). Write tcp://HOST:PORT or tls://HOST:PORT."
            ) from error
        except RuntimeError as error:
            raise InputError(f"Dask cannot connect to {target}: {error}. Correct the address.") from error
        except FatalCommClosedError as error:
            raise StoppedError(
                f"The scheduler at {target} and this process do not accept each other's keys. "
                "Check distributed.comm.tls in Dask's configuration."
            ) from error
        except (OSError, TimeoutError) as error:
            if wait:
                raise StoppedError(
                    f"No Dask scheduler answered at {target} within {wait:g} s. Start it, check whether "
                    "it needs tls:// and other keys, or allow more time with --wait."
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
