"""Faircall picks the mothers that a maternal-health programme should phone this week, fairly."""

from pathlib import Path

__version__ = "0.3.0"


def shipped(name: str) -> Path:
    """A file of sql/ or dags/. A wheel holds them inside the package, a checkout beside it."""
    inside = Path(__file__).parent / name
    return inside if inside.exists() else Path(__file__).parent.parent / name
