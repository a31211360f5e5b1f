"""Measures the tables of docs/performance.md. Each part prints one, and all share their runs."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import contextlib
import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import baselines
import biasvar
import on_tables
from baselines import Work
from timing import ROOT, Job, Stopwatch

Table = Iterator[tuple[str, ...]]
"""The header, and then the rows."""

PAGE, STUDIES = ROOT / "docs/performance.md", ROOT / "workflows"
NARROW, WIDE = Job(STUDIES / "benchmarks/narrow.toml"), Job(STUDIES / "benchmarks/wide.toml")
MILLION, LONG = NARROW.of_length(1_000_000), NARROW.of_length(2_000_000)
TIKHONOV = NARROW.changed(f'model.penalty={{kind="tikhonov",diagonal={[j * j for j in range(16)]}}}')
WIDEST = WIDE.changed(
    "grid.sample_size=2000", "grid.degree=[100,500,1000,1500,1900,2000,2100,2500,4000,7000,12000,20000]"
).of_length(4)

SHAPES = {
    "10 points, degrees to 20": NARROW.changed("grid.sample_size=10", "grid.degree={from=0,to=20}").of_length(
        16384
    ),
    "10 points, degrees to 40": NARROW.changed("grid.sample_size=10", "grid.degree={from=0,to=40}").of_length(
        16384
    ),
    "10,000 points": NARROW.changed("grid.sample_size=10000").of_length(4096),
    "One λ": NARROW.changed("grid.lam=0.001").of_length(262144),
    "200 values of λ": NARROW.changed('grid.lam={from=1e-10,to=10,count=200,scale="log"}').of_length(8192),
    "Fixed inputs": NARROW.changed("data.inputs.fixed=true").of_length(131072),
}
SGD = NARROW.changed("grid.degree=9", "grid.lam=0", 'model.solver={kind="sgd",step=0.1,epochs=3000}')
LEARNERS = {
    "SGD for 3,000 epochs": SGD.of_length(1024),
    "The lasso": Job(STUDIES / "penalty_lasso.toml").of_length(1024),
    "Decision trees": Job(STUDIES / "decision_tree.toml"),
}
ESTIMATORS = {
    "k-NN, k = 1 to 20": (KNeighborsRegressor, "n_neighbors", list(range(1, 21)), 1024),
    "A forest of 1 to 100 trees, nine sizes": (
        RandomForestRegressor,
        "n_estimators",
        [1, 2, 5, 10, 20, 35, 50, 75, 100],
        128,
    ),
    "A tree of depth 1 to 12": (DecisionTreeRegressor, "max_depth", list(range(1, 13)), 2048),
}
LOOP_SECONDS = 20


def rounded(value: float, unit: str = "×") -> str:
    return f"{float(f'{value:.3g}'):,g} {unit}"


def agree(name: str, theirs: Any, ours: Any) -> None:
    """A time means nothing beside that of another answer."""
    if not (gap := np.max(np.abs(theirs / ours - 1))) < 1e-6:
        sys.exit(f"{name} disagrees with biasvar by {gap:.1e}.")


def rival(watch: Stopwatch, method: Callable[[Work], Any], job: Job, replicates: int) -> float:
    """Seconds per fit. Its risks must be biasvar's in the cells whose condition number is below 1e8."""
    work = Work.of(job.parsed, replicates)
    seconds, risk = watch.call(lambda: method(work), 3 if method is baselines.batched else 1)
    ours = biasvar.run(job.of_length(replicates).parsed).risk.values[:, :, 0]
    singular = [np.linalg.svd(work.design[:, :, :size], compute_uv=False) for size in work.sizes]
    tame = np.array([(s[:, :1] / np.sqrt(s[:, -1:] ** 2 + work.lams)).max(axis=0) for s in singular]) < 1e8
    agree(method.__name__, risk[tame], ours[tame])
    return seconds / work.fits


def product_rate(watch: Stopwatch) -> float:
    matrix = np.random.default_rng(0).random((1500, 1500))
    return 2 * len(matrix) ** 3 / watch.call(lambda: matrix @ matrix, 3)[0]


