"""What a result is about, for a reader who has never seen its study."""

import json

import xarray as xr

from biasvar.data.simulated_settings import SimulatedData
from biasvar.data.table import POSITION, Table
from biasvar.report.setting import setting
from biasvar.settings.wording import counted, in_words, shortened
from biasvar.study.stored import settings_of, table_of

MOST_NAMES = 6


def title(ds: xr.Dataset) -> str:
    """The study's name, unless that is only the default."""
    name, table = settings_of(ds).name, table_of(ds)
    if table and name in ("study", table.response.name):
        return f"Predicting {table.response.name}"
    return "A simulation" if name == "study" else name


def subject(ds: xr.Dataset) -> str:
    """What is predicted from what."""
    settings, table = settings_of(ds), table_of(ds)
    if table is None:
        return _simulation(ds)
    classes = [str(label) for label in json.loads(ds.attrs.get("classes", "[]"))]
    target = _some(list(table.outputs), "and") if table.outputs else table.response.name
    target += f" ({_some(classes, 'or')})" if classes else ""
    rows = counted(len(table.y), "row")
    if not settings.data.trains:
        return f"These are predictions of {target} for {rows}, from {int(ds['n_replicates'].max()):,} runs."
    subject = "The models predict" if len(settings.contenders) > 1 else "The model predicts"
    return f"{subject} {target} from {_inputs(table)}, in a table of {rows}."


def _inputs(table: Table) -> str:
    if table.raw:
        return table.raw.description
    if not table.named or table.columns == (POSITION,):
        return counted(len(table.columns), "input")
    return _some(list(table.names), "and")


def _some(names: list[str], link: str) -> str:
    more = [f"{len(names) - MOST_NAMES + 1:,} more"] * (len(names) > MOST_NAMES)
    *first, last = [*(shortened(name) for name in names[: MOST_NAMES - len(more)]), *more]
    return f"{', '.join(first)} {link} {last}" if first else last


def _simulation(ds: xr.Dataset) -> str:
    settings = settings_of(ds)
    if not isinstance(settings.data, SimulatedData):
        return f"This is a simulation, whose data are {setting(ds)['Data']}."
    target, noise = (
        in_words(getattr(settings.data, key), settings.vary, f"data.{key}") for key in ("target", "noise")
    )
    task, count = "a class" if "classes" in ds.attrs else "y", settings.data.numeric_inputs(None)
    inputs = "x" if count == 1 else f"{count:,} inputs"
    if "data.inputs.dimension" in settings.vary:
        inputs = "several inputs"
    return (
        f"This simulation predicts {task} from {inputs}. The true function is {target}, and the noise is "
        f"{noise.replace('_', ' ')}."
    )
