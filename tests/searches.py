"""Runs our search beside scikit-learn's."""

import numpy as np
from sklearn import model_selection
from sklearn.metrics import make_scorer

from fastsvm.model_selection import GridSearchCV

TIGHT = 1e-8  # so that a warm start and a cold one end at the same model
WIDE = 200  # columns: enough for a table of kernel values to pay
GRID = {"C": [10, 0.1, 1], "gamma": [0.002, 0.01]}


def _mean_magnitude(y, values):
    return np.abs(values).mean()


def mean_decision(model, X, y=None):
    """A score that shows any change in the model, which an accuracy could hide."""
    return _mean_magnitude(y, getattr(model, "decision_function", model.predict)(X))


# The same as a scorer of scikit-learn's own kind, whose predictions can come from a shared table.
mean_response = make_scorer(_mean_magnitude, response_method=("decision_function", "predict"))


def compare(estimator, grid, X, y, fit_params=None, **options):
    """Both searches, after checking that they agree."""
    options = {"scoring": mean_response, "cv": 3, "return_train_score": True} | options
    ours, theirs = (
        search(estimator, grid, **options).fit(X, y, **(fit_params or {}))
        for search in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert {name for name in vars(theirs) if name[0] != "_"} == vars(ours).keys()
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, expected in theirs.cv_results_.items():
        if key.startswith("split"):
            np.testing.assert_allclose(
                ours.cv_results_[key], expected, atol=1e-5, equal_nan=False, err_msg=key
            )
    return ours, theirs
