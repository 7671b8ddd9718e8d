"""A program that knows nothing of fastsvm, and uses packages that build SVMs inside.

It pickles each package's results, and whether fastsvm solved them, to the file in its argument.
"""

import pickle
import sys
from pathlib import Path

import nibabel
import numpy as np
from imblearn.over_sampling import SVMSMOTE
from joblib import Parallel, delayed
from nilearn.decoding import Decoder
from pyod.models.ocsvm import OCSVM
from pyriemann.classification import SVC
from pyriemann.regression import SVR

TOL = 1e-8  # so that both solvers reach the same support vectors


def is_fastsvm(model):
    return any(cls.__module__ == "fastsvm" for cls in type(model).__mro__)


def pyod(rng):
    X = rng.normal(size=(150, 3))
    detector = OCSVM(tol=TOL).fit(X[:100])
    return is_fastsvm(detector.detector_), detector.decision_function(X[100:])


def imblearn(rng):
    y = np.arange(100) < 25
    X = rng.normal(size=(100, 2)) + 1.5 * y[:, None]
    sampler = SVMSMOTE(random_state=0)
    resampled, _ = sampler.fit_resample(X, y)
    return is_fastsvm(sampler.svm_estimator_), resampled


def pyriemann(rng):
    y = np.arange(40) % 2
    signals = rng.normal(size=(40, 3, 30)) * (1 + 0.4 * y[:, None, None])
    X = signals @ signals.transpose(0, 2, 1) / 30
    classifiers = Parallel(2)(delayed(SVC(C=C, tol=TOL).fit)(X, y) for C in (1, 10))
    regressor = SVR(tol=TOL).fit(X, y)
    answers = [model.decision_function(X) for model in classifiers] + [regressor.predict(X)]
    # Only fastsvm's solver sets this, and the classifiers were fitted in other processes.
    return all(hasattr(one, "kkt_violation_") for one in [*classifiers, regressor]), answers


def nilearn(rng):
    y = np.arange(60) % 2
    images = nibabel.Nifti1Image(rng.normal(size=(2, 2, 2, 60)) + 0.6 * y, np.eye(4))
    mask = nibabel.Nifti1Image(np.ones((2, 2, 2), np.uint8), np.eye(4))
    decoder = Decoder(mask=mask, cv=3, screening_percentile=100, estimator_args={"tol": TOL})
    return is_fastsvm(decoder.fit(images, y).estimator_), decoder.decision_function(images)


if __name__ == "__main__":
    uses = pyod, imblearn, pyriemann, nilearn
    results = {use.__name__: use(np.random.default_rng(0)) for use in uses}
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))
