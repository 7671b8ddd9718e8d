"""Gram matrices of a design matrix and their Cholesky factors, in pieces that let Ctrl-C in."""

cimport cython
from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport isfinite, sqrt
from libc.string cimport memset
from scipy.linalg.cython_blas cimport dsyrk, dtrsm, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

from fastsvm._core.linear.design_matrix cimport column_at, entry_at

import numpy as np

cdef enum:
    BLOCK_ENTRIES = 1 << 15  # a block of float64 rows that stays in the cache
    PANEL = 128  # the least depth of a block, and the columns that are factorised at once
    TILE = 32  # the side of the squares in which a triangle is transposed
    RIDGE_GROWTH = 100  # after each factorisation that fails

# In the units of `WorkMeter`: a multiply-add within a product of matrices, and a call of LAPACK.
cdef double BLAS_WORK = 0.08, CALL_WORK = 1000


@cython.final
cdef class GramMatrix:
    """A positive semidefinite matrix, which shares one square array with its Cholesky factor."""

    def __init__(self, WorkMeter meter not None):
        self.meter = meter
        self.cells = self.diagonal = self.block = np.empty(0)

    cdef int reset(self, Py_ssize_t order) except -1 nogil:
        """Become a matrix of zeros."""
        if order > self.diagonal.shape[0]:
            with gil:
                self.cells = self.diagonal = np.empty(0)  # the old and the new may not both fit
                self.cells, self.diagonal = np.empty(order * order), np.empty(order)
        self.order = order
        cdef Py_ssize_t i
        for i in range(order):
            memset(&self.cells[i * order + i], 0, (order - i) * sizeof(double))
            self.diagonal[i] = 0
            self.meter.spend(order / 4.0)
        return 0

    cdef int add_outer_products(
        self, DesignMatrix X, const double *factors, double sign
    ) except -1 nogil:
        """Add sign * |factors[i]| x_i x_i' for the rows whose factor has that sign."""
        cdef Py_ssize_t row, filled = 0, order = self.order
        cdef Py_ssize_t depth = min(max(PANEL, BLOCK_ENTRIES // max(order, 1)), X.n_rows)
        cdef bint is_sparse = X.columns and sparse_outer_work(X) < dense_outer_work(X)
        cdef double *block = self.scratch(1 if is_sparse else depth * order)
        self.swap_diagonal()
        for row in range(X.n_rows):
            if not sign * factors[row] > 0:
                continue
            if is_sparse:
                add_sparse_outer_product(X, row, factors[row], &self.cells[0])
                self.meter.spend(sparse_outer_work(X))
                continue
            memset(block + filled * order, 0, order * sizeof(double))
            X.add(row, sqrt(sign * factors[row]), block + filled * order)
            filled += 1
            if filled == depth:
                self.add_block("N", <int> filled, sign)
                filled = 0
        self.add_block("N", <int> filled, sign)
        self.swap_diagonal()
        return 0

    cdef int set_inner_products(
        self, DesignMatrix X, const Py_ssize_t *rows, Py_ssize_t count, const double *factors
    ) except -1 nogil:
        """Become A diag(factors) A', where A is some rows of X. NULL factors are ones."""
        cdef Py_ssize_t i, j, position, start = 0, depth, width = X.n_columns - (X.constant != 0)
        cdef double *block
        self.reset(count)
        if X.columns:
            block = self.scratch(X.n_columns)
            memset(block, 0, X.n_columns * sizeof(double))
            for i in range(count):
                for position in range(X.starts[rows[i]], X.starts[rows[i] + 1]):
                    j = X.columns[position]
                    block[j] = entry_at(X, position) * (factors[j] if factors else 1)
                for j in range(i, count):
                    self.cells[i * count + j] = X.dot(rows[j], block)
                for position in range(X.starts[rows[i]], X.starts[rows[i] + 1]):
                    block[X.columns[position]] = 0
                self.meter.spend((count - i) * X.row_work)
        while not X.columns and start < width:
            depth = min(max(PANEL, BLOCK_ENTRIES // max(count, 1)), width - start)
            block = self.scratch((count + 1) * depth)
            for j in range(depth):
                block[count * depth + j] = sqrt(factors[start + j]) if factors else 1
            for i in range(count):
                position = X.starts[rows[i]] + start
                for j in range(depth):
                    block[i * depth + j] = entry_at(X, position + j) * block[count * depth + j]
            self.add_block("T", <int> depth, 1)
            start += depth
        for i in range(count if X.constant else 0):
            for j in range(i, count):
                self.cells[i * count + j] += (
                    X.constant * X.constant * (factors[width] if factors else 1)
                )
        self.swap_diagonal()
        return 0

    cdef bint factorise(self) except -1 nogil:
        """Returns False if the matrix has overflowed.

        Collinear columns get the least ridge that lets the factorisation through. It is relative to
        each diagonal entry, so the columns' units do not matter.
        """
        cdef Py_ssize_t i, order = self.order
        cdef double ridge = 10 * DBL_EPSILON
        while ridge < RIDGE_GROWTH:
            self.mirror()
            for i in range(order):
                self.cells[i * order + i] = max(self.diagonal[i] * (1 + ridge), DBL_MIN)
            if self.factorise_in_place():
                return True
            ridge *= RIDGE_GROWTH
        return False

    cdef int mirror(self) except -1 nogil:
        """Make `cells` the whole symmetric matrix."""
        cdef Py_ssize_t i, j, tile = 0, order = self.order
        while tile < order:
            for i in range(tile, order):
                for j in range(tile, min(tile + TILE, i)):
                    self.cells[i * order + j] = self.cells[j * order + i]
                self.cells[i * order + i] = self.diagonal[i]
            self.meter.spend(min(TILE, order) * (order - tile))
            tile += TILE
        return 0

    cdef void solve(self, double *vector) noexcept nogil:
        """vector = (LL')⁻¹ vector."""
        cdef int order = <int> self.order, step = 1
        if order:
            dtrsv("U", "T", "N", &order, &self.cells[0], &order, vector, &step)
            dtrsv("U", "N", "N", &order, &self.cells[0], &order, vector, &step)

    cdef double *scratch(self, Py_ssize_t size) except NULL nogil:
        if size >= self.block.shape[0]:
            with gil:
                self.block = np.empty(size + 1)
        return &self.block[0]

    cdef int add_block(self, char *layout, int depth, double sign) except -1 nogil:
        """Add the outer products of the rows ("N") or the columns ("T") of `block` to `cells`."""
        cdef int order = <int> self.order, stride = order if layout[0] == b"N" else depth
        cdef double one = 1
        if depth and order:
            dsyrk(
                "L", layout, &order, &depth, &sign, &self.block[0], &stride, &one, &self.cells[0],
                &order,
            )
        return self.meter.spend((1 + BLAS_WORK * order / 2) * order * depth)

    cdef void swap_diagonal(self) noexcept nogil:
        cdef Py_ssize_t i, step = self.order + 1
        for i in range(self.order):
            self.cells[i * step], self.diagonal[i] = self.diagonal[i], self.cells[i * step]

    cdef bint factorise_in_place(self) except -1 nogil:
        cdef int order = <int> self.order, size, rest, failure
        cdef Py_ssize_t start = 0, i, stride = self.order
        cdef double one = 1, minus_one = -1
        cdef double *corner
        cdef double *panel
        while start < order:
            size = <int> min(PANEL, order - start)
            rest, corner = <int> (order - start - size), &self.cells[start * (stride + 1)]
            dpotrf("U", &size, corner, &order, &failure)
            for i in range(size):
                failure |= not isfinite(corner[i * (stride + 1)])
            if failure:
                return False
            if rest:
                panel = corner + size * stride
                dtrsm("L", "U", "T", "N", &size, &rest, &one, corner, &order, panel, &order)
                dsyrk("U", "T", &rest, &size, &minus_one, panel, &order, &one, panel + size, &order)
            self.meter.spend(factorisation_work(size + rest) - factorisation_work(rest) + CALL_WORK)
            start += size
        return True


cdef void add_sparse_outer_product(
    DesignMatrix X, Py_ssize_t row, double factor, double *cells
) noexcept nogil:
    cdef Py_ssize_t first, second, order = X.n_columns, stop = X.starts[row + 1]
    cdef double scaled
    cdef double *target
    for first in range(X.starts[row], stop):
        scaled, target = factor * entry_at(X, first), cells + column_at(X, row, first) * order
        for second in range(first, stop):
            target[X.columns[second]] += scaled * entry_at(X, second)
        if X.constant:
            target[order - 1] += scaled * X.constant
    if X.constant:
        cells[order * order - 1] += factor * X.constant * X.constant


cdef inline double sparse_outer_work(DesignMatrix X) noexcept nogil:
    return X.row_work * X.row_work / 2 if X.columns else dense_outer_work(X)


cdef inline double dense_outer_work(DesignMatrix X) noexcept nogil:
    return X.row_work + (1 + BLAS_WORK * X.n_columns / 2) * X.n_columns


cpdef double outer_products_work(DesignMatrix X, double count) noexcept nogil:
    return count * min(sparse_outer_work(X), dense_outer_work(X))


cpdef double inner_products_work(DesignMatrix X, double count) noexcept nogil:
    if X.columns:
        return count * count * X.row_work / 2
    return (1 + BLAS_WORK * count / 2) * count * X.n_columns


cpdef double factorisation_work(double order) noexcept nogil:
    return CALL_WORK + (2 + BLAS_WORK * order / 4) * order * order


def weighted_gram(DesignMatrix X not None, const double[::1] factors, WorkMeter meter):
    """The upper triangle of X' diag(factors) X, for factors ≥ 0. The rest is undefined."""
    cdef GramMatrix gram = GramMatrix(meter)
    if factors.shape[0] != X.n_rows:
        raise ValueError("One factor is needed for each row.")
    with nogil:
        gram.reset(X.n_columns)
        gram.add_outer_products(X, &factors[0], 1)
        gram.swap_diagonal()
    return np.asarray(gram.cells).reshape(gram.order, gram.order)


def kernel_matrix(DesignMatrix X not None, WorkMeter meter):
    """The upper triangle of XX'. The rest is undefined."""
    cdef GramMatrix gram = GramMatrix(meter)
    cdef const Py_ssize_t[::1] rows = np.arange(X.n_rows)
    with nogil:
        gram.set_inner_products(X, &rows[0], X.n_rows, NULL)
        gram.swap_diagonal()
    return np.asarray(gram.cells).reshape(gram.order, gram.order)


def factorise(double[:, ::1] matrix, WorkMeter meter):
    """Read a matrix from the upper triangle, and write its factor L to the lower one."""
    cdef GramMatrix gram = GramMatrix(meter)
    cdef bint is_finite
    square = np.asarray(matrix)
    gram.order = len(square)
    gram.cells, gram.diagonal = square.reshape(gram.order * gram.order), square.diagonal().copy()
    with nogil:
        is_finite = gram.factorise()
    if not is_finite:
        raise FloatingPointError("The matrix has overflowed.")
