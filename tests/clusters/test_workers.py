"""Real workers that stall, die, retire, hold the GIL or lack memory."""

import contextlib
import signal
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client

import biasvar
from biasvar.runtime import memory
from biasvar.study.study import plan_of
from dask_processes import scheduler, worker
from support import checkpoints, command, linear_study, process, study, troubled, wait_for, write

STUDY = study(replicates=4096 * 24)
ONE_TASK = study()
LARGE = linear_study(10, basis="relu", degree=4000, lam=0.1, sample_size=2000, replicates=2)
GIB = 2**30


def logging(trouble):
    return troubled(trouble) | {"STARTS": str(Path("starts").resolve())}


def starts():
    """The label of each task that began, with its worker's process."""
    return (
        [line.split() for line in Path("starts").read_text().splitlines()] if Path("starts").exists() else []
    )


@contextlib.contextmanager
def cluster(count, trouble, *flags, **settings):
    with scheduler(**settings) as (address, _), contextlib.ExitStack() as stack:
        hands = [stack.enter_context(worker(address, *flags, **logging(trouble))) for _ in range(count)]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(count, timeout=90)
        yield client, hands


def run_locally(workers, trouble, *flags):
    Path("dask.yaml").write_text("biasvar: {cluster: {arguments: {preload: [troubles]}}}")
    flags = ["--workers", workers, "--dask-config", "dask.yaml", *flags]
    return command("run", write(ONE_TASK), *flags, env=logging(trouble))


def run_on(client, document, *flags):
    return process("run", write(document), "-o", "s.zarr", "--scheduler", client.scheduler.address, *flags)


def assert_ends_well(run, document):
    _, err = run.communicate(timeout=200)
    assert run.returncode == 0, err
    assert biasvar.load("s.zarr").digest == biasvar.run(document).digest


@pytest.mark.slow
@pytest.mark.parametrize("event", ["stopped", "stopped under a nanny", "paused", "taken by other work"])
def test_one_stalled_worker_of_two_changes_nothing(event):
    def pause(dask_worker):
        from distributed import Status

        dask_worker.status = Status.paused

    # Without a memory limit, Dask does not wake a paused worker again.
    flags = ["--memory-limit", 0, *["--nanny"] * ("nanny" in event)]
    with cluster(2, "slow 0.0002", *flags) as (client, _), run_on(client, STUDY) as run:
        wait_for(lambda: len({pid for _, pid in starts()}) == 2 and checkpoints("s.zarr"))
        address, pid = client.run(lambda: psutil.Process().pid).popitem()
        if event == "paused":
            client.run(pause, workers=[address])
        elif event == "taken by other work":
            other = client.submit(time.sleep, 1000, workers=[address], priority=1)
        else:
            psutil.Process(pid).send_signal(signal.SIGSTOP)
        assert_ends_well(run, STUDY)
        if event == "paused":
            assert client.scheduler_info()["workers"][address]["status"] == "paused"
        elif event == "taken by other work":
            assert other.status == "pending"


@pytest.mark.slow
def test_a_stopped_worker_that_alone_holds_the_table_changes_nothing():
    x = np.random.default_rng(0).normal(size=(20_000, 3))
    np.savetxt("rows.csv", x, delimiter=",", header="a,b,y", comments="")
    grid = {"degree": 1, "sample_size": [20, 30, 40], "replicates": 40}
    document = {"data": {"file": "rows.csv", "y": "y"}, "grid": grid}
    with cluster(1, "slow 0.1") as (client, (first,)), run_on(client, document) as run:
        wait_for(lambda: len(starts()) > 1 and checkpoints("s.zarr"))
        first.send_signal(signal.SIGSTOP)
        assert any(key.startswith("bytes") for key in client.who_has())
        with worker(client.scheduler.address):
            assert_ends_well(run, document)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_worker_that_holds_the_gil_is_not_lost(workers):
    status, out, err = run_locally(workers, "gil 25", "--wait", 10)
    assert (status, biasvar.run(ONE_TASK).digest in out, len(starts())) == (0, True, 1), err


@pytest.mark.slow
@pytest.mark.parametrize("retries", [None, "0", "10"])
def test_a_task_that_kills_its_worker_is_sent_again_three_times(retries):
    """On biasvar's own cluster, and on schedulers that would retry less and more often."""
    if retries is None:
        status, _, err = run_locally(2, "fatal")
    else:
        settings = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": retries}
        with cluster(2, "fatal", "--nanny", **settings) as (client, _):
            status, _, err = command("run", write(ONE_TASK), "--scheduler", client.scheduler.address)
    assert (status, "lost 4 times" in err, len({pid for _, pid in starts()})) == (3, True, 4), err


