"""The mean of |truth − fit|^ν over the test set, for several orders ν."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from biasvar.arrays import chunks
from biasvar.models.setup import PASS
from biasvar.recorders.recorder import Batch, Load, Measurements, Recorder, Variable
from biasvar.settings import axes
from biasvar.settings.section import Positive

Orders = Annotated[
    list[Annotated[Positive, Field(le=100)]],
    BeforeValidator(lambda given: [] if given == [] else axes.expand(given, whole=False)),
]


class IntegrationErrors(Recorder):
    key = "integration_orders"
    setting: ClassVar[tuple[Any, Any]] = (Orders, Field(default_factory=list))
    variables = {"integration_error": Variable("mean of |truth - fit| to the power of the order", ("order",))}
    dimensions = {"order": "order of the integration error"}

    def check(self) -> None:
        self.require("the noiseless truth", given=self.subject.source.knows_truth)

    def load(self) -> Load:
        numbers = self.subject.cells * len(self.wanted)
        return Load(held=numbers, summary=2 * numbers, seconds=10 * numbers * self.subject.test_size * PASS)

    def measure(self, batch: Batch) -> Measurements:
        holdout, (rows, columns, count) = batch.fold.source.holdout, batch.risk.shape
        total = np.zeros((rows, columns, len(self.wanted), count))
        for points in chunks(len(holdout.x), max(64, 2**20 // batch.risk.size)):
            for row, predictions in enumerate(batch.fits.predict(holdout.x[None, points])):
                distance = np.abs(predictions - holdout.truth[points, None])
                for j, order in enumerate(self.wanted):
                    total[row, :, j] += (distance**order).sum(axis=1)
        return {"integration_error": total / len(holdout.x)}

    def coordinates(self) -> dict[str, tuple[str, Any]]:
        return {"order": ("order", self.wanted)}
