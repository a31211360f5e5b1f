"""The `biasvar` command, and `python -m biasvar`."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import util

from biasvar.cli import main
from biasvar.runtime import forking


def _command() -> int:
    # Searching the imported libraries for garbage costs a second, during the imports and again at exit.
    gc.disable()
    atexit.register(gc.freeze)
    forking.allow()
    return main(importing=_importing)


# CPython maps and unmaps a page of its stack whenever calls cross the page's edge, which imports do thousands
# of times. A large frame gets a large page, whose remainder then holds all the others.
_command.__code__ = _command.__code__.replace(co_stacksize=70_000)


@contextmanager
def _importing() -> Iterator[None]:
    """Spares the libraries' imports the work that no command needs."""
    import numpy as np

    # SciPy names all of NumPy, and so would load its wrapper of Fortran.
    if "numpy.f2py" not in sys.modules and (spec := util.find_spec("numpy.f2py")) and spec.loader:
        spec.loader = util.LazyLoader(spec.loader)
        sys.modules[spec.name] = vars(np)["f2py"] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    # xarray would import Dask to learn that no array is one of Dask's. That takes a fifth of a short run.
    sys.modules.setdefault("dask", None)  # type: ignore[arg-type]
    yield
    if xarray := sys.modules.get("xarray"):
        xarray.Variable((), 0)  # It looks once, and remembers.
    if sys.modules["dask"] is None:
        del sys.modules["dask"]
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


if __name__ == "__main__":
    sys.exit(_command())
