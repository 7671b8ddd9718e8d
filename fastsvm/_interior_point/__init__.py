"""An interior-point method for kernels of low rank, for both the dual and the linear solvers."""
