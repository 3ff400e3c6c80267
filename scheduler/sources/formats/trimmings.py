"""Tells totals, notes and labels from a table's own rows. A row with an id and a date is never one of them."""

import re
from collections.abc import Sequence

from scheduler.sources.formats.headers import Hint, hint

# These patterns suit both Python and Arrow.
TOTAL = r"(?i)^\W*((grand|sub)[ -]?)?(totals?|sum|count)\b|^\W*[\d,.]+ (rows?|records?)\b"
CODE = r"^\s*'?[\w./-]*\d[\w./-]*\s*$"  # one word with a digit, as most ids are
WRITTEN_DATE = r"(?i)\d[-/. ]\d\d?[-/. ]\d|\d[-/ ]?[a-z]{3,9}[-/ ,]*\d|[a-z]{3} \d\d?,? \d{4}|\d{8}"

_BARE_TOTAL = re.compile(r"(?i)\W*((grand|sub)[ -]?)?(totals?|sum|count)\W*")
_EXCEL_DAY = re.compile(r"4\d{4}([.,]\d+)?")  # 2009 to 2036
_LETTER = re.compile(r"[^\W\d_]")
_FIGURE = re.compile(r"\W*[\d,.]{0,7}\W*")  # a count or a blank; too short for a phone number
_WHOLE_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}")
_NO_DATE = ("na", "n/a", "nan", "nat", "null", "none")


def _is_code(cell: str) -> bool:
    return bool(re.search(CODE, cell))


def says_total(cell: str) -> bool:
    return bool(re.search(TOTAL, cell))


def is_alarming(cell: str) -> bool:
    return hint(cell) in (Hint.LOSS, Hint.OPT_OUT)


def is_note(lone_cell: str) -> bool:
    """Whether a line of one cell is a comment, a heading or a ruled line, and not the start of a row."""
    return not _is_code(lone_cell) or bool(_WHOLE_DATE.fullmatch(lone_cell))


def is_total(user_id: str, day: str, others: Sequence[str]) -> bool:
    """Whether a row sums up the others, as against being that of mother SUM-501849 or of one at SUM Hospital."""
    labels = [cell for cell in (user_id, day, *others) if says_total(cell)]
    if not labels:
        return False
    if not user_id or _BARE_TOTAL.fullmatch(user_id):
        return True
    if re.search(WRITTEN_DATE, day):
        return False
    if says_total(user_id) and _is_code(user_id):
        return False
    if _is_code(user_id) and _EXCEL_DAY.fullmatch(day) and day != user_id:
        return False
    if any(_BARE_TOTAL.fullmatch(label) for label in labels) and not _is_code(user_id):
        return True
    return all(_FIGURE.fullmatch(cell) or says_total(cell) for cell in (user_id, *others))


def is_labels(user_id: str, day: str, others: Sequence[str]) -> bool:
    """Whether a row has words, in any language, even where an id and a date belong."""
    if _is_code(user_id) or re.search(WRITTEN_DATE, day) or day.lower() in _NO_DATE:
        return False
    return all(_LETTER.search(cell) for cell in (user_id, day, *filter(None, others)))
