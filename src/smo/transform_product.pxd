cimport cython

from fastsvm._core.kernels.gauss_grid cimport COARSE_WINDOW, FINE_WINDOW
from fastsvm._core.kernels.gauss_transform cimport Accuracy, GaussTransform
from fastsvm._core.simd.loops cimport FLOAT32, Precision
from fastsvm._core.smo.kernel_product cimport KernelProduct


@cython.final
cdef class TransformProduct(KernelProduct):
    cdef GaussTransform transform
    cdef KernelProduct tiled  # for the products that are too small for the transform to pay


cdef inline Accuracy accuracy_for(Precision precision) noexcept nogil:
    """A transform that is about as exact as kernel values in this precision."""
    return Accuracy(COARSE_WINDOW if precision == FLOAT32 else FINE_WINDOW, precision)
