"""The settings `data` and `out`, which may hold a password."""

import os
import re
from pathlib import Path

_CREDENTIALS = re.compile(r"(?i)\b(password|passwd|pwd|secret|token)\s*[=:]|[^:]{2}:.*@")


def checked_location(value: object) -> object:
    """A path as text. A login that is no URL is refused, since later messages would show it as a folder."""
    if not isinstance(value, str | Path):
        return value
    place = str(value)
    if "://" not in place and _CREDENTIALS.search(place) and not os.path.exists(place):
        raise ValueError("looks like a database login; write it as postgresql://user:password@host/name or mysql://…")
    return place


def redact(location: str) -> str:
    """A URL without its user, password and options."""
    if "://" not in location:
        return location
    place = re.sub(r"://.*@", "://", location, flags=re.S)
    return re.split(r"[?;]|[\s&,]\w+=", place)[0]
