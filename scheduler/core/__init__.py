"""The mathematics. Nothing here reads a file, a clock or a global random state."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scheduler.core.allocate.topk import SoftTopK, fair_soft_topk
    from scheduler.core.whittle import whittle_index

__all__ = ["SoftTopK", "fair_soft_topk", "whittle_index"]


def __getattr__(name: str) -> object:
    """Import these names when they are first used, since they need torch and some of this package does not."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(".whittle" if name == "whittle_index" else ".allocate.topk", __name__), name)
