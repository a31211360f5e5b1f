"""What a shortcut provides. A new one names its classes and its parameter, and has `predict`."""

import sys
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

Method = Literal["predict", "predict_proba"]


class Shortcut(ABC):
    """The fits to one training set at several values of a parameter. It must predict as plain fits do."""

    module: ClassVar[str]
    names: ClassVar[tuple[str, ...]]
    """The classes in that module that it stands in for."""
    parameter: ClassVar[str]
    understood: ClassVar[str]
    """The names of the parameters whose effect on it is known. It declines any other that is set."""
    takes_none: ClassVar[bool] = False
    """Whether None is a value, which then means no limit."""
    several_outputs: ClassVar[bool] = False
    pays_alone: ClassVar[bool] = False
    """Whether it is faster than a plain fit for a single value too."""

    def __init__(self, estimator: Any, values: list[Any]) -> None:
        """The values ascend. The estimator is unfitted, seeded, set to the last value, and free to change."""
        self.estimator, self.values = estimator, values

    @classmethod
    def knows(cls, estimator: Any) -> bool:
        """A subclass is never known, since it may fit or predict in any way."""
        module = sys.modules.get(cls.module)
        return any(type(estimator) is getattr(module, name, None) for name in cls.names)

    @classmethod
    def understands(cls, estimator: Any) -> bool:
        """A later release of the library may bring a parameter that changes how it fits."""
        given = {name for name, value in estimator.get_params(deep=False).items() if value is not None}
        return given <= {cls.parameter, "random_state", *cls.understood.split()}

    @classmethod
    def takes(cls, value: Any) -> bool:
        """Whether it serves this value of its parameter."""
        return cls.takes_none if value is None else type(value) is int and value > 0

    @classmethod
    def accepts(cls, estimator: Any) -> bool:
        """Whether the predictions stay the same under the estimator's other parameters."""
        return True

    def fit(self, x: Any, y: Any, **weights: Any) -> None:
        self.estimator.fit(x, y, **weights)

    @abstractmethod
    def predict(self, x: Any, method: Method) -> list[Any]:
        """For each value, what that method of a plain fit would return."""
