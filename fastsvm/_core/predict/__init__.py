"""Votes and probabilities from decision values. The sources are in src/predict."""
