"""Real Dask clusters on loopback."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import biasvar
from biasvar.runtime import clusters, config
from biasvar.runtime.driver import Cutter
from biasvar.runtime.tasks import Task
from biasvar.study.study import plan_of
from dask_processes import scheduler, worker
from support import (
    ROOT,
    WORKFLOWS,
    checkpoints,
    command,
    free_port,
    halted,
    linear_study,
    process,
    short_tasks,
    study,
    wait_for,
    write,
)

SGD = {"kind": "sgd", "step": 0.1, "epochs": 3}
LEARNERS = {
    "ridge": study(sample_size=[12, 30], replicates=9001),
    "wide": linear_study(10, basis="relu", degree=[5, 60, 300], sample_size=60, replicates=1100),
    "weighted": study(weights="1 + x", replicates=5000),
    "lasso": study(penalty="lasso", replicates=4200),
    "quartic": study(penalty="quartic", replicates=4200),
    "squared_ridge": study(penalty="squared_ridge", replicates=4200),
    "tikhonov": study(penalty={"kind": "tikhonov", "diagonal": [1, 2, 3, 4]}, replicates=4200),
    "gd": study(solver={"kind": "gd", "step": 0.1, "epochs": 3}, replicates=4200),
    "sgd": study(solver=SGD, replicates=4200),
    "perpendicular": study(distance="perpendicular", degree=1, lam=0, replicates=4200),
    "horizontal": study(distance="horizontal", degree=1, lam=0, solver=SGD, replicates=4200),
    "network": study(basis="network", solver=SGD, replicates=4200),
    "estimator": study(
        estimator={"name": "ExtraTreeRegressor", "degree": "max_depth"}, degree=[1, 3], lam=0, replicates=600
    ),
    "callable": study(target=lambda x: x**2, replicates=4200),
    "stopping rule": study(replicates={"rel_sem": 0.01, "max": 20_000}),
}


@pytest.mark.slow
def test_every_learner_gives_the_same_digest_on_two_workers():
    alone = {name: biasvar.run(document).digest for name, document in LEARNERS.items()}
    assert all(
        plan_of(d).units[0].workload.leaf < plan_of(d).settings.grid.most_replicates
        for d in LEARNERS.values()
    )
    loopback = {
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=2, **loopback) as cluster, Client(cluster) as client:
        assert {
            name: biasvar.run(document, client=client).digest for name, document in LEARNERS.items()
        } == alone
        before = cluster.scheduler.n_tasks
        biasvar.run(study())
        assert cluster.scheduler.n_tasks > before, "the active client was not used"

        class Fussy:
            def fit(self, x, y):
                assert len(y) < 20, "too many rows"

            def predict(self, x):
                return x[:, 0]

        with pytest.raises(biasvar.StoppedError, match=r"sample size 30, replicate \d+.*too many rows"):
            biasvar.run(study(estimator=Fussy(), degree=0, lam=0, sample_size=[12, 30]))


def test_a_fresh_workers_threads_can_all_look_up_a_regressor_at_once():
    script = (
        "import sys; from concurrent.futures import ThreadPoolExecutor; "
        "from biasvar.models.estimators.model import Estimator; sys.setswitchinterval(1e-5); "
        "print(*ThreadPoolExecutor(8).map(Estimator.source, [Estimator(name='Ridge')] * 8))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["Ridge()"] * 8


@pytest.mark.parametrize("workers", [1, 2])
def test_the_command_gives_the_same_digest_on_any_number_of_workers(workers):
    status, out, err = command("run", write(LEARNERS["ridge"]), "--workers", workers)
    assert (status, biasvar.run(LEARNERS["ridge"]).digest in out) == (0, True)
    assert "Dashboard: http://127.0.0.1:" in err


def test_a_dashboard_starts_only_if_somebody_can_find_it(monkeypatch):
    asked = []

    def construct(kind, name, arguments):
        asked.append(arguments["scheduler_kwargs"].get("dashboard", True))
        raise KeyboardInterrupt

    monkeypatch.setattr(clusters, "_construct", construct)
    Path("port.yaml").write_text("biasvar:\n  dashboard-address: 127.0.0.1:8787\n")
    for file, watched in ((None, True), (None, False), (Path("port.yaml"), False)):
        with pytest.raises(KeyboardInterrupt), clusters.started(config.load(file), 1, watched=watched):
            pass
    assert asked == [True, False, True]


def test_local_workers_are_forked_without_the_libraries_of_results():
    script = "import sys, biasvar.runtime.forked; print({'xarray', 'zarr', 'distributed'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "{'distributed'}\n"


LONG = study(degree=list(range(8)), sample_size=30, replicates=400_000)


@pytest.mark.slow
def test_a_killed_worker_changes_nothing():
    with (
        scheduler() as (address, _),
        worker(address) as victim,
        halted("run", write(LONG), "-o", "s.zarr", "--scheduler", address, *short_tasks()) as run,
    ):
        victim.kill()
        assert not any(name.endswith("-400000") for name in checkpoints("s.zarr"))
        run.send_signal(signal.SIGCONT)
        with worker(address):
            assert run.wait(120) == 0
    assert biasvar.load("s.zarr").digest == biasvar.run(LONG).digest
    assert os.listdir("elsewhere") == []


def test_no_scheduler_stops_with_status_3():
    status, _, err = command(
        "run", write(study()), "--scheduler", f"tcp://127.0.0.1:{free_port()}", "--wait", 1
    )
    assert (status, "No Dask scheduler answered" in err, "resume" in err) == (3, True, True)


def test_no_workers_stops_with_status_3():
    with scheduler() as (address, _):
        status, _, err = command("run", write(study()), "--scheduler", address, "--wait", 1)
    assert (status, "no workers" in err, "--wait" in err) == (3, True, True)


@pytest.mark.slow
@pytest.mark.parametrize("event", ["scheduler dies", "scheduler freezes", "worker freezes"])
def test_a_cluster_that_fails_stops_the_run_with_status_3(event):
    arguments = ["run", write(LONG), "--set", "grid.replicates=100000000", "-o", "s.zarr", "--wait", 10]
    with (
        scheduler() as (address, head),
        worker(address) as hand,
        process(*arguments, "--scheduler", address) as run,
    ):
        wait_for(lambda: checkpoints("s.zarr"))
        (head if "scheduler" in event else hand).send_signal(
            signal.SIGKILL if "dies" in event else signal.SIGSTOP
        )
        _, err = run.communicate(timeout=100)
    assert (run.returncode, "resume" in err, "Traceback" in err) == (3, True, False), err


@pytest.mark.slow
def test_other_code_is_refused_and_another_blas_is_recorded():
    shutil.copytree(ROOT / "pipeline" / "biasvar", "other/biasvar")
    with Path("other/biasvar/engine/sweep.py").open("a") as source:
        source.write("# changed\n")
    with scheduler() as (address, _):
        arguments = ["run", write(study()), "-o", "s.zarr", "--scheduler", address]
        with worker(address, PYTHONPATH=str(Path("other").resolve())):
            status, _, err = command(*arguments)
        assert (status, "Install the same" in err, checkpoints("s.zarr")) == (3, True, set())
        with worker(address, OPENBLAS_CORETYPE="Nehalem"):
            status, _, err = command(*arguments)
    recorded = json.loads(biasvar.load("s.zarr").provenance)["computed_with"][0]
    if "x86" in recorded["platform"] and "openblas" in recorded["blas"]:
        assert (status, "another environment" in err, "Nehalem" in recorded["blas"]) == (0, True, True)


def test_the_slurm_example_gives_the_right_job_script():
    example = config.load(WORKFLOWS / "slurm.yaml").own
    loopback = example.cluster.arguments | {"scheduler_options": {"host": "127.0.0.1"}}
    own = example.model_copy(update={"cluster": example.cluster.model_copy(update={"arguments": loopback})})
    with clusters.started(config.Config(own, {}), 4) as cluster:
        script = cluster.job_script()
        assert cluster.dashboard_link.startswith("http://127.0.0.1:")
    for line in (
        "#SBATCH --cpus-per-task=8",
        "#SBATCH -t 01:00:00",
        "--nthreads 1",
        "--lifetime 3300s",
        "--nworkers 8",
        sys.executable,
    ):
        assert line in script


def test_the_configuration_is_really_read(cli):
    assert config.load().own == config.load(ROOT / "dask_config.yaml").own
    Path("one.yaml").write_text(
        "biasvar:\n  cluster:\n    workers: 1\ndistributed:\n  comm:\n    retry:\n      count: 2\n"
    )
    loaded = config.load(Path("one.yaml"))
    assert (loaded.dask["distributed.comm.retry.count"], loaded.own.cluster.arguments["host"]) == (
        2,
        "127.0.0.1",
    )
    assert "on 1 worker" in cli("run", write(study()), "--dask-config", "one.yaml", "--dry-run").out
    for text, message in {
        "biasvar:\n  wiat: 1": "biasvar.wiat is not a setting",
        "biasvar: [": "not valid YAML",
        "biasvar:\n  cluster: {class: no.Such, workers: 1}": "cannot be imported",
    }.items():
        Path("bad.yaml").write_text(text)
        result = cli("run", "study.toml", "--dask-config", "bad.yaml")
        assert (result.status, message in result.err) == (2, True), result.err
    assert cli("run", "study.toml", "--dask-config", "missing.yaml").status == 2
    assert not Path("results").exists()


def test_tasks_lengthen_so_that_the_driver_can_feed_many_workers():
    unit = plan_of(study()).units[0]
    for threads, shortest in ((2, 0.7), (1000, 28)):
        cutter = Cutter([Task(unit, range(2**50))], task_seconds=1)
        for _ in range(60):
            task = cutter.cut(threads)
            cutter.learn(task, task.seconds, overhead=0.01)
        assert shortest <= task.seconds <= 2.1 * shortest


@pytest.mark.parametrize(("summaries", "leaves"), [(0, 2), (3, 8), (6, 64)])
def test_a_task_in_one_process_holds_only_the_summaries_that_it_has_room_for(summaries, leaves, monkeypatch):
    unit = plan_of(study()).units[0]
    monkeypatch.setattr("biasvar.runtime.driver.MOST_HELD_BYTES", summaries * unit.workload.summary_bytes)
    cutter = Cutter([Task(unit, range(2**50))], task_seconds=1e9)
    for _ in range(20):
        task = cutter.cut(1)
        cutter.learn(task, task.seconds, overhead=0)
    assert len(task.replicates) == leaves * unit.workload.tree.leaf_at(task.replicates.start)


def test_the_last_tasks_are_no_shorter_than_the_driver_can_take():
    unit, lengths = plan_of(study()).units[0], []
    cutter = Cutter([Task(unit, range(2 ** round(math.log2(256 * 300 / unit.seconds))))], task_seconds=1)
    while task := cutter.cut(256):
        cutter.learn(task, task.seconds, overhead=0.02)
        lengths.append(task.seconds)
    assert 256 * 0.02 <= min(lengths[-1000:]) < max(lengths)


def test_a_driver_that_was_held_up_cuts_no_task_longer_than_half_a_workers_share():
    whole = Task(plan_of(study()).units[0], range(2**30))
    cutter = Cutter([whole], task_seconds=1)
    while task := cutter.cut(32):
        cutter.learn(task, task.seconds, overhead=1000)
        assert task.seconds <= whole.seconds / 64


@pytest.mark.slow
def test_a_script_without_a_main_guard_is_told_so_once():
    Path("script.py").write_text(
        "import biasvar\nbiasvar.decompose({'line': {}}, range(40), range(40), workers=2)"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stderr.count("Traceback")) == (1, 1), done.stderr
    assert 'if __name__ == "__main__":' in done.stderr.splitlines()[-1]
