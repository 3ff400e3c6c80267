"""Reads dates in the forms that people save, as local day numbers. Day and month are never guessed."""

import re
from contextlib import suppress
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.records.arrow import series
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, date_of
from scheduler.sources.cells import stand_ins, values
from scheduler.sources.cells.date_formats import BAD, Readings, parse

DAY = 86_400  # seconds
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_TRIAL_ROWS = 50  # a cast that fails is slow, so it is tried on these first

# A bare number is a date only within these ranges.
_EXCEL_DAYS = (20_000, 80_000)  # 1954 to 2119
LEAST_UNIX_SECONDS = 1e9  # a smaller number is an Excel day
_UNIX_SECONDS = (LEAST_UNIX_SECONDS, 4e9)  # 2001 to 2096
_LEAST_UNIX_MILLISECONDS = 1e12
_EXCEL_1970 = 25_569
_EXCEL_ROUNDING = 1e-9  # of a day, by which a midnight may fall short
_EXCEL_9999 = 2_958_465  # 9999-12-31
_WIDEST_OFFSET = 14 * 3600  # seconds
_OFFSET_STEP = 900

_ZONE_NAME = r"(?i)(gmt[-+]\d{4}) \([^)]*\)$"  # JavaScript adds it to the offset
_OFFSET = re.compile(r"(?:utc|gmt)?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?")
_STAMP = (
    r"(?i)^'?(?P<date>.*?)(?:(?:t|,? +(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)?"
    r" *(?P<half>[ap]\.?m\.?)? *(?P<zone>[a-z]{0,5}(?:[-+]\d\d?:?(?:\d\d)?)?)(?::\d\d)?)?$"
)


def _offset(name: str, zone: str) -> float:
    """Minutes east of UTC; NaN for local time, and infinite for a zone that is not understood."""
    if found := _OFFSET.fullmatch(name):
        minutes = 60 * int(found["hours"]) + int(found["minutes"] or 0)
        return -minutes if found["sign"] == "-" else minutes
    if name in ("z", "utc", "gmt"):
        return 0
    local = {str(datetime(2025, month, 1, tzinfo=ZoneInfo(zone)).tzname()).lower() for month in (1, 7)}
    return np.nan if not name or name in local else np.inf


