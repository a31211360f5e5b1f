"""Studies and processes for the tests."""

import contextlib
import hashlib
import importlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest
from bs4 import BeautifulSoup

from biasvar import BiasvarWarning
from biasvar.settings.document import assign, to_toml
from biasvar.study.study import plan_of

FEW = {"folds": 2, "replicates": 4}
POSIX = os.name == "posix"
ROOT = Path(__file__).parents[1]
WORKFLOWS = ROOT / "workflows"

GRID = {"kind": "grid", "low": 0, "high": 1}
UNIFORM = {"kind": "uniform", "low": 0, "high": 1}
SINE = {
    "seed": 1,
    "data": {"target": "sin(2*pi*x)", "inputs": UNIFORM, "noise": {"kind": "gaussian", "sd": 0.3}},
    "test": {"size": 200},
    "grid": {"degree": [0, 1, 3], "lam": [0, 0.1], "sample_size": [12], "replicates": 40},
}
_SECTIONS = {
    "data": ("target", "inputs", "noise"),
    "model": ("basis", "intercept", "penalty", "lam_scale", "weights", "distance", "solver", "estimator"),
    "grid": ("degree", "lam", "sample_size", "replicates"),
}


def study(**changes):
    """The small sine study, with settings replaced by their last name, or whole tables by theirs."""
    document = SINE
    for name, value in changes.items():
        section = next((f"{section}." for section, names in _SECTIONS.items() if name in names), "")
        document = assign(document, section + name, value)
    return document


def linear_study(dimension, sd=0.3, **changes):
    inputs, noise = {"kind": "gaussian", "dimension": dimension}, {"kind": "gaussian", "sd": sd}
    return study(
        **{"target": "linear", "inputs": inputs, "noise": noise, "basis": "linear", "intercept": "none"}
        | changes
    )


def write(document, name="study.toml"):
    Path(name).write_text(to_toml(document), encoding="utf-8")
    return name


def short_tasks():
    """The flags of a run that writes a checkpoint after nearly every task."""
    Path("short-tasks.yaml").write_text("biasvar:\n  task-seconds: 0.001\n")
    return "--dask-config", "short-tasks.yaml"


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def heed_signals():
    """A background job ignores SIGINT, nohup ignores SIGHUP, and children would inherit both from pytest."""
    for ending in (signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, signal.SIG_DFL)


@contextlib.contextmanager
def process(*arguments, module="biasvar", env=None, prefix=(), **options):
    """A Python process in a group of its own, which is gone when the block ends."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
    options.setdefault("preexec_fn", heed_signals if POSIX else None)
    command = [*prefix, sys.executable, "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, env=os.environ | (env or {}), start_new_session=True, **options) as child:
        try:
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL) if POSIX else child.kill()


@contextlib.contextmanager
def halted(*arguments, after="*/checkpoints/*", later=1, env=None, **options):
    """A run that has stopped itself, so many file operations after it wrote a file. SIGCONT lets it go on.

    A test that only watched the store could be too late: on a busy machine, the run may have finished.
    """
    with process(*arguments, env=(env or {}) | {"HALT": f"{later} {after}"}, **options) as child:
        wait_for(lambda: child.poll() is not None or psutil.Process(child.pid).status() == "stopped")
        assert child.returncode is None, child.communicate()
        yield child


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"not installed: {missing}")


def troubled(trouble):
    """The environment of workers that preload troubles.py."""
    path = os.pathsep.join([str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])])
    return {"TROUBLE": trouble, "PYTHONPATH": path, "DASK_DISTRIBUTED__WORKER__PRELOAD": "['troubles']"}


def command(*arguments, **options):
    with process(*arguments, **options) as child:
        out, err = child.communicate(timeout=200)
    assert "Traceback" not in err, err
    return child.returncode, out, err


def wait_for(condition, seconds=90, pause=0.005):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)


def checkpoints(store):
    return set(os.listdir(f"{store}/checkpoints")) if Path(store, "checkpoints").is_dir() else set()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def on_axes(model, **changes):
    """The small sine study with a model on its own axes, or with `models=` several."""
    document = study(**{"replicates": 6} | changes)
    grid = {key: value for key, value in document["grid"].items() if key not in ("degree", "lam")}
    return document | {"grid": grid} | ({} if model is None else {"model": model})


def plain_risk(estimator, document, replicate):
    """Of one replicate at the first sample size, by a plain fit."""
    plan = plan_of(document)
    source = plan.experiments[0].source
    sample = source.sample(plan.settings.grid.sample_size[0], range(replicate, replicate + 1))
    estimator.fit(sample.x[0], sample.y[0])
    return ((estimator.predict(source.holdout.x) - source.holdout.truth) ** 2).mean()


def optional(module):
    """CI installs torch and skorch, which are too large for every developer's environment."""
    if os.environ.get("CI") == "true":
        return importlib.import_module(module)
    return pytest.importorskip(module)


def table(rows, inputs, seed=0):
    """y is the first input plus noise of variance 1."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs))
    return x, x[:, 0] + rng.normal(size=rows)


def words(text):
    return " ".join(text.split())


def assert_shown(shown, printed):
    rest = words(printed)
    for piece in map(words, shown.split("…")):
        assert piece in rest, f"It prints:\n{printed}"
        rest = rest.partition(piece)[2] if piece else rest


@contextlib.contextmanager
def warned():
    """Gives a list that holds biasvar's warnings once the block has ended."""
    texts = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield texts
    texts += [str(each.message) for each in caught if issubclass(each.category, BiasvarWarning)]


def page_text(cli, store):
    assert cli("report", store, "-o", "page.html").status == 0
    page = BeautifulSoup(Path("page.html").read_text(encoding="utf-8"), "html.parser")
    return words(page.body.get_text(" "))


def all_outputs_work(cli, store, **verifying):
    """The terminal, the CSV, every figure, the page and a full check. Gives the summary and the page."""
    import biasvar

    for arguments in (["show", store], ["show", store, "--csv"], ["plot", store, "-o", "figures"]):
        done = cli(*arguments)
        assert done.status == 0, done.err
    assert list(Path("figures").iterdir())
    assert biasvar.verify(store, full=True, **verifying).status == "identical"
    return words(biasvar.summary(biasvar.load(store))), page_text(cli, store)


def plain_errors(ds, make, x, y, take=lambda x, rows: x[rows]):
    """Of each replicate at the last sample size, by a loop over the rows that `replay` names."""
    import biasvar

    size, found = ds["sample_size"].values[-1], []
    for replicate in range(int(ds["n_replicates"].max())):
        squares = []
        for fold in range(FEW["folds"]):
            seen = biasvar.replay(ds, replicate=replicate, sample_size=size, fold=fold)
            train, test = seen["row"].values, seen["test_rows"].values
            model = make()
            model.fit(take(x, train), y[train])
            squares.append((model.predict(take(x, test)) - y[test]) ** 2)
        found.append(np.concatenate(squares).mean())
    return np.array(found)
