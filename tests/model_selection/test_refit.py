import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fastsvm import SVC
from fastsvm.model_selection import GridSearchCV
from fastsvm.model_selection._refit import Refit

GRID = {"svc__C": [0.01, 1]}


@pytest.fixture
def data():
    X, y = make_classification(90, 5, shift=10, scale=3, random_state=0)
    return X, y


@pytest.fixture
def early_starts(monkeypatch):
    starts, begin = [], Refit.begin
    monkeypatch.setattr(Refit, "begin", lambda refit: starts.append(begin(refit)))
    with joblib.parallel_config(backend="threading"):
        yield starts


@pytest.mark.parametrize(
    ("grid", "options", "is_weighted", "n_starts"),
    [
        (GRID, {"n_jobs": 2}, False, 1),
        (GRID, {"n_jobs": 8}, False, 1),
        (GRID, {"n_jobs": 1}, False, 0),
        (GRID, {"n_jobs": 2}, True, 0),
        ([GRID, {"standardscaler__with_std": [False]}], {"n_jobs": 2}, False, 0),
        ({"svc": [SVC(C=2)]}, {"n_jobs": 2}, False, 0),
    ],
)
def test_the_refit_is_the_ordinary_one_whenever_it_begins(
    data, early_starts, grid, options, is_weighted, n_starts
):
    X, y = pd.DataFrame(data[0], columns=list("abcde")), data[1]
    params = {"standardscaler__sample_weight": 1.0 + y} if is_weighted else {}
    pipeline = make_pipeline(StandardScaler(), SVC())
    ours = GridSearchCV(pipeline, grid, **options).fit(X, y, **params)
    theirs = model_selection.GridSearchCV(pipeline, grid).fit(X, y, **params)
    assert len(early_starts) == n_starts
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert ours.feature_names_in_.tolist() == list("abcde")
    assert not hasattr(pipeline[0], "mean_")


def test_an_early_refit_leaves_the_data_to_the_units(data, early_starts):
    X, y = data
    given = X.copy()
    GridSearchCV(make_pipeline(StandardScaler(copy=False), SVC()), GRID, n_jobs=8).fit(given, y)
    assert len(early_starts) == 1
    np.testing.assert_array_equal(given, X)


def test_an_error_in_an_early_refit_is_raised(data, early_starts):
    def refuse_all_rows(X):
        if len(X) == len(data[1]):
            raise ValueError("too many rows")
        return X

    search = GridSearchCV(
        make_pipeline(FunctionTransformer(refuse_all_rows), SVC()), GRID, n_jobs=2
    )
    with pytest.raises(ValueError, match="too many rows"):
        search.fit(*data)
    assert len(early_starts) == 1


def test_a_backend_that_cannot_stream_results_works_with_a_progress_bar(data, capsys):
    class Unstreamed(joblib.parallel.ThreadingBackend):
        supports_retrieve_callback = supports_return_generator = False

    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), GRID, n_jobs=2, verbose=1)
    with joblib.parallel_config(backend=Unstreamed()):
        assert search.fit(*data).best_params_ == {"svc__C": 1}
    assert "10/10" in capsys.readouterr().err
