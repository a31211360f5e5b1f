"""Choosing a backend, what the store records of it, and the cache of compiled code, in real processes."""

import errno
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import cloudpickle
import pytest

import biasvar
from biasvar.errors import StoppedError
from biasvar.linalg.kernel import library
from biasvar.runtime import provenance, tasks
from biasvar.study.study import plan_of
from support import ROOT, command, halted, short_tasks, study, write

numba = pytest.importorskip("numba")

machine_code = pytest.importorskip("biasvar.linalg.kernel.machine_code")
PACKAGE = Path(biasvar.__file__).parent
LAMS = [0, {"from": 1e-8, "to": 1, "count": 9, "scale": "log"}]
# On 20 points, some of the replicates are suspect.
SWEEP = {"degree": list(range(15)), "lam": LAMS, "sample_size": 20, "keep": {"replicates": 10}}
FIRST = plan_of(study(**SWEEP)).units[0].workload.kernel.first
LONG = study(**SWEEP, replicates=2 * FIRST + 777)

USE_KERNEL = """
import sys, numpy as np
from biasvar.linalg.kernel.library import call, vectors
triangles, found = vectors(1, 2, 2), vectors(2, 1)
triangles[0] = np.diag([1.0, 2.0])[:, :, None]
call("householder.condition", triangles, vectors(2), found)
print(found[1, 0, 0], "numba" in sys.modules)
"""
ANSWER = "2.5 False\n"
"""The Frobenius condition number of diag(1, 2), without numba loaded."""


def backends(ds):
    return [own.get("backend") for own in json.loads(ds.provenance)["computed_with"]]


def use_kernel(**env):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", USE_KERNEL], env=os.environ | env, **options)


def test_the_store_records_the_backend(cli):
    assert cli("run", write(study()), "-o", "a.zarr").status == 0
    assert cli("run", write(study()), "-o", "b.zarr", "--backend", "numpy").status == 0
    first, second = biasvar.load("a.zarr"), biasvar.load("b.zarr")
    assert (backends(first), backends(second)) == ([f"numba {numba.__version__}"], ["numpy"])
    assert first.digest == second.digest
    assert backends(biasvar.run(study(penalty="lasso", replicates=2))) == [None]


def test_an_unknown_backend_is_refused():
    with pytest.raises(biasvar.InputError, match='must be "auto" or "numpy"'):
        biasvar.run(study(), backend="numba")


