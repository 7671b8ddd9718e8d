"""Parameter search that shares kernel matrices, solutions and preprocessing among its fits."""

from fastsvm.model_selection._search import GridSearchCV

__all__ = ["GridSearchCV"]

GridSearchCV.__module__ = __name__  # the path that stored searches use
