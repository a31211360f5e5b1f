"""Dask's own commands, on loopback or on a host of hosts.py."""

import contextlib
import subprocess
from pathlib import Path

from support import free_port, process, wait_for

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "module": "dask"}
NO_DASHBOARD = ["--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@contextlib.contextmanager
def scheduler(protocol="tcp", host=None, **env):
    address, port = host.address if host else "127.0.0.1", free_port()
    ready = Path(f"scheduler-{port}.json")
    flags = ["--host", address, "--port", port, "--protocol", protocol, "--scheduler-file", ready]
    with process(
        "scheduler", *flags, *NO_DASHBOARD, env=env, prefix=host.prefix if host else (), **QUIET
    ) as child:
        wait_for(ready.exists)
        yield f"{protocol}://{address}:{port}", child


def worker(address, *flags, host=None, **env):
    """In a folder of its own, since workers share no disk with the driver. The last of two flags counts."""
    Path("elsewhere").mkdir(exist_ok=True)
    usual = ["--host", host.address if host else "127.0.0.1", *NO_DASHBOARD, "--no-nanny", "--nthreads", 1]
    prefix = host.prefix if host else ()
    return process("worker", address, *usual, *flags, env=env, prefix=prefix, cwd="elsewhere", **QUIET)
