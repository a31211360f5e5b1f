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
    # xarray would import Dask to learn that no array is one of Dask's. That takes a fifth of a short run.
    sys.modules.setdefault("dask", None)  # type: ignore[arg-type]
    return main(after_imports=_after_imports)


def _after_imports() -> None:
    if xarray := sys.modules.get("xarray"):
        xarray.Variable((), 0)  # It looks once, and remembers.
    if sys.modules["dask"] is None:
        del sys.modules["dask"]
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


if __name__ == "__main__":
    sys.exit(_command())
