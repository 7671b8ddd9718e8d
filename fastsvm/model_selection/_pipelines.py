"""Takes a pipeline apart into its earlier steps (its *head*) and its last one, and rejoins them."""

from copy import copy
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from fastsvm._typing import Data

Params = dict[str, Any]


def configured(estimator: BaseEstimator, params: Params) -> Any:
    return clone(estimator).set_params(**clone(params, safe=False))


def last_step(estimator: Any) -> tuple[str | None, Any]:
    """A pipeline's last name and step, or else None and the estimator itself.

    A subclass of Pipeline is not taken apart, since it may treat its steps in any way.
    """
    return estimator.steps[-1] if type(estimator) is Pipeline else (None, estimator)


def with_last_step(pipeline: Pipeline, step: Any) -> Pipeline:
    """A pipeline with the same settings and the same earlier steps, which are not copied."""
    *earlier, (name, _) = pipeline.steps
    changed = copy(pipeline)
    changed.steps = [*earlier, (name, step)]
    return changed


def head_of(pipeline: Pipeline) -> Pipeline:
    """The earlier steps, unfitted. Unlike a slice, this checks and caches as the whole would."""
    return clone(with_last_step(pipeline, "passthrough"))


def transformed(head: Pipeline, X: Data) -> Data:
    """X as the last step gets it in `predict`. `head.transform` would refuse a stateless step."""
    for _, step in head.steps:
        if step not in (None, "passthrough"):
            X = step.transform(X)
    return X


def divide(params: Params, name: str) -> tuple[Params, Params]:
    """The parameters of the other steps, and those of the named step without their prefix."""
    prefix = f"{name}__"
    own = {key.removeprefix(prefix): params[key] for key in params if key.startswith(prefix)}
    return {key: params[key] for key in params if not key.startswith(prefix)}, own
