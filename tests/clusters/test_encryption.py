"""Which clusters get keys, where the keys go, and what else goes into a job's script."""

import os
import re
import stat
import time
from pathlib import Path

import dask
import pytest
import yaml
from dask_jobqueue import HTCondorCluster, LSFCluster, OARCluster, PBSCluster, SGECluster, SLURMCluster
from distributed import Security

import biasvar
from biasvar.runtime import clusters, config, job_scripts
from dask_processes import scheduler, worker
from support import checkpoints, command, free_port, process, study, troubled, wait_for, write

JOB = {"cores": 1, "memory": "2GB"}


class SeenError(Exception):
    pass


@pytest.fixture
def arguments_for(monkeypatch):
    """What a cluster would be started with. None is, since these listen beyond loopback."""

    def seen(_, name, arguments):
        raise SeenError(arguments | {"keys": bool(dask.config.get("distributed.comm.tls.scheduler.key"))})

    def find(name, arguments, site=None):
        Path("dask.yaml").write_text(
            yaml.safe_dump({"biasvar": {"cluster": {"class": name, "arguments": arguments}}})
        )
        with dask.config.set(site or {}), pytest.raises(SeenError) as caught:
            clusters.started(config.load(Path("dask.yaml")), 1).__enter__()
        return caught.value.args[0]

    monkeypatch.setattr(clusters, "_construct", seen)
    return find


SLURM, LOCAL = "dask_jobqueue.SLURMCluster", "distributed.LocalCluster"


@pytest.mark.parametrize(
    ("name", "arguments", "site", "expected"),
    [
        (LOCAL, {}, {}, (False, "tcp://", None)),
        (LOCAL, {"host": "localhost"}, {}, (False, "tcp://", None)),
        (LOCAL, {"host": "::1"}, {}, (False, "tcp://", None)),
        (LOCAL, {"host": "0.0.0.0"}, {}, (True, "tls://", None)),
        (LOCAL, {"host": ""}, {}, (True, "tls://", None)),
        (LOCAL, {"host": None, "interface": "ib0"}, {}, (True, "tls://", None)),
        (LOCAL, {"host": "0.0.0.0", "protocol": "tcp"}, {}, (False, "tcp", None)),
        (SLURM, {}, {}, (True, "tls://", None)),
        (SLURM, {"interface": "lo"}, {}, (False, None, None)),
        (SLURM, {"interface": "lo", "scheduler_options": {"host": "login"}}, {}, (True, "tls://", None)),
        (SLURM, {"scheduler_options": {"host": "127.0.0.1:8786"}}, {}, (False, None, None)),
        (SLURM, {"protocol": "tcp://"}, {}, (False, "tcp://", None)),
        (SLURM, {"security": True}, {}, (False, None, True)),
        (SLURM, {}, {"jobqueue.slurm.scheduler-options": {"protocol": "tcp"}}, (False, None, None)),
        (SLURM, {}, {"distributed.comm.require-encryption": True}, (False, None, None)),
        ("dask_jobqueue.PBSCluster", {}, {}, (True, "tls://", None)),
        ("dask_jobqueue.LSFCluster", {}, {}, (False, None, True)),
    ],
)
def test_only_a_reachable_cluster_without_a_choice_gets_keys(arguments_for, name, arguments, site, expected):
    found = arguments_for(name, arguments, site)
    assert (found["keys"], found.get("protocol"), found.get("security")) == expected


def test_a_sites_scheduler_options_are_kept():
    port = free_port()
    site = {"jobqueue.slurm.scheduler-options": {"host": "127.0.0.1", "port": port, "idle_timeout": "1h"}}
    arguments = JOB | {"scheduler_options": {"idle_timeout": "2h"}}
    Path("dask.yaml").write_text(
        yaml.safe_dump({"biasvar": {"cluster": {"class": SLURM, "arguments": arguments}}})
    )
    with dask.config.set(site), clusters.started(config.load(Path("dask.yaml")), 1) as cluster:
        assert (cluster.scheduler_address, cluster.scheduler.idle_timeout) == (
            f"tcp://127.0.0.1:{port}",
            7200,
        )
        assert cluster.dashboard_link.startswith("http://127.0.0.1:")


def test_a_jobs_script_is_private_and_keeps_the_sites_lines():
    site = {
        "jobqueue.slurm.job-script-prologue": ["set -x"],
        "jobqueue.slurm.worker-extra-args": ["--lifetime 1h"],
    }
    with dask.config.set(site):
        job = job_scripts.job_class(SLURMCluster.job_cls, {"a.b": "secret"})("tls://login:1", **JOB)
    with job.job_file() as name:
        assert stat.S_IMODE(Path(name).parent.stat().st_mode) == 0o700
        export, prologue, start = Path(name).read_text().strip().splitlines()[-3:]
    assert not Path(name).exists()
    assert dask.config.collect_env(dict([export.removeprefix("export ").split("=", 1)]))["a"] == {
        "b": "secret"
    }
    assert (prologue, re.findall(r"--lifetime (\S+)", start)) == ("set -x", ["1500s", "1h"])


