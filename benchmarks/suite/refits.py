"""Jobs that refit an SVM many times through scikit-learn's tools, with and without shared work."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from types import ModuleType

import sklearn.svm
import splits
from real_data import Unavailable
from scipy.stats import loguniform
from sklearn import model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm

# A job takes a module of estimators, the rows, and the `n_jobs` for scikit-learn's tool.
Job = Callable[[ModuleType, splits.Split, int | None], object]


def random_search(svm: ModuleType, data: splits.Split, n_jobs: int | None) -> object:
    space = {"C": loguniform(0.5, 200), "gamma": loguniform(0.003, 0.04)}
    search = model_selection.RandomizedSearchCV(
        svm.SVC(), space, n_iter=8, cv=3, n_jobs=n_jobs, random_state=0
    )
    return search.fit(data.X, data.y)


def pipeline_trials(svm: ModuleType, data: splits.Split, n_jobs: int | None) -> object:
    """One cross-validation at a time, as Optuna asks for them."""
    settings = (3, 0.001), (30, 0.0005), (1, 0.002), (10, 0.001), (100, 0.0003), (20, 0.0015)
    models = [make_pipeline(StandardScaler(), svm.SVC(C=C, gamma=gamma)) for C, gamma in settings]
    score = partial(model_selection.cross_val_score, cv=3, n_jobs=n_jobs)
    return [score(model, data.X, data.y < 5) for model in models]


def many_targets(svm: ModuleType, data: splits.Split, n_jobs: int | None) -> object:
    """Some pixels of an image's lower half, from its upper half."""
    upper, targets = slice(392), slice(510, 522)
    model = MultiOutputRegressor(svm.SVR(epsilon=0.05), n_jobs=n_jobs)
    return model.fit(data.X[:, upper], data.X[:, targets]).predict(data.X_test[:, upper])


def calibration(svm: ModuleType, data: splits.Split, n_jobs: int | None) -> object:
    model = CalibratedClassifierCV(svm.SVC(C=10), ensemble=False, n_jobs=n_jobs)
    return model.fit(data.X, data.y).predict_proba(data.X_test)


def leave_one_out(svm: ModuleType, data: splits.Split, n_jobs: int | None) -> object:
    model, cv = svm.SVC(kernel="linear"), model_selection.LeaveOneOut()
    X, y = data.X[:200], data.y[:200] % 2
    return model_selection.cross_val_predict(model, X, y, cv=cv, n_jobs=n_jobs)


FASHION = partial(splits.fashion, 3_000)
CASES: dict[str, tuple[Job, Callable[[], splits.Split]]] = {
    "random-search": (random_search, FASHION),
    "pipeline-trials": (pipeline_trials, FASHION),
    "many-targets": (many_targets, FASHION),
    "calibration": (calibration, FASHION),
    "leave-one-out": (leave_one_out, splits.faces),
}
# Each library's estimators, `n_jobs` and context.
LIBRARIES = {
    "fastsvm": (fastsvm, None, nullcontext),
    "fastsvm shared": (fastsvm, None, fastsvm.shared_work),
    "sklearn": (sklearn.svm, 2, nullcontext),
}


class Refits:
    params = (list(CASES), list(LIBRARIES))
    param_names = ("case", "library")
    timeout = 600
    version = "1"  # raise it when a case changes, so that asv drops the earlier results
    number = rounds = 1
    repeat = (1, 3, 10.0)  # up to three times, within so many seconds
    warmup_time = 0

    def setup(self, case: str, library: str) -> None:
        self.job, load = CASES[case]
        try:
            self.data = load()
        except Unavailable as error:
            raise NotImplementedError(str(error)) from error  # asv's signal to skip

    def time_job(self, case: str, library: str) -> None:
        svm, n_jobs, context = LIBRARIES[library]
        with context():
            self.job(svm, self.data, n_jobs)
