"""Many rows of a few columns, in the shapes that are awkward for boxes and grids."""

import numpy as np


def _outliers(X, rng):
    X[:12] *= 10.0 ** rng.integers(1, 8, (12, 1))
    X[12:20, 0] = 1e20
    return X


def _geometric_tail(X, rng):
    X[:300, 0] = 3.0 ** np.arange(300)
    return X


HAZARDS = {
    "none": lambda X, rng: X,
    "outliers": _outliers,
    "geometric tail": _geometric_tail,
    "heavy tails": lambda X, rng: X / np.abs(rng.normal(size=(len(X), 1))),
    "offset": lambda X, rng: X + 1.7e9,
    "far clusters": lambda X, rng: X + 1e6 * rng.integers(3, size=X.shape),
    "neighbouring floats": lambda X, rng: 1e20 + 16384 * np.sign(X),
    "duplicates": lambda X, rng: X[rng.integers(40, size=len(X))],
    "constant column": lambda X, rng: X * (np.arange(X.shape[1]) > 0),
    "sorted": lambda X, rng: X[X[:, 0].argsort()],
    "float32": lambda X, rng: X.astype(np.float32),
    "int8": lambda X, rng: (2 * X).astype(np.int8),
}


def untidy_rows(hazard, n_rows, width):
    rng = np.random.default_rng(0)
    return HAZARDS[hazard](rng.normal(size=(n_rows, width)), rng)
