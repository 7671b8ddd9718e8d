"""A model that was pickled on any platform predicts alike on this one."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_regressor

PLATFORMS = ["linux-aarch64", "linux-x86_64", "win-amd64"]
MODELS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR", "GridSearchCV"]

pytestmark = pytest.mark.parametrize("name", MODELS)


def stored(platform, name):
    return pickle.loads(
        Path(__file__).parent.joinpath("platforms", platform, f"{name}.pickle").read_bytes()
    )


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("platform", PLATFORMS)
def test_answers_differ_only_by_rounding(platform, name):
    model, X, answers = stored(platform, name)
    for method, expected in answers.items():
        if method == "predict" and not is_regressor(model):
            assert_array_equal(model.predict(X), expected, strict=True)
        else:
            assert_allclose(getattr(model, method)(X), expected, rtol=1e-11, atol=1e-11)


def test_arrays_are_stored_with_the_same_types_everywhere(name):
    first, *others = (
        {
            key: value.dtype
            for key, value in vars(stored(platform, name)[0]).items()
            if isinstance(value, np.ndarray)
        }
        for platform in PLATFORMS
    )
    assert others == [first] * len(others)
