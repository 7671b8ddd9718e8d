"""The solver of the dual problem. The sources are in src/smo."""
