"""The recipes in workflows/schedules, each under the program that it is written for."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from support import ROOT, WORKFLOWS, assert_shown, halted, need, process

pytestmark = pytest.mark.slow

SCHEDULES = WORKFLOWS / "schedules"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """What the recipes need of a clone in which `make run` has made .venv."""
    clone = tmp_path / "biasvar"
    for folder in ("workflows", "results/reference"):
        shutil.copytree(ROOT / folder, clone / folder)
    (clone / ".venv").symlink_to(sys.prefix)
    monkeypatch.chdir(clone)
    return clone


def record():
    (path,) = Path("results").glob("verification-*.json")
    return path.name, json.loads(path.read_text())


def passed(found):
    stores = sorted(store.name for store in Path("results/reference").glob("*.zarr"))
    return found["ok"] and found["full"] and [store["store"] for store in found["stores"]] == stores


def test_the_cron_line_runs_in_crons_environment(clone):
    (line,) = [line for line in (SCHEDULES / "crontab").read_text().splitlines() if not line.startswith("#")]
    command = line.split(maxsplit=5)[5]
    assert "%" not in command.replace(r"\%", ""), "cron ends a command at a bare %"
    bare = {"HOME": str(clone.parent), "LOGNAME": "someone", "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
    days = {date.today()}
    subprocess.run(["/bin/sh", "-c", command.replace(r"\%", "%")], env=bare, cwd=clone.parent, check=True)
    name, found = record()
    assert name in {f"verification-{day}.json" for day in days | {date.today()}}
    assert passed(found)


@pytest.mark.parametrize("damaged", [False, True])
def test_the_batch_script_runs_under_slurm(clone, machines, slurm, damaged):
    if damaged:
        next(Path("results/reference").glob("*.zarr/checkpoints/*")).write_bytes(b"damaged")
    job = subprocess.run([*machines[0].prefix, "sbatch", "--wait", "workflows/schedules/verify.sbatch"])
    assert (job.returncode, passed(record()[1])) == (int(damaged), not damaged)
    assert "The record is in" in next(Path("results").glob("verification-*.log")).read_text()


def test_the_scrontab_entrys_options_and_command_run_under_slurm(clone, machines, slurm):
    """Debian ships no scrontab. Like it, this makes a job of the entry, from outside the clone."""
    *lines, entry = (SCHEDULES / "scrontab").read_text().replace("/path/to/biasvar", str(clone)).splitlines()
    options = [line.split(maxsplit=1)[1] for line in lines if line.startswith("#SCRON ")]
    os.chdir(clone.parent)
    machines[0].run("sbatch", "--wait", "--export=PATH", *options, "--wrap", entry.split(maxsplit=5)[5])
    os.chdir(clone)
    assert "The record is in" in Path("results/verification.log").read_text()
    assert passed(record()[1])
    script = re.findall(r"#SBATCH (\S+)", (SCHEDULES / "verify.sbatch").read_text())
    assert {option for option in script if not option.startswith("--output")} <= set(options)


def test_actionlint_accepts_the_workflow():
    need("actionlint")
    found = subprocess.run(["actionlint", SCHEDULES / "github-actions.yml"], capture_output=True, text=True)
    assert (found.returncode, found.stdout) == (0, "")


def test_the_tutorial_on_a_large_sweep_runs_as_written(clone, machines, slurm):
    page = (ROOT / "docs" / "tutorial-large-sweep.md").read_text(encoding="utf-8")
    site = {"DASK_JOBQUEUE__SLURM__INTERFACE": "wire"}
    said = []
    for file, language, code in re.findall(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "text":
            assert_shown(code, said[-1])
            continue
        if language != "sh":
            Path(file).write_text(code, encoding="utf-8")
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program != "biasvar":
                said.append(machines[0].run("sh", "-c", line))
                continue
            start = halted if "Ctrl-C" in line else process
            with start(*arguments, prefix=machines[0].prefix, env=site) as child:
                if start is halted:
                    os.killpg(child.pid, signal.SIGINT)
                    child.send_signal(signal.SIGCONT)
                said.append("".join(child.communicate(timeout=600)))
            assert child.returncode == 130 * ("Ctrl-C" in line), said[-1]
    print(*said, sep="\n")
    for words in ("19,200,000", "is unfinished", "in the store already", "over TLS", "sweep.zarr: identical"):
        assert words in "".join(said)
    assert passed(record()[1])
