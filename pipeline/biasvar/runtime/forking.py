"""One process that imports what a local cluster's workers need while the driver does its own imports.

The workers are then forked from it, and start at once.
"""

import sys

from biasvar import signals

_allowed = _started = False


def allow() -> None:
    """Only the command does, since that process outlives a cluster and keeps its first environment."""
    global _allowed
    _allowed = sys.platform == "linux"


def start() -> None:
    global _started
    if _allowed and not _started:
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload(["biasvar.runtime.forked"])
        with signals.deaf_children():
            forkserver.ensure_running()
        _started = True


def dask_settings() -> dict[str, str]:
    return {"distributed.worker.multiprocessing-method": "forkserver"} if _started else {}
