"""The mathematics. Nothing here reads a file, a clock or a global random state."""

from scheduler.core.allocate.topk import SoftTopK, fair_soft_topk
from scheduler.core.whittle import whittle_index

__all__ = ["SoftTopK", "fair_soft_topk", "whittle_index"]
