"""dask_config.yaml: the shipped defaults, with a user's file laid over them."""

import pkgutil
import signal
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import Field

from biasvar import shipped_files
from biasvar.errors import InputError
from biasvar.runtime import memory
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

    @property
    def batch(self) -> bool:
        """Whether it is one of dask-jobqueue's, whose workers are jobs in a queue."""
        return not self.local and hasattr(self.load(), "job_cls")

    def site_setting(self, key: str) -> Any:
        """What Dask's own configuration says for a batch cluster of this kind."""
        import dask

        if not self.batch:
            return None
        section = self.arguments.get("config_name") or self.load().job_cls.config_name
        return dask.config.get(f"jobqueue.{section}.{key}", None)

    def load(self) -> Any:
        # Importing dask-jobqueue makes Ctrl-C exit with status 0, as if the study were done.
        handler = signal.getsignal(signal.SIGINT)
        try:
            return pkgutil.resolve_name(self.name)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"biasvar.cluster.class = {self.name} cannot be imported: {error}. "
                "Check the name, and install its package."
            ) from error
        finally:
            if signal.getsignal(signal.SIGINT) is not handler:
                signal.signal(signal.SIGINT, handler)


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

    def worker_memory(self) -> float | None:
        """The limit that the configuration gives each worker, if it gives one."""
        spec = self.own.cluster
        if spec.local and spec.arguments.get("memory_limit") in (0, None, "auto"):
            return None
        import dask
        from dask.utils import parse_bytes
        from distributed.deploy.utils import nprocesses_nthreads

        batch = spec.batch
        try:
            if spec.local:
                limit: float = parse_bytes(given := spec.arguments["memory_limit"])
                limit = given * memory.limit() if isinstance(given, float) and given <= 1 else limit
                return limit or None
            with dask.config.set(self.dask):
                total, cores, processes = (
                    spec.arguments.get(key) or spec.site_setting(key)
                    for key in ("memory", "cores", "processes")
                )
            if not (batch and total and cores):
                return None
            return parse_bytes(total) / int(processes or nprocesses_nthreads(cores)[0])
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"The workers' memory or cores in biasvar.cluster.arguments cannot be read: {error}. "
                "Write them as in `memory: 16GB` and `cores: 8`."
            ) from error


def load(path: Path | None = None) -> Config:
    defaults = deepcopy(_defaults())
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


@cache
def _defaults() -> dict[str, Any]:
    return _read(shipped_files.DASK_CONFIG)


class _Loader(yaml.SafeLoader):
    """YAML 1.1 reads 2:00:00 as the number 7200, which SLURM would take for minutes. Here it stays text."""

    def whole_number(self, node: yaml.ScalarNode) -> int | str:
        return str(node.value) if ":" in node.value else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.whole_number)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(read_text(path), _Loader) or {}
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
