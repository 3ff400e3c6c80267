"""Parses dates as local day numbers, under each possible order of day, month and year.

A "reading" is the day that a cell means under one order. date_order.py chooses among the readings.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings
from scheduler.records.arrays import Days, Flags, Floats, Integers
from scheduler.records.arrow import arrow
from scheduler.records.days import NEVER, date_of, day_number
from scheduler.records.times import HOURS, NO_HOUR
from scheduler.sources.cells import values

BAD = -NEVER  # the day number of a text that is no date; a blank is NEVER
DAY = 86_400  # seconds
_HOUR = 3600
ORDERS = ("day_first", "month_first", "year_first")
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = range(len(ORDERS))

# The formats are for a date whose parts are one space apart.
_IN_ANY_ORDER = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d")
_BY_ORDER = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"), ("%y %m %d",))
_CLOCKS = ("%H:%M", "%I:%M%p")
_NORMALISING_STEPS = (
    (r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bof\b|(\d)(st|nd|rd|th)\b", r"\2"),
    (r"([a-z]{3})[a-z]*", r" \1 "),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
    (r"[-/., ]+", " "),
)
_STAMP = (
    r"^'?(?P<date>.*?)(?:(?:t|,? +(?:at )?)(?P<clock>\d\d?:\d\d)(?::(?P<second>[0-6]\d)(?:[.,]\d+)?)?"
    r" *(?P<half>[ap]\.?m\.?)?"
    r" *(?P<zone>[a-z]{0,5}(?:[-+]\d\d?:?(?:\d\d)?)?)(?::\d\d)?(?: \(.*\))?)?$"
)
_OFFSET = re.compile(r"(?:z|utc|gmt)?(?:([-+])(\d\d?):?(\d\d)?)?")

# Placeholders that systems write when they have no date. A time zone may move one by a day.
_NO_DATE = r"none|invalid date|[-+]?infinity|[0 :./-]+|1900\W0?1\W00?|(00?\W(0?1|jan)|0?1\W00?)\W(19)?00"
_PLACEHOLDER_DATES = "0001-01-01 1601-01-01 1753-01-01 1899-12-30 1900-01-01 1904-01-01 1970-01-01 9999-12-31"
_PLACEHOLDER_DAYS = [
    day_number(date.fromisoformat(zero)) + shift for zero in _PLACEHOLDER_DATES.split() for shift in (-1, 0, 1)
]

# A bare number is a date only within these ranges.
_EXCEL_DAYS = (20_000, 80_000)  # 1954 to 2119
_EXCEL_9999 = 2_958_465
_EXCEL_1970 = 25_569
_UNIX_SECONDS = (1e9, 4e9)  # 2001 to 2096
_LEAST_UNIX_MILLISECONDS = 1e12
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SAMPLE_ROWS = 50  # a cast that fails is slow, so it is tried on these first


def is_blank(texts: pd.Series) -> Flags:
    """Flag the texts that are blank, or that mean "no date", such as `0000-00-00`."""
    return values.is_blank(texts) | texts.str.lower().str.fullmatch(_NO_DATE).to_numpy(bool)


def _without_placeholders(days: Days) -> Days:
    """Return the days with NEVER in place of placeholders, such as 1900-01-01, and of days that are out of range."""
    if not len(days) or (days.min() > 1 and days.max() <= NEVER):  # the usual case, at little cost
        return days
    return np.where(np.isin(days, _PLACEHOLDER_DAYS) | (days > NEVER) | (days < BAD), NEVER, days)


def _parse_seconds(texts: pd.Series, formats: Iterable[str]) -> Floats:
    """Return each text as seconds since 1970, by the first format that fits it. NaN if none does."""
    seconds = np.full(len(texts), np.nan)
    for pattern in formats:
        if (unread := np.isnan(seconds)).any():
            stamps = pd.to_datetime(texts[unread].to_numpy(object), format=pattern, errors="coerce", utc=True)
            seconds[unread] = np.where(stamps.isna(), np.nan, stamps.as_unit("s").asi8)
    return seconds


def _local_hours(stamps: pa.Array, zone: str) -> Integers:
    """Return each timestamp as local hours since 1970. A blank becomes the first hour of the day NEVER."""
    if stamps.type.tz:
        stamps = pc.local_timestamp(stamps.cast(pa.timestamp(stamps.type.unit, zone)))
    ticks = stamps.view(pa.int64())
    hours = np.empty(len(ticks), np.int32)
    np.floor_divide(ticks.fill_null(0).to_numpy(), _HOUR * _TICKS_A_SECOND[stamps.type.unit], hours, casting="unsafe")
    return np.where(ticks.is_null(), HOURS * NEVER, hours) if ticks.null_count else hours


def _seconds_to_local_hours(seconds: Floats, is_utc: Flags, zone: str) -> Integers:
    """Convert seconds since 1970 to local hours since 1970. NaN gives the day BAD.

    Only the times that `is_utc` flags are converted to `zone`. The others are local already.
    """
    hours = np.where(np.isfinite(seconds), np.floor(seconds / _HOUR), HOURS * BAD).astype(np.int32)
    needs_conversion = is_utc & np.isfinite(seconds)
    hours[needs_conversion] = _local_hours(
        pa.array(seconds[needs_conversion].astype(np.int64), pa.timestamp("s", "UTC")), zone
    )
    return hours


class Readings(NamedTuple):
    """The day that each cell means under each date order, and the cell's hour."""

    days: Days  # [order, cell]. There is only one order if no cell depends on it
    hours: Integers  # [cell]: the hour of the day, or NO_HOUR


