"""What a result's readers should know of its table and its fits. The attribute `notices` keeps it."""

import json
from typing import NamedTuple

import xarray as xr

from biasvar.models import troubles
from biasvar.models.troubles import Troubles
from biasvar.study.plan import Plan, Unit


class Notice(NamedTuple):
    topic: str
    """"table", "model", or a kind of trouble."""
    model: str | None
    text: str


def of_models(plan: Plan) -> list[Notice]:
    """Known before any fit."""
    return list(
        dict.fromkeys(
            Notice("model", experiment.name, text)
            for experiment in plan.distinct_in("model")
            for text in experiment.model.notices(experiment.folds[0].setup)
        )
    )


def of_fits(plan: Plan, by_unit: dict[str, Troubles]) -> list[Notice]:
    """One for each model and kind of trouble, with the message from the largest sample size."""
    troubled: dict[tuple[str, str | None], list[Unit]] = {}
    for unit in sorted(plan.units, key=lambda unit: unit.sample_size):
        for kind in by_unit.get(unit.fingerprint, ()):
            troubled.setdefault((kind, unit.experiment.name), []).append(unit)
    notices = []
    for (kind, name), units in troubled.items():
        sizes = ", ".join(f"{size:,}" for size in dict.fromkeys(unit.sample_size for unit in units))
        message = by_unit[units[-1].fingerprint][kind]
        text = _WORDS[kind].format(title=units[-1].workload.subject.setup.title, sizes=sizes, message=message)
        notices.append(Notice(kind, name, text))
    return notices


_WORDS = {
    troubles.FAILED: "{title} has no result where a fit failed, at sample size {sizes}. It raised {message}",
    troubles.UNCONVERGED: (
        "{title} did not converge in some fits, at sample size {sizes}. The numbers are those of the fits as "
        "they stopped. It warned: {message}"
    ),
}


def with_notices(ds: xr.Dataset, plan: Plan, by_unit: dict[str, Troubles]) -> xr.Dataset:
    of_table = [Notice("table", None, text) for text in (plan.table.notices if plan.table else ())]
    notices = [notice._asdict() for notice in (*of_models(plan), *of_fits(plan, by_unit), *of_table)]
    return ds.assign_attrs(notices=json.dumps(notices, ensure_ascii=False)) if notices else ds


def notices_of(ds: xr.Dataset) -> list[Notice]:
    """Of the table, and of the models that a selection still holds."""
    notices = [Notice(**notice) for notice in json.loads(ds.attrs.get("notices", "[]"))]
    if "model" not in ds.coords:
        return notices
    return [notice for notice in notices if notice.model in (None, *ds["model"].values.ravel())]
