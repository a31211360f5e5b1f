"""What a loss provides. Arrays of predictions and of truths end in (point, output).

An output is one of several numbers to predict, or a class. The defaults are those of a Bregman divergence D:
its typical fit is the mean in the space of `link`, and E D(y, q) = D(y, typical) + E D(typical, q).
"""

from abc import abstractmethod
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from biasvar.arrays import Array
from biasvar.settings.section import Kind

Answer = Literal["number", "class", "probabilities", "log probabilities"]
"""What a loss asks of a fit. A class comes as probabilities of 0 and 1, and a tie as equal shares."""


class Words(NamedTuple):
    """What figures and summaries call things under a loss."""

    error: str
    explanation: str
    bias: str = "bias"
    bias_plus_noise: str = "bias + noise"
    variance: str = "variance"
    constant: str = "the mean"
    """The best prediction that ignores the inputs."""


class Loss(Kind):
    """A study's [loss] table, with all that follows from its kind."""

    noun = "loss"
    words: ClassVar[Words]
    answer: ClassVar[Answer] = "number"
    split: ClassVar[Literal["moments", "jackknife", "votes"]] = "jackknife"
    """How the error of finitely many fits is split."""
    log_link: ClassVar[Literal["poisson", "gamma"] | None] = None
    """If predictions must lie above zero, the family of scikit-learn's models that ensures it."""
    meanings: ClassVar[dict[str, str]] = {}
    """Of its variables, where the usual words would not do."""

    @property
    def quadratic(self) -> bool:
        """Whether it is a squared distance. Disjoint pairs and ensembles are exact only then."""
        return self.split == "moments"

    @property
    def of_classes(self) -> bool:
        return self.answer != "number"

    @property
    def squared_error(self) -> bool:
        """Whether it is the squared error of numbers, which closed forms and coefficients assume."""
        return self.quadratic and not self.of_classes

    @abstractmethod
    def pointwise(self, predictions: Array, truth: Array) -> Array:
        """The loss at each point. With classes, `truth` holds the probabilities that they are drawn with."""

    def least(self, truth: Array) -> Array:
        """That of the best prediction."""
        return np.zeros(truth.shape[:-1])

    def check(self, labels: Array) -> None:
        """Refuse labels on which the loss is not defined."""

    def objection(self, predictions: Array) -> str | None:
        """Why it cannot score these, as a sentence that follows the model's name."""
        if not (self.log_link and (predictions <= 0).any()):
            return None
        models = f'{self.log_link.title()}Regressor, or HistGradientBoostingRegressor(loss="{self.log_link}")'
        return (
            f"predicts {np.nanmin(predictions):.3g}, but the {self.words.error} needs predictions above "
            f"zero. Use a model with a log link, such as {models}."
        )

    def link(self, predictions: Array) -> Array:
        """To the space in which predictions are averaged."""
        return predictions

    def inverse(self, mean: Array) -> Array:
        return mean

    def averaged(self, predictions: Array, truth: Array) -> Array:
        """All of a fit whose mean over the fits `parts` needs. It begins with the link."""
        return np.concatenate([self.link(predictions), self.pointwise(predictions, truth)[..., None]], -1)

    def parts(self, mean: Array, truth: Array) -> tuple[Array, Array]:
        """The bias and the variance at each point, from the mean of `averaged`."""
        of_typical = self.pointwise(self.inverse(mean[..., :-1]), truth)
        return of_typical - self.least(truth), mean[..., -1] - of_typical

    def tallies(self, predictions: Array, truth: Array) -> dict[str, Array]:
        """Further values at each point, whose means are reported. `meanings` has their names."""
        return {}

    def baseline(self, labels: Array) -> float:
        """The loss of the best constant on a column of labels."""
        if self.of_classes:
            return float(self.least(np.unique(labels, return_counts=True)[1] / len(labels)))
        return float(self.pointwise(labels.mean(keepdims=True), labels[:, None]).mean())
