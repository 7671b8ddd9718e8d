"""Tables of kernel values that many pairs of classes share.

A pair solved on its own packs its rows, computes the values within each class that other pairs
compute too, and computes many a second time for its proof. With tables, nearly every value is
computed once. Small classes share a *joint* table, with the values between them too. A larger class
has a table of its own, and each of its pairs adds the values between the two classes.

Memory holds a *resident* group of classes, while the later ones pass through the rest of it, a
group at a time. The groups change no value, and so no model.
"""

from collections.abc import Iterator

import numpy as np

from fastsvm._core.kernels.tabulation import extend_table
from fastsvm._dual.problems import Settings
from fastsvm._dual.supervisor import allows_float32
from fastsvm._kernels.class_tables import ClassTables, PairGram
from fastsvm._kernels.gram import Gram, TriangleGram
from fastsvm._kernels.table import Table
from fastsvm._model.one_vs_one import class_pairs
from fastsvm._runtime.threads import threads_for
from fastsvm._typing import Indices, Mask

# Measured on easy and hard data, classes gain from a joint table, however few their support
# vectors, up to this many rows times the root of a value's cycles, or up to the second number.
SMALL_ROWS_PER_ROOT_COST, LARGEST_SMALL_CLASS = 14, 128
FEWEST_CLASSES = 4  # fewer share too little
# Cycles per value, below which a joint table and a class's own are no quicker than computing.
LEAST_JOINT_COST, LEAST_OWN_COST = 4, 2.5
LEAST_OWN_WORK = 5e6  # cycles for all values. Less does not repay the extra batches' millisecond

LARGEST_CLASS = 1024  # a pair then needs 32 MiB, which it may take whatever `cache_size` is
CACHE_SHARE = 1 / 3  # for the classes' own tables. The pairs that are being solved need the rest

# For each value between its two classes, a pair costs as much as this many float32 values: with
# float64 tables, and on its own if all of its rows are support vectors. The latter falls with their
# share, and is less for the linear kernel, whose proof needs no kernel values. Tables also take
# some cycles to write and read. These were fitted to races with 8 to 784 columns, and sparse text.
TABULATED_VALUES, DIRECT_VALUES, DIRECT_LINEAR_VALUES, TABLE_CYCLES = 2.2, 12, 9, 11

# Some pairs: a Gram that is valid until the next is asked for, and their first and second classes.
TabulatedPairs = tuple[Gram, Indices, Indices]


