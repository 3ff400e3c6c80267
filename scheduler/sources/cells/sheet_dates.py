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
from scheduler.sources.cells.date_formats import BAD, YEAR_LAST, Order
from scheduler.sources.cells.date_order import ASK_FOR_ORDER
from scheduler.sources.cells.dates import readings_of
from scheduler.sources.chunk import Chunk

DIALLED_WITHIN = 28  # days from the sheet's Monday
_LEAP_YEAR = 2024  # lent to a date that has no year, so that 29 February can be read


def sheet_weeks(chunk: Chunk, settings: Settings) -> Array:
    """The Monday of the list that each row is on, or NEVER in a plain log."""
    readings = readings_of(chunk.get("list_week"), settings.timezone)
    today = day_number(settings.today())

    def fitness(days: Array) -> Array:
        """A list's week is a date, a Monday, and not in the future."""
        is_date = days != BAD
        return np.sum([is_date, is_date & (days == monday_number(days)), is_date & (days <= today)], axis=0)

    lead = fitness(readings.month_first) - fitness(readings.day_first)
    tied = (lead == 0) & (readings.day_first != readings.month_first)
    if settings.date_order not in YEAR_LAST:
        chunk.refuse("list_week", tied, ASK_FOR_ORDER)
    is_month_first = (lead > 0) | (tied & (settings.date_order == Order.MONTH_FIRST.value))
    days = np.where(is_month_first, readings.month_first, readings.day_first)
    year_lead = fitness(readings.year_first) - fitness(days)
    # 25-05-26 is a Monday from either end. Unless the setting says otherwise, a sheet is of the later list.
    wins_tie = settings.date_order == Order.YEAR_FIRST.value if settings.date_order else readings.year_first > days
    days = np.where((year_lead > 0) | ((year_lead == 0) & wins_tie), readings.year_first, days)
    known = (days != BAD) & (days <= today)
    weeks = np.where(known, monday_number(days), NEVER)
    # A row that was added or typed over belongs to the sheet that it is on.
    found = np.unique(weeks[known])
    return np.full(len(weeks), found[0]) if len(found) == 1 else weeks


def _settled(readings: list[int], year_first: int, monday: int, today: int) -> int:
    """The reading that falls soonest in or after the sheet's week, with day and month in either order."""
    last = min(today, monday + DIALLED_WITHIN)
    if monday <= year_first <= last and not any(monday <= day <= last for day in readings):
        return year_first
    options = []
    for day in map(date_of, (reading for reading in readings if reading not in (NEVER, BAD))):
        for year in (date_of(monday).year, date_of(monday).year + 1):
            for month, of_month in ((day.month, day.day), (day.day, day.month)):
                with suppress(ValueError):
                    options.append(day_number(date(year, month, of_month)))
    likely = [day for day in options if monday <= day <= last]
    late = [day for day in readings if monday <= day <= today]
    return min(likely or late or [monday])


def sheet_days(cells: pa.Array, weeks: Array, settings: Settings) -> Array:
    """Each cell's day, or NEVER where it is blank. One that fits nowhere counts for the sheet's Monday."""
    codes, texts = values.distinct(cells)
    with_year = texts.str.replace(r"^(\w+\W+\w+)\W*?(\s.*)?$", rf"\1/{_LEAP_YEAR}", regex=True)
    as_typed = readings_of(arrow(texts), settings.timezone)
    lent = readings_of(arrow(with_year), settings.timezone)
    readings = np.column_stack([as_typed.day_first, as_typed.month_first, lent.day_first, lent.month_first])
    year_first = as_typed.year_first.tolist()
    today = day_number(settings.today())

    position, pairs = pd.MultiIndex.from_arrays([codes, weeks]).factorize()
    days = [_settled(readings[code].tolist(), year_first[code], int(monday), today) for code, monday in pairs]
    is_blank = as_typed.day_first[codes] == NEVER
    return np.where(is_blank, NEVER, np.array(days, np.int64)[position])
