"""Stores on S3, against a moto server on loopback."""

import json
import subprocess
import time

import boto3
import pytest
import xarray as xr

import biasvar
from biasvar.store import lock
from biasvar.store.folder import open_folder
from support import command, free_port, listening, process, study, wait_for, write


@pytest.fixture(scope="module")
def server():
    port = free_port()
    with process(
        "-H",
        "127.0.0.1",
        "-p",
        port,
        module="moto.server",
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ):
        wait_for(lambda: listening(port))
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def url(server, monkeypatch, tmp_path):
    keys = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy")
    settings = {
        "AWS_ENDPOINT_URL": server,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    for name, value in (keys | settings | {"NO_PROXY": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    boto3.Session().client("s3").create_bucket(Bucket="results")
    return f"s3://results/{tmp_path.name}/s.zarr"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::biasvar.BiasvarWarning")
def test_a_store_on_s3_runs_extends_verifies_and_is_repaired(url, cli):
    assert cli("run", write(study()), "-o", url).status == 0
    longer = biasvar.run(study(replicates=5000), store=url)
    assert longer.digest == biasvar.run(study(replicates=5000)).digest == xr.open_zarr(url).digest
    open_folder(url).delete("risk/c/0/0/0")
    assert cli("verify", url).status == 1
    biasvar.run(study(replicates=5000), store=url)
    assert cli("verify", url).status == 0


def test_other_objects_are_left_alone_and_a_missing_bucket_is_explained(url, cli):
    open_folder(url).write("thesis.tex", b"x")
    assert cli("run", write(study()), "-o", url, "--overwrite").status == 2
    assert cli("run", "study.toml", "-o", f"{url}/thesis.tex").status == 2
    assert open_folder(url).names() == ["thesis.tex"]
    result = cli("run", "study.toml", "-o", "s3://no-such-bucket/s.zarr")
    assert (result.status, "bucket" in result.err.lower()) == (3, True)


@pytest.mark.slow
def test_a_second_writer_is_refused_and_a_killed_one_does_not_block(url, cli):
    document = write(study(replicates=10**8))
    with process("run", document, "-o", url, "--workers", 0):
        wait_for(lambda: open_folder(url).names("checkpoints"), pause=0.1)
        result = cli("run", document, "-o", url)
        assert (result.status, "another run" in result.err) == (3, True)
    assert command("run", write(study()), "-o", url, "--overwrite")[0] == 0


def test_a_lease_from_another_host_runs_out_and_its_holder_may_not_write_on(url, monkeypatch):
    folder = open_folder(url)
    folder.write(
        "writer.leases/7", json.dumps({"host": "elsewhere", "pid": 1, "expires": time.time() + 500}).encode()
    )
    with pytest.raises(biasvar.StoppedError, match="on elsewhere"):
        biasvar.run(study(), store=url)
    assert not folder.create("writer.leases/7", b"")
    folder.write(
        "writer.leases/7", json.dumps({"host": "elsewhere", "pid": 1, "expires": time.time() - 1}).encode()
    )
    with lock.writing(folder) as sleeper:
        woken = time.time() + 100
        monkeypatch.setattr(lock, "time", type("Clock", (), {"time": lambda: woken, "sleep": time.sleep}))
        with lock.writing(open_folder(url)), pytest.raises(biasvar.StoppedError, match="took over"):
            sleeper.write("anything", b"")
