"""Benchmarks. Every ratio is taken within one run, and biasvar is timed as a whole process, store written.

    python workflows/benchmarks/bench.py [PART...]

Parts: sweeps shapes learners scale driver forecast table (the default), and billion, widest (minutes each).
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import baselines
import biasvar
from baselines import Work, timed
from biasvar.settings.document import parse_assignment

HERE = Path(__file__).parent
NARROW, WIDE = HERE / "narrow.toml", HERE / "wide.toml"


@dataclass(frozen=True)
class Measured:
    seconds: float
    mebibytes: float
    store_mebibytes: float
    fits: int

    @property
    def per_fit(self) -> float:
        return self.seconds / self.fits


def process(*arguments: Any) -> tuple[float, float]:
    """Seconds and peak MiB of one command. A launcher measures it: a child inherits its parent's peak."""
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, "-m", "biasvar", *map(str, arguments)]
    seconds, peak = map(float, subprocess.check_output(command).split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def run_arguments(study: Path, settings: tuple[str, ...], workers: int) -> list[Any]:
    shutil.rmtree("bench.zarr", ignore_errors=True)
    return [
        "run",
        study,
        "-o",
        "bench.zarr",
        "--quiet",
        "--workers",
        workers,
        *(a for s in settings for a in ("--set", s)),
    ]


def run(study: Path, *settings: str, workers: int = 0) -> Measured:
    seconds, peak = process(*run_arguments(study, settings, workers))
    size = sum(path.stat().st_size for path in Path("bench.zarr").rglob("*") if path.is_file())
    return Measured(seconds, peak, size / 2**20, int(biasvar.load("bench.zarr").n_replicates.sum()))


def best(study: Path, *settings: str, workers: int = 0) -> Measured:
    """The faster of two runs."""
    return min((run(study, *settings, workers=workers) for _ in range(2)), key=lambda one: one.seconds)


def changed(study: Path, settings: tuple[str, ...]) -> biasvar.Study:
    return biasvar.Study(study, overrides=dict(map(parse_assignment, settings)))


def rival(
    method: Any, study: Path, settings: tuple[str, ...], replicates: int, repeats: int = 3
) -> tuple[float, float]:
    """Seconds per fit, and the largest gap to biasvar's risk in cells whose condition is below 1e8."""
    work = Work.of(changed(study, settings), replicates)
    seconds, risk = timed(lambda: method(work), repeats)
    ours = biasvar.run(changed(study, (*settings, f"grid.replicates={replicates}"))).risk.values[:, :, 0]
    singular = [np.linalg.svd(work.design[:, :, :size], compute_uv=False) for size in work.sizes]
    condition = np.array([(s[:, :1] / np.sqrt(s[:, -1:] ** 2 + work.lams)).max(axis=0) for s in singular])
    gap = float(abs(risk / ours - 1)[condition < 1e8].max())
    if not gap < 1e-6:
        raise SystemExit(f"{method.__name__} disagrees with biasvar by {gap:.1e}")
    return seconds / work.fits, gap


def operations_per_fit(work: Work) -> float:
    """Of biasvar's method: one QR, one fold and one solve per λ, Gram matrices past m, and the scoring."""
    m, lams = work.y.shape[1], len(work.lams)
    narrow = [p for p in work.sizes if p <= m]
    total = 2 * m * narrow[-1] ** 2 - 2 * narrow[-1] ** 3 / 3 + (lams - 1) * 2 * narrow[-1] ** 3 / 3
    total += lams * sum(p * p for p in narrow) + (m * m * work.sizes[-1] if work.sizes[-1] > m else 0)
    total += lams * sum(m**3 / 3 + 2 * m * m + 2 * m * p for p in work.sizes if p > m)
    total += lams * sum(p * p * (2 if work.sizes[-1] <= 48 else 1) for p in work.sizes)
    return total / (len(work.sizes) * lams)


def sweeps() -> None:
    matrix = np.random.default_rng(0).random((1500, 1500))
    rate = 2 * 1500**3 / timed(lambda: matrix @ matrix)[0]
    print(f"Matrix multiplication: {rate / 1e9:.0f} GFLOP/s on one core")
    for study, counts in ((NARROW, (128, 32, 16)), (WIDE, (4, 2, 2))):
        ours = best(study)
        print(
            f"{study.stem}: {ours.per_fit * 1e6:.3g} µs per fit ({ours.seconds:.1f} s, "
            f"{ours.mebibytes:.0f} MiB)"
        )
        for method, count in zip((baselines.batched, baselines.loop, baselines.mlxtend), counts, strict=True):
            seconds, gap = rival(method, study, (), count, 3 if method is baselines.batched else 1)
            print(
                f"  {method.__name__:8} {seconds * 1e6:9.1f} µs  {seconds / ours.per_fit:7.1f} × "
                f"biasvar  (risks agree to {gap:.0e})"
            )
        operations = operations_per_fit(Work.of(study, 2))
        print(
            f"  limit    {operations / rate * 1e6:9.3g} µs  ({operations:,.0f} operations); "
            f"biasvar takes {ours.per_fit * rate / operations:.1f} × that"
        )
        if study is NARROW:
            large = best(study, "test.size=100000").seconds
            print(f"  100 times the test points: {large / ours.seconds:.2f} × the time")


SHAPES = {
    "m = 10, degrees to 20": (
        128,
        "grid.sample_size=10",
        "grid.degree={from=0,to=20}",
        "grid.replicates=16384",
    ),
    "m = 10, degrees to 40": (
        128,
        "grid.sample_size=10",
        "grid.degree={from=0,to=40}",
        "grid.replicates=16384",
    ),
    "m = 10,000": (8, "grid.sample_size=10000", "grid.replicates=4096"),
    "one λ": (128, "grid.lam=0.001", "grid.replicates=262144"),
    "200 values of λ": (128, 'grid.lam={from=1e-10,to=10,count=200,scale="log"}', "grid.replicates=8192"),
    "fixed inputs": (128, "data.inputs.fixed=true", "grid.replicates=131072"),
}


def shapes() -> None:
    for name, (count, *settings) in SHAPES.items():
        ours, (seconds, _) = best(NARROW, *settings), rival(baselines.batched, NARROW, tuple(settings), count)
        print(
            f"{name:22} {ours.per_fit * 1e6:6.2f} µs per fit; batched {seconds * 1e6:7.2f} µs, "
            f"{seconds / ours.per_fit:5.1f} × biasvar"
        )


def learners() -> None:
    from mlxtend.evaluate import bias_variance_decomp
    from sklearn.tree import DecisionTreeRegressor

    sgd = (
        "grid.degree=9",
        "grid.lam=0",
        'model.solver={kind="sgd",step=0.1,epochs=3000}',
        "grid.replicates=1000",
    )
    ours, risk = best(NARROW, *sgd), biasvar.load("bench.zarr").replicate_risk[..., :25].mean().item()
    work = Work.of(changed(NARROW, sgd), 25)
    seconds, theirs = timed(lambda: baselines.sgd_loop(work, 0.1, 3000), 2)
    print(
        f"SGD, 1,000 replicates: {ours.seconds:.1f} s; "
        f"a Python loop takes {seconds / 25 / ours.per_fit:.0f} × that (risks {risk:.4f}, {theirs:.4f})"
    )

    study = HERE.parent / "decision_tree.toml"
    ours, data = (
        best(study, "grid.replicates=4000", workers=2),
        biasvar.replay(biasvar.load("bench.zarr"), replicate=0),
    )
    test_x = np.random.default_rng(0).random((2000, 1))
    arguments = (data.x.values[:, None], data.y.values, test_x, np.sin(2 * np.pi * test_x[:, 0]))
    trees = [DecisionTreeRegressor(max_depth=depth) for depth in range(1, 13)]
    seconds, _ = timed(
        lambda: [bias_variance_decomp(tree, *arguments, loss="mse", num_rounds=4000) for tree in trees], 2
    )
    print(
        f"{ours.fits:,} trees on two workers: {ours.seconds:.1f} s; "
        f"mlxtend takes {seconds / ours.seconds:.2f} × that"
    )


def tenfold(study: Path) -> Measured:
    """Reports how a sweep grows with ten times its replicates, and returns the longer run."""
    small = best(study)
    replicates = biasvar.load("bench.zarr").n_replicates.max().item()
    large = best(study, f"grid.replicates={10 * replicates}")
    print(
        f"{study.stem}, ten times the replicates: {large.seconds / small.seconds:.1f} × the time, "
        f"{large.mebibytes / small.mebibytes:.2f} × the memory, "
        f"{large.store_mebibytes / small.store_mebibytes:.2f} × the store "
        f"({small.store_mebibytes:.0f} to {large.store_mebibytes:.0f} MiB)"
    )
    return large


def scale() -> None:
    tenfold(WIDE)
    large = tenfold(NARROW)
    two = best(NARROW, "grid.replicates=1000000", workers=2)
    print(
        f"Two workers: {two.seconds:.0f} s against {large.seconds:.0f} s in one process, "
        f"{large.seconds / two.seconds:.2f} × as fast"
    )


def driver() -> None:
    """All that this process does for a task: Dask's client and scheduler, merging and the checkpoint."""
    from biasvar.jobs.run import run_plan
    from biasvar.runtime import config
    from biasvar.runtime.driver import Cutter, Silent
    from biasvar.runtime.placement import Placement
    from biasvar.runtime.tasks import Task
    from biasvar.study.study import plan_of

    clocks, overheads, learn = [], [], Cutter.learn

    def spy(self: Cutter, task: Task, seconds: float, overhead: float) -> None:
        clocks.append(time.process_time())
        overheads.append(overhead)
        learn(self, task, seconds, overhead)

    Cutter.learn = spy
    Path("short.yaml").write_text("biasvar: {task-seconds: 0.01}")
    plan = plan_of(changed(NARROW, ("grid.replicates=200000",)))
    run_plan(plan, "driver.zarr", Placement(config.load(Path("short.yaml")), workers=1), Silent())
    Cutter.learn = learn
    wall, cpu = np.mean(overheads[4:]), np.mean(np.diff(clocks[4:]))
    cutter = Cutter([Task(plan.units[0], range(2**50))], 1)
    for _ in range(60):
        task = cutter.cut(1000)
        cutter.learn(task, task.seconds, wall)
    print(
        f"Driver, over {len(clocks)} tasks: {wall * 1e3:.0f} ms each, "
        f"or {cpu * 1e3:.0f} ms of processor time with the scheduler's"
    )
    print(
        f"  For 1,000 workers it cuts tasks of {task.seconds:.0f} s, "
        f"with which it could feed {task.seconds / max(wall, cpu):,.0f} (an estimate)"
    )


def predicted(study: Path, settings: tuple[str, ...], workers: int) -> tuple[float, float]:
    command = [
        sys.executable,
        "-m",
        "biasvar",
        *map(str, run_arguments(study, settings, workers)),
        "--dry-run",
    ]
    text, units = subprocess.check_output(command, text=True), {"s": 1, "min": 60, "MiB": 1, "GiB": 1024}
    found = (re.search(rf"{name}\s+about ([\d.]+) (\w+)", text) for name in ("Time", "Memory"))
    seconds, mebibytes = (float(match[1]) * units[match[2]] for match in found)
    return seconds, mebibytes


def against_forecast(study: Path, *settings: str, workers: int = 0) -> None:
    (seconds, mebibytes), real = predicted(study, settings, workers), run(study, *settings, workers=workers)
    print(
        f"{study.stem:22} {real.fits:13,} fits, {workers} workers: {real.seconds:5.1f} s, "
        f"{real.mebibytes:4.0f} MiB, store {real.store_mebibytes:.0f} MiB; "
        f"--dry-run gave {seconds / real.seconds:.2f} × the time, "
        f"{mebibytes / real.mebibytes:.2f} × the memory"
    )


def forecast() -> None:
    for study in (NARROW, WIDE):
        against_forecast(study)
    against_forecast(NARROW, workers=2)
    for name in (
        "sine",
        "double_descent_relu",
        "more_data_hurts",
        "kernel_sgd",
        "penalty_lasso",
        "decision_tree",
    ):
        against_forecast(HERE.parent / f"{name}.toml")


def table() -> None:
    for rows in (250_000, 1_000_000):
        x = np.random.default_rng(0).normal(size=(rows, 11))
        np.savetxt("rows.csv", x, fmt="%.8g", delimiter=",", header=",".join("abcdefghijy"), comments="")
        seconds, peak = process("fit", "rows.csv", "--y", "y")
        arrays = timed(lambda x=x: biasvar.fit(x[:, :10], x[:, 10]), 1)[0]
        print(
            f"{rows:9,} rows × 10 inputs: {seconds:.1f} s and {peak:.0f} MiB from CSV; "
            f"{arrays:.1f} s from arrays"
        )


def billion() -> None:
    against_forecast(NARROW, "grid.replicates=3125000", workers=2)


def widest() -> None:
    degrees = "grid.degree=[100,500,1000,1500,1900,2000,2100,2500,4000,7000,12000,20000]"
    against_forecast(WIDE, "grid.sample_size=2000", degrees, "grid.replicates=4")


USUAL = [sweeps, shapes, learners, scale, driver, forecast, table]

if __name__ == "__main__":
    parts = {part.__name__: part for part in (*USUAL, billion, widest)}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for chosen in [parts[name] for name in sys.argv[1:]] or USUAL:
            print(f"\n## {chosen.__name__}")
            chosen()
