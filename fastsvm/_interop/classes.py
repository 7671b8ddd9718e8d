"""The seven estimators, by the names that they share with ``sklearn.svm``."""

from fastsvm._linear.classifier import LinearSVC
from fastsvm._linear.regressor import LinearSVR
from fastsvm._svm.classifiers import SVC, NuSVC
from fastsvm._svm.one_class import OneClassSVM
from fastsvm._svm.regressors import SVR, NuSVR

FASTSVM_CLASSES: dict[str, type] = {
    cls.__name__: cls for cls in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)
}