@pytest.mark.parametrize(
    ("cluster", "options", "seconds"),
    [
        (SLURMCluster, {"walltime": 90}, 5400),
        (SLURMCluster, {"walltime": "10:30"}, 630),
        (SLURMCluster, {"walltime": "01:02:03"}, 3723),
        (SLURMCluster, {"walltime": "2-12"}, 216_000),
        (SLURMCluster, {"walltime": "1-00:30"}, 88_200),
        (SLURMCluster, {"walltime": "UNLIMITED"}, None),
        (SLURMCluster, {"walltime": "0"}, None),
        (SLURMCluster, {"job_extra_directives": ["--time=5", "--time-min=1"]}, 300),
        (PBSCluster, {"walltime": "02:00:00"}, 7200),
        (SGECluster, {"walltime": "600"}, 600),
        (LSFCluster, {"walltime": "01:30", "use_stdin": True}, 5400),
        (OARCluster, {"walltime": "2:30", "memory_per_core_property_name": "memcore"}, 9000),
    ],
)
def test_time_limits_are_read_as_each_batch_system_reads_them(cluster, options, seconds):
    assert job_scripts.time_limit(cluster.job_cls("tcp://login:1", **JOB, **options).job_header) == seconds


@pytest.mark.parametrize(
    ("written", "seconds"), [("2:00:00", 7200), ("1:30", 90), ("48:00:00", 172_800), ("90", 5400)]
)
def test_a_time_limit_without_quotes_means_what_it_says(written, seconds):
    Path("dask.yaml").write_text(f"biasvar:\n  cluster:\n    arguments:\n      walltime: {written}\n")
    walltime = config.load(Path("dask.yaml")).own.cluster.arguments["walltime"]
    header = SLURMCluster.job_cls("tcp://login:1", **JOB, walltime=walltime).job_header
    assert (f"-t {written}" in header, job_scripts.time_limit(header)) == (True, seconds)


@pytest.mark.parametrize(
    ("directives", "lifetimes"),
    [
        ({"+MaxRuntime": 3600}, ["3300s"]),
        ({"allowed_execute_duration": "1800", "MY.RequestRuntime": 7200}, ["1500s"]),
        ({"+JobFlavour": '"longlunch"'}, ["6900s"]),
        ({}, []),
    ],
)
def test_htcondors_workers_retire_before_their_time_limit(directives, lifetimes):
    job = job_scripts.job_class(HTCondorCluster.job_cls, {})(
        "tls://login:1", **JOB, disk="1GB", job_extra_directives=directives
    )
    assert re.findall(r"--lifetime (\w+)", job.job_script()) == lifetimes


def key_files(folder):
    """Dask's usual settings, as variables of the environment."""
    keys = Security.temporary()
    Path(folder).mkdir()
    Path(folder, "key").write_text(keys.tls_client_key)
    Path(folder, "cert").write_text(keys.tls_client_cert)
    names = {
        f"{role}__{part}": part for role in ("client", "scheduler", "worker") for part in ("key", "cert")
    }
    return {
        f"DASK_DISTRIBUTED__COMM__TLS__{name.upper()}": os.path.abspath(f"{folder}/{file}")
        for name, file in (names | {"ca_file": "cert"}).items()
    }


def test_a_tls_address_without_readable_keys_is_refused(cli):
    arguments = ["run", write(study()), "--scheduler", f"tls://127.0.0.1:{free_port()}", "--wait", 0]
    assert "needs keys. Set distributed.comm.tls" in cli(*arguments).err
    Path("dask.yaml").write_text("distributed: {comm: {tls: {ca-file: gone, client: {cert: gone}}}}")
    result = cli(*arguments, "--dask-config", "dask.yaml")
    assert (result.status, "cannot be read" in result.err) == (2, True)


@pytest.mark.slow
def test_a_run_joins_a_tls_scheduler_on_another_host_and_outlasts_a_cut_link(machines):
    (login, node), keys, document = machines, key_files("keys"), study(replicates=4096 * 24)
    with (
        scheduler("tls", node, **keys) as (address, _),
        worker(address, host=node, **keys, **troubled("slow 0.0002")),
    ):
        arguments = ["run", write(document), "-o", "s.zarr", "--scheduler", address]
        status, _, err = command(*arguments, "--wait", 5, prefix=login.prefix, env=key_files("others"))
        assert (status, "keys" in err, checkpoints("s.zarr")) == (3, True, set()), err
        with process(*arguments, prefix=login.prefix, env=keys) as run:
            wait_for(lambda: checkpoints("s.zarr"))
            node.run("ip", "link", "set", "wire", "down")
            time.sleep(20)
            assert run.poll() is None
            node.run("ip", "link", "set", "wire", "up")
            _, err = run.communicate(timeout=200)
    assert run.returncode == 0, err
    assert biasvar.load("s.zarr").digest == biasvar.run(document).digest


@pytest.mark.slow
def test_a_local_cluster_beyond_loopback_runs_over_tls(machines):
    Path("dask.yaml").write_text(f"biasvar: {{cluster: {{arguments: {{host: {machines[0].address}}}}}}}")
    arguments = ["run", write(study()), "--dask-config", "dask.yaml", "--workers", 1]
    status, out, err = command(*arguments, prefix=machines[0].prefix)
    assert (status, "over TLS" in err, biasvar.run(study()).digest in out) == (0, True, True), err
