"""When a classifier has no `predict_proba`, tells the user how to get probabilities."""

from typing import Any


class AdviceIfMissing:
    """A method whose absence is an AttributeError with advice, so that `hasattr` stays False.

    `method` comes from scikit-learn's `available_if`. Without one, the method exists only if a
    later base of a derived class has it. (`__getattr__` would slow every other attribute down.)
    """

    def __init__(self, advice: str, method: Any = None) -> None:
        self.advice, self.method = advice, method

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, estimator: Any, cls: type) -> Any:
        try:
            if self.method is not None:
                return self.method.__get__(estimator, cls)
            return getattr(super(self.owner, cls if estimator is None else estimator), self.name)
        except AttributeError as error:
            message = f"This {cls.__name__!r} has no attribute {self.name!r}. {self.advice}"
            raise AttributeError(message) from error.__cause__
