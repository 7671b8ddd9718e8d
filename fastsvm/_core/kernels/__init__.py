"""Kernel values, and sums of them. The sources are in src/kernels."""
