"""Decides when two labels are the same, and sorts labels such as income brackets."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from scheduler.records.outcomes import ascii_digits

_AMOUNT = r"(\d+(?:\.\d+)?)(lakhs?|lacs?|thousand|k|l(?=and|or|plus|[^a-z]|$)|)"
_UNITS = {"": 1, "k": 1e3, "thousand": 1e3} | dict.fromkeys(("l", "lakh", "lakhs", "lac", "lacs"), 1e5)
_RISING = (
    "verylow lowest",
    "low lower",
    "lowermiddle",
    "medium middle mid",
    "uppermiddle",
    "high upper",
    "veryhigh highest",
)
_LEVELS = {word: level for level, words in enumerate(_RISING) for word in words.split()}
_OVER = r">|≥|\+|above|over|more|plus|greater"
_UNDER = r"<|≤|below|under|less|up-"
_FILLER = r"than|and|or|from|between|rupees|rs|inr|permonth|/month|pm|[-=/.₹$]"
_LEAST_INCOME = 1000  # labels whose numbers are all smaller may be codes
_ROUND_INCOME = 100  # a single number that is not a multiple of this may be a code too


def key(label: str) -> str:
    """Return a text that is equal for two spellings of one label.

    It ignores case, spacing, the kind of dash, a final full stop, and a number's `.0`.
    """
    plain = re.sub(r"\s", "", unicodedata.normalize("NFKC", ascii_digits(label)).casefold()).rstrip(".")
    return re.sub(r"^(\d+)[.,](?:0{1,2}|0{4,})$", r"\1", re.sub("[‐-―−]", "-", plain))


def header_key(header: str) -> str:
    """Return a text that is equal for two spellings of one column's header."""
    return re.sub(r"[\s_.*:\-\ufeff\u200b]", "", header).casefold()


class Rank(NamedTuple):
    """A label's sort key."""

    amount: float  # infinite for a label that has none
    side: int  # -1 for "under" the amount, and 1 for "over" it
    spelling: str


def _compact(label: str) -> str:
    return key(label).replace(",", "").replace("to", "-")


def _amounts(text: str) -> list[float]:
    """Return the amounts in a label. In `5-10k`, the unit of the last number applies to the first too."""
    matches = re.findall(_AMOUNT, text)
    amounts = [float(number) * _UNITS[unit] for number, unit in matches]
    if matches:
        first, unit = matches[0]
        last, last_unit = matches[-1]
        if not unit and float(first) < float(last):
            amounts[0] *= _UNITS[last_unit]
    return amounts


def _side(text: str) -> int:
    """Return 1 if the label says "over", -1 if it says "under", and otherwise 0."""
    return int(bool(re.search(_OVER, text))) - int(bool(re.search(_UNDER, text)))


def rank(label: str) -> Rank:
    """Return a label's sort key.

    Brackets sort by their first amount, as in `<5k`, `5-10k`, `>30k`, and words such as "low" and "high" by their
    level. Other labels come last, alphabetically.
    """
    spelling = key(label)
    text = _compact(label)
    if amounts := _amounts(text):
        return Rank(amounts[0], _side(text) if len(amounts) == 1 else 0, spelling)
    return Rank(_LEVELS.get(spelling, math.inf), 0, spelling)


class _Bracket(NamedTuple):
    low: float
    high: float


def _bracket(label: str) -> _Bracket | None:
    """Return the range of incomes that a label means, or None unless every word of it is understood."""
    text = _compact(label)
    if re.sub(f"{_AMOUNT}|{_OVER}|{_UNDER}|{_FILLER}", "", text):
        return None
    match _amounts(text), _side(text):
        case [low, high], _ if low < high:
            return _Bracket(low, high)
        case [amount], 1:
            return _Bracket(amount, math.inf)
        case [amount], -1:
            return _Bracket(0, amount)
        case [amount], 0 if amount % _ROUND_INCOME == 0:
            return _Bracket(amount, amount)
    return None


def poorest_first(labels: list[str], stated: Sequence[str] = ()) -> list[str]:
    """Return income labels from poorest to richest, or an empty list if their order is not certain.

    If an order is `stated`, return the labels that it names, in that order.
    """
    if stated:
        by_key = {key(label): label for label in labels}
        return [by_key[name] for name in dict.fromkeys(map(key, stated)) if name in by_key]
    if len(labels) < 2:
        return []
    levels = {_LEVELS.get(key(label)) for label in labels}
    if None not in levels and len(levels) == len(labels):
        return sorted(labels, key=rank)
    brackets = {bracket: label for label in labels if (bracket := _bracket(label))}
    if len(brackets) < len(labels):
        return []
    rising = sorted(brackets)
    overlap = any(lower.high > upper.low for lower, upper in pairwise(rising))
    if overlap or rising[-1].low < _LEAST_INCOME:
        return []
    return [brackets[bracket] for bracket in rising]
