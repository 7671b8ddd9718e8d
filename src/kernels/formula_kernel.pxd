from fastsvm._core.simd.loops cimport Formula


cdef Formula compiled_formula(formula) except *
