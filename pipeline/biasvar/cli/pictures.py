"""`plot`."""

import re
from argparse import Namespace

import xarray as xr

from biasvar import terminal
from biasvar.analysis import model
from biasvar.analysis.cells import is_numeric, select
from biasvar.cli import outputs
from biasvar.errors import InputError
from biasvar.jobs.run import load
from biasvar.report.figures import catalogue, drawing
from biasvar.settings.section import suggest


def plot(arguments: Namespace) -> int:
    ds = _selected(load(arguments.store), arguments.sel)
    available = catalogue.applicable(ds)
    wanted: list[str] = []
    for name in arguments.figures or available:
        matches = [name] if name in available else [full for full in available if full.startswith(f"{name}_")]
        if not matches:
            raise InputError(f"No figure {name!r} applies to {arguments.store}. {suggest('', available)}")
        wanted += matches
    paths = {name: arguments.output / f"{name}.{arguments.format}" for name in wanted}
    for path in paths.values():
        outputs.check_figure(path)
    for name, path in paths.items():
        drawing.save(drawing.draw(*available[name], scale=arguments.scale), path)
        terminal.show(str(path))
    return 0


def _selected(ds: xr.Dataset, selections: list[str]) -> xr.Dataset:
    """`model=NAME` takes that model on its own axes, so it goes first."""
    pairs = [[part.strip() for part in text.split("=", 1)] for text in selections]
    for pair in sorted(pairs, key=lambda pair: pair[0] != "model"):
        if len(pair) < 2 or not pair[1]:
            example = "--sel lam=0 or --sel degree=1,3,9"
            raise InputError(f"--sel {pair[0]!r} is not of the form DIM=VALUES. Write, say, {example}.")
        dim, text = pair[0].replace(".", "_"), pair[1]
        if dim == "model" and "candidate" in ds.dims:
            ds = model(ds, text)
        else:
            text = text.strip("[] ") if dim in ds.dims and is_numeric(ds, dim) else text
            # A comma within brackets belongs to its value, as in forest(max_depth=2, max_features=sqrt).
            ds = select(ds, {dim: [own.strip() for own in re.split(r",(?![^(\[]*[)\]])", text)]})
    return ds