def _from_numbers(texts: pd.Series) -> tuple[Floats, Flags]:
    """Return bare numbers as seconds since 1970, and which are Unix times. The others are Excel's days."""
    numbers = np.full(len(texts), np.nan)
    is_number = texts.str.fullmatch(r"-?[\d.,]+(e\+?\d+)?").to_numpy(bool)
    if is_number.any():
        numbers[is_number] = values.numbers(texts[is_number], ".")
    numbers = np.where(np.abs(numbers) > _LEAST_UNIX_MILLISECONDS, numbers / 1000, numbers)
    is_excel = ((_EXCEL_DAYS[0] < numbers) & (numbers < _EXCEL_DAYS[1])) | (np.floor(numbers) == _EXCEL_9999)
    is_placeholder = np.isin(np.floor(numbers / DAY), _PLACEHOLDER_DAYS) & (
        (numbers <= 0) | (numbers > _UNIX_SECONDS[0])
    )
    is_unix = ((_UNIX_SECONDS[0] < numbers) & (numbers < _UNIX_SECONDS[1])) | is_placeholder
    return np.select([is_excel, is_unix], [np.round((numbers - _EXCEL_1970) * DAY), numbers], np.nan), is_unix


def _utc_offset(name: str, zone: str) -> float:
    """Return the offset that `name` spells, in seconds east of UTC.

    The result is NaN if `name` is blank or is an abbreviation of the local `zone`, and infinity if it is not
    understood.
    """
    if name and (match := _OFFSET.fullmatch(name)):
        sign, hours, minutes = match.groups("0")
        return (-60 if sign == "-" else 60) * (60 * int(hours) + int(minutes))
    local = {str(datetime(2025, month, 1, tzinfo=ZoneInfo(zone)).tzname()).lower() for month in (1, 7)}
    return np.nan if not name or name in local else np.inf


@dataclass(frozen=True)
class _DateParts:
    """Texts, split into a date, a time of day and an offset."""

    dates: pa.Array
    clock: Floats  # seconds after midnight; NaN if it is no time
    has_seconds: Flags
    offset: Floats  # seconds east of UTC; NaN for local time


def _split(texts: pd.Series, zone: str) -> _DateParts:
    """Split each text into its date, its time of day and its offset from UTC. `zone` is the local time zone."""
    parts = pc.extract_regex(arrow(texts.str.lower().str.replace(f"[{values.SPACE}]+", " ", regex=True)), _STAMP)
    codes, clocks = values.distinct(pc.binary_join_element_wise(parts.field("clock"), parts.field("half"), ""))
    clock = _parse_seconds(
        clocks.str.replace(".", "").replace("", "0:00").str.replace(r"^00?:(.*am)", r"12:\1", regex=True), _CLOCKS
    )
    zone_codes, zones = values.distinct(parts.field("zone"))
    offset = np.array([_utc_offset(name, zone) for name in zones])
    seconds = pc.utf8_lpad(parts.field("second"), 1, "0").cast(pa.int32()).to_numpy()
    has_seconds = pc.binary_length(parts.field("second")).to_numpy() > 0
    return _DateParts(parts.field("date"), (clock % DAY)[codes] + seconds, has_seconds, offset[zone_codes])


def _parse_with_date_format(texts: pd.Series, stamps: _DateParts, settings: Settings) -> Integers:
    """Return local hours since 1970 for the texts that fit date_format. The other texts get the day BAD.

    A text also fits if only its date does, and a time of day follows.
    """
    pattern = str(settings.date_format)
    codes, distinct = values.distinct(stamps.dates)
    seconds = _parse_seconds(texts, [pattern])
    clock = np.where(np.isnan(stamps.offset), np.nan_to_num(stamps.clock), 0)
    seconds = np.where(np.isnan(seconds), _parse_seconds(distinct, [pattern])[codes] + clock, seconds)
    return _seconds_to_local_hours(seconds, np.full(len(texts), "%z" in pattern.lower()), settings.timezone)