def table_candidates(gram: Gram, counts: Indices) -> tuple[Mask, Mask]:
    """The classes for which a joint table surely pays, and those for which their own may."""
    is_dear = gram.kernel.cost > LEAST_JOINT_COST
    is_able = (counts > 0) & (gram.is_symmetric and not gram.is_remote)
    if gram.kernel.serial:  # a function, for which one large call is quicker than many small ones
        fits = is_dear & is_able & (counts <= gram.table_rows // 2)
        return fits & (fits.sum() > 2), np.zeros_like(fits)
    limit = min(SMALL_ROWS_PER_ROOT_COST * gram.kernel.cost**0.5, LARGEST_SMALL_CLASS)
    is_small = is_dear & is_able & (counts <= min(limit, gram.table_rows // 2))
    fits = is_able & (counts <= LARGEST_CLASS) & (gram.kernel.cost > LEAST_OWN_COST)
    work = gram.kernel.cost * float(counts @ fits) ** 2
    may_pay = fits.sum() >= FEWEST_CLASSES and work > LEAST_OWN_WORK
    may_pay &= not isinstance(gram, TriangleGram)  # which has every value already
    return is_small & (is_small.sum() >= FEWEST_CLASSES), fits & may_pay


def value_type(gram: Gram, tol: float) -> np.dtype[np.floating]:
    """Of the classes' own tables. The linear kernel's proof reads none, so float32 may do."""
    is_rounded = gram.features is not None and allows_float32(gram, tol)
    return np.dtype(np.float32 if is_rounded else np.float64)


def tables_pay(gram: Gram, tol: float, n_classes: int, support_share: float) -> bool:
    """Whether the classes' own do, if this share of a pair's rows are in its model."""
    direct = DIRECT_VALUES if gram.features is None else DIRECT_LINEAR_VALUES
    tabulated = TABULATED_VALUES * gram.kernel.cost + TABLE_CYCLES
    if value_type(gram, tol) == np.float32:
        tabulated /= 2
    # With few classes, the values within them are a larger part of the work.
    return direct * support_share * gram.kernel.cost > tabulated * (1 + 2 / n_classes)


def joint_tables(
    gram: Gram, members: Indices, counts: Indices, is_tabulated: Mask
) -> Iterator[TabulatedPairs]:
    """All pairs of these classes, some at a time. `members` lists the rows class by class."""
    classes = np.flatnonzero(is_tabulated)
    rows, sizes = members[np.repeat(is_tabulated, counts)], counts[classes]
    starts = np.append(0, sizes.cumsum())
    values = np.empty((min(len(rows), gram.table_rows),) * 2)
    places = np.zeros(len(gram.diagonal), np.intp)
    looked_up = gram.looked_up(Table.of_matrix(values).kernel(places, places))
    for resident, new in _groups(starts, gram.table_rows):
        known = rows[starts[resident.start] : starts[min(resident.stop, new.start)]]
        added = rows[starts[new.start] : starts[new.stop]]
        run_lengths = np.array([len(added)]) if new is resident else sizes[new]
        places[added] = len(known) + np.arange(len(added))
        held, run_ends = np.concatenate([known, added]), len(known) + run_lengths.cumsum()
        n_threads = threads_for(gram.kernel.cost * len(added) * len(held))
        extend_table(gram.kernel, held, values, len(known), n_threads, run_ends)
        yield looked_up, *_pairs(classes, resident, new)


def own_tables(
    gram: Gram, members: Indices, counts: Indices, is_tabulated: Mask, settings: Settings
) -> Iterator[TabulatedPairs]:
    """The same, with a table for each class."""
    classes = np.flatnonzero(is_tabulated)
    sizes = np.square(counts[classes])
    starts = np.append(0, sizes.cumsum())
    dtype = value_type(gram, settings.relative_tol)
    allowed = int(CACHE_SHARE * settings.cache_bytes) // dtype.itemsize
    room = min(max(allowed, 2 * sizes.max()), starts[-1])
    tables = ClassTables.empty(len(gram.diagonal), members, counts, classes, np.empty(room, dtype))
    paired = PairGram.of(gram, tables)
    for resident, new in _groups(starts, room):
        kept = starts[min(resident.stop, new.start)] - starts[resident.start]
        tables.fill(gram.kernel, classes[new], kept)
        yield paired, *_pairs(classes, resident, new)


def _groups(starts: Indices, room: int) -> Iterator[tuple[slice, slice]]:
    """The resident classes, and those that are new: first they themselves, then each later group.

    Class k takes the room from starts[k] to starts[k + 1], which is at most half of all.
    """

    def group(first: int, room: int) -> slice:
        return slice(first, np.searchsorted(starts, starts[first] + room, "right") - 1)

    resident, n_classes = slice(0, 0), len(starts) - 1
    while resident.stop < n_classes - 1:
        is_last = starts[-1] - starts[resident.stop] <= room
        resident = passing = group(resident.stop, room if is_last else room // 2)
        yield resident, resident
        while passing.stop < n_classes:
            passing = group(passing.stop, room - (starts[resident.stop] - starts[resident.start]))
            yield resident, passing


def _pairs(classes: Indices, resident: slice, new: slice) -> tuple[Indices, Indices]:
    own, others = classes[resident], classes[new]
    if new is resident:
        firsts, seconds = class_pairs(len(own))
        return own[firsts], own[seconds]
    return np.repeat(own, len(others)), np.tile(others, len(own))
