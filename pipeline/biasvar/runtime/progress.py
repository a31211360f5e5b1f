"""Progress on standard error: one live line on a terminal, and a plain line now and then in a log."""

import shutil
import sys
import time

from biasvar.runtime.driver import Progress
from biasvar.terminal import duration, say

LOG_EVERY_SECONDS = 10.0


class Reporter:
    def __init__(self, quiet_seconds: float = 0) -> None:
        """A job that ends within `quiet_seconds` shows no progress."""
        self._logged, self._quiet_seconds = -LOG_EVERY_SECONDS, quiet_seconds

    def note(self, text: str) -> None:
        say(text)

    def progress(self, progress: Progress) -> None:
        if progress.seconds < self._quiet_seconds:
            return
        share, finished = progress.fits / progress.total_fits, progress.fits == progress.total_fits
        timing = f"in {duration(progress.seconds)}" if finished else f"{duration(progress.seconds_left)} left"
        rate = progress.new_fits / max(progress.seconds, 1e-9)
        line = (
            f"{int(100 * share):3d}%  {progress.fits:,} of {progress.total_fits:,} fits  {rate:,.0f} "
            f"fits/s  {timing}"
        )
        if sys.stderr.isatty() and not finished:
            columns = shutil.get_terminal_size().columns - 1
            room = min(24, columns - len(line) - 1)
            bar = ("█" * int(room * share)).ljust(room, "░") + " " if room > 4 else ""
            print(f"\r\x1b[K{(bar + line)[:columns]}", end="", file=sys.stderr, flush=True)
        elif finished or time.monotonic() - self._logged >= LOG_EVERY_SECONDS:
            self._logged = time.monotonic()
            say(line)
