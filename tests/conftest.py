import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["MPLBACKEND"] = "agg"

import gc
from dataclasses import dataclass

import pytest
from hypothesis import settings

import hosts
from biasvar.cli import main
from biasvar.engine import workload
from biasvar.jobs import keeping
from support import ROOT, need, wait_for

gc.set_threshold(20_000)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "clusters" and item.get_closest_marker("slow"):
            item.add_marker("waits")


@pytest.fixture(autouse=True, scope="session")
def without_idle_work():
    """No test can cut the power, and the libraries that are loaded by now never become garbage."""
    gc.freeze()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT / "tests" / "in_every_process"), prepend=os.pathsep)
        patch.setattr(os, "fsync", lambda _: None)
        yield


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_reference(request, monkeypatch):
    """It takes seconds, so in this process only the tests that ask for it get it by default."""
    if "reference_model" not in request.fixturenames:
        monkeypatch.setattr(keeping, "USUAL_NOISE", False)


@pytest.fixture
def reference_model():
    pass


@pytest.fixture
def cli(capsys):
    """The real command line, in this process."""

    def call(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        result = Result(status, *capsys.readouterr())
        assert "Traceback" not in result.err, result.err
        return result

    return call


@pytest.fixture(scope="module")
def browser():
    from browsing import chromium

    with chromium() as running:
        yield running


@pytest.fixture
def kernel_at_once(monkeypatch):
    """The compiled kernel takes over from the first replicate, in this process."""
    pytest.importorskip("numba")
    monkeypatch.setattr(workload, "HEAD_START_SECONDS", 0)


@pytest.fixture(params=["numpy", pytest.param("kernel", marks=pytest.mark.slow)])
def either_backend(request):
    """Short studies are fitted in NumPy, unless the kernel takes over at once."""
    if request.param == "kernel":
        request.getfixturevalue("kernel_at_once")


@pytest.fixture(scope="session")
def reference():
    """Outside data with known answers, which are not part of the project."""
    folder = ROOT.parent / "shared" / "reference"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no reference data in {folder}")
    return folder


@pytest.fixture(scope="session")
def root():
    """For slow tests that make namespaces of their own."""
    if os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("making a namespace needs root")


@pytest.fixture(scope="session")
def machines(root):
    need("ip", "nsenter")
    with hosts.pair() as pair:
        yield pair


@pytest.fixture(scope="session")
def slurm_folder(machines):
    need("slurmctld", "slurmd", "sbatch", "munged")
    with hosts.slurm(*machines) as folder:
        yield folder


@pytest.fixture
def slurm(machines, slurm_folder, monkeypatch):
    """A SLURM with an empty queue. Gives the file in which it lists the jobs that end during the test."""
    monkeypatch.setenv("SLURM_CONF", f"{slurm_folder}/slurm.conf")
    (slurm_folder / "ended").write_text("")
    yield slurm_folder / "ended"
    login, node = machines
    node.run("ip", "link", "set", "wire", "up")
    login.run("scancel", "--me")
    wait_for(lambda: not login.run("squeue", "-h"), pause=0.5)
