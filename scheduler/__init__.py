"""Faircall picks the mothers that a maternal-health programme should phone this week, fairly."""

from pathlib import Path

__version__ = "0.3.0"


def shipped_file(name: str) -> Path:
    """Return the path of a file that ships with Faircall, such as one in sql/ or dags/.

    A wheel has these files inside the package, and a checkout has them beside it.
    """
    inside = Path(__file__).parent / name
    return inside if inside.exists() else Path(__file__).parent.parent / name
