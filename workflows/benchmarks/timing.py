"""Timing biasvar as a whole process, in this checkout or as it was released."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import biasvar
from biasvar.settings.document import parse_assignment
from biasvar.study.study import plan_of

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "c1de344"

# A child inherits its parent's peak of memory, so a small launcher stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


@dataclass(frozen=True)
class Job:
    study: Path
    settings: tuple[str, ...] = ()
    workers: int = 0

    def changed(self, *settings: str) -> "Job":
        return replace(self, settings=(*self.settings, *settings))

    def of_length(self, replicates: int) -> "Job":
        return self if replicates == self.replicates else self.changed(f"grid.replicates={replicates}")

    @property
    def parsed(self) -> biasvar.Study:
        return biasvar.Study(self.study, overrides=dict(map(parse_assignment, self.settings)))

    @property
    def replicates(self) -> int:
        return plan_of(self.parsed).settings.grid.most_replicates

    @property
    def arguments(self) -> list[Any]:
        changes = [word for setting in self.settings for word in ("--set", setting)]
        return ["run", self.study, "--quiet", "--workers", self.workers, *changes]


@dataclass(frozen=True)
class Measured:
    seconds: float
    mebibytes: float
    store_mebibytes: float
    fits: int
    first_risks: Any
    """Of the first replicates. (replicate, cell)"""

    @property
    def per_fit(self) -> float:
        return self.seconds / self.fits


class Stopwatch:
    """It works in the current folder, and remembers its runs so that several tables can use one."""

    def __init__(self, *, processor_time: bool) -> None:
        self.processor_time = processor_time
        self.clock = time.process_time if processor_time else time.perf_counter
        self.runs: dict[tuple[Job, Path], list[Measured]] = {}
        self.current = _compiled(ROOT / "pipeline")

    @cached_property
    def released(self) -> Path:
        archive = subprocess.check_output(["git", "archive", "--format=zip", RELEASE], cwd=ROOT)
        zipfile.ZipFile(BytesIO(archive)).extractall("release")
        return _compiled(Path("release/pipeline").resolve())

    def command(self, *arguments: Any, code: Path | None = None) -> tuple[float, float]:
        """Seconds and peak MiB."""
        output = _python(code or self.current, "-c", LAUNCHER, sys.executable, "-m", "biasvar", *arguments)
        elapsed, used, peak = map(float, output.split())
        return used if self.processor_time else elapsed, peak / (2**20 if sys.platform == "darwin" else 2**10)

    def again(self, job: Job, code: Path | None = None) -> Measured:
        """Runs a job once more, and returns its fastest run."""
        with tempfile.TemporaryDirectory(dir=".") as folder:
            store = Path(folder, "bench.zarr")
            seconds, peak = self.command(*job.arguments, "-o", store, code=code)
            size = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
            ds = biasvar.load(store)
        risks = ds.replicate_risk.values[..., :64].reshape(ds.risk.size, -1).T.copy()
        found = Measured(seconds, peak, size / 2**20, int(ds.n_replicates.sum()), risks)
        self.runs.setdefault((job, code or self.current), []).append(found)
        return self.run(job, code)

    def run(self, job: Job, code: Path | None = None) -> Measured:
        runs = self.runs.get((job, code or self.current))
        return min(runs, key=lambda one: one.seconds) if runs else self.again(job, code)

    def forecast(self, job: Job) -> tuple[float, float]:
        """The seconds and MiB that `--dry-run` expects."""
        text = _python(self.current, "-m", "biasvar", *job.arguments, "-o", "unwritten.zarr", "--dry-run")
        units = {"s": 1, "min": 60, "h": 3600, "MiB": 1, "GiB": 1024}
        found = re.findall(r"(?:Time|Memory)\s+about ([\d.,]+) (\w+)", text)
        seconds, mebibytes = (float(number.replace(",", "")) * units[unit] for number, unit in found)
        return seconds, mebibytes

    def call(self, function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
        """The best time of a function in this process, and its result."""
        times = []
        for _ in range(repeats):
            start = self.clock()
            result = function()
            times.append(self.clock() - start)
        return min(times), result


def _compiled(code: Path) -> Path:
    """With its bytecode, as after an install."""
    compileall.compile_dir(code, quiet=1)
    return code


def _python(code: Path, *arguments: Any) -> str:
    environment = os.environ | {"PYTHONPATH": str(code)}
    return subprocess.check_output([sys.executable, *map(str, arguments)], env=environment, text=True)
