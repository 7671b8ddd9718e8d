"""Chooses the build of the vector loops that runs, and exposes single loops to the tests."""

import os


cdef extern from "loops.h":
    enum:
        MAX_INSTRUCTION_SETS

    ctypedef struct InstructionSet:
        const char *name
        const Loops *float32
        const Loops *float64
        const ByteLoops *bytes

    int list_instruction_sets(InstructionSet *sets)


ctypedef fused real:
    float
    double

PRECISIONS = {"float32": FLOAT32, "float64": FLOAT64}

cdef InstructionSet supported[MAX_INSTRUCTION_SETS]
cdef int n_supported = list_instruction_sets(supported)
cdef InstructionSet *current = &supported[n_supported - 1]


cdef const Loops *loops_for(Precision precision) noexcept nogil:
    return current.float32 if precision == FLOAT32 else current.float64


cdef const ByteLoops *byte_loops() noexcept nogil:
    return current.bytes


def has_byte_products():
    return current.bytes != NULL


def supported_instruction_sets():
    """The instruction sets that this CPU runs, slowest first."""
    return [supported[i].name.decode() for i in range(n_supported)]


def current_instruction_set():
    return current.name.decode()


def use_instruction_set(name):
    global current
    names = supported_instruction_sets()
    if name not in names:
        raise ValueError(f"FASTSVM_SIMD must be one of {names} on this CPU, not {name!r}.")
    current = &supported[<int> names.index(name)]


def scan(const double[::1] gradient, const double[::1] rise, const double[::1] fall,
         double[::1] tops, double[::1] bottoms):
    current.float64.scan(&gradient[0], &rise[0], &fall[0], len(gradient), &tops[0], &bottoms[0])


def shift_slopes(real[::1] up, real[::1] down, real[::1] row_i, real[::1] row_j, double step):
    return loops_for(FLOAT32 if real is float else FLOAT64).shift_slopes(
        &up[0], &down[0], &row_i[0], &row_j[0], step, len(up)
    )


def best_partner(real[::1] down, real[::1] diagonal, real[::1] row_i, double top,
                 double diagonal_i, double least_curvature):
    return loops_for(FLOAT32 if real is float else FLOAT64).best_partner(
        &down[0], &diagonal[0], &row_i[0], top, diagonal_i, least_curvature, len(down)
    )


def accumulate_compact(double[::1] sums, double[::1] errors, float[:, ::1] rows, double[::1] coef):
    """For at most a strip of rows, which are made compact in place."""
    cdef CompactStrip *compacted[STRIP]
    cdef Py_ssize_t r
    for r in range(len(rows)):
        compacted[r] = <CompactStrip *> &rows[r, 0]
        current.float32.compact(&rows[r, 0], len(sums), compacted[r])
    current.float32.accumulate_compact(
        &sums[0], &errors[0], compacted, &coef[0], len(rows), len(sums)
    )


use_instruction_set(os.environ.get("FASTSVM_SIMD") or current_instruction_set())
