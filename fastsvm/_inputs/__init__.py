"""Checks and conversions of the user's data, beyond those that scikit-learn offers."""
