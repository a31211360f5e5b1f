"""Python runs this in each process that a test starts."""

import atexit
import gc
import itertools
import os
import signal
import sys
from fnmatch import fnmatch

# Searching for garbage is a quarter of its start.
gc.set_threshold(20_000)
atexit.register(gc.freeze)


def halt(later, pattern):
    """The child's side of `support.halted`. A store's files get their names last."""
    operations = None

    def count(event, about):
        nonlocal operations
        if operations is None:
            if event == "os.rename" and fnmatch(os.fsdecode(about[1]), pattern):
                operations = itertools.count(1)
        elif event in ("open", "os.mkdir", "os.rename", "os.remove") and next(operations) == int(later):
            signal.raise_signal(signal.SIGSTOP)

    sys.addaudithook(count)


if place := os.environ.pop("HALT", None):
    halt(*place.split(maxsplit=1))
