"""A real SLURM, whose login node and compute node are two network namespaces."""

import contextlib
import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest
import yaml

import biasvar
from support import WORKFLOWS, checkpoints, process, study, troubled, wait_for, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("slurm")]

STUDY = study(replicates=4096 * 120)


@pytest.fixture
def submit(machines):
    """Runs the shipped recipe on the login node, with jobs that fit the compute node."""

    def start(document=STUDY, workers=2, trouble="none", env=None, **changes):
        recipe = yaml.safe_load((WORKFLOWS / "slurm.yaml").read_text())
        small = {"cores": 2, "processes": 2, "memory": "4GB", "interface": "wire"}
        recipe["biasvar"]["cluster"]["arguments"] |= small | changes
        Path("slurm.yaml").write_text(yaml.safe_dump(recipe))
        arguments = [write(document), "-o", "s.zarr", "--dask-config", "slurm.yaml", "--workers", workers]
        # The kernel's leaves are long, and would sleep for longer than a job lives.
        arguments += ["--backend", "numpy"]
        return process("run", *arguments, prefix=machines[0].prefix, env=troubled(trouble) | (env or {}))

    return start


def finish(run, login, seconds=120):
    """Its status and its messages. By then SLURM may only be clearing up after the jobs."""
    _, err = run.communicate(timeout=seconds)
    assert "Traceback" not in err, err
    assert set(login.run("squeue", "-h", "-o", "%T").split()) <= {"COMPLETING"}
    wait_for(lambda: not login.run("squeue", "-h"), pause=0.5)
    return run.returncode, err


def only_job(login):
    (number,) = login.run("squeue", "-h", "-o", "%i").split()
    return number


def states(ended):
    return re.findall(r"JobState=(\w+)", ended.read_text())


def test_a_study_outlives_three_rounds_of_one_minute_jobs(submit, machines, slurm):
    # Two workers sleep for 125 s each, which two jobs of a minute cannot hold.
    with submit(trouble=f"slow {250 / STUDY['grid']['replicates']}", walltime="00:01:00") as run:
        status, err = finish(run, machines[0], 600)
    assert status == 0, err
    assert biasvar.load("s.zarr").digest == biasvar.run(STUDY, backend="numpy").digest
    *retired, _ = states(slurm)
    assert (len(retired) >= 2, set(retired)) == (True, {"COMPLETED"})


def test_a_job_that_is_cancelled_is_replaced(submit, machines, slurm):
    with submit(trouble="slow 0.00005") as run:
        wait_for(lambda: checkpoints("s.zarr"))
        machines[0].run("scancel", only_job(machines[0]))
        status, err = finish(run, machines[0])
    assert (status, len(states(slurm))) == (0, 2), err
    assert biasvar.load("s.zarr").digest == biasvar.run(STUDY, backend="numpy").digest


@pytest.mark.parametrize("logs", [{}, {"log_directory": "logs"}])
def test_jobs_that_fail_at_once_stop_the_run_with_their_last_words(submit, machines, slurm, logs):
    with submit(workers=4, job_script_prologue=["echo no module named gcc >&2", "exit 7"], **logs) as run:
        status, err = finish(run, machines[0])
    assert (status, "no module named gcc" in err, "exit code 7" in err) == (3, True, True), err
    assert states(slurm) == ["FAILED"] * 6
    assert "Dashboard: http://127.0.0.1:" in err
    assert "no other machine can" not in err


def test_jobs_that_cannot_reach_the_scheduler_are_told_from_other_failures(submit, machines):
    with submit(workers=1, cores=1, processes=1, interface="lo", death_timeout=2) as run:
        status, err = finish(run, machines[0])
    told = "no other machine can.*before it connected.*3 jobs in a row.*No worker ever reached.*interface"
    assert (status, bool(re.search(told, err, re.DOTALL))) == (3, True), err


def test_a_refused_job_stops_the_run_with_slurms_words(submit, machines):
    with submit(queue="nowhere") as run:
        status, err = finish(run, machines[0])
    assert (status, "invalid partition specified: nowhere" in err) == (3, True), err


@pytest.mark.parametrize(
    ("ending", "expected"), [("SIGINT", 130), ("SIGTERM", 3), ("SIGHUP", 3), ("error", 3), ("early", 130)]
)
def test_no_job_stays_in_the_queue(submit, machines, ending, expected):
    """One job runs and the others wait. `early` is Ctrl-C while they are being submitted."""
    login = machines[0]
    with submit(workers=200 if ending == "early" else 6, trouble="slow 0.001") as run:
        wait_for(lambda: login.run("squeue", "-h") if ending == "early" else checkpoints("s.zarr"))
        if ending == "error":
            login.run("prlimit", "--pid", run.pid, "--fsize=100")
        else:
            os.killpg(run.pid, getattr(signal, ending, signal.SIGINT))
        status, err = finish(run, login)
    assert status == expected, err


STRANGER = """
import ssl, sys
from distributed import Client, Security

keys = Security.temporary()
trusting = keys.get_connection_args("client")
trusting["ssl_context"].verify_mode = ssl.CERT_NONE

class Trusting(Security):
    def get_connection_args(self, role):
        return trusting

for protocol, security in (("tcp", None), ("tls", keys), ("tls", Trusting())):
    try:
        Client(f"{protocol}://{sys.argv[1]}", security=security, timeout=3).close()
        print("admitted")
    except OSError:
        print("refused")
"""


def test_over_tls_without_a_shared_folder_and_through_a_cut_link(submit, machines, slurm, tmp_path):
    login, node = machines
    node.forget(tmp_path)
    Path("temporary").mkdir()
    env = {"TMPDIR": str(tmp_path / "temporary"), "STARTS": "starts"}
    with submit(trouble="slow 0.0002", env=env) as run:
        wait_for(lambda: checkpoints("s.zarr"))
        assert "study.toml" not in node.run("ls")
        job = only_job(login)
        script = login.run("scontrol", "write", "batch_script", job, "-")
        address = re.search(rf"tls://({login.address}:\d+)", script)[1]
        assert node.run(sys.executable, "-c", STRANGER, address).split() == ["refused"] * 3

        secret = re.search(r"INHERIT_CONFIG=(\S+)", script)[1]
        public = [login.run("scontrol", "show", "job", job), node.run("cat", f"slurm-{job}.out")]
        public += [node.run("ps", "-eww", "-o", "args")]
        for file in Path().rglob("*"):
            with contextlib.suppress(OSError):
                public.append(file.read_text(errors="replace"))
        assert not [text for text in public if secret in text or "PRIVATE KEY" in text]

        node.run("ip", "link", "set", "wire", "down")
        time.sleep(5)
        before = checkpoints("s.zarr")
        time.sleep(15)
        assert (run.poll(), checkpoints("s.zarr")) == (None, before)
        node.run("ip", "link", "set", "wire", "up")
        status, err = finish(run, login, 300)
    assert (status, "over TLS" in err, len(states(slurm))) == (0, True, 1), err
    assert biasvar.load("s.zarr").digest == biasvar.run(STUDY, backend="numpy").digest
    assert len(set(node.run("cat", "starts").split()[1::2])) == 2, "a worker was restarted"
