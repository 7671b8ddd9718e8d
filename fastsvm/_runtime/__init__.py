"""Threads, the limit on BLAS's threads, and progress bars."""
