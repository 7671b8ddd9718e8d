"""Parameter search that shares its work among the fits."""

from fastsvm.model_selection._search import GridSearchCV

__all__ = ["GridSearchCV"]

GridSearchCV.__module__ = __name__  # the path that stored searches use