def sweeps(watch: Stopwatch) -> Table:
    methods, columns = (baselines.batched, baselines.loop, baselines.mlxtend), []
    for jobs, counts in (([NARROW, MILLION], (128, 32, 8)), ([WIDE], (4, 2, 2))):
        others = [rival(watch, method, jobs[0], n) for method, n in zip(methods, counts, strict=True)]
        limit = baselines.operations_per_fit(Work.of(jobs[0].parsed, 2)) / product_rate(watch)
        for ours in map(watch.again, jobs):
            own = rounded(ours.seconds, "s"), rounded(ours.per_fit * 1e6, "µs")
            ratios = [seconds / ours.per_fit for seconds in others] + [ours.per_fit / limit]
            columns.append((*own, *map(rounded, ratios)))
    yield "", "Narrow", "Narrow, 1,000,000 replicates", "Wide"
    titles = (
        "biasvar's whole run",
        "biasvar's time per fit",
        "Batched NumPy takes",
        "A loop of `lstsq` takes",
        "mlxtend's `bias_variance_decomp` takes",
        "biasvar over the arithmetic limit",
    )
    yield from zip(titles, *columns, strict=True)


def shapes(watch: Stopwatch) -> Table:
    yield "The narrow sweep with", "Replicates", "Time per fit", "Batched NumPy takes"
    for name, job in SHAPES.items():
        ours = watch.run(job).per_fit
        theirs = rival(watch, baselines.batched, job, 8 if name == "10,000 points" else 128)
        yield name, f"{job.replicates:,}", rounded(ours * 1e6, "µs"), rounded(theirs / ours)


def estimator_job(kind: type, parameter: str, values: list[int], replicates: int) -> Job:
    model = f'model={{estimator="{kind.__name__}",axes={{{parameter}={values}}}}}'
    return Job(STUDIES / "benchmarks/estimators.toml", (model,)).of_length(replicates)


def loops(watch: Stopwatch) -> Table:
    yield "Sweep", "Replicates", "biasvar", "A plain loop takes"
    for name, (*sweep, replicates) in ESTIMATORS.items():
        job, risks = estimator_job(*sweep, replicates), []
        ours, start = watch.run(job), watch.clock()
        for own in baselines.estimator_loop(job.parsed, *sweep):
            risks.append(own)
            if (seconds := watch.clock() - start) > LOOP_SECONDS:
                break
        kept = ours.first_risks[: len(risks)]
        agree(name, risks[: len(kept)], kept)
        ratio = seconds / np.size(risks) / ours.per_fit
        yield name, f"{replicates:,}", rounded(ours.seconds, "s"), rounded(ratio)
    name, job = next(iter(LEARNERS.items()))
    ours, work = watch.run(job), Work.of(job.parsed, 8)
    ratio = watch.call(lambda: baselines.sgd_loop(work, 0.1, 3000))[0] / work.fits / ours.per_fit
    yield name, f"{job.replicates:,}", rounded(ours.seconds, "s"), rounded(ratio)


def beside(watch: Stopwatch) -> Table:
    yield "Job", "biasvar", "The other", "biasvar takes"
    on_tables.cheap(3000)  # It pays for the imports.
    for job in on_tables.JOBS:
        name, ours, theirs = job()
        yield name, rounded(ours, "s"), rounded(theirs, "s"), rounded(ours / theirs)
    for replicates in (1000, 10_000):
        ours, ridge = (watch.again(job.of_length(replicates)).seconds for job in (TIKHONOV, NARROW))
        name = f"The narrow sweep with a diagonal Tikhonov matrix, {replicates:,} replicates, against ridge"
        yield name, rounded(ours, "s"), rounded(ridge, "s"), rounded(ours / ridge)


def workers(watch: Stopwatch) -> Table:
    half, together, apart = NARROW.of_length(250_000), [], []
    for _ in range(2):
        together.append(watch.again(replace(NARROW.of_length(500_000), workers=2)).seconds)
        with ThreadPoolExecutor(2) as lanes:
            both = lanes.map(lambda name: watch.command(*half.arguments, "-o", name, "--overwrite"), "ab")
            apart.append(max(seconds for seconds, _ in both))
    yield (
        "500,000 replicates on two workers",
        "Two separate runs of 250,000, side by side",
        "The workers take",
    )
    yield rounded(min(together), "s"), rounded(min(apart), "s"), rounded(min(together) / min(apart))


def release(watch: Stopwatch) -> Table:
    """It is for judging a change, and has no place in the page."""
    released = watch.released

    def in_turns(name: str, job: Job) -> tuple[str, ...]:
        for _ in range(3):
            then, now = watch.again(job, released), watch.again(job)
        times = rounded(now.seconds, "s"), rounded(then.seconds, "s")
        return name, f"{job.replicates:,}", *times, rounded(then.seconds / now.seconds)

    rows = [("Wide", WIDE), ("Narrow", NARROW), ("Narrow", MILLION)]
    yield "Sweep", "Replicates", "Now", "The release", "The release takes"
    # Two sweeps are under way at a time, on a core each. That slows both, so no other table uses these runs.
    with ThreadPoolExecutor(min(2, os.cpu_count() or 1)) as lanes:
        yield from lanes.map(in_turns, *zip(*rows, strict=True))
    watch.runs.clear()


