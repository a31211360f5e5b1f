"""The losses and the recorders. A new one is a file here and a row below."""

from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import Field, create_model

from biasvar.recorders import (
    brier,
    coefficients,
    curves,
    freedom,
    health,
    integration,
    log,
    noiseless,
    sources,
    squared,
    theory,
    zero_one,
)
from biasvar.recorders.loss import Loss
from biasvar.recorders.recorder import Recorder, Variable
from biasvar.settings.section import Section, Whole

LOSSES: dict[str, type[Loss]] = {
    "squared": squared.Squared,
    "zero_one": zero_one.ZeroOne,
    "brier": brier.Brier,
    "log": log.Log,
}

RECORDERS: list[type[Recorder]] = [
    health.Health,
    curves.Curves,
    coefficients.Coefficients,
    noiseless.NoiselessVariance,
    sources.VarianceSources,
    freedom.DegreesOfFreedom,
    integration.IntegrationErrors,
    theory.Theory,
]
"""Each is finalized after the loss, and after those above it."""


def variables(loss: str = "squared") -> dict[str, Variable]:
    return reduce(or_, (kind.variables for kind in (LOSSES[loss], *RECORDERS)))


def all_variables() -> dict[str, Variable]:
    return reduce(or_, map(variables, LOSSES))


def dimensions() -> dict[str, str]:
    return reduce(or_, (kind.dimensions for kind in (*LOSSES.values(), *RECORDERS)))


class KeptReplicates(Section):
    noun = "what is kept"
    replicates: Annotated[Whole, Field(ge=1, le=10**10)] = 1000


_SETTINGS: dict[str, Any] = {kind.key: kind.setting for kind in RECORDERS if kind.key}
Keep = create_model("Keep", __base__=KeptReplicates, __module__=__name__, **_SETTINGS)
"""The [keep] table, with a key for each recorder that must be asked for."""
