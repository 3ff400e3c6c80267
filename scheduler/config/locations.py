"""Checks and redacts the settings `data` and `out`, which may contain a password."""

import os
import re
from pathlib import Path

_CREDENTIALS = re.compile(r"(?i)\b(password|passwd|pwd|secret|token)\s*[=:]|[^:]{2}:.*@")


def checked_location(value: object) -> object:
    """Return a path or URL as text, and leave a value of any other type for pydantic to reject.

    A database login that is not a URL raises ValueError, since later messages would show it as a folder's name.
    """
    if not isinstance(value, str | Path):
        return value
    place = str(value)
    if "://" not in place and _CREDENTIALS.search(place) and not os.path.exists(place):
        raise ValueError("looks like a database login; write it as postgresql://user:password@host/name or mysql://…")
    return place


def redact(location: str) -> str:
    """Return a URL without its user, password and options. A local path is returned unchanged."""
    if "://" not in location:
        return location
    place = re.sub(r"://.*@", "://", location, flags=re.S)
    return re.split(r"[?;]|[\s&,]\w+=", place)[0]
