"""Stores on awkward disks: full ones, ones without locks, and folders that are not quite empty."""

import errno
import fcntl
import json
import os
import subprocess
import threading
import time
from pathlib import Path

import pytest
import xarray as xr

import biasvar
from biasvar.store import lock, publishing
from biasvar.store.digest import digest
from biasvar.store.folder import LocalFolder, open_folder
from support import ROOT, contents, halted, process, study, write

SMALL, LARGER = study(), study(sample_size=[12, 20])


@pytest.mark.parametrize("last_write", ["bias2/zarr.json", "zarr.json", "biasvar-manifest.json"])
def test_a_write_that_fails_while_an_extension_is_published_leaves_the_earlier_result(
    monkeypatch, last_write
):
    earlier, real = biasvar.run(SMALL, store="s.zarr"), LocalFolder.write
    begun = []

    def filling(self, key, data):
        begun.extend([key] * ("bias2/" in key))
        if begun and key.removeprefix(f"{publishing.STAGE}/") == last_write:
            raise biasvar.StoppedError("No space left on device.")
        real(self, key, data)

    with monkeypatch.context() as patch:
        patch.setattr(LocalFolder, "write", filling)
        with pytest.raises(biasvar.StoppedError, match="No space"):
            biasvar.run(LARGER, store="s.zarr")
    assert digest(xr.open_zarr("s.zarr").load()) == earlier.digest
    assert not list(Path("s.zarr").glob(".biasvar-partial*"))
    assert biasvar.run(LARGER, store="s.zarr").digest == biasvar.load("s.zarr").digest


@pytest.mark.parametrize("stop_at", ["risk", "zarr.json", "biasvar-manifest.json"])
def test_a_run_that_stops_while_it_swaps_the_results_is_resumed(monkeypatch, stop_at):
    biasvar.run(SMALL, store="s.zarr")
    real = LocalFolder.move

    def stopping(self, key, target):
        if target == stop_at:
            raise KeyboardInterrupt
        real(self, key, target)

    with monkeypatch.context() as patch:
        patch.setattr(LocalFolder, "move", stopping)
        with pytest.raises(KeyboardInterrupt):
            biasvar.run(LARGER, store="s.zarr")
    with pytest.raises(biasvar.UnfinishedStoreError):
        biasvar.load("s.zarr")
    biasvar.run(LARGER, store="s.zarr")
    assert biasvar.load("s.zarr").digest == biasvar.run(LARGER).digest
    assert not list(Path("s.zarr").glob(".biasvar-partial*"))


@pytest.mark.slow
@pytest.mark.usefixtures("root")
def test_a_real_disk_that_fills_at_any_point_of_an_extension_keeps_the_earlier_result():
    Path("disk").mkdir()
    Path("fill.py").write_text(f"""
import shutil, subprocess, biasvar, xarray
from biasvar.store.digest import digest

subprocess.run("mount -t tmpfs -o size=8m tmpfs disk".split(), check=True)
earlier, larger = biasvar.run({SMALL}, store="disk/s.zarr"), {study(replicates=1000, sample_size=[12, 20])}
used = shutil.disk_usage("disk").used
for room in range(0, 2**22, 2**15):
    subprocess.run(["mount", "-o", f"remount,size={{used + 2**18 * bool(room) + room}}", "disk"], check=True)
    try:
        print(biasvar.run(larger, store="disk/s.zarr").digest == biasvar.load("disk/s.zarr").digest)
        break
    except biasvar.StoppedError as error:
        assert "No space left" in str(error), error
        assert digest(xarray.open_zarr("disk/s.zarr").load()) == earlier.digest
        print("kept")
""")
    with process(module="fill", prefix=["unshare", "--mount"]) as child:
        out, err = child.communicate(timeout=600)
    assert (child.returncode, out.split()[-4:]) == (0, ["kept", "kept", "kept", "True"]), err


def refusing(number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    return flock


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def test_without_flock_there_is_one_writer(monkeypatch, number):
    with monkeypatch.context() as patch:
        patch.setattr(fcntl, "flock", refusing(number))
        with lock.writing(open_folder("s.zarr")):
            with pytest.raises(biasvar.StoppedError, match="another run"):
                biasvar.run(SMALL, store="s.zarr")
            patch.undo()  # A machine that does have flock must respect the lease too.
            with pytest.raises(biasvar.StoppedError, match="another run"):
                biasvar.run(SMALL, store="s.zarr")
        patch.setattr(fcntl, "flock", refusing(number))
        assert biasvar.run(SMALL, store="s.zarr").digest == biasvar.load("s.zarr").digest


def test_without_flock_a_killed_writer_does_not_bar_the_next(monkeypatch, cli):
    Path("flockless.py").write_text(
        "import errno, fcntl, biasvar.cli\n"
        "def flock(*_): raise OSError(errno.ENOSYS, 'Function not implemented')\n"
        "fcntl.flock = flock\nbiasvar.cli.main()"
    )
    monkeypatch.setattr(fcntl, "flock", refusing(errno.ENOSYS))
    run = ["run", write(SMALL), "-o", "s.zarr", "--workers", 0]
    with halted(*run, module="flockless") as child:
        assert f"process {child.pid}" in cli(*run, "--overwrite").err
    assert cli(*run, "--overwrite").status == 0


def test_a_lease_from_another_machine_is_outwaited_unless_it_is_renewed(monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 6.0)
    folder = open_folder("s.zarr")

    def lease(seconds):
        expires = time.time() + seconds
        folder.write("writer.leases/1", json.dumps({"host": "node7", "pid": 1, "expires": expires}).encode())
        return expires

    lease(11)
    threading.Timer(2, lease, [60]).start()
    with pytest.warns(biasvar.BiasvarWarning, match="node7"), pytest.raises(biasvar.StoppedError):
        lock.writing(folder).__enter__()
    expires = lease(2)
    with pytest.warns(biasvar.BiasvarWarning, match="node7"), lock.writing(folder):
        assert time.time() >= expires


def test_a_folder_with_only_a_desktops_litter_is_empty():
    Path("s.zarr/lost+found").mkdir(parents=True)
    for name in (".DS_Store", "._.DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", ".bashrc"):
        Path("s.zarr", name).write_text("x")
    with pytest.raises(biasvar.InputError, match="not a biasvar store"):
        biasvar.run(SMALL, store="s.zarr")
    Path("s.zarr/.bashrc").unlink()
    before = contents("s.zarr")
    assert biasvar.run(SMALL, store="s.zarr").digest == biasvar.load("s.zarr").digest
    assert before.items() < contents("s.zarr").items()


@pytest.mark.parametrize("name", ["a b", "λ#1?", "50%20"])
def test_a_file_url_is_decoded_and_a_path_is_not(tmp_path, name):
    path = tmp_path / name
    for location in (path.as_uri(), path.as_uri().replace("//", "//localhost", 1), str(path)):
        assert open_folder(location).path == path


def test_a_checkout_that_converts_line_endings_leaves_the_reference_stores_whole(tmp_path):
    git = ["git", "-C", ROOT, "-c", "core.autocrlf=true"]
    files = subprocess.check_output([*git, "ls-files", "-z", "results/reference", "README.md"])
    subprocess.run(
        [*git, "checkout-index", "-z", "--stdin", f"--prefix={tmp_path}/"], input=files, check=True
    )
    assert b"\r\n" in Path("README.md").read_bytes()
    assert biasvar.load("results/reference/sine.zarr").digest
