"""Fast, certified support vector machines: a drop-in for ``sklearn.svm``."""

from fastsvm._linear.classifier import LinearSVC
from fastsvm._linear.l1_bound import l1_min_c
from fastsvm._linear.regressor import LinearSVR

__all__ = ["LinearSVC", "LinearSVR", "l1_min_c"]
