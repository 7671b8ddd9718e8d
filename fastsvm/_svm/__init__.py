"""The kernel estimators: from validated data to dual problems, and from solutions to models."""
