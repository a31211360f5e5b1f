"""The coefficients and their norm. Term 0 is the constant's, whether or not the model has one."""

import numpy as np

from biasvar.arrays import squared_norms
from biasvar.models.model import Model
from biasvar.recorders.recorder import Batch, Estimates, Load, Measurements, Recorder, Variable
from biasvar.stats.moments import Summary


class Coefficients(Recorder):
    key, setting = "coefficients", (bool, False)
    fusable = True
    variables = {
        "coef_mean": Variable("mean coefficient", ("term",), undefined=None),
        "coef_sem": Variable("standard error of the mean coefficient", ("term",), undefined=None),
        "replicate_coef": Variable("coefficient of one replicate", ("term", "replicate"), True, None),
        "weight_norm": Variable("mean Euclidean norm of the coefficients"),
    }
    dimensions = {"term": "term (0 is the constant)", "term_name": "name of the term"}

    @classmethod
    def unfit_for(cls, model: Model) -> str | None:
        return None if model.has_coefficients else "cannot be used: an estimator has no basis. Remove it."

    def check(self) -> None:
        self.require_squared_error()

    @property
    def _largest(self) -> int:
        return max(self.subject.n_params or [0])

    def load(self) -> Load:
        numbers = self.subject.cells * (self._largest + 1)
        return Load(held=numbers, summary=2 * numbers, kept=numbers, result=2 * numbers)

    def measure(self, batch: Batch) -> Measurements:
        first, (rows, columns, count) = 0 if self.subject.model.constant else 1, batch.failed.shape
        coef = np.full((rows, columns, first + self._largest, count), np.nan)
        for padded, own in zip(coef, batch.fits.coef, strict=True):
            padded[:, first : first + own.shape[1]] = own
        np.copyto(coef, np.nan, where=batch.failed[:, :, None])
        return {"coef": coef, "weight_norm": np.sqrt([squared_norms(own) for own in batch.fits.coef])}

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        return super().reduce(found, replicates) | {
            "replicate_coef": self.first_few(found["coef"], replicates)
        }

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        return {
            "coef_mean": summary["coef"].mean,
            "coef_sem": summary["coef"].sem,
            "replicate_coef": summary["replicate_coef"].value[..., : self.subject.keep["replicates"]],
            "weight_norm": summary["weight_norm"].mean,
        }
