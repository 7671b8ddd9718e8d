"""The public estimators: parameters, validation and attributes, and nothing else."""
