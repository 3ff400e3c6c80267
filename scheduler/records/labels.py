"""When two labels or names are the same, and the order in which labels are shown."""

import re
import unicodedata
from typing import NamedTuple

from scheduler.records.outcomes import ascii_digits, plain
from scheduler.records.phones import NO_NUMBER as NO_NUMBER
from scheduler.records.phones import phone_numbers as phone_numbers

_TITLES = {"mrs", "ms", "miss", "smt", "shrimati", "sau", "श्रीमती", "सौ"}
_AMOUNT = r"(\d+(?:\.\d+)?)(lakhs?|k|l|)(?![a-z]{2})"
_UNITS = {"": 1, "k": 1e3, "l": 1e5, "lakh": 1e5, "lakhs": 1e5}
_LEVELS = {"verylow": 0, "lowest": 0, "low": 1, "lower": 1, "medium": 2, "middle": 2, "mid": 2, "high": 3, "upper": 3}


def key(label: str) -> str:
    """Ignores case, spacing, the kind of dash, a full stop, and a number's `.0`."""
    plain = re.sub(r"\s", "", unicodedata.normalize("NFKC", ascii_digits(label)).casefold()).rstrip(".")
    return re.sub(r"^(\d+)[.,](?:0{1,2}|0{4,})$", r"\1", re.sub("[‐-―−]", "-", plain))


class Rank(NamedTuple):
    amount: float  # infinite for a label that has none
    side: int  # -1 for "under" the amount, and 1 for "over" it
    spelling: str


def rank(label: str) -> Rank:
    """Brackets by their first amount, as in `<5k`, `5-10k`, `>30k`; other labels after them, alphabetically."""
    spelling = key(label)
    amounts = re.findall(_AMOUNT, spelling.replace(",", "").replace("to", "-"))
    if not amounts:
        return Rank(_LEVELS.get(spelling, float("inf")), 0, spelling)
    first, unit = amounts[0]
    last, last_unit = amounts[-1]
    if not unit and float(first) < float(last):
        unit = last_unit
    is_over = bool(re.search(r">|\+|above|over|more", spelling))
    is_under = bool(re.search("<|≤|below|under|less|up-?to", spelling))
    return Rank(float(first) * _UNITS[unit], int(is_over) - int(is_under), spelling)


def may_be_one_name(one: str, other: str) -> bool:
    """In any case or order, and with or without a title or further names. So a blank may be anyone's."""
    first, second = (set(plain(name).split()) - _TITLES for name in (one, other))
    return first <= second or second <= first
