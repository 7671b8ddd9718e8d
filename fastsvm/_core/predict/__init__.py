"""Predicting a few rows, votes and probabilities. The sources are in src/predict."""
