"""Nesterov's momentum between runs of coordinate sweeps, which crawl along flat directions.

It restarts when the sweeps have pushed back against it: O'Donoghue and Candès, "Adaptive restart
for accelerated gradient schemes" (2015).
"""


cdef inline double momentum(double *age, double agreement) noexcept nogil:
    """The share of the last move to repeat, `age` moves after a restart.

    `agreement` is the inner product of that move with the part of it that the sweeps made.
    """
    age[0] = age[0] + 1 if agreement > 0 else 0
    return age[0] / (age[0] + 2)
