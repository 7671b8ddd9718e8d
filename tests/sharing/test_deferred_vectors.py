"""A model fitted from a table copies its support vectors late, which nobody should notice."""

import copy
import pickle
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
from samples import data_for
from searches import WIDE

from fastsvm import SVC, SVR, NuSVC, NuSVR, OneClassSVM, shared_work
from fastsvm._model.deferred_rows import DeferredRows

X, y = data_for(SVC(), 400, WIDE, n_classes=2)


def is_deferred(model):
    entry = vars(model)["support_vectors_"]
    return isinstance(entry, DeferredRows) and entry.store is not None


def deferred_fit(model, rows=X, targets=y):
    assert is_deferred(model.fit(rows, targets))
    return model


def assert_has_own_vectors(model, rows=X):
    assert type(model.support_vectors_) is np.ndarray
    expected = rows[model.support_].astype(np.float64)
    np.testing.assert_array_equal(model.support_vectors_, expected, strict=True)


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
def test_they_are_those_of_the_fit_after_the_user_has_overwritten_x(kind, dtype):
    rows = (10 * X).astype(dtype)
    given = rows.copy()
    with shared_work():
        inside, outside = deferred_fit(kind(), given), deferred_fit(kind(), given)
        given[:] = 0
        assert_has_own_vectors(inside, rows)
    assert_has_own_vectors(outside, rows)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_predicting_known_rows_needs_no_copy(kernel):
    with shared_work():
        model = deferred_fit(SVR(kernel=kernel))
        predicted = model.predict(X)
        assert is_deferred(model)
    np.testing.assert_allclose(predicted, model.predict(X), atol=1e-11)


@pytest.mark.parametrize(
    "rows", [X[:1], np.vstack([X + 1, X + 2]), sp.csr_array(X)], ids=["few", "many", "sparse"]
)
def test_any_other_rows_are_predicted_too(rows):
    with shared_work():
        model = deferred_fit(SVR())
        predicted = model.predict(rows)
    np.testing.assert_array_equal(predicted, model.predict(rows))


def test_they_outlast_the_growth_of_their_table_and_its_end():
    with shared_work():
        model = deferred_fit(SVC(), X[:300].astype(np.float32), y[:300])
        SVC().fit(np.vstack([X[100:300].astype(np.float32), X[300:]]), y[100:])
        assert is_deferred(model)
        table_rows = weakref.ref(vars(model)["support_vectors_"].store.X)
        assert len(table_rows()) == len(X)
    assert table_rows() is None
    assert_has_own_vectors(model, X.astype(np.float32))


def test_they_are_copied_when_their_table_makes_way():
    with shared_work(2.2):
        model = deferred_fit(SVC())
        for _ in range(4):
            SVC().fit(2 * X, y)
        assert not is_deferred(model)
    assert_has_own_vectors(model)


@pytest.mark.parametrize("is_in_place", [False, True])
def test_a_change_to_them_reaches_that_model_s_predictions_alone(is_in_place):
    with shared_work():
        model, other = deferred_fit(SVR()), deferred_fit(SVR())
        if is_in_place:
            model.support_vectors_[:] = X[0]
        else:
            model.support_vectors_ = np.tile(X[0], (len(model.support_), 1))
        np.testing.assert_allclose(model.predict(X), model.intercept_[0], atol=1e-9)
        assert_has_own_vectors(other)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_a_stored_model_holds_a_plain_array(duplicate):
    with shared_work():
        twin = duplicate(deferred_fit(SVC()))
        assert type(vars(twin)["support_vectors_"]) is np.ndarray
        assert_has_own_vectors(twin)


@pytest.mark.parametrize("read", [np.asarray, copy.deepcopy])
def test_the_entry_in_vars_acts_as_the_array(read):
    with shared_work():
        model = deferred_fit(SVC())
        vectors = read(vars(model)["support_vectors_"])
    np.testing.assert_array_equal(vectors, X[model.support_], strict=True)


def test_a_centred_linear_fit_keeps_the_user_s_rows():
    with shared_work():
        assert_has_own_vectors(SVC(kernel="linear").fit(X + 1e3, y), X + 1e3)


def test_the_attribute_exists_only_while_it_is_set():
    model = SVC().fit(X, y)
    del model.support_vectors_
    assert not hasattr(model, "support_vectors_")
    assert "support_vectors_" not in dir(SVC())
    with pytest.raises(AttributeError, match="'SVC' object has no attribute 'support_vectors_'"):
        del model.support_vectors_
