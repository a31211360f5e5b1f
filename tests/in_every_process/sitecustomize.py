"""Python runs this in each process that a test starts. Searching for garbage is a quarter of its start."""

import atexit
import gc

gc.set_threshold(20_000)
atexit.register(gc.freeze)
