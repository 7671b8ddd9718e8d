"""Rough processor cycles for each kind of work. `python benchmarks/costs.py` measures them.

Every choice among methods compares counted work in these units, and never reads the clock, so that
neither the machine's load nor its number of cores can change a model.
"""

# One float32 kernel value: per feature in a full tile, per feature of a row that lists only its
# non-zeros, per column shared through the inverted index, and for the exponential or other shape.
DENSE_FEATURE, LISTED_FEATURE, INDEXED_FEATURE, SHAPE = 1 / 14, 1 / 5, 3.0, 1.0
# The same per feature, in either precision, if the rows are bytes.
BYTE_FEATURE = 1 / 56
# One value of a stored matrix. That of a callable is unknown, and taken as too costly to repeat.
STORED_VALUE, CALLABLE_VALUE = 2.0, 1000.0

# One float64 value between rows that are read in place: per feature, and for the value itself.
IN_PLACE_FEATURE, IN_PLACE_VALUE = 0.15, 6.0
# Laying out dense support vectors for the tiles: to start, and per entry.
LAYOUT_START, LAYOUT_FEATURE = 3e5, 2.0

# The Gauss transform. Per point: putting it on a grid, a node of its window, and cutting its patch.
GRID_POINT, WINDOW_NODE, CUT_POINT = 120.0, 0.25, 20.0
# Per node of a grid; and a float64 kernel value, as a multiple of a float32 one.
GRID_NODE, FLOAT64_FACTOR = 1.0, 2.0

# An entry of X in a pass that waits on memory, as for its moments or its fingerprints.
STREAMED_ENTRY = 1.0

# Setting up, solving and proving a problem of a few rows.
SMALL_PROBLEM = 2e4
# An SMO step, per variable in its working set.
STEP = 1.0
# Per entry of a cached kernel row: adding it to the gradient, and storing it in untouched memory.
CACHED_VALUE, CACHE_GROWTH = 0.5, 4.0

# A whole run of the interior-point method: to start, per row, and per row and squared column.
INTERIOR_POINT_START, INTERIOR_POINT_ROW, INTERIOR_POINT_PRODUCT = 2e7, 6e3, 2.0

# Waking a second thread.
THREAD_START = 300_000

# The work between two looks for Ctrl-C: well under a second, even in float64.
CYCLES_PER_POLL = 2e8
