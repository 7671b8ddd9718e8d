from fastsvm._core.arena cimport Arena
from fastsvm._core.certificate cimport Drift
from fastsvm._core.crew cimport Worker
from fastsvm._core.kernel cimport Kernel
from fastsvm._core.level cimport Level
from fastsvm._core.loops cimport Precision


cdef double active_share(const Level *level) noexcept nogil
cdef int extract_active(Level *active, const Level *level, Arena arena) except -1 nogil
cdef Py_ssize_t merge_back(
    Level *level, const Level *active, Worker worker, Kernel kernel, Precision precision,
    Drift *drift
) except -1 nogil
