"""Reads the dates on a call sheet.

The sheet's week decides what a date means, however it was typed and however a spreadsheet changed it.
"""

from collections import defaultdict
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scheduler.config import Settings
from scheduler.records.arrays import Days, Integers
from scheduler.records.arrow import arrow
from scheduler.records.days import NEVER, date_of, day_number, monday_number
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import ASK_FOR_ORDER
from scheduler.sources.cells.dates import BAD, DAY_FIRST, MONTH_FIRST, ORDERS, Readings, readings_with_hours
from scheduler.sources.chunk import Chunk

DIALLED_WITHIN = 28  # days from the sheet's Monday
_LEAP_YEAR = 2024  # added to a date that has no year, so that 29 February can be read


class SheetDates(NamedTuple):
    """The day and the hour of each cell of a date column."""

    days: Days  # NEVER where the cell is blank
    hours: Integers  # NO_HOUR where it has no time


_readings_cache: dict[tuple[str | None, str], dict[str, Integers]] = defaultdict(dict)  # by date_format and time zone


def _cached_readings(cells: pa.Array, settings: Settings) -> Readings:
    """Return the cells' readings under every order. They are cached, since parsing is slow and sheets share dates."""
    known = _readings_cache[settings.date_format, settings.timezone]
    codes, distinct = values.distinct(cells)
    texts = distinct.tolist()
    if new := [text for text in texts if text not in known]:
        days, hours = readings_with_hours(pa.array(new, pa.string()), settings)
        known |= zip(new, np.vstack([np.broadcast_to(days, (len(ORDERS), len(new))), hours]).T, strict=True)
    readings = np.array([known[text] for text in texts]).T[:, codes]
    return Readings(days=readings[:-1], hours=readings[-1].astype(np.int8))


def is_date(text: str, settings: Settings) -> bool:
    """Return whether a text is a date and nothing more, with or without its year."""
    return bool((_cached_readings(pa.array([text, f"{text}/{_LEAP_YEAR}"]), settings).days != BAD).any())


def sheet_weeks(chunk: Chunk, settings: Settings) -> Days:
    """Return the Monday of the list that each row is on, or NEVER in a plain log."""
    if "list_week" not in chunk.columns:
        return np.full(len(chunk.rows), NEVER)
    options = _cached_readings(chunk.get("list_week"), settings).days
    today = day_number(settings.today())
    days = options[0]
    if (options != days).any():
        # Prefer the reading that is a date, is a Monday, and is not in the future.
        score = (options != BAD) * (1 + (options == monday_number(options)) + (options <= today))
        best = np.where(score == score.max(axis=0), options, BAD)
        days = best.max(axis=0)
        if order := settings.date_order_of("interventions"):
            days = np.where(best[ORDERS.index(order)] == BAD, days, best[ORDERS.index(order)])
        else:
            both = (best[DAY_FIRST] != BAD) & (best[MONTH_FIRST] != BAD)
            chunk.refuse("list_week", both & (best[DAY_FIRST] != best[MONTH_FIRST]), ASK_FOR_ORDER)
    known = (days != BAD) & (days <= today)
    weeks = np.where(known, monday_number(days), NEVER)
    # A row that was added or typed over belongs to the sheet that it is on.
    distinct_weeks = np.unique(weeks[known])
    return np.full(len(weeks), distinct_weeks[0]) if len(distinct_weeks) == 1 else weeks


def _likeliest_day(options: list[int], monday: int, today: int) -> int:
    """Return the day that a cell most likely means, given its readings `options` and the sheet's Monday.

    That is the first day within DIALLED_WITHIN of the Monday, with day and month in either order and the year ignored.
    If there is none, it is the first reading between the Monday and today, or else the Monday itself.
    """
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


def read_sheet_dates(cells: pa.Array, weeks: Days, settings: Settings) -> SheetDates:
    """Return each cell's day and hour, given the Monday of its sheet in `weeks`.

    A date that does not fit the sheet's week in any reading becomes that Monday.
    """
    codes, texts = values.distinct(cells)
    with_year = texts.str.replace(r"^(\w+\W+\w+)\W*?(\s.*)?$", rf"\1/{_LEAP_YEAR}", regex=True)
    with_time = with_year + texts.str.extract(r"( \d\d?:\d\d.*)", expand=False).fillna("")
    readings, _ = _cached_readings(arrow(pd.concat([texts, with_year])), settings)
    hours = _cached_readings(arrow(pd.concat([texts, with_time])), settings).hours.reshape(2, -1).max(axis=0)
    options = readings.reshape(-1, len(texts)).T.tolist()
    today = day_number(settings.today())
    pairs, position = np.unique([codes, weeks], axis=1, return_inverse=True)
    days = [_likeliest_day(options[code], monday, today) for code, monday in pairs.T.tolist()]
    return SheetDates(np.where(readings[0, codes] == NEVER, NEVER, np.array(days, np.int64)[position]), hours[codes])
