"""Generated data on which fastsvm changes method, or gains least."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from splits import TEST_ROWS, Split, _cut


def correlated(n_rows: int, n_features: int, density: float = 1.0) -> Split:
    """Two noisy classes in columns that share twenty factors, stored densely."""
    rng, size = np.random.default_rng(0), n_rows + TEST_ROWS
    factors = rng.normal(size=(size, 20))
    X = factors @ rng.normal(size=(20, n_features)) / 4 + rng.normal(size=(size, n_features))
    X *= rng.random(X.shape) < density
    return _cut(X, (factors[:, 0] > rng.normal(0, 0.5, size)).astype(int), n_rows)


def many_classes(n_classes: int, rows_per_class: int, n_features: int) -> Split:
    rng, n_rows = np.random.default_rng(0), n_classes * rows_per_class
    y = np.arange(n_rows + TEST_ROWS) % n_classes
    X = rng.normal(size=(n_classes, n_features))[y] + rng.normal(size=(len(y), n_features))
    return _cut(X, y, n_rows)


def short_texts(n_rows: int, n_classes: int = 2, length: int = 8, n_words: int = 3_000) -> Split:
    """Tf-idf of a few words each, with one label in five drawn at random."""
    rng, size = np.random.default_rng(0), n_rows + TEST_ROWS
    topics, words = rng.integers(n_classes, size=size), rng.zipf(1.3, (size, length))
    words = (words + topics[:, None] * (words % 3 == 0)) % n_words
    entries = np.ones(words.size), (np.arange(size).repeat(length), words.ravel())
    X = TfidfTransformer().fit_transform(sp.csr_matrix(entries, (size, n_words)))
    y = np.where(rng.random(size) < 0.2, rng.integers(n_classes, size=size), topics)
    return _cut(X, y, n_rows)


def low_rank(n_rows: int, n_features: int, rank: int = 20) -> Split:
    """Two noisy classes in many columns that are all mixtures of a few."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n_rows + TEST_ROWS, rank))
    X = factors @ rng.normal(size=(rank, n_features)) / np.sqrt(n_features)
    return _cut(X, (factors[:, 0] > rng.normal(0, 0.5, len(X))).astype(int), n_rows)


def sparse_correlated(n_rows: int, n_features: int, density: float) -> Split:
    split = correlated(n_rows, n_features, density)
    return split._replace(X=sp.csr_array(split.X), X_test=sp.csr_array(split.X_test))


def few_test_rows(load: Callable[[], Split], n_test_rows: int) -> Split:
    split = load()
    return split._replace(X_test=split.X_test[:n_test_rows], y_test=split.y_test[:n_test_rows])
