from fastsvm._core.kernels.kernel cimport Pack
from fastsvm._core.simd.loops cimport STRIP, CompactStrip, Precision, Query, value_size
from fastsvm._core.smo.subproblem cimport Subproblem


# What to do with some rows, besides caching them. Each pointer may be NULL.
cdef struct RowUse:
    const double *changes  # per row: its coefficient's change, to update the gradient for
    float **copies  # per compact row: where to copy its values in the columns `places`
    const Py_ssize_t *places  # in ascending order
    Py_ssize_t n_places


# The arguments of `visit_pack`.
cdef struct RowPass:
    void *kernel
    Precision precision
    bint is_compact
    Subproblem *sub
    const Pack *packs
    Py_ssize_t count
    void **cached  # per row: its place in the cache, or NULL if it lives only as long as its tile
    const bint *missing  # per row: whether it must be computed
    const Query *queries  # per missing row
    RowUse use
    Py_ssize_t first  # the rows' position in `use`


cdef int visit_pack(void *context, Py_ssize_t part, char *scratch) except -1 nogil


cdef inline Py_ssize_t bytes_of(
    Py_ssize_t n_values, Precision precision, bint is_compact
) noexcept nogil:
    """Of so many values in a kernel row."""
    if is_compact:
        return n_values // STRIP * sizeof(CompactStrip)
    return n_values * value_size(precision)
