"""The oracles are as precise as they claim, and the verdicts notice each kind of broken promise."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
import scipy.sparse as sp
from guarantee.generator import Case, generate
from guarantee.kernel_oracle import dual_sums, needs_extended_precision
from guarantee.linear_oracle import avoidable_share
from guarantee.verdicts import kernel_misses
from samples import KERNELS, data_for, dense
from sklearn import svm
from sklearn.base import clone

from fastsvm import SVC, SVR, LinearSVC, LinearSVR

pytestmark = needs_extended_precision

LINEAR_MODELS = [
    LinearSVC(),
    LinearSVC(loss="hinge"),
    LinearSVC(penalty="l1"),
    LinearSVC(multi_class="crammer_singer"),
    LinearSVR(epsilon=0.2),
    LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"),
]


def decimals(values):
    return np.vectorize(Decimal, otypes=[object])(dense(values))


def decimal_kernel(model, x, z):
    gamma, coef0 = Decimal(model.gamma_), Decimal(model.coef0)
    return {
        "linear": lambda: x @ z,
        "poly": lambda: (gamma * (x @ z) + coef0) ** model.degree,
        "sigmoid": lambda: 1 - 2 / ((2 * (gamma * (x @ z) + coef0)).exp() + 1),
        "rbf": lambda: (-gamma * sum((x - z) ** 2)).exp(),
        "laplacian": lambda: (-gamma * sum(abs(x - z))).exp(),
    }[model.kernel]()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_sums_agree_with_sixty_digits(kernel, container):
    X, y = data_for(SVR(), n_rows=20)
    X[np.abs(X) < 0.5] = 0
    model = SVR(kernel=kernel, gamma=0.3, coef0=0.5).fit(container(X), y)
    if kernel in ("rbf", "laplacian"):  # a far cluster and a fill value
        X[::2, 0] += 1e9
        X[1, 1] = 1e20
        model.support_vectors_ = container(X[model.support_])
    sums, vectors = dual_sums(model, container(X)), decimals(model.support_vectors_)
    with localcontext(prec=60):
        for x, value, magnitude in zip(
            decimals(X), sums.values[0], sums.magnitudes[0], strict=True
        ):
            exact = decimals(model.dual_coef_)[0] @ [decimal_kernel(model, x, z) for z in vectors]
            numerator, denominator = value.as_integer_ratio()
            error = abs(Decimal(numerator) / denominator - exact)
            assert float(error) <= np.finfo(float).eps / 1000 * magnitude


def kinds_of_miss(model, X, y, has_warned=False):
    case = Case(0, "tame", [], model, X, y, None)
    return [miss.partition(":")[0] for miss in kernel_misses(model, case, has_warned)]


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_spoiled_kernel_models_are_misses(kernel):
    X, y = data_for(SVC())
    model = SVC(kernel=kernel, tol=1e-6).fit(X, y).set_params(tol=1e-3)
    model.kkt_violation_ = 1e-4
    assert kinds_of_miss(model, X, y) == []
    model.intercept_ += 2e-4
    assert kinds_of_miss(model, X, y) == ["no upper bound"]
    model.intercept_ += 2e-3
    assert kinds_of_miss(model, X, y) == ["silently above tol"]
    assert kinds_of_miss(model, X, y, has_warned=True) == ["no upper bound after a warning"]
    model.dual_coef_[0, 0] += 1e-7
    assert "broken constraint" in kinds_of_miss(model, X, y)


def test_decision_values_in_float32_are_a_miss():
    X, y = data_for(SVR())
    model = SVR().fit(X, y)
    model.predict = lambda rows: SVR.predict(model, rows).astype(np.float32)
    assert "wrong decision values" in kinds_of_miss(model, X, y)


@pytest.mark.parametrize("model", LINEAR_MODELS, ids=repr)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_linear_objectives_are_those_of_scikit_learn(model, n_classes):
    X, y = data_for(model, n_classes=n_classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    params = model.get_params() | {"C": 0.3, "tol": 1e-9, "max_iter": 10**6, "random_state": 0}
    params |= {"intercept_scaling": 2} | ({"class_weight": {0: 3}} if "penalty" in params else {})
    theirs = getattr(svm, type(model).__name__)(**params).fit(X, y, weights)
    assert avoidable_share(theirs, X, y, weights) < 1e-8


@pytest.mark.parametrize("model", LINEAR_MODELS, ids=repr)
@pytest.mark.parametrize("units", [1, np.array([1e6, 1, 1e-3, 1e3])], ids=["scaled", "unscaled"])
def test_the_search_recovers_most_of_a_small_gap(model, units):
    X, y = data_for(model)
    optimal = clone(model).set_params(random_state=0).fit(X * units, y)
    spoiled = clone(optimal).fit(X * units, y)
    spoiled.coef_ = 1.02 * spoiled.coef_
    gap = avoidable_share(spoiled, X * units, y, rival=optimal)
    assert avoidable_share(spoiled, X * units, y) > 0.8 * gap > 1e-5


def test_half_of_the_cases_have_over_200_rows():
    assert np.mean([len(generate(seed).y) > 200 for seed in range(500)]) >= 0.5
