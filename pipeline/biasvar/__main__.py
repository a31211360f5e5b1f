"""The `biasvar` command, and `python -m biasvar`."""

import atexit
import gc
import sys

from biasvar.cli import main
from biasvar.runtime import forking


def _command() -> int:
    # Searching the imported libraries for garbage costs a second, during the imports and again at exit.
    gc.disable()
    atexit.register(gc.freeze)
    forking.allow()
    return main(after_imports=_collect_garbage)


def _collect_garbage() -> None:
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


if __name__ == "__main__":
    sys.exit(_command())
