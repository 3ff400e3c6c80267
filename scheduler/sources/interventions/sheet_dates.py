"""Dates on a call sheet, which its own week settles however they were typed or a spreadsheet changed them."""

from collections import defaultdict
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scheduler.config import Settings
from scheduler.records.arrays import Array
from scheduler.records.arrow import arrow
from scheduler.records.days import NEVER, date_of, day_number, monday_number
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import ASK_FOR_ORDER
from scheduler.sources.cells.dates import BAD, DAY_FIRST, MONTH_FIRST, ORDERS, Readings, readings_with_hours
from scheduler.sources.chunk import Chunk

DIALLED_WITHIN = 28  # days from the sheet's Monday
_LEAP_YEAR = 2024  # lent to a date that has no year, so that 29 February can be read


class SheetDates(NamedTuple):
    days: Array  # NEVER where the cell is blank
    hours: Array  # NO_HOUR where it has no time


_readings: dict[tuple[str | None, str], dict[str, Array]] = defaultdict(dict)  # by date_format and time zone


def _remembered(cells: pa.Array, settings: Settings) -> Readings:
    """Return the cells' readings under every order. A week's sheets share a few dates, and each parsing is slow."""
    known = _readings[settings.date_format, settings.timezone]
    codes, distinct = values.distinct(cells)
    texts = distinct.tolist()
    if new := [text for text in texts if text not in known]:
        days, hours = readings_with_hours(pa.array(new, pa.string()), settings)
        known |= zip(new, np.vstack([np.broadcast_to(days, (len(ORDERS), len(new))), hours]).T, strict=True)
    found = np.array([known[text] for text in texts]).T[:, codes]
    return Readings(days=found[:-1], hours=found[-1].astype(np.int8))


def is_date(text: str, settings: Settings) -> bool:
    """Return whether a text is a date and nothing more, with or without its year."""
    return bool((_remembered(pa.array([text, f"{text}/{_LEAP_YEAR}"]), settings).days != BAD).any())


def sheet_weeks(chunk: Chunk, settings: Settings) -> Array:
    """Return the Monday of the list that each row is on, or NEVER in a plain log."""
    if "list_week" not in chunk.columns:
        return np.full(len(chunk.rows), NEVER)
    options = _remembered(chunk.get("list_week"), settings).days
    today = day_number(settings.today())
    days = options[0]
    if (options != days).any():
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


def sheet_moments(cells: pa.Array, weeks: Array, settings: Settings) -> SheetDates:
    """Return each cell's day and hour. A date that fits nowhere counts for the sheet's Monday."""
    codes, texts = values.distinct(cells)
    with_year = texts.str.replace(r"^(\w+\W+\w+)\W*?(\s.*)?$", rf"\1/{_LEAP_YEAR}", regex=True)
    with_time = with_year + texts.str.extract(r"( \d\d?:\d\d.*)", expand=False).fillna("")
    found, _ = _remembered(arrow(pd.concat([texts, with_year])), settings)
    hours = _remembered(arrow(pd.concat([texts, with_time])), settings).hours.reshape(2, -1).max(axis=0)
    options = found.reshape(-1, len(texts)).T.tolist()
    today = day_number(settings.today())
    pairs, position = np.unique([codes, weeks], axis=1, return_inverse=True)
    days = [_settled(options[code], monday, today) for code, monday in pairs.T.tolist()]
    return SheetDates(np.where(found[0, codes] == NEVER, NEVER, np.array(days, np.int64)[position]), hours[codes])
