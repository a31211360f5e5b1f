"""The setting `keep.noise`. What it gives is worked out from a whole result, in `study/noise.py`."""

import math
from numbers import Real
from typing import Annotated, Any

from pydantic import Field, PlainValidator, SerializeAsAny

from biasvar.recorders.recorder import (
    Batch,
    Load,
    Measurements,
    Recorder,
    Variable,
    for_population,
    with_sem,
)
from biasvar.settings.objects import PythonObject, hold
from biasvar.settings.section import SettingError

BOUND, OWN_MODELS, REPEATS = "bound", "own_models", "repeats"
METHODS = (BOUND, OWN_MODELS, REPEATS)


def _read(given: Any) -> Any:
    if isinstance(given, bool | str):
        return BOUND if given is True else given
    if isinstance(given, Real):
        if not 0 <= float(given) < math.inf:
            raise SettingError("", f"is {given}, but a variance is a finite number that is not negative.")
        return float(given)
    if isinstance(given, PythonObject | dict) or hasattr(given, "fit") or callable(given):
        return hold(given)
    kinds = '"bound", "repeats", false, an estimator, the noise variance, or the name of a column with it'
    raise SettingError("", f"must be {kinds}.")


_Setting = SerializeAsAny[Annotated[Any, PlainValidator(_read)]]


def column_of(setting: Any) -> str | None:
    return setting if isinstance(setting, str) and setting not in METHODS else None


def is_bound(setting: Any) -> bool:
    return setting in (BOUND, OWN_MODELS) or isinstance(setting, PythonObject)


_FLOOR, _BIAS = "error of the reference, which the noise cannot exceed", "lower bound on the bias"


class Noise(Recorder):
    key = "noise"
    setting = (_Setting, Field(False, exclude_if=lambda value: value is False))
    fusable = True
    in_fingerprint = False
    variables = {
        "block_variance": Variable("variance on a block of test points", ("block",), undefined=None),
        "block_noise_at_most": Variable("error of the reference on a block", ("block",), undefined=None),
        "noise_at_most": Variable(_FLOOR, undefined=None),
        **for_population("noise_at_most", _FLOOR),
        **with_sem("bias2_at_least", Variable(_BIAS, undefined=None)),
        **for_population("bias2_at_least", _BIAS),
        **for_population("noise", "noise"),
    }

    @classmethod
    def applies(cls, subject: Any) -> bool:
        """A noise of 0 is one too."""
        return subject.keep["noise"] is not False

    @classmethod
    def covers(cls, new: Any, stored: Any) -> bool:
        """Only a reference's fits are work that could be lost."""
        old, wanted = (own == BOUND or isinstance(own, PythonObject) for own in (stored, new))
        return wanted or not old

    def check(self) -> None:
        source = self.subject.source
        if source.knows_truth:
            raise SettingError("keep.noise", "is for a table. Here the truth is known, and so is the noise.")
        if not source.table_rows:
            raise SettingError("keep.noise", "is for a table. Let the generator return the truth instead.")
        if not is_bound(self.wanted) and not self.subject.loss.squared_error:
            raise SettingError("keep.noise", 'can be known only under squared error. Use "bound".')

    def load(self) -> Load:
        return Load(result=140 * self.subject.cells)

    def measure(self, batch: Batch) -> Measurements:
        return {}
