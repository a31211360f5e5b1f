"""`run` and `show`."""

from argparse import Namespace

from biasvar import terminal
from biasvar.cli import summary
from biasvar.errors import UnfinishedStoreError
from biasvar.jobs import forecast
from biasvar.jobs.run import load, run_plan
from biasvar.report import wording
from biasvar.runtime import config
from biasvar.runtime.driver import Listener, Silent
from biasvar.runtime.placement import Placement
from biasvar.runtime.progress import Reporter
from biasvar.settings.document import file_stem, parse_assignment
from biasvar.settings.wording import counted
from biasvar.store import publishing
from biasvar.store.folder import open_folder
from biasvar.study.plan import Plan
from biasvar.study.study import Study, plan_of


def placement(arguments: Namespace) -> Placement:
    return Placement(
        config.load(arguments.dask_config), None, arguments.scheduler, arguments.workers, arguments.wait
    )


def listener(arguments: Namespace) -> Listener:
    return Silent() if arguments.quiet else Reporter()


def run(arguments: Namespace) -> int:
    plan = plan_of(Study(arguments.study, overrides=dict(map(parse_assignment, arguments.set))))
    plan = plan.on_backend(arguments.backend)
    store = arguments.store or f"results/{file_stem(plan.settings.name)}.zarr"
    if arguments.dry_run:
        dry_run(
            plan, forecast.forecast(plan, store, placement(arguments), overwrite=arguments.overwrite), store
        )
        return 0
    ds = run_plan(plan, store, placement(arguments), listener(arguments), overwrite=arguments.overwrite)
    summary.show(ds, store)
    terminal.show(f"Store: {store}")
    return 0


def dry_run(plan: Plan, found: forecast.Forecast, store: str | None) -> None:
    at_most = "" if isinstance(plan.settings.grid.replicates, int) else " at most"
    done = (
        f"; {found.fits - found.fits_left:,} are in the store already" if found.fits_left < found.fits else ""
    )
    places = {
        None: "on one worker of the scheduler; divide by their number",
        0: "in this process",
        1: "on 1 worker",
    }
    terminal.show(f"{plan.settings.name}: a dry run, so nothing is written.")
    counts = f"{counted(plan.cells, 'cell')} × {found.replicates:,} replicates" + f" × {plan.folds} folds" * (
        plan.folds > 1
    )
    terminal.show(f"  Fits    {found.fits:,}{at_most} ({counts}){done}")
    terminal.show(f"  Tasks   about {found.tasks:,}")
    terminal.show(
        f"  Time    about {terminal.duration(found.seconds)} "
        f"{places.get(found.workers, f'on {found.workers} workers')}"
    )
    terminal.show(f"  Memory  about {terminal.size(found.memory_bytes)} per process")
    if store:
        terminal.show(f"  Store   about {terminal.size(found.store_bytes)} at {store}")


def show(arguments: Namespace) -> int:
    try:
        ds = load(arguments.store)
    except UnfinishedStoreError:
        if arguments.csv:
            raise
        name, done, total = forecast.progress_of(arguments.store)
        terminal.show(
            f"{name} is unfinished: {done:,} of {total:,} fits ({100 * done // total}%) are stored."
        )
        if (earlier := publishing.earlier_result(open_folder(arguments.store))) is not None:
            terminal.show(terminal.wrapped(wording.first_answer(earlier)))
        terminal.show("If no run is working on it, run the same command again to resume.")
        return 0
    if arguments.csv:
        summary.show_csv(ds)
    elif arguments.all:
        summary.show_all(ds)
    else:
        summary.show(ds, arguments.store)
    return 0
