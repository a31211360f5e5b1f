"""`plot` and `report`."""

from argparse import Namespace

from biasvar.analysis.cells import select
from biasvar.cli import terminal
from biasvar.errors import InputError
from biasvar.jobs.run import load
from biasvar.report import charts, figures, page
from biasvar.settings.section import suggest


def plot(arguments: Namespace) -> int:
    ds = select(load(arguments.store), dict(map(_selection, arguments.sel)))
    available = charts.applicable(ds)
    wanted: list[str] = []
    for name in arguments.figures or available:
        matches = [name] if name in available else [full for full in available if full.startswith(f"{name}_")]
        if not matches:
            raise InputError(f"No figure {name!r} applies to {arguments.store}. {suggest('', available)}")
        wanted += matches
    for name in dict.fromkeys(wanted):
        path = arguments.output / f"{name}.{arguments.format}"
        figures.save(figures.draw(ds, available[name]), path)
        terminal.show(str(path))
    return 0


def _selection(text: str) -> tuple[str, list[float]]:
    dim, _, values = text.partition("=")
    try:
        return dim.strip().replace(".", "_"), [float(value) for value in values.strip("[] ").split(",")]
    except ValueError:
        raise InputError(
            f"--sel {text!r} is not of the form DIM=VALUES. Write, say, --sel lam=0 or --sel degree=1,3,9."
        ) from None


def report(arguments: Namespace) -> int:
    if arguments.output.is_dir():
        raise InputError(f"{arguments.output} is a folder. Name the file to write, such as report.html.")
    html = page.render(load(arguments.store))
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text(html, encoding="utf-8")
    terminal.show(str(arguments.output))
    return 0
