"""`report`."""

from argparse import Namespace

from biasvar import terminal
from biasvar.cli import outputs
from biasvar.jobs.run import load
from biasvar.report import page


def report(arguments: Namespace) -> int:
    outputs.check(arguments.output, ".html")
    made = page.render(load(arguments.store), title=arguments.title, rows=not arguments.no_rows)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text(made.html, encoding="utf-8")
    terminal.show(str(arguments.output))
    if made.rows:
        terminal.say(terminal.wrapped(f"{made.rows} To leave them out, add --no-rows."))
    return 0
