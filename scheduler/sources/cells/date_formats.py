"""The ways in which a date may be written. Each text is tidied to three numbers, which pandas reads by a format."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import numpy as np
import pandas as pd

from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number
from scheduler.sources.cells import values
from scheduler.sources.cells.stand_ins import is_stand_in

BAD = -NEVER  # the day number of a text that is no date; a blank is NEVER


class Order(StrEnum):
    """The values of the setting date_order."""

    DAY_FIRST = "day_first"
    MONTH_FIRST = "month_first"
    YEAR_FIRST = "year_first"


YEAR_LAST = frozenset({Order.DAY_FIRST, Order.MONTH_FIRST})


@dataclass(frozen=True)
class Readings:
    """The day numbers of some cells, under each order of day, month and year."""

    day_first: Array
    month_first: Array
    year_first: Array

    def under(self, order: Order) -> Array:
        return getattr(self, order.value)

    def map(self, change: Callable[[Array], Array]) -> "Readings":
        return Readings(**{order.value: change(self.under(order)) for order in Order})

    @property
    def is_typed(self) -> bool:
        """Whether the cells were timestamps or ISO, which need no checks. One array then serves as all."""
        return self.day_first is self.month_first

    @property
    def year_last(self) -> Array:
        """Day first or, where that is no date, month first."""
        return np.where(self.day_first == BAD, self.month_first, self.day_first)

    @property
    def unreadable(self) -> Array:
        return (self.day_first == BAD) & (self.month_first == BAD) & (self.year_first == BAD)

    def fail_under(self, order: Order) -> Array:
        """The cells that are dates only under another order."""
        return (self.under(order) == BAD) & ~self.unreadable

    def differ(self, orders: set[Order]) -> Array:
        """The cells that these orders do not all read alike."""
        first, *others = map(self.under, orders)
        found = np.zeros(len(first), bool)
        for other in others:
            found |= first != other
        return found


_Form = tuple[tuple[Order, str], ...]  # the format of a tidied date, under each order that allows it

_LONG_YEAR_FIRST: _Form = tuple((order, "%Y-%m-%d") for order in Order)  # 2026/6/21, 20260621, 2026 Jun 21
_NAMED_MONTH: _Form = tuple((order, "%d-%m-%Y") for order in Order)  # 21-Jun-26, Sunday, June 21st 2026
_YEAR_LAST: _Form = ((Order.DAY_FIRST, "%d-%m-%Y"), (Order.MONTH_FIRST, "%m-%d-%Y"))  # 21.6.26, 06/21/2026
_SHORT_YEAR_FIRST: _Form = ((Order.YEAR_FIRST, "%Y-%m-%d"),)  # 26-06-21

_BLANKS = values.BLANKS | {"none", "invalid date", "infinity", "+infinity", "-infinity", "00:00:00", "0:00:00"}
# All zeros, or the "0 January 1900" that Excel shows for 0.
_DAY_ZERO = re.compile(r"0+\W0+\W0+|0{8}|1900\W0?1\W00?|(00?\W(0?1|jan)|0?1\W00?)\W(19)?00")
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


def _forms_of(text: str) -> dict[_Form, list[str]]:
    """The forms that a date may have, each with its three numbers. A month's name is the middle one."""
    if compact := _COMPACT.fullmatch(text):
        return {_LONG_YEAR_FIRST: list(compact.groups())}
    text = _FILLER.sub("", text)
    match _NUMBER.findall(text), _WORD.findall(text):
        case [first, middle, last], []:
            form = _YEAR_LAST
        case [first, last], [word] if word in _MONTH_OF:
            form = _NAMED_MONTH
            middle = _MONTH_OF[word]
        case _:
            return {}
    if len(first) == len("yyyy"):
        return {_LONG_YEAR_FIRST: [first, middle, last]}
    forms = {}
    if len(last) == len("yyyy"):
        forms[form] = [first, middle, last]
    elif len(last) == len("yy"):
        forms[form] = [first, middle, _CENTURY + last]
    if form is _YEAR_LAST and len(first) == len("yy") and len(last) <= len("dd"):
        forms[_SHORT_YEAR_FIRST] = [_CENTURY + first, middle, last]
    return forms


def _tidied(numbers: list[str]) -> str:
    """Only a year keeps its leading zeros."""
    return "-".join(number if len(number) == len("yyyy") else number.lstrip("0") for number in numbers)


def _days(tidied: list[str], pattern: str) -> Array:
    dates = pd.to_datetime(tidied, format=pattern, errors="coerce", cache=False).to_numpy()
    days = dates.astype("datetime64[D]").astype(np.int64)
    days = np.where(is_stand_in(days), NEVER, days)
    return np.where(np.isnat(dates) | (days < _EARLIEST), BAD, days)


def parse(texts: pd.Series) -> Readings:
    """Reads lower-case dates that have no time of day."""
    unread = np.full(len(texts), BAD)
    by_form: dict[_Form, dict[int, str]] = defaultdict(dict)
    for position, text in enumerate(texts.tolist()):
        if text in _BLANKS or _DAY_ZERO.fullmatch(text):
            unread[position] = NEVER
            continue
        for form, numbers in _forms_of(text).items():
            by_form[form][position] = _tidied(numbers)
    readings = Readings(day_first=unread.copy(), month_first=unread.copy(), year_first=unread.copy())
    for form, dates in by_form.items():
        tidied = list(dates.values())
        days = {pattern: _days(tidied, pattern) for pattern in set(dict(form).values())}
        for order, pattern in form:
            readings.under(order)[list(dates)] = days[pattern]
    # A stand-in is often written by another hand than the dates are, so it says nothing of their order.
    blank = np.any([readings.under(order) == NEVER for order in Order], axis=0)
    return readings.map(lambda days: np.where(blank, NEVER, days))