def test_a_short_job_loads_no_compiler():
    arguments = ("run", write(study(replicates=1024)), "--workers", 0)
    status, _, imports = command(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1", "NUMBA_CACHE_DIR": "cache"})
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert (status, loaded & {"numpy", "numba", "llvmlite"}) == (0, {"numpy"})
    assert not Path("cache").exists()


@pytest.mark.slow
def test_without_numba_a_long_job_runs_in_numpy():
    Path("sitecustomize.py").write_text("import sys; sys.modules.update(numba=None, llvmlite=None)")
    arguments = ("run", write(study(**SWEEP, replicates=FIRST + 8)), "-o", "s.zarr", "--workers", 0)
    assert command(*arguments, env={"PYTHONPATH": os.pathsep.join([".", str(PACKAGE.parent)])})[0] == 0
    assert backends(biasvar.load("s.zarr")) == ["numpy"]


def test_a_worker_without_the_kernel_is_refused(monkeypatch):
    packed = cloudpickle.dumps(plan_of(LONG).experiments[0].fresh())
    monkeypatch.setattr(library, "installed", lambda: library.NUMPY)
    with pytest.raises(StoppedError, match=r"a worker has numpy\. Install the extra fast"):
        tasks.compute_for(
            provenance.environment(), packed, cloudpickle.dumps(None), 20, range(FIRST, 2 * FIRST), "label"
        )


@pytest.mark.slow
@pytest.mark.parametrize(("writer", "checker"), [("auto", "numpy"), ("numpy", "auto")])
def test_a_store_from_one_backend_verifies_in_full_under_the_other(cli, writer, checker):
    assert cli("run", write(LONG), "-o", "s.zarr", "--workers", 0, "--backend", writer).status == 0
    for backend, status in ((checker, "equal to rounding"), (writer, "identical")):
        result = cli("verify", "s.zarr", "--full", "--workers", 0, "--backend", backend, "--json")
        assert (result.status, json.loads(result.out)["status"]) == (0, status)


@pytest.mark.slow
def test_bits_do_not_depend_on_workers_kills_or_extensions():
    wanted = biasvar.run(LONG).digest
    assert wanted != biasvar.run(LONG, backend="numpy").digest
    for replicates in (FIRST - 3, FIRST + 1, FIRST + FIRST // 2, 2 * FIRST, LONG["grid"]["replicates"]):
        extended = biasvar.run(study(**SWEEP, replicates=replicates), store="extended.zarr")
    assert extended.digest == wanted

    run = ("run", write(LONG), *short_tasks(), "--workers")
    with halted(*run, 0, "-o", "killed.zarr", after=f"*/checkpoints/*-{FIRST}"):
        pass
    with pytest.raises(biasvar.BiasvarError, match="unfinished"):
        biasvar.load("killed.zarr")
    for store in ("killed.zarr", "on-workers.zarr"):
        assert command(*run, 2, "-o", store)[0] == 0
        assert biasvar.load(store).digest == wanted


@pytest.mark.slow
def test_a_store_is_extended_on_the_other_backend_with_a_warning():
    biasvar.run(study(**SWEEP, replicates=FIRST + FIRST // 2 + 5), store="s.zarr", backend="numpy")
    with pytest.warns(biasvar.BiasvarWarning, match="backend numba .* against numpy"):
        ds = biasvar.run(LONG, store="s.zarr")
    assert len(set(backends(ds))) == 2
    assert biasvar.verify("s.zarr", full=True).ok


@pytest.fixture
def installation():
    """A copy of the package that notes each compilation. Gives the settings that use it."""
    shutil.copytree(PACKAGE, "site/biasvar", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "dask_config.yaml", ".")
    with Path("site/biasvar/linalg/kernel/code/__init__.py").open("a") as file:
        file.write(f"open({str(Path('compiled').absolute())!r}, 'a').write('+')\n")
    return {"PYTHONPATH": "site", "PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": "cache"}


@pytest.mark.slow
def test_many_processes_compile_once_outside_the_installation_and_replace_damaged_code(installation):
    before = set(Path("site").rglob("*"))
    with ExitStack() as stack:
        children = [stack.enter_context(use_kernel(**installation, NUMBA_DISABLE_JIT="1")) for _ in range(5)]
        assert [child.communicate() for child in children] == [(ANSWER, "")] * 5
    assert use_kernel(**installation).communicate() == (ANSWER, "")
    assert (Path("compiled").read_text(), set(Path("site").rglob("*"))) == ("+", before)

    (code,) = (path for path in Path("cache/biasvar").iterdir() if not path.suffix)
    code.write_bytes(code.read_bytes()[:-100])
    assert use_kernel(**installation).communicate() == (ANSWER, "")
    assert Path("compiled").read_text() == "++"


@pytest.mark.slow
def test_the_kernel_runs_where_no_cache_can_be_written(installation):
    Path("cache").write_text("A file stops root too, as permissions would not.")
    out, err = use_kernel(**installation).communicate()
    assert out == ANSWER
    assert "Set NUMBA_CACHE_DIR to a folder that you can write to" in err


@pytest.mark.slow
def test_numpy_does_the_work_of_a_broken_numba(installation):
    Path("site/numba.py").write_text("raise ImportError('Numba needs NumPy 1.0 or less')")
    status, _, err = command("run", write(LONG), "--workers", 0, "-o", "s.zarr", env=installation)
    assert (status, "Numba needs NumPy 1.0 or less). Reinstall the extra fast" in err) == (0, True), err
    assert biasvar.load("s.zarr").digest == biasvar.run(LONG, backend="numpy").digest


def test_numpy_does_the_work_of_an_old_numba(monkeypatch):
    monkeypatch.setattr(library, "version", lambda name: "0.59.1")
    with pytest.warns(biasvar.BiasvarWarning, match="older than 0.63"):
        ds = biasvar.run(study(**SWEEP, replicates=FIRST + 8))
    assert backends(ds) == ["numpy"]


@pytest.mark.filterwarnings("error")
def test_without_flock_a_killed_compilation_leaves_nothing_to_wait_for(monkeypatch):
    def no_flock(*_):
        raise OSError(errno.ENOSYS, "no locks on this file system")

    def compile_and_look():
        others = [path for path in Path("cache/biasvar").iterdir() if path.stat().st_size]
        assert not others, "a marker would stay behind if this process were killed now"
        return b"code"

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_flock)
    monkeypatch.setenv("NUMBA_CACHE_DIR", "cache")
    monkeypatch.setattr(machine_code, "_compile", compile_and_look)
    assert machine_code.cached() == machine_code.cached() == b"code"
