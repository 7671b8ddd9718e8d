"""GridSearchCV: scikit-learn's search, sharing work among its fits wherever that is safe."""

import warnings
from typing import Self

from sklearn import get_config, model_selection

from fastsvm._estimators.base import restored_on_error
from fastsvm._typing import Data


class GridSearchCV(model_selection.GridSearchCV):
    """An exhaustive search over parameters that shares work among its fits.

    It has the parameters, attributes and methods of
    :class:`sklearn.model_selection.GridSearchCV`. A kernel estimator, alone or in any pipeline or
    wrapper, is fitted as within :func:`fastsvm.shared_work` with the estimator's own `cache_size`,
    and starts each C from the solution for the one below. The earlier steps of a ``Pipeline`` are
    fitted once per fold and setting. `verbose` shows a progress bar. With callbacks, or a
    subclass's own ``_run_search``, the whole search is scikit-learn's.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from fastsvm import SVC
    >>> from fastsvm.model_selection import GridSearchCV
    >>> search = GridSearchCV(SVC(), {"C": [0.01, 0.1, 1], "gamma": [0.001, 0.01]})
    >>> search.fit(*load_digits(return_X_y=True)).best_params_
    {'C': 1, 'gamma': 0.001}
    """

    def fit(self, X: Data, y: Data = None, **params: Data) -> Self:
        """Score every candidate on every fold, and refit the best.

        Parameters
        ----------
        X, y : array-like
            As the estimator takes them.
        **params
            `groups` goes to the splitter, and the others to the estimator's `fit`.

        Returns
        -------
        self : object
            The fitted search.
        """
        with restored_on_error(self):
            if not get_config()["skip_parameter_validation"]:
                self._validate_params()
            if not self._fit_with_sharing(X, y, params):
                super().fit(X, y, **params)
        return self

    def _fit_with_sharing(self, X: Data, y: Data, params: dict[str, Data]) -> bool:
        """Fit with shared work if that is possible, and return whether it was."""
        try:  # imported here, so that only a search depends on these private names of scikit-learn
            import fastsvm.model_selection._sharing as sharing
        except ImportError as error:
            warnings.warn(
                f"The search cannot share work among its fits with this release of scikit-learn, "
                f"and will be slower: {error}. Upgrade fastsvm.",
                RuntimeWarning,
                stacklevel=3,
            )
            return False
        if sharing.must_be_ordinary(self):
            return False
        sharing.fit(self, X, y, params)
        return True
