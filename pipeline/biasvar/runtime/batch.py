"""Keeps a number of jobs in a batch queue until the run ends, and then leaves none there."""

import asyncio
import itertools
import math
import re
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dask_jobqueue.slurm import SLURMJob
from distributed import SchedulerPlugin

from biasvar.errors import StoppedError
from biasvar.runtime import encryption
from biasvar.runtime.driver import Listener

STRIKES = 3
"""A place is given up after so many jobs in a row that finished no task."""
EMPTY_SECONDS = 30.0
"""A job whose workers have been gone for so long is over, whatever the queue says."""
ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}
_TRACEBACK = re.compile(r"^(Traceback \(most .*\n( .*\n)*|(The above exc|During handling of).*\n|\n)", re.M)
"""All of one but its errors. The first of a chain is the cause, and the frames would push it out of view."""
_NETWORK = "Under the cluster's arguments, `interface` names the network that the nodes share."


@dataclass
class _Job:
    handle: Any
    """dask-jobqueue's."""
    workers: set[str] = field(default_factory=set)
    emptied: float = math.inf
    worked: bool = False
    state: str = ""
    """As SLURM last gave it."""


@dataclass
class _Place:
    job: _Job | None = None
    strikes: int = 0
    not_before: float = 0


class _Attendance(SchedulerPlugin):
    """Tells jobs of their workers, from within the scheduler."""

    def __init__(self) -> None:
        self.by_name: dict[str, _Job] = {}
        self._by_address: dict[str, _Job] = {}
        self.anyone_came = False

    def add_worker(self, scheduler: Any, worker: str) -> None:
        name = re.match(r"biasvar-\d+", str(scheduler.workers[worker].name))
        if job := name and self.by_name.get(name[0]):
            self._by_address[worker], job.emptied = job, math.inf
            job.workers.add(worker)
            self.anyone_came = True

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        if job := self._by_address.pop(worker, None):
            job.workers.discard(worker)
            job.emptied = math.inf if job.workers else time.monotonic()

    def transition(self, key: Any, start: str, finish: str, *_: Any, **details: Any) -> None:
        job = self._by_address.get(details.get("worker", ""))
        if job and finish == "memory" and str(key).startswith("biasvar-"):
            job.worked = True


