"""The seven estimators, by the names that they share with ``sklearn.svm``."""

from fastsvm._estimators.linear_svc import LinearSVC
from fastsvm._estimators.linear_svr import LinearSVR
from fastsvm._estimators.one_class_svm import OneClassSVM
from fastsvm._estimators.svc import SVC, NuSVC
from fastsvm._estimators.svr import SVR, NuSVR

FASTSVM_CLASSES: dict[str, type] = {
    cls.__name__: cls for cls in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)
}
