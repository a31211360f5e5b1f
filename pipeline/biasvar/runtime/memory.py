"""How much memory a process may use. In a batch job or a container that is less than the machine has."""

from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np

PROCESS_BYTES = 150 * 2**20
"""What Python and the libraries take before any task."""


def limit(root: Path = Path("/")) -> int:
    import psutil

    return min([int(psutil.virtual_memory().total), *_cgroup_limits(root)])


def _cgroup_limits(root: Path) -> list[int]:
    """Dask reads only the top of the tree. SLURM and systemd set their limits on the way down to a job."""
    membership, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    files = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:
                files += [mount / group / "memory.max", mount / group / "memory.high"]
            elif "memory" in controllers.split(","):
                files.append(mount / "memory" / group / "memory.limit_in_bytes")
    return [int(text) for file in files if file.exists() and (text := file.read_text().strip()) != "max"]


@cache
def keep_freed() -> None:
    """After freeing one large block, glibc reuses smaller ones and stops mapping fresh pages for each."""
    np.empty(31 * 2**20, np.uint8)