class Jobs:
    """dask-jobqueue submits once, and never learns of a job that died before it connected."""

    def __init__(self, cluster: Any, workers: int, listener: Listener) -> None:
        self._cluster, self._listener, self._attendance = cluster, listener, _Attendance()
        self._address = cluster.scheduler.contact_address or cluster.scheduler.address
        processes = self._new_handle("biasvar").worker_processes
        self._places = [_Place() for _ in range(math.ceil(workers / processes))]
        self._numbers, self._accepted = itertools.count(), False
        self._changed = self._asked = time.monotonic()
        self._reasons = {"None"}
        self._failure: Exception | None = None
        self._closing = threading.Event()
        # Python waits for this thread, so the jobs are cancelled even after a second Ctrl-C.
        self._thread = threading.Thread(target=lambda: asyncio.run(self._keep()))

    def __enter__(self) -> "Jobs":
        if encryption.is_loopback(self._address):
            self._listener.note(f"Jobs must reach {self._address}, which no other machine can. {_NETWORK}")
        self._cluster.scheduler.add_plugin(self._attendance)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def _new_handle(self, name: str) -> Any:
        return self._cluster.job_cls(self._address, name=name, **self._cluster.new_spec["options"])

    async def _keep(self) -> None:
        try:
            while not self._closing.is_set():
                self._ask_slurm()
                for place in self._places:
                    await self._tend(place)
                self._closing.wait(0.5)
        except Exception as error:
            self._failure = error
        finally:
            handles = [place.job.handle for place in self._places if place.job]
            for first in range(0, len(handles), 32):
                closing = (handle.close() for handle in handles[first : first + 32])
                await asyncio.gather(*closing, return_exceptions=True)

    async def _tend(self, place: _Place) -> None:
        job = place.job
        if job and (job.state in ENDED or time.monotonic() - job.emptied > EMPTY_SECONDS):
            await job.handle.close()
            place.job = None
            del self._attendance.by_name[job.handle.name]
            if job.worked:
                place.strikes = 0
            else:
                self._strike(place, _last_words(job))
        due = place.strikes < STRIKES and time.monotonic() >= place.not_before
        if place.job is None and due and not self._closing.is_set():
            await self._submit(place)

    async def _submit(self, place: _Place) -> None:
        job = _Job(self._new_handle(f"biasvar-{next(self._numbers)}"))
        self._attendance.by_name[job.handle.name] = job
        try:
            await job.handle.start()
        except (OSError, RuntimeError, ValueError) as error:
            words = str(error).rpartition("stderr:")[2].strip()
            if not self._accepted:
                raise StoppedError(
                    f"The cluster could not start workers: {words}\nCheck the Dask configuration."
                ) from error
            # The queue has taken the same job before, so it may be only full or restarting.
            place.not_before = time.monotonic() + 60 * 4**place.strikes
            self._strike(place, f"The last was refused: {words}")
        else:
            place.job, self._accepted, self._changed = job, True, time.monotonic()

    def _strike(self, place: _Place, last_words: str) -> None:
        place.strikes += 1
        if sum(other.strikes for other in self._places) == 1 and not self._attendance.anyone_came:
            self._listener.note(f"A job ended before it connected, and is tried again. {last_words}")
        if place.strikes < STRIKES:
            return
        text = f"{STRIKES} jobs in a row ended without finishing a task. {last_words}"
        left = sum(other.strikes < STRIKES for other in self._places)
        if not left:
            remedy = "Check the jobs' settings, their memory and their time limit."
            if not self._attendance.anyone_came:
                remedy = f"No worker ever reached {self._address}. Check the jobs' settings. {_NETWORK}"
            raise StoppedError(f"{text}\n{remedy}")
        if any(other.job and other.job.worked for other in self._places):
            self._listener.note(f"{text}\nGoing on with {left} of {len(self._places)} jobs.")

    def _ask_slurm(self) -> None:
        """About jobs without workers, and less often the longer nothing happens."""
        jobs = [place.job for place in self._places if place.job]
        absent, now = [job for job in jobs if not job.workers], time.monotonic()
        if not absent or not isinstance(absent[0].handle, SLURMJob):
            return
        self._changed = max([self._changed, *(job.emptied for job in absent if job.emptied < now)])
        if now - self._asked < min(max(2, (now - self._changed) / 4), 60):
            return
        self._asked = now
        if (listing := _output("squeue", "--me", "--all", "--states=all", "-h", "-o", "%i|%T|%r")) is None:
            return
        rows = {row[0]: row[1:] for line in listing.splitlines() if len(row := line.split("|", 2)) == 3}
        for job in absent:
            # SLURM forgets a job some minutes after its end.
            job.state, reason = rows.get(job.handle.job_id, (job.state and "COMPLETED", "None"))
            if job.state == "PENDING":
                job.emptied = math.inf  # It was put back in the queue.
                if len(absent) == len(jobs) and reason not in self._reasons:
                    self._reasons.add(reason)
                    self._listener.note(f"Job {job.handle.job_id} waits in the queue: {reason}.")


def _output(*command: str) -> str | None:
    """None if the batch system gives no answer just now."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            command,
            text=True,
            errors="replace",
            stderr=subprocess.DEVNULL,
            timeout=20,
            start_new_session=True,
        )
    return None


def _last_words(job: _Job) -> str:
    number = job.handle.job_id
    text = f"The last was job {number}"
    folder = Path(job.handle.log_directory or ".")
    logs = [*folder.glob(f"*[-.oe]{number}"), *folder.glob(f"*[-.]{number}.err")]
    if isinstance(job.handle, SLURMJob):
        record = dict(re.findall(r"(\w+)=(\S+)", shown := _output("scontrol", "show", "job", number) or ""))
        if log := re.search(r"StdErr=(.*)", shown):
            text += f" ({record['JobState']} on {record.get('BatchHost')}, exit code {record['ExitCode']})"
            logs = [Path(re.sub("%[jJ]", number, log[1]))]
    for path in logs:
        with suppress(OSError):
            if lines := _TRACEBACK.sub("", path.read_text(errors="replace")).strip().splitlines()[-12:]:
                return "\n  ".join([f"{text}, and {path} ends with:", *lines])
    return f"{text}. Its log is empty, or cannot be read from here{''.join(f': {log}' for log in logs[:1])}."
