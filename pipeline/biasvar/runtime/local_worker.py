"""Preloaded by the workers of a local cluster; see dask_config.yaml."""

import atexit
import gc
import signal
import threading


def dask_setup(worker: object) -> None:
    """Ctrl-C reaches every process of the terminal, but it is for the driver to shut the cluster down."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.set_threshold(20_000)  # The default spends a quarter of the imports' time on finding no garbage.
        atexit.register(gc.freeze)  # Spares the driver a wait for the last garbage collection.
