"""Whether a study continues what a store holds, or would alter or drop some of it."""

import json
from collections.abc import Iterable
from typing import Any

from pydantic_core import to_jsonable_python

from biasvar.recorders.kinds import RECORDERS
from biasvar.settings.axes import is_number
from biasvar.settings.document import flatten
from biasvar.study.experiment import Experiment
from biasvar.study.plan import Plan
from biasvar.study.schema import Settings


def conflict(
    stored: Settings, experiments: list[Experiment], table_digest: str | None, finished: int, plan: Plan
) -> str | None:
    """The first setting in the way of keeping these experiments, as "key = stored value, not new value"."""
    new = plan.settings
    for key, values in stored.vary.items():
        # biasvar 0.1.0 stored a 1 beside fractions as 1.0, so that may become 1 again.
        allowed = [*new.vary.get(key, values), *map(float, filter(is_number, new.vary.get(key, ())))]
        if _dropped(values, allowed):
            return _difference(f"vary.{key}", values, new.vary[key])
    available: dict[str, list[Experiment]] = {}
    for experiment in plan.experiments:
        available.setdefault(_key(experiment, plan.table_digest), []).append(experiment)
    for experiment in experiments:
        alike = available.get(_key(experiment, table_digest), [])
        kept = any(_lost_axis(experiment, own) is None for own in alike)
        if not kept and (reason := _nearest_difference(experiment, table_digest, plan)):
            return reason
    if set(stored.grid.sample_size) - set(new.grid.sample_size):
        return _difference("grid.sample_size", stored.grid.sample_size, new.grid.sample_size)
    if any(stored.grid.shares.get(size) != new.grid.shares.get(size) for size in stored.grid.sample_size):
        return _difference("grid.pool_shares", stored.grid.pool_shares, new.grid.pool_shares)
    if stored.grid.economize != new.grid.economize:
        return _difference("grid.economize", stored.grid.economize, new.grid.economize)
    for kind in (kind for kind in RECORDERS if kind.key):
        old, wanted = (getattr(settings.keep, str(kind.key)) for settings in (stored, new))
        if not kind.covers(wanted, old):
            return _difference(f"keep.{kind.key}", old, wanted)
    if min(stored.keep.replicates, finished) > new.keep.replicates:
        return _difference("keep.replicates", stored.keep.replicates, new.keep.replicates)
    if finished > new.grid.most_replicates:
        found = _difference(
            "grid.replicates", *(own.grid.model_dump()["replicates"] for own in (stored, new))
        )
        if finished < stored.grid.most_replicates:
            found += f". Its work so far is also kept by any number of replicates from {finished} up"
        return found
    return None


def _settings(experiment: Experiment, table_digest: str | None) -> dict[str, Any]:
    return flatten(experiment.identity(table_digest, defaults=True))


def _key(experiment: Experiment, table_digest: str | None) -> str:
    return json.dumps(_settings(experiment, table_digest), sort_keys=True)


def _nearest_difference(stored: Experiment, table_digest: str | None, plan: Plan) -> str | None:
    """None if an experiment differs only as 1 differs from 1.0, or in settings that the store never had."""
    rivals = [own for own in plan.experiments if own.name == stored.name or None in (own.name, stored.name)]
    if not rivals:
        return f"the model {stored.name}, which this study lacks"
    old, prefix = _settings(stored, table_digest), "model" if stored.name is None else f"models.{stored.name}"

    def differences(own: Experiment) -> list[str]:
        new = _settings(own, plan.table_digest)
        keys = [key for key in old | new if old.get(key) != new.get(key) and key != "name"]
        found = [
            _difference(key.replace("model", prefix, key.startswith("model.")), old.get(key), new.get(key))
            for key in keys
        ]
        if (axis := _lost_axis(stored, own)) is not None:
            key = f"grid.{axis}" if stored.settings.grid.degree else f"{prefix}.axes.{axis}"
            found.append(_difference(key, stored.values.get(axis), own.values.get(axis)))
        return found

    nearest: list[str] = min(map(differences, rivals), key=len)
    return nearest[0] if nearest else None


def _lost_axis(stored: Experiment, new: Experiment) -> str | None:
    """An axis that only one of them has, or of which the new one lacks a value."""
    old, own = (
        {axis.key: experiment.values[axis.key] for axis in experiment.axes if not axis.idle}
        for experiment in (stored, new)
    )
    return next((key for key in old | own if key not in old or _dropped(old[key], own.get(key, []))), None)


def _dropped(stored: Iterable[Any], new: Iterable[Any]) -> list[Any]:
    """1 is not 1.0 here."""
    present = set(map(json.dumps, to_jsonable_python(new)))
    return [value for value in to_jsonable_python(stored) if json.dumps(value) not in present]


def _difference(key: str, stored: Any, new: Any) -> str:
    def shown(value: Any) -> str:
        value = to_jsonable_python(value)
        if isinstance(value, list) and len(value) > 12:
            return f"[{value[0]}, {value[1]}, …, {value[-1]}] ({len(value)} values)"
        return "unset" if value is None else json.dumps(value, ensure_ascii=False)

    dropped = _dropped(stored, new) if isinstance(stored, list) and isinstance(new, list) else []
    return f"{key} = {shown(stored)}, not {shown(new)}" + (
        f", which lacks {shown(dropped)}" if dropped else ""
    )