def _from_texts(texts: pd.Series, settings: Settings) -> Readings:
    """Parse texts as dates under each order, with their times of day and offsets."""
    stamps = _split(texts, settings.timezone)
    codes, dates = values.distinct(stamps.dates)
    blank = is_blank(dates)[codes]
    serial, is_unix = _from_numbers(dates)
    for pattern, replacement in _NORMALISING_STEPS:
        dates = dates.str.replace(pattern, replacement, regex=True)
    dates = dates.str.strip().mask(np.isfinite(serial), "")
    certain = np.where(np.isnan(serial), _parse_seconds(dates, _IN_ANY_ORDER), serial)
    dates = dates.mask(np.isfinite(certain), "")
    seconds = np.array([np.where(np.isnan(certain), _parse_seconds(dates, formats), certain) for formats in _BY_ORDER])
    if np.isnan(seconds[:, np.isnan(certain)]).all():
        seconds = seconds[:1]
    has_offset = ~np.isnan(stamps.offset)
    time = stamps.clock - np.where(has_offset, stamps.offset, 0)
    is_utc = has_offset | is_unix[codes]
    hours = np.array([_seconds_to_local_hours(reading[codes] + time, is_utc, settings.timezone) for reading in seconds])
    if settings.date_format:
        stated = _parse_with_date_format(texts, stamps, settings)
        fits = stated != HOURS * BAD
        if fits.any():
            # If some dates fit date_format, any other date that depends on an order is a mistake.
            hours = np.where(fits, stated, np.where(np.isfinite(certain)[codes], hours[0], HOURS * BAD))[None]
    days = np.array([_without_placeholders(reading) for reading in hours // HOURS])
    # A placeholder is often written by another program than the dates are, so it says nothing about their order.
    days = np.where(blank | (days == NEVER).any(axis=0), NEVER, days)
    return Readings(days, (hours.max(axis=0) % HOURS).astype(np.int8))


def _cast_if_iso(cells: pa.Array) -> pa.Array:
    """Cast a column to timestamps if every cell is in ISO 8601 format. Arrow parses those far faster than pandas."""
    if cells.type == pa.string():
        for iso in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):
                cells[:_SAMPLE_ROWS].cast(iso)
                return cells.cast(iso)
    return cells


def readings_with_hours(cells: pa.Array, settings: Settings) -> Readings:
    """Return each cell's local day under each order, and its hour."""
    cells = cells if settings.date_format else _cast_if_iso(cells)
    if pa.types.is_timestamp(cells.type):
        hours = _local_hours(cells, settings.timezone)
        days = hours // HOURS
        return Readings(_without_placeholders(days)[None], (hours - HOURS * days).astype(np.int8))
    no_hours = np.full(len(cells), NO_HOUR, np.int8)
    if pa.types.is_date(cells.type):
        days = cells.cast(pa.date32()).view(pa.int32()).fill_null(NEVER).to_numpy()
        return Readings(_without_placeholders(days)[None], no_hours)
    if cells.null_count == len(cells):
        return Readings(np.full((1, len(cells)), NEVER, np.int32), no_hours)
    codes, texts = values.distinct(cells)
    parsed = _from_texts(texts, settings)
    return Readings(parsed.days[:, codes], parsed.hours[codes])


def readings(cells: pa.Array, settings: Settings) -> Days:
    """Return each cell's local day as [order, cell]. There is only one order if no cell depends on it."""
    return readings_with_hours(cells, settings).days


def seconds_of_day(cells: pa.Array, zone: str) -> Floats:
    """Return each cell's time of day, in seconds after midnight.

    The result is NaN for a blank, and infinity for a cell whose time has no seconds.
    """
    if pa.types.is_timestamp(cells.type):
        ticks = cells.cast(pa.timestamp("ms", cells.type.tz), safe=False).cast(pa.int64())
        return ticks.to_numpy(zero_copy_only=False) / 1000 % DAY
    codes, texts = values.distinct(cells)
    stamps = _split(texts.mask(texts.str.match(r"\d\d?:"), "- " + texts), zone)  # a time may have no date
    seconds = np.where(stamps.has_seconds, stamps.clock, _from_numbers(texts)[0] % DAY)
    return np.where(is_blank(texts), np.nan, np.nan_to_num(seconds, nan=np.inf))[codes]


def span_of(days: Days) -> tuple[date, date] | None:
    """Return the first and last dates, or None if all are blank."""
    if days.max(initial=0) == NEVER:
        days = days[days != NEVER]
    return (date_of(days.min()), date_of(days.max())) if len(days) else None


def swapped(days: Days) -> Days:
    """Return each date with its day and month exchanged, or NEVER where that is no date."""
    dates = pd.to_datetime(days, unit="D")
    other = pd.to_datetime({"year": dates.year, "month": dates.day, "day": dates.month}, errors="coerce")
    return np.where(other.isna(), NEVER, other.to_numpy().astype("datetime64[D]").astype(np.int64))