@pytest.mark.slow
def test_workers_that_retire_do_not_count_against_a_task():
    with cluster(1, "slow 0.1", "--nanny") as (client, _), run_on(client, ONE_TASK) as run:
        for count in range(1, 6):
            wait_for(lambda count=count: len(starts()) == count)
            # Dask's restart of a worker at the end of its lifetime.
            client.run(lambda dask_worker: dask_worker.loop.add_callback(dask_worker.close_gracefully, True))
        assert_ends_well(run, ONE_TASK)
    assert list(Counter(label for label, _ in starts()).values()) == [6]


@pytest.mark.slow
def test_a_worker_runs_no_more_tasks_at_once_than_its_memory_holds():
    document = linear_study(
        10, basis="relu", degree=4000, lam=0.1, sample_size=[1500, 1501, 1502], replicates=2
    )
    need = plan_of(document).task_bytes
    flags = ["--nthreads", 3, "--memory-limit", memory.PROCESS_BYTES + int(1.9 * need)]
    with cluster(1, "slow 1", *flags) as (client, _), run_on(client, document) as run:
        held = set()
        while run.poll() is None:
            held |= {sum(key.startswith("biasvar") for key in keys) for keys in client.processing().values()}
            time.sleep(0.2)
        assert (run.returncode, max(held)) == (0, 1), run.stderr.read()
        with run_on(
            client, linear_study(10, basis="relu", degree=9000, sample_size=4000), "--overwrite"
        ) as run:
            _, err = run.communicate(timeout=200)
        assert (run.returncode, "more than a worker's free memory" in err) == (2, True), err


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (
            "0::/slurm/job_7/step_0",
            {"slurm/job_7/memory.max": GIB, "slurm/job_7/step_0/memory.max": "max"},
            GIB,
        ),
        ("0::/user", {"user/memory.high": GIB // 2, "user/memory.max": GIB, "other/memory.max": 1}, GIB // 2),
        ("0::/", {"memory.max": GIB}, GIB),
        (
            "4:memory:/job\n1:cpu:/x",
            {"memory/job/memory.limit_in_bytes": GIB, "memory/x/memory.limit_in_bytes": 1},
            GIB,
        ),
        ("4:memory:/docker/1f", {"memory/memory.limit_in_bytes": GIB}, GIB),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, psutil.virtual_memory().total),
        (None, {}, psutil.virtual_memory().total),
    ],
    ids=["job", "high", "container", "job, version 1", "container, version 1", "unlimited", "not Linux"],
)
def test_memory_is_the_least_on_the_way_to_this_cgroup(tmp_path, membership, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": membership} if membership else {})).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    assert memory.limit(tmp_path) == expected


def test_the_limit_decides_the_number_of_workers(monkeypatch):
    from biasvar.runtime import placement

    plan = plan_of(LARGE)
    monkeypatch.setattr(placement, "_usable_cores", lambda: 64)
    monkeypatch.setattr(memory, "limit", lambda: 4 * GIB)
    count = placement.Placement().worker_count(plan, 1000)
    each = plan.task_bytes + memory.PROCESS_BYTES
    assert count * each <= 4 * GIB - memory.PROCESS_BYTES < (count + 1) * each


@pytest.mark.parametrize("dry", [["--dry-run"], []])
@pytest.mark.parametrize(
    "cluster",
    [
        "{workers: 0}",
        "{workers: 1, arguments: {memory_limit: 200MB}}",
        "{workers: 8, class: dask_jobqueue.SLURMCluster, arguments: {cores: 4, processes: 4, memory: 800MB}}",
    ],
    ids=["cgroup", "local", "batch"],
)
def test_a_task_beyond_the_limit_is_refused_before_anything_starts(cli, monkeypatch, cluster, dry):
    monkeypatch.setattr("biasvar.runtime.placement.Drivers.for_work", None)
    if cluster == "{workers: 0}":
        monkeypatch.setattr(memory, "limit", lambda: 200 * 10**6)
    Path("dask.yaml").write_text(f"biasvar:\n  cluster: {cluster}")
    result = cli("run", write(LARGE), "--dask-config", "dask.yaml", *dry)
    assert (result.status, "free memory of 41 MiB" in result.err) == (2, True), result.err
