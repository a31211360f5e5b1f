"""Preloaded by workers, whose tasks then meet the trouble that TROUBLE names. Results stay the same."""

import ctypes
import os
import signal
import time

from biasvar.runtime import tasks


def dask_setup(worker):
    compute, (trouble, _, amount) = tasks.compute, os.environ["TROUBLE"].partition(" ")

    def troubled(experiment, sample_size, replicates, label):
        start = time.monotonic()
        with open(os.environ.get("STARTS", os.devnull), "a") as log:
            print(label, os.getpid(), file=log)
        if trouble == "slow":
            time.sleep(float(amount) * len(replicates))
        elif trouble == "gil" and replicates.start == 0:
            ctypes.PyDLL(None).sleep(int(amount))
        elif trouble == "fatal" and replicates.start == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return compute(experiment, sample_size, replicates, label)._replace(seconds=time.monotonic() - start)

    tasks.compute = troubled
