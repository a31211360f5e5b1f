"""The user's own functions of each fit."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import PlainValidator, SerializeAsAny

from biasvar.recorders.recorder import Batch, Estimates, Load, Measurements, Recorder, Variable, with_sem
from biasvar.settings.objects import PythonObject, function_setting
from biasvar.settings.section import SettingError, optional
from biasvar.stats.moments import Spread, Summary

_ALONG = ("statistic_name",)
_Functions = dict[str, SerializeAsAny[Annotated[PythonObject, PlainValidator(function_setting)]]]


class UserStatistics(Recorder):
    key = "statistics"
    setting = (_Functions, optional({}))
    variables = {
        **with_sem(
            "statistic", Variable("mean of the statistic", _ALONG, undefined="it is not finite for some fit")
        ),
        "statistic_sd": Variable(
            "standard deviation of the statistic over single fits", _ALONG, undefined=None
        ),
        "replicate_statistic": Variable("statistic of one replicate", (*_ALONG, "replicate"), True, None),
    }
    dimensions: ClassVar[dict[str, str]] = {"statistic_name": "name of the statistic"}

    @classmethod
    def covers(cls, new: Any, stored: Any) -> bool:
        """Whether a function is still the same shows in its numbers."""
        return set(stored) <= set(new)

    def check(self) -> None:
        if not self.subject.source.trains:
            raise SettingError("keep.statistics", "needs fitted models, and predictions are not. Remove it.")

    def load(self) -> Load:
        each = self.subject.cells * len(self.wanted)
        in_folds = each * len(self.subject.folds)
        return Load(
            held=in_folds, summary=2 * (each + in_folds), kept=each, result=3 * each, seconds=2e-4 * in_folds
        )

    def measure(self, batch: Batch) -> Measurements:
        assert batch.fits.statistics is not None
        return {"statistic": batch.fits.statistics()[:, :, :, None]}

    def combine(self, folds: Sequence[Measurements]) -> Measurements:
        """(row, column, statistic, fold, replicate)"""
        return {"statistic": np.concatenate([fold["statistic"] for fold in folds], axis=3)}

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        means = found["statistic"].mean(axis=3)
        return {
            "statistic": Spread.of(self.units(means)),
            "statistic_in_folds": Spread.of(found["statistic"]),
            "replicate_statistic": self.first_few(means, replicates),
        }

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        mean, sem = self.mean_and_sem(summary, "statistic")
        return {
            "statistic": mean,
            "statistic_sem": sem,
            "statistic_sd": np.sqrt(summary["statistic_in_folds"].variance.mean(axis=-1)),
            "replicate_statistic": summary["replicate_statistic"].value[
                ..., : self.subject.keep["replicates"]
            ],
        }

    def coordinates(self) -> dict[str, tuple[str, Any]]:
        return {"statistic_name": ("statistic_name", np.array(list(self.wanted), object))}
