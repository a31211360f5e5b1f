"""What biasvar adds to the jobs of dask-jobqueue: settings, keys and a time to retire."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from dask_jobqueue.pbs import PBSJob
from dask_jobqueue.slurm import SLURMJob

_TIME_LIMITS = {
    "#SBATCH": r"(?:-t|--time)[ =]*",
    "#PBS": r"walltime=",
    "#BSUB": r"-W *",
    "#$": r"h_rt=",
    "#OAR": r"walltime=",
}


_CONDOR_LIMITS = ("allowed_execute_duration", "allowed_job_duration", "maxruntime", "requestruntime")
"""In seconds. The first two are HTCondor's own, and the others are the attributes that sites ask for."""
_CONDOR_FLAVOURS = {
    "espresso": 1200,
    "microcentury": 3600,
    "longlunch": 7200,
    "workday": 28_800,
    "tomorrow": 86_400,
    "testmatch": 259_200,
    "nextweek": 604_800,
}
"""The values of CERN's JobFlavour."""


def keeps_secrets(job_class: type) -> bool:
    """Whether only its owner can read a job's script. LSF and HTCondor, for two, show it to everyone."""
    return issubclass(job_class, SLURMJob | PBSJob)


def time_limit(header: str) -> int | None:
    """In seconds, from a job's directives. The last one counts."""
    found = [
        (system, text)
        for system, option in _TIME_LIMITS.items()
        for text in re.findall(rf"(?m)^{re.escape(system)}.*?[ ,]{option}(\d[\d:-]*)", header)
    ]
    if not found:
        return None
    system, text = found[-1]
    days, _, clock = text.rpartition("-")
    parts = [int(part) for part in clock.split(":") if part]
    if days or system == "#OAR":
        units = [3600, 60, 1]
    elif system == "#BSUB" or (system == "#SBATCH" and len(parts) == 1):
        units = [3600, 60][-len(parts) :]
    else:
        units = [3600, 60, 1][-len(parts) :]
    return 86400 * int(days or 0) + sum(part * unit for part, unit in zip(parts, units, strict=False)) or None


def condor_time_limit(directives: dict[str, Any]) -> int | None:
    """In seconds. HTCondor has several limits, and the shortest ends the job."""
    given = {
        re.sub(r"^(\+|my\.)", "", key.lower()): str(value).strip('" ') for key, value in directives.items()
    }
    limits = [int(given[key]) for key in _CONDOR_LIMITS if given.get(key, "").isdigit()]
    return min(limits, default=_CONDOR_FLAVOURS.get(given.get("jobflavour", "")))


def lifetime(limit: float) -> float:
    """A worker's clock starts after its job's, and it needs time to leave."""
    return limit - min(limit / 3, 300)


def job_class(base: Any, settings: dict[str, Any]) -> type:
    """Like `base`, but its workers have these Dask settings, without a file to read them from."""

    class Job(base):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            plain = base(*arguments, **options)

            def given(key: str) -> list[str]:
                own = options.get(key.replace("-", "_"))
                return list(dask.config.get(f"jobqueue.{plain.config_name}.{key}", override_with=own) or [])

            flags = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            limit = time_limit(plain.job_header or "") or condor_time_limit(
                getattr(plain, "job_header_dict", {})
            )
            if limit and not dask.config.get("distributed.worker.lifetime.duration"):
                flags += ["--lifetime", f"{lifetime(limit):.0f}s"]
            # The user's flags come last and win. Their prologue does too, since it may turn on `set -x`.
            options["worker_extra_args"] = flags + given("worker-extra-args")
            options["job_script_prologue"] = [
                f"export DASK_INTERNAL_INHERIT_CONFIG={dask.config.serialize(settings)}",
                *(plain._job_script_prologue or []),
            ]
            super().__init__(*arguments, **options)

        @contextmanager
        def job_file(self) -> Iterator[str]:
            """In a folder of its own. dask-jobqueue's file can be read by every user."""
            with tempfile.TemporaryDirectory(prefix="biasvar-") as folder:
                script = Path(folder, "job.sh")
                script.write_text(self.job_script())
                yield str(script)

        @staticmethod
        async def _call(command: Any, **options: Any) -> Any:
            """Out of Ctrl-C's reach. A job whose submission was cut short could not be cancelled."""
            return await base._call(command, start_new_session=True, **options)

    return Job
