"""Imported by the process that local workers are forked from, and by no other."""

import gc
from contextlib import suppress
from importlib import import_module

gc.disable()
import_module("distributed")
import_module("biasvar.runtime.tasks")
import_module("biasvar.runtime.provenance").environment()
with suppress(Exception):  # The kernel is optional, and the driver reports a broken one.
    import_module("biasvar.linalg.kernel.machine_code")
# A worker that searched these objects for garbage would have to copy their pages.
gc.freeze()
gc.enable()