def scale(watch: Stopwatch) -> Table:
    yield "Run", "Time", "Peak memory of a process", "Store"
    for name, job in {
        "Narrow": NARROW,
        "Narrow, 100 times the test points": NARROW.changed("test.size=100000"),
        "Narrow, 2,000,000 replicates": LONG,
        "The same on two workers": replace(LONG, workers=2),
        "Wide": WIDE,
        "Wide, twice the replicates": WIDE.of_length(1024),
        "2,000 points, 12 widths up to 20,000, 4 replicates": WIDEST,
    }.items():
        own = watch.run(job)
        yield name, rounded(own.seconds, "s"), f"{own.mebibytes:.0f} MiB", f"{own.store_mebibytes:.0f} MiB"


def tables(watch: Stopwatch) -> Table:
    yield "Rows of 10 inputs", "From CSV", "Peak memory", "From arrays"
    for rows in (100_000, 1_000_000):
        x = np.random.default_rng(0).normal(size=(rows, 11))
        np.savetxt("rows.csv", x, fmt="%.8g", delimiter=",", header=",".join("abcdefghijy"), comments="")
        seconds, peak = watch.command("fit", "rows.csv", "--y", "y")
        arrays = watch.call(lambda x=x: biasvar.fit(x[:, :10], x[:, 10]))[0]
        yield f"{rows:,}", rounded(seconds, "s"), f"{peak:.0f} MiB", rounded(arrays, "s")


def forecast(watch: Stopwatch) -> Table:
    yield "Run", "Forecast over real time", "Forecast over real memory"
    jobs = {
        "Narrow": NARROW,
        "Narrow, 2,000,000 replicates on two workers": replace(LONG, workers=2),
        "Wide": WIDE,
    }
    jobs |= {"2,000 points, widths up to 20,000": WIDEST} | LEARNERS
    for name, job in (jobs | {name: estimator_job(*own) for name, own in ESTIMATORS.items()}).items():
        (seconds, mebibytes), real = watch.forecast(job), watch.run(job)
        yield name, f"{seconds / real.seconds:.2f}", f"{mebibytes / real.mebibytes:.2f}"


def machine(watch: Stopwatch) -> Table:
    linux, name = Path("/proc/cpuinfo"), platform.processor()
    if linux.exists() and (found := re.search(r"model name\s*: (.*)", linux.read_text())):
        name = found[1]
    memory, rate = psutil.virtual_memory().total / 2**30, product_rate(watch) / 1e9
    yield "Processor", "Cores", "Memory", "Matrix products on one core", "Python", "Clock"
    clock = "processor time" if watch.processor_time else "elapsed time"
    yield (
        name,
        str(os.cpu_count()),
        f"{memory:.0f} GiB",
        f"{rate:.0f} GFLOP/s",
        platform.python_version(),
        clock,
    )


def printed(table: Table) -> Iterator[str]:
    """As lines of Markdown, each shown as soon as it is measured."""
    for number, row in enumerate(table):
        lines = f"| {' | '.join(row)} |\n" + ("|" + "---|" * len(row) + "\n") * (number == 0)
        print(lines, end="", flush=True)
        yield lines


PARTS = {
    part.__name__: part
    for part in (machine, sweeps, shapes, beside, loops, scale, workers, tables, forecast, release)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all but the last)"
    )
    parser.add_argument("--write", action="store_true", help="put the tables into the page")
    parser.add_argument(
        "--processor-time",
        action="store_true",
        help="for a busy machine; it misleads on workers and forecasts",
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"{unknown.pop()} is not a part. Choose from {', '.join(PARTS)}.")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        watch, start = Stopwatch(processor_time=options.processor_time), time.monotonic()
        watch.run(NARROW.of_length(10_000))  # It fills the caches of files and of compiled code.
        for name in options.parts or list(PARTS)[:-1]:
            print(f"\n## {name}, from minute {(time.monotonic() - start) / 60:.1f}\n")
            table = "".join(printed(PARTS[name](watch)))
            if options.write and name != "release":
                before, mark, after = PAGE.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n\n")
                rest = re.sub(r"\A(\|.*\n)*\n?", "", after)
                PAGE.write_text(before + mark + table + "\n" * bool(rest) + rest, encoding="utf-8")


if __name__ == "__main__":
    main()
