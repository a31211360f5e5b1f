"""Whether a study continues what a store holds, or would alter or drop some of it."""

import json
from typing import Any

from biasvar.settings.document import Document, assign, flatten
from biasvar.study.experiment import identity
from biasvar.study.plan import Plan
from biasvar.study.vary import points


def conflict(stored: Document, table_digest: str | None, finished_replicates: int, plan: Plan) -> str | None:
    """The first setting in the way, as "key = stored value, not new value"."""
    new, new_digest = plan.document, plan.table_digest
    for key, values in stored["vary"].items():
        if key in new["vary"] and set(values) - set(new["vary"][key]):
            return _difference(f"vary.{key}", values, new["vary"][key])
    available = {_key(e): e for e in _experiments(new, new_digest)}
    for experiment in _experiments(stored, table_digest):
        if _key(experiment) not in available:
            keys, nearest = min(
                ((_differing(experiment, e), e) for e in available.values()), key=lambda pair: len(pair[0])
            )
            # Settings that only a later release knows are at defaults that change nothing.
            if keys:
                return _difference(keys[0], experiment.get(keys[0]), nearest.get(keys[0]))
    for section, name in (
        ("grid", "degree"),
        ("grid", "lam"),
        ("grid", "sample_size"),
        ("keep", "integration_orders"),
    ):
        if set(stored[section][name]) - set(new[section][name]):
            return _difference(f"{section}.{name}", stored[section][name], new[section][name])
    for name in ("coefficients", "variance_sources"):
        if stored["keep"][name] > new["keep"][name]:
            return _difference(f"keep.{name}", True, False)
    if min(stored["keep"]["replicates"], finished_replicates) > new["keep"]["replicates"]:
        return _difference("keep.replicates", stored["keep"]["replicates"], new["keep"]["replicates"])
    if finished_replicates > plan.settings.grid.most_replicates:
        return _difference("grid.replicates", stored["grid"]["replicates"], new["grid"]["replicates"])
    return None


def same_cells(stored: Document | None, new: Document) -> bool:
    """Whether each unit of one study holds what a unit of the other would."""
    return (
        stored is not None
        and stored["keep"] == new["keep"]
        and all(stored["grid"][axis] == new["grid"][axis] for axis in ("degree", "lam"))
    )


def _experiments(study: Document, table_digest: str | None) -> list[dict[str, Any]]:
    experiments = []
    for point in points(study["vary"]):
        for key, value in point.items():
            study = assign(study, key, value)
        # Where the test inputs follow a varied law of the inputs, the study leaves them out.
        test = (
            study["test"]
            if table_digest
            else {"inputs": study["data"]["inputs"] | {"fixed": False}} | study["test"]
        )
        experiments.append(flatten(identity(study | {"test": test}, table_digest)))
    return experiments


def _key(experiment: dict[str, Any]) -> str:
    return json.dumps(experiment, sort_keys=True)


def _differing(stored: dict[str, Any], new: dict[str, Any]) -> list[str]:
    keys = [*stored, *(key for key in new if key not in stored and ".params." in key)]
    return [key for key in keys if stored.get(key) != new.get(key)]


def _difference(key: str, stored: Any, new: Any) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, list) and len(value) > 12:
            return f"[{value[0]}, {value[1]}, …, {value[-1]}] ({len(value)} values)"
        return "unset" if value is None else json.dumps(value, ensure_ascii=False)

    dropped = (
        [value for value in stored if value not in new]
        if isinstance(stored, list) and isinstance(new, list)
        else []
    )
    return f"{key} = {shown(stored)}, not {shown(new)}" + (
        f", which lacks {shown(dropped)}" if dropped else ""
    )
