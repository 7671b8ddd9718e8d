from fastsvm._core.bounded_product import BoundedProduct
from fastsvm._typing import Floats, Indices, Matrix

class LinearProduct(BoundedProduct):
    def __init__(self, X: Matrix, origin: Floats | None = None) -> None: ...

def weight_vectors(X: Matrix, starts: Indices, rows: Indices, coef: Floats) -> Matrix: ...
