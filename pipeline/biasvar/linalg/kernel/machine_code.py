"""Compiles the kernel once for a machine, and keeps the machine code.

numba's own cache needs numba, whose import takes a second and 85 MiB in every process. It also misses
changes in the files of called functions. So the machine code is kept here, and LLVM alone loads it.
"""

import hashlib
import os
import subprocess
import sys
import warnings
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from biasvar.errors import BiasvarWarning, StoppedError
from biasvar.linalg.kernel import LANES

PATIENCE_SECONDS = 120
"""How long a process waits for another's compilation, before it compiles for itself."""

_DIGEST_BYTES = 32


def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def machine() -> Any:
    triple, cpu, features = _processor()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


def cached() -> bytes:
    """Of several processes that start at once, one compiles and the others wait for it.

    Without locks each compiles, and a checksum guards the file that they all write.
    """
    path, code = _path(), None
    try:
        if code := _read(path):
            return code
        from filelock import FileLock

        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as turn:
            # filelock's substitute for flock is a marker file, which would outlive a killed compilation.
            lock = FileLock(path.with_suffix(".lock"), timeout=PATIENCE_SECONDS, fallback_to_soft=False)
            with suppress(OSError):
                turn.enter_context(lock)
            if not (code := _read(path)):
                code = _compile()
                path.write_bytes(hashlib.sha256(code).digest() + code)
    except OSError as error:
        warnings.warn(
            f"The compiled kernel cannot be kept, so each process compiles it: {error}. "
            "Set NUMBA_CACHE_DIR to a folder that you can write to.",
            BiasvarWarning,
            2,
        )
    return code or _compile()


def _path() -> Path:
    """Outside the installation, which may be read-only, and apart for each processor that shares a home."""
    key = hashlib.sha256(repr((version("numba"), version("llvmlite"), _processor(), LANES)).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        key.update(path.read_bytes())
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(home), "biasvar", f"kernel-{key.hexdigest()[:16]}")


def _read(path: Path) -> bytes | None:
    """None also for a file that is half written or damaged."""
    data = path.read_bytes() if path.exists() else b""
    code = data[_DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == data[:_DIGEST_BYTES] else None


def _compile() -> bytes:
    """In a process of its own, which takes numba's memory with it, beyond the reach of numba's settings."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-P", "-m", "biasvar.linalg.kernel.code"],
        # The whole program is optimised once, at the end.
        env=environment | {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        # numba also reads a file of settings in the working directory.
        cwd=Path(__file__).parent,
        capture_output=True,
        check=False,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[-1]
        raise StoppedError(f"The kernel could not be compiled ({said or f'exit status {done.returncode}'}).")
    return done.stdout
