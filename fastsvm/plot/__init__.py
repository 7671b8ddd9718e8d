"""Pictures of fitted models and searches. Drawing needs matplotlib, the extra ``plot``."""

from fastsvm.plot._margin import MarginDisplay
from fastsvm.plot._search import GridSearchDisplay

__all__ = ["GridSearchDisplay", "MarginDisplay"]
