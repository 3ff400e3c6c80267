"""When two labels or phone numbers are the same, and the order in which labels are shown."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from scheduler.records.bits import Array
from scheduler.records.outcomes import plain

NO_NUMBER = -1
_PLACEHOLDER = "|".join([*(f".?{digit}+" for digit in range(10)), "0?1234567(8|89|890)?", "9876543210"])
_SHORTEST_NUMBER = 7  # digits
_TITLES = {"mrs", "ms", "miss", "smt", "shrimati", "sau", "श्रीमती", "सौ"}
_AMOUNT = r"(\d+(?:\.\d+)?)(lakhs?|k|l|)(?![a-z]{2})"
_UNITS = {"": 1, "k": 1e3, "l": 1e5, "lakh": 1e5, "lakhs": 1e5}
_LEVELS = {"verylow": 0, "lowest": 0, "low": 1, "lower": 1, "medium": 2, "middle": 2, "mid": 2, "high": 3, "upper": 3}


def key(label: str) -> str:
    """Ignores case, spacing, the kind of dash, a full stop, and a number's `.0`."""
    plain = re.sub(r"\s", "", unicodedata.normalize("NFKC", label).casefold()).rstrip(".")
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", re.sub("[‐-―−]", "-", plain))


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


def phone_digits(phones: pd.Series) -> pd.Series:
    """The last ten digits, which a number keeps with or without its country code or leading zero."""
    return phones.str.replace(r"[^0-9]", "", regex=True).str.lstrip("0").str[-10:]


def phone_numbers(phones: pd.Series) -> Array:
    """Each phone as an integer, or NO_NUMBER for a blank or a placeholder."""
    digits = phone_digits(phones)
    unusable = (digits.str.len() < _SHORTEST_NUMBER) | digits.str.fullmatch(_PLACEHOLDER)
    return digits.mask(unusable, str(NO_NUMBER)).astype("int64[pyarrow]").to_numpy(np.int64)


def may_be_one_name(one: str, other: str) -> bool:
    """In any case or order, and with or without a title or further names. So a blank may be anyone's."""
    first, second = (set(plain(name).split()) - _TITLES for name in (one, other))
    return first <= second or second <= first
