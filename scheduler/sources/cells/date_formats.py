"""The ways in which a date may be written. Each text is tidied to three numbers, which pandas reads by a format."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number
from scheduler.sources.cells import values

BAD = -NEVER  # the day number of a text that is no date; a blank is NEVER


class Order(StrEnum):
    """The values of the setting date_order."""

    DAY_FIRST = "day_first"
    MONTH_FIRST = "month_first"

    @property
    def other(self) -> "Order":
        return Order.MONTH_FIRST if self is Order.DAY_FIRST else Order.DAY_FIRST


@dataclass(frozen=True)
class Readings:
    """The day numbers of some cells, under each order of day and month."""

    day_first: Array
    month_first: Array

    def under(self, order: Order) -> Array:
        return self.day_first if order is Order.DAY_FIRST else self.month_first

    def map(self, change: Callable[[Array], Array]) -> "Readings":
        return Readings(day_first=change(self.day_first), month_first=change(self.month_first))

    @property
    def is_typed(self) -> bool:
        """Whether the cells were timestamps or ISO, which need no checks. One array then serves as both."""
        return self.day_first is self.month_first

    @property
    def ambiguous(self) -> Array:
        return (self.day_first != self.month_first) & (self.day_first != BAD) & (self.month_first != BAD)

    @property
    def unreadable(self) -> Array:
        return (self.day_first == BAD) & (self.month_first == BAD)

    def only_under(self, order: Order) -> Array:
        return (self.under(order) != BAD) & (self.under(order.other) == BAD)


class _Form(NamedTuple):
    """The format of a tidied date, under each order."""

    day_first: str
    month_first: str


_YEAR_FIRST = _Form(day_first="%Y-%m-%d", month_first="%Y-%m-%d")  # 2026/6/21, 20260621, 2026 Jun 21
_YEAR_LAST = _Form(day_first="%d-%m-%Y", month_first="%m-%d-%Y")  # 21.6.26, 06/21/2026
_NAMED_MONTH = _Form(day_first="%d-%m-%Y", month_first="%d-%m-%Y")  # 21-Jun-26, Sunday, June 21st 2026

_BLANKS = values.BLANKS | {"none", "0000-00-00"}
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)")
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d]+")
_CENTURY = "20"  # of a year with two digits; %y would put 69 and later in the 1900s
_EARLIEST = day_number(date(1900, 1, 1))
# %b and %B follow the machine's locale, and know neither "sept" nor any other abbreviation past three letters.
_MONTH_OF = {
    name[:letters].lower(): str(month)
    for month, name in enumerate(pd.date_range("2000", periods=12, freq="MS").month_name(), start=1)
    for letters in range(3, len(name) + 1)
}


def _numbers_in(text: str) -> tuple[_Form, list[str]] | None:
    """A date's form and its three numbers, with a month's name as the middle one. None if it has no known form."""
    if compact := _COMPACT.fullmatch(text):
        return _YEAR_FIRST, list(compact.groups())
    text = _FILLER.sub("", text)
    match _NUMBER.findall(text), _WORD.findall(text):
        case [first, middle, last], []:
            form = _YEAR_LAST
        case [first, last], [word] if word in _MONTH_OF:
            form = _NAMED_MONTH
            middle = _MONTH_OF[word]
        case _:
            return None
    if len(first) == len("yyyy"):
        return _YEAR_FIRST, [first, middle, last]
    if len(last) == len("yy"):
        last = _CENTURY + last
    return (form, [first, middle, last]) if len(last) == len("yyyy") else None


def _days(tidied: list[str], pattern: str) -> Array:
    dates = pd.to_datetime(tidied, format=pattern, errors="coerce", cache=False).to_numpy()
    days = dates.astype("datetime64[D]").astype(np.int64)
    return np.where(np.isnat(dates) | (days < _EARLIEST), BAD, days)


def parse(texts: pd.Series) -> Readings:
    """Reads lower-case dates that have no time of day."""
    unread = np.full(len(texts), BAD)
    by_form: dict[_Form, dict[int, str]] = defaultdict(dict)
    for position, text in enumerate(texts.tolist()):
        if text in _BLANKS:
            unread[position] = NEVER
        elif found := _numbers_in(text):
            form, numbers = found
            with suppress(ValueError):  # int reads the digits of any script, but not thousands of them
                by_form[form][position] = "-".join([str(int(number)) for number in numbers])
    readings = Readings(day_first=unread, month_first=unread.copy())
    for form, dates in by_form.items():
        positions = list(dates)
        tidied = list(dates.values())
        days = {pattern: _days(tidied, pattern) for pattern in set(form)}
        readings.day_first[positions] = days[form.day_first]
        readings.month_first[positions] = days[form.month_first]
    return readings
