"""What the recorders under `keep.variance_sources` share: the setting, and further fits of a replicate."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from biasvar.arrays import Array, Mask
from biasvar.data.samples import REDRAW, Sample
from biasvar.models.fits import Fits
from biasvar.recorders.recorder import Batch, Recorder
from biasvar.settings.section import SettingError


def _method(given: Any) -> Any:
    if isinstance(given, bool) or (isinstance(given, str) and given in ("nested", "anova")):
        return given
    raise SettingError("", f'must be true, false, "nested" or "anova", not {given!r}.')


class ByRefitting(Recorder):
    key = "variance_sources"
    setting = (Annotated[bool | Literal["nested", "anova"], BeforeValidator(_method)], False)

    @classmethod
    def covers(cls, new: Any, stored: Any) -> bool:
        """`true` gives variables that the other two do not, so neither continues it."""
        return not stored or new == stored or (stored, new) == ("nested", "anova")


def reseeded(sample: Sample, seed: int) -> Sample:
    """The same data, for which a learner draws other random numbers."""
    return replace(sample, replicates=sample.replicates + seed * REDRAW)


def failures(fits: Fits) -> Mask:
    """(row, column, replicate)"""
    return fits.failed | ~np.isfinite(fits.train_error)


def refit(batch: Batch, sample: Sample) -> list[Array]:
    """Errors like `batch.errors`, of fits to another sample. They are NaN where a fit failed."""
    fits = batch.learner.fit(sample)
    errors = batch.fold.scoring.errors(fits)
    for own, failed in zip(errors, failures(fits), strict=True):
        if failed.any():
            np.copyto(own, np.nan, where=failed[:, None])
    return errors
