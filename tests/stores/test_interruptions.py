"""Real processes that are killed, interrupted, starved of disk, or raced."""

import os
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import biasvar
from biasvar.runtime.checkpoints import Checkpoints
from biasvar.settings.document import assign
from biasvar.store.digest import digest
from biasvar.store.folder import open_folder
from support import checkpoints, command, halted, process, short_tasks, study, wait_for, warned, write

LONG = study(degree=list(range(8)), sample_size=[20, 30], replicates=100_001, keep={"replicates": 20})


@pytest.fixture(scope="module")
def uninterrupted():
    return biasvar.run(LONG).digest


@pytest.fixture
def run():
    return ["run", write(LONG), "-o", "s.zarr", *short_tasks(), "--workers"]


def assert_whole_or_error(expected):
    for opener, errors in (
        (biasvar.load, biasvar.BiasvarError),
        (lambda s: xr.open_zarr(s).load(), (OSError, ValueError)),
    ):
        try:
            ds = opener("s.zarr")
        except errors:
            continue
        assert digest(ds) == expected


@pytest.mark.slow
def test_twenty_sigkills_give_the_same_digest(run, uninterrupted):
    rng = np.random.default_rng(0)

    def kill(within, **place):
        with halted(*run, 0, later=rng.integers(1, within, endpoint=True), **place):
            pass
        assert_whole_or_error(uninterrupted)

    for _ in range(12):  # Up to the moment at which the next checkpoint gets its name.
        kill(4)
    assert not Path("s.zarr/bias2").exists(), "the study is too short to be killed twelve times"
    for _ in range(4):  # While the first Dataset is written.
        kill(200, after="*/zarr.json")
    for within, after in [(200, "*/zarr.json"), (10, "*/bias2")] * 2:  # Beside an earlier one, and over it.
        with warned():
            assert biasvar.run(LONG, store="s.zarr").digest == uninterrupted
        Path("s.zarr/risk/zarr.json").unlink()
        kill(within, after=after)
    assert command(*run, 0)[0] == 0
    assert biasvar.load("s.zarr").digest == uninterrupted
    assert biasvar.verify("s.zarr").status == "identical"
    assert not list(Path("s.zarr").glob(".biasvar-partial*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "workers", "status"),
    [(signal.SIGINT, 2, 130), (signal.SIGTERM, 1, 3), (signal.SIGKILL, 1, -9)],
)
def test_a_signal_keeps_finished_work_and_leaves_no_worker(run, number, workers, status):
    import psutil

    with process(*run, workers, "--set", "grid.replicates=100000000") as child:
        wait_for(lambda: checkpoints("s.zarr"))
        family = psutil.Process(child.pid).children(recursive=True)
        sockets = [
            c.laddr.ip
            for p in (psutil.Process(child.pid), *family)
            for c in p.net_connections()
            if c.status == "LISTEN"
        ]
        assert set(sockets) == {"127.0.0.1"}
        # Ctrl-C reaches the whole group; the others reach the driver alone.
        (os.killpg if number == signal.SIGINT else os.kill)(child.pid, number)
        _, err = child.communicate(timeout=60)
        wait_for(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family), 30)
    assert child.returncode == status
    assert number == signal.SIGKILL or ("again to resume" in err and "Traceback" not in err), err
    # The run went on until the signal came, and cannot be resumed with fewer replicates than it has.
    kept = Checkpoints(open_folder("s.zarr"))
    shorter = assign(LONG, "grid.replicates", kept.reach(kept.pieces) + 1)
    assert biasvar.run(shorter, store="s.zarr").digest == biasvar.run(shorter).digest


def test_a_full_disk_stops_with_status_3_and_resumes(run, uninterrupted):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (24_000, 24_000))

    status, _, err = command(*run, 0, preexec_fn=limit_file_size, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert (status, "Cannot write to s.zarr" in err, "resume" in err) == (3, True, True)
    assert checkpoints("s.zarr")
    assert_whole_or_error(uninterrupted)
    assert biasvar.run(LONG, store="s.zarr").digest == uninterrupted


def test_a_second_writer_is_refused_until_the_first_is_dead(run, uninterrupted, cli):
    with halted(*run, 0):
        for flags in ([], ["--overwrite"]):
            result = cli(*run, 0, *flags)
            assert (result.status, "being written by another run" in result.err) == (3, True)
    assert biasvar.run(LONG, store="s.zarr").digest == uninterrupted


@pytest.mark.parametrize("delay", [0.1, *(pytest.param(t, marks=pytest.mark.slow) for t in (0, 0.5, 1, 2))])
def test_ctrl_c_while_the_cluster_starts_says_one_line(run, delay):
    import psutil

    with process(*run, 2, "--quiet", "--set", "grid.replicates=100000000") as child:
        wait_for(lambda: len(psutil.Process(child.pid).children()) > (delay > 0))
        time.sleep(delay)
        os.killpg(child.pid, signal.SIGINT)
        # The pipes close only when every worker has gone too.
        _, err = child.communicate(timeout=60)
    assert (child.returncode, len(err.splitlines())) == (130, 1), err


IN_EXEC = "exec('signal.raise_signal(signal.SIGINT)')"
SWALLOWED = "with suppress(BaseException): signal.raise_signal(signal.SIGINT)"


@pytest.mark.parametrize(
    ("module", "interrupt"),
    [
        pytest.param("xarray.core.dataset", SWALLOWED, id="a library carries on"),
        pytest.param("xarray.core.dataset", IN_EXEC, id="as a dataclass is made"),
        pytest.param("dask.config", IN_EXEC, id="the same in a late import"),
    ],
)
def test_ctrl_c_while_a_library_is_imported_says_one_line(run, module, interrupt):
    Path("interrupting.py").write_text(
        "import runpy, signal, sys\n"
        "from contextlib import suppress\n"
        "def hook(event, about):\n"
        f"    if event == 'import' and about[0] == {module!r}:\n"
        f"        {interrupt}\n"
        "sys.addaudithook(hook)\n"
        "runpy.run_module('biasvar', run_name='__main__')\n"
    )
    status, _, err = command(*run, 1, "--quiet", module="interrupting")
    assert (status, len(err.splitlines())) == (130, 1), err


@pytest.mark.parametrize("arguments", [[], ["run"], ["fit"]])
def test_help_fits_a_windows_console(arguments):
    status, out, _ = command(*arguments, "--help", env={"PYTHONIOENCODING": "cp1252"}, encoding="cp1252")
    assert (status, out.startswith("usage:")) == (0, True)