def _local(stamps: pa.Array, zone: str) -> Array:
    if getattr(stamps.type, "tz", None):
        stamps = pc.local_timestamp(stamps.cast(pa.timestamp(stamps.type.unit, zone)))
    if pa.types.is_timestamp(stamps.type) and not stamps.null_count:  # several times faster than Arrow's cast
        per_day = DAY * _TICKS_A_SECOND[stamps.type.unit]
        return (stamps.view(pa.int64()).to_numpy() // per_day).astype(np.int32)
    return stamps.cast(pa.date32()).view(pa.int32()).fill_null(NEVER).to_numpy()


def _from_seconds(seconds: Array, zone: str) -> Array:
    return _local(pa.array(seconds.astype(np.int64), pa.timestamp("s", "UTC")), zone)


def _within(numbers: Array, bounds: tuple[float, float]) -> Array:
    low, high = bounds
    return (low < numbers) & (numbers < high)


def _stands_in(numbers: Array) -> Array:
    """Excel's first and last days, and any stand-in as Unix time, which a time zone may have shifted."""
    numbers = np.where(np.isfinite(numbers), numbers, 1)  # 1 may be a yes, so it is no stand-in
    excel = np.isin(np.floor(numbers), (0, _EXCEL_9999))
    near_zero = np.abs(numbers) <= _WIDEST_OFFSET
    shifted_zero = near_zero & (numbers % _OFFSET_STEP == 0) & ~_within(numbers, _EXCEL_DAYS)
    far = np.abs(numbers) > LEAST_UNIX_SECONDS
    in_seconds = stand_ins.is_listed(numbers // DAY)
    in_milliseconds = stand_ins.is_listed(numbers // (DAY * _TICKS_A_SECOND["ms"]))
    return excel | shifted_zero | (far & (in_seconds | in_milliseconds))


def without_milliseconds(numbers: Array) -> Array:
    """Unix times in milliseconds become seconds. Smaller numbers stay as they are."""
    return np.where(numbers > _LEAST_UNIX_MILLISECONDS, numbers / _TICKS_A_SECOND["ms"], numbers)


def _serial_days(dates: pd.Series, zone: str) -> Array:
    """A bare number is an Excel day or, if far larger, Unix time. BAD for anything else."""
    numbers = values.numbers(dates, ".")
    blank = _stands_in(numbers)
    numbers = without_milliseconds(numbers)
    excel = _within(numbers, _EXCEL_DAYS)
    unix = _within(numbers, _UNIX_SECONDS)
    days = np.full(len(dates), BAD)
    days[excel] = np.floor(numbers[excel] + _EXCEL_ROUNDING) - _EXCEL_1970
    days[unix] = _from_seconds(numbers[unix], zone)
    return np.where(blank | stand_ins.is_stand_in(days), NEVER, days)


def _dates_alone(cells: pa.Array, zone: str) -> Readings:
    """Reads dates from which the time of day has been taken."""
    codes, dates = values.distinct(cells)
    serial = _serial_days(dates, zone)
    written = parse(dates)
    return written.map(lambda days: np.where(serial == BAD, days, serial)[codes])


def _written(texts: pd.Series, zone: str) -> Readings:
    """Reads dates that may have a time and an offset, which can move them to another local day."""
    texts = texts.str.replace(f"[{values.SPACE}]+", " ", regex=True)
    if texts.str.endswith(")").any():
        texts = texts.str.replace(_ZONE_NAME, r"\1", regex=True)
    stamps = pc.extract_regex(pa.array(texts), _STAMP)

    def part(name: str) -> pa.Array:
        return pc.utf8_lower(pc.struct_field(stamps, name))

    def number(name: str) -> Array:
        return pc.utf8_lpad(part(name), 1, "0").cast(pa.int32()).to_numpy()

    hour = number("hour")
    minute = number("minute")
    half = series(part("half")).str[:1]
    hour = np.where(half == "", hour, hour % 12 + np.where(half == "p", 12, 0))
    codes, zones = values.distinct(part("zone"))
    offset = np.array([_offset(name, zone) for name in zones])[codes]
    utc_seconds = (hour * 60 + minute - offset) * 60
    bad_time = np.isinf(offset) | (hour > 23) | (minute > 59)

    def localised(days: Array) -> Array:
        moves = np.isfinite(offset) & (days != NEVER) & (days != BAD)
        days[moves] = _from_seconds((days * DAY + utc_seconds)[moves], zone)
        return np.where(bad_time & (days != NEVER), BAD, days).astype(np.int32)

    return _dates_alone(part("date"), zone).map(localised)


def _typed_if_iso(cells: pa.Array) -> pa.Array:
    """Arrow reads a column that is all ISO far faster than any other way."""
    if cells.type == pa.string():
        for iso in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):
                cells[:_TRIAL_ROWS].cast(iso)
                return cells.cast(iso)
    return cells


def readings_of(cells: pa.Array, zone: str) -> Readings:
    """Each cell's local day, under each order. A stand-in such as 1970-01-01 is a blank."""
    cells = _typed_if_iso(cells)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        days = stand_ins.blanked(_local(cells, zone))
        return Readings(day_first=days, month_first=days, year_first=days)
    codes, texts = values.distinct(cells)
    return _written(texts, zone).map(lambda days: days[codes])


def span_of(days: Array) -> tuple[date, date] | None:
    """The first and last dates. None if all are blank."""
    if days.max(initial=0) == NEVER:
        days = days[days != NEVER]
    return (date_of(days.min()), date_of(days.max())) if len(days) else None


def swapped(days: Array) -> Array:
    """Each date with its day and month exchanged, or NEVER where that is no date."""
    dates = pd.to_datetime(days, unit="D")
    other = pd.to_datetime({"year": dates.year, "month": dates.day, "day": dates.month}, errors="coerce")
    return np.where(other.isna(), NEVER, other.to_numpy().astype("datetime64[D]").astype(np.int64))
