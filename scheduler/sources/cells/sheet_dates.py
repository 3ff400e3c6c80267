"""Dates on a call sheet, which its own week settles however they were typed or a spreadsheet changed them."""

from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from scheduler.config import Settings
from scheduler.records.arrow import arrow
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, date_of, day_number, monday_number
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import ASK_FOR_ORDER
from scheduler.sources.cells.dates import BAD, DAY_FIRST, MONTH_FIRST, ORDERS, readings
from scheduler.sources.chunk import Chunk

DIALLED_WITHIN = 28  # days from the sheet's Monday
_LEAP_YEAR = 2024  # lent to a date that has no year, so that 29 February can be read


def sheet_weeks(chunk: Chunk, settings: Settings) -> Array:
    """Return the Monday of the list that each row is on, or NEVER in a plain log."""
    options = readings(chunk.get("list_week"), settings)
    today = day_number(settings.today())
    days = options[0]
    if len(options) > 1:
        # A list's week is a date, a Monday, and not in the future.
        fitness = (options != BAD) * (1 + (options == monday_number(options)) + (options <= today))
        best = np.where(fitness == fitness.max(axis=0), options, BAD)
        days = best.max(axis=0)
        if order := settings.date_order_of("interventions"):
            days = np.where(best[ORDERS.index(order)] == BAD, days, best[ORDERS.index(order)])
        else:
            both = (best[DAY_FIRST] != BAD) & (best[MONTH_FIRST] != BAD)
            chunk.refuse("list_week", both & (best[DAY_FIRST] != best[MONTH_FIRST]), ASK_FOR_ORDER)
    known = (days != BAD) & (days <= today)
    weeks = np.where(known, monday_number(days), NEVER)
    # A row that was added or typed over belongs to the sheet that it is on.
    found = np.unique(weeks[known])
    return np.full(len(weeks), found[0]) if len(found) == 1 else weeks


def _settled(options: list[int], monday: int, today: int) -> int:
    """Return the reading that falls soonest in or after the sheet's week, with day and month in either order."""
    last = min(today, monday + DIALLED_WITHIN)
    candidates = []
    for day in (date_of(option) for option in options if option not in (NEVER, BAD)):
        for year in (date_of(monday).year, date_of(monday).year + 1):
            for month, of_month in ((day.month, day.day), (day.day, day.month)):
                with suppress(ValueError):
                    candidates.append(day_number(date(year, month, of_month)))
    likely = [day for day in candidates if monday <= day <= last]
    late = [day for day in options if monday <= day <= today]
    return min(likely or late or [monday])


def sheet_days(cells: pa.Array, weeks: Array, settings: Settings) -> Array:
    """Return each cell's day, or NEVER where it is blank. One that fits nowhere counts for the sheet's Monday."""
    codes, texts = values.distinct(cells)
    with_year = texts.str.replace(r"^(\w+\W+\w+)\W*?(\s.*)?$", rf"\1/{_LEAP_YEAR}", regex=True)
    found = readings(arrow(pd.concat([texts, with_year])), settings)
    options = found.reshape(-1, len(texts)).T.tolist()
    today = day_number(settings.today())
    position, pairs = pd.MultiIndex.from_arrays([codes, weeks]).factorize()
    days = [_settled(options[code], int(monday), today) for code, monday in pairs]
    return np.where(found[0, codes] == NEVER, NEVER, np.array(days, np.int64)[position])
