"""dask_config.yaml: the shipped defaults, with a user's file laid over them."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import Field

from biasvar import shipped_files
from biasvar.errors import InputError
from biasvar.settings.document import flatten
from biasvar.settings.section import NotNegative, Positive, Section, SettingError, naming, validate
from biasvar.settings.text import read_text


class Cluster(Section):
    noun = "the cluster"
    name: Annotated[str, Field(alias="class")]
    workers: Annotated[int, Field(ge=0)] | None
    arguments: dict[str, Any]

    @property
    def local(self) -> bool:
        return self.name.endswith("distributed.LocalCluster")

    def load(self) -> Any:
        try:
            return pkgutil.resolve_name(self.name)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"biasvar.cluster.class = {self.name} cannot be imported: {error}. "
                "Check the name, and install its package."
            ) from error


class Own(Section):
    noun = "biasvar's Dask configuration"
    wait: NotNegative
    task_seconds: Annotated[Positive, Field(alias="task-seconds")]
    dashboard_address: Annotated[str, Field(alias="dashboard-address")]
    cluster: Cluster


class _File(Section):
    noun = "the file"
    biasvar: Own


@dataclass(frozen=True)
class Config:
    own: Own
    dask: dict[str, Any]
    """By dotted key: setting a nested table would wipe the defaults beside it."""


def load(path: Path | None = None) -> Config:
    defaults = _read(shipped_files.DASK_CONFIG)
    given = _read(path) if path else {}
    named = flatten(given).get("biasvar.cluster.class")
    if isinstance(named, str) and not named.endswith("distributed.LocalCluster"):
        defaults["biasvar"]["cluster"]["arguments"] = {}
    merged = _overlay(defaults, given)
    with naming(str(path or shipped_files.DASK_CONFIG)):
        own = validate(_File, {"biasvar": merged.pop("biasvar")}).biasvar
        for key in merged.keys() & {"cluster", "workers", "wait", "task-seconds"}:
            raise SettingError(key, "is not one of Dask's sections. Indent it under `biasvar:`.")
    return Config(own, flatten(merged))


def _read(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(read_text(path)) or {}
    except yaml.YAMLError as error:
        raise InputError(
            f"{path} is not valid YAML: {' '.join(str(error).split())}. Indent with spaces."
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold sections such as `biasvar:` and `distributed:`.")
    return {str(key): value for key, value in content.items()}


def _overlay(base: Any, top: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(top, dict)):
        return top
    return base | {key: _overlay(base.get(key), value) for key, value in top.items()}
