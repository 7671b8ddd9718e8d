"""Fast, certified support vector machines: a drop-in for ``sklearn.svm``."""
