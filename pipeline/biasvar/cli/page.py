"""`report`."""

from argparse import Namespace

from biasvar import terminal
from biasvar.cli import outputs
from biasvar.jobs.run import load
from biasvar.report import page


def report(arguments: Namespace) -> int:
    outputs.check(arguments.output, ".html")
    html = page.render(load(arguments.store))
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text(html, encoding="utf-8")
    terminal.show(str(arguments.output))
    return 0
