"""One matrix of kernel values that serves several folds and candidates."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from fastsvm._core.kernels.kernel import Kernel, StoredKernel
from fastsvm._core.kernels.tabulation import tabulate
from fastsvm._inputs.validation import canonical
from fastsvm._kernels.columns import dense_if_cheap
from fastsvm._kernels.formulas import Formula
from fastsvm._kernels.gram import Gram, formula_gram
from fastsvm._model.record import DualStart
from fastsvm._runtime.threads import available_threads
from fastsvm._typing import Data, Indices, Matrix

# A table pays if its fits together would spend this many cycles on each of its entries.
LEAST_COST = 40
# It never pays for a kernel that is as quick to compute as to look up.
LOOKUP_COST = 4


class Table:
    """The kernel matrix of the rows of all `parts` together, for one formula at a time.

    `order` lists the rows class by class, so that a pair of classes reads two runs of each row.
    `values` is the matrix for `formula` in that order, and `places` has each row's position in it.
    `gram` describes it, and is None while no matrix is held.
    """

    def __init__(self, parts: list[Data], order: Indices) -> None:
        self._parts, self._order = parts, order
        self.places = np.argsort(order)
        self.formula: Formula | None = None
        self.gram: Gram | None = None
        self.values = np.empty((0, 0))

    def use(self, formula: Formula, n_fits: int, budget: int) -> None:
        """Hold this formula's values, if that pays and fits within the budget of bytes."""
        if formula == self.formula:
            return
        self.formula, self.gram, self.values = formula, None, np.empty((0, 0))
        if len(self._order) ** 2 * self.values.itemsize > budget:
            return
        try:
            gram = formula_gram(formula, self._points())
        except (TypeError, ValueError):  # the row at fault may be held out: let each fit judge
            return
        if gram.kernel.cost > max(LOOKUP_COST, LEAST_COST / n_fits):
            self.values = tabulate(gram.kernel, self._order, self._order, available_threads())
            self.gram = gram

    def _points(self) -> Matrix:
        dtypes = [np.float64, np.float32]
        parts = [
            check_array(part, accept_sparse="csr", dtype=dtypes, order="C") for part in self._parts
        ]
        if len(parts) > 1:
            parts = [sp.vstack(parts, "csr") if sp.issparse(parts[0]) else np.vstack(parts)]
        return dense_if_cheap(canonical(parts[0]))


class FoldView:
    """One fold's part of a table, as the estimators' SharedWork.

    `train` and `test` each pair an X with its rows' numbers in the table. An X is recognised by
    identity (`is`), so for any other data the kernel is computed as usual.
    """

    def __init__(
        self, table: Table, train: tuple[Data, Indices], test: tuple[Data, Indices]
    ) -> None:
        self._table, self._train, self._test = table, train, test
        self.start: DualStart | None = None  # the last fit's solution
        self.n_fits = 1  # how many fits the table would serve
        self._is_in_use = False  # whether the last fit was on `train`

    def gram(self, X: Data, formula: Formula, cache_bytes: int) -> Gram | None:
        (train, rows), table = self._train, self._table
        self._is_in_use = X is train
        if self._is_in_use:
            table.use(formula, self.n_fits, cache_bytes)
        kernel = self.kernel_to(X)
        if kernel is None or table.gram is None:
            return None
        return table.gram.looked_up(kernel, table.values.nbytes, rows)

    def kernel_to(self, X: Data) -> Kernel | None:
        table = self._table
        for part, rows in (self._train, self._test):
            if X is part and self._is_in_use and table.gram is not None:
                return StoredKernel(table.values, table.places[self._train[1]], table.places[rows])
        return None
