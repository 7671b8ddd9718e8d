"""GridSearchCV: scikit-learn's search, with its cells run in units that share their work."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, product
from math import inf, prod
from typing import Self

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import get_config, model_selection
from sklearn.base import is_classifier
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from fastsvm._estimator import restored_on_error
from fastsvm._linear.serial_blas import serial_blas
from fastsvm._sklearn_private import (
    has_callbacks,
    insert_error_scores,
    named_scorers,
    report_fit_failures,
    take_params,
)
from fastsvm._svm.base import KernelSVM
from fastsvm._typing import Data
from fastsvm.model_selection._plan import Params, last_step, plan
from fastsvm.model_selection._refit import Refit
from fastsvm.model_selection._unit import Cell, Scoring, Split, run_unit

# On fewer entries, a pipeline's earlier steps gain little from BLAS's threads, which then go on
# spinning on the cores that the solver needs.
FEWEST_FOR_BLAS_THREADS = 1 << 22


class GridSearchCV(model_selection.GridSearchCV):
    """An exhaustive search over parameters that costs a few fits, not one per cell.

    It has the parameters, attributes and methods of
    :class:`sklearn.model_selection.GridSearchCV`. For a kernel estimator, alone or as the last step
    of a ``Pipeline``, it computes each kernel matrix once if that fits in the estimator's
    `cache_size`, starts each C from the solution for the one below, and fits the earlier steps once
    per fold and setting. Any other estimator is fitted the ordinary way. `verbose` shows a progress
    bar.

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
            if has_callbacks(self):  # they expect to see each cell fitted on its own
                super().fit(X, y, **params)
            else:
                if not get_config()["skip_parameter_validation"]:
                    self._validate_params()
                X, y = indexable(X, y)
                with self._blas_limit(X):
                    self._search(X, y, params)
        return self

    def _blas_limit(self, X: Data) -> AbstractContextManager[None]:
        name, svm = last_step(self.estimator)
        is_small = prod(getattr(X, "shape", [inf])) < FEWEST_FOR_BLAS_THREADS
        return serial_blas() if name and isinstance(svm, KernelSVM) and is_small else nullcontext()

    def _search(self, X: Data, y: Data, params: Params) -> None:
        scorer, metric = self._get_scorers()
        routed = self._get_routed_params_for_fit(take_params(X, params))
        cv = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list(cv.split(X, y, **routed.splitter.split))
        candidates = list(model_selection.ParameterGrid(self.param_grid))
        if not splits or not candidates:
            raise ValueError("No fits were performed: there are no folds or no candidates.")
        fit_params, score_params = dict(routed.estimator.fit), dict(routed.scorer.score)
        scoring = Scoring(
            scorer, fit_params, score_params, self.return_train_score, self.error_score
        )
        refit = Refit(self.estimator, X, y, fit_params)
        spare_job = refit.begin if self.refit and refit.can_begin_early(candidates) else None
        cells = self._evaluate(X, y, candidates, splits, scoring, spare_job)

        report_fit_failures(cells, self.error_score)
        if callable(self.scoring):
            insert_error_scores(cells, self.error_score)
        self.multimetric_ = isinstance(cells[0]["test_scores"], dict)
        if callable(self.scoring) and self.multimetric_:
            self._check_refit_for_multimetric(cells[0]["test_scores"])
            metric = self.refit
        self.cv_results_ = self._format_results(candidates, len(splits), cells)
        self.scorer_, self.n_splits_ = named_scorers(scorer) or scorer, len(splits)
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, metric, self.cv_results_)
            self.best_params_ = candidates[self.best_index_]
            if not callable(self.refit):
                self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]
        if self.refit:
            self.best_estimator_, self.refit_time_ = refit.finish(self.best_params_), refit.seconds
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_

    def _evaluate(
        self,
        X: Data,
        y: Data,
        candidates: list[Params],
        splits: list[Split],
        scoring: Scoring,
        spare_job: Callable[[], None] | None,
    ) -> list[Params]:
        """The cells' results, by candidate. `spare_job` runs here if a worker has nothing to do."""
        n_workers, has_metadata = effective_n_jobs(self.n_jobs), bool(scoring.fit_params)
        jobs = [
            delayed(run_unit)(
                X,
                y,
                self.estimator,
                scoring,
                unit,
                {number: candidates[number] for number in chain(*unit.kernels)},
                {fold: splits[fold] for fold in unit.folds},
            )
            for unit in plan(self.estimator, candidates, len(splits), n_workers, has_metadata)
        ]
        return_as = "generator_unordered" if _can_stream() else "list"
        parallel = Parallel(self.n_jobs, pre_dispatch=self.pre_dispatch, return_as=return_as)
        cells: dict[Cell, Params] = {}
        with tqdm(total=len(candidates) * len(splits), unit="fit", disable=not self.verbose) as bar:
            # The first, empty result comes as soon as the jobs are on their way.
            results: Iterable[dict[Cell, Params]] = chain([{}], parallel(jobs))
            for n_done, finished in enumerate(results):
                cells |= finished
                bar.update(len(finished))
                if spare_job and 0 < len(jobs) - n_done < n_workers:
                    spare_job()
                    spare_job = None
        return [cells[cell] for cell in product(range(len(candidates)), range(len(splits)))]


def _can_stream() -> bool:
    """joblib's "multiprocessing" backend returns all results at once."""
    return bool(get_active_backend()[0].supports_return_generator)
