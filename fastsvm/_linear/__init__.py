"""Solvers for linear models, and the estimators that use only them."""
