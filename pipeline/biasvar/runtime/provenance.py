"""What computed a result."""

import hashlib
import json
import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from biasvar.data import streams
from biasvar.version import __version__


@cache
def code_hash() -> str:
    """Of every source file that can change a number."""
    package, checksum = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.glob("*/**/*.py"), key=Path.as_posix):
        if path.relative_to(package).parts[0] not in ("analysis", "cli", "jobs", "report"):
            checksum.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return checksum.hexdigest()[:16]


@cache
def environment() -> dict[str, str]:
    """Within one such environment, results agree bit for bit."""
    import scipy.linalg  # It brings a BLAS of its own, which must be listed whether or not it was used yet.

    libraries = [library for library in threadpool_info() if library["user_api"] == "blas"]
    blas = {f"{b['internal_api']} {b['version']} {b.get('architecture', '')}".strip() for b in libraries}
    simd = np.show_config(mode="dicts").get("SIMD Extensions", {})
    return {
        "biasvar": __version__,
        "code": code_hash(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "blas": ", ".join(sorted(blas)),
        "simd": " ".join(simd.get("found", [])),
        "platform": f"{platform.system()} {platform.machine()}",
        "streams": streams.signature(),
    }


def differences(a: dict[str, str], b: dict[str, str]) -> list[str]:
    return [f"{key} {a[key]} against {b[key]}" for key in a if key in b and a[key] != b[key]]


def rounds_differently(a: dict[str, str], b: dict[str, str]) -> bool:
    """Whether the same code can give other last bits in the two."""
    return any(a.get(key) != b.get(key) for key in ("python", "numpy", "scipy", "blas", "simd", "platform"))


def record(environments: list[dict[str, str]]) -> str:
    """The `provenance` attribute."""
    return json.dumps(
        {
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "written_with": {"biasvar": __version__}
            | {name: version(name) for name in ("xarray", "zarr", "dask")},
            "computed_with": environments,
        }
    )
