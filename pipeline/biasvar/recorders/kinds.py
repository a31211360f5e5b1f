"""The recorders. A new one is a file here and a row below."""

from functools import cache, reduce
from operator import or_
from typing import Annotated, Any

from pydantic import Field, create_model

from biasvar.recorders import (
    by_moments,
    classes,
    coefficients,
    curves,
    freedom,
    health,
    integration,
    noise,
    noiseless,
    outputs,
    pointwise,
    rows,
    scores,
    sources,
    statistics,
    theory,
)
from biasvar.recorders.errors import Errors
from biasvar.recorders.recorder import Recorder, Variable
from biasvar.settings.section import Section, Whole
from biasvar.stats.losses import LOSSES
from biasvar.stats.losses.loss import Loss

RECORDERS: list[type[Recorder]] = [
    health.Health,
    outputs.OutputErrors,
    classes.ClassErrors,
    scores.UserScores,
    statistics.UserStatistics,
    curves.Curves,
    coefficients.Coefficients,
    noiseless.NoiselessVariance,
    sources.VarianceSources,
    freedom.DegreesOfFreedom,
    integration.IntegrationErrors,
    theory.Theory,
    rows.Rows,
    noise.Noise,
]
"""Each is finalized after the errors, and after those above it."""


def errors_under(loss: type[Loss]) -> type[Errors]:
    if loss.split == "moments":
        return by_moments.ByMoments if loss.answer == "number" else by_moments.ProbabilitiesByMoments
    return pointwise.ByVotes if loss.split == "votes" else pointwise.ByJackknife


def variables(loss: str = "squared") -> dict[str, Variable]:
    of_errors = errors_under(LOSSES[loss]).variables_under(LOSSES[loss])
    return reduce(or_, (kind.variables for kind in RECORDERS), of_errors)


@cache
def all_variables() -> dict[str, Variable]:
    return reduce(or_, map(variables, LOSSES))


def dimensions() -> dict[str, str]:
    return reduce(or_, (kind.dimensions for kind in RECORDERS), Errors.dimensions)


class KeptReplicates(Section):
    noun = "what is kept"
    replicates: Annotated[Whole, Field(ge=1, le=10**10)] = 1000


_SETTINGS: dict[str, Any] = {kind.key: kind.setting for kind in RECORDERS if kind.key}
Keep = create_model("Keep", __base__=KeptReplicates, __module__=__name__, **_SETTINGS)
"""The [keep] table, with a key for each recorder that must be asked for."""
