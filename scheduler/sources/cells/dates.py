"""Reads dates in the forms that people save, as local day numbers. Day and month are never guessed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings
from scheduler.records.arrow import series
from scheduler.records.bits import Array
from scheduler.records.days import NEVER, day_number
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk

BAD = -NEVER
ORDERS = ("day_first", "month_first")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_STAMP = (
    r"(?i)^'?(?P<date>.*?)(?:(?:t|,? +(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)?"
    r" *(?P<half>[ap]\.?m\.?)? *(?P<zone>[a-z]{0,5}(?:[-+]\d\d?:?(?:\d\d)?)?))?$"
)


def _day(year: str, month: str | int, day: str) -> int:
    try:
        full = {2: 2000 + int(year), 4: int(year)}[len(year)]
        return day_number(date(full, int(month), int(day))) if full >= 1900 else BAD
    except (KeyError, ValueError, OverflowError):
        return BAD


def _calendar(text: str) -> tuple[int, int]:
    """A date read day first, and month first."""
    if text in values.BLANKS or text in ("none", "0000-00-00"):
        return NEVER, NEVER
    if re.fullmatch(r"\d{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    text = _WEEKDAY.sub("", text)
    digits, words, day = re.findall(r"\d+", text), re.findall(r"[^\W\d]+", text), BAD
    if len(digits) == 3 and not words:
        a, b, c = digits
        if len(a) != 4:
            return _day(c, b, a), _day(c, a, b)
        day = _day(a, b, c)
    elif len(digits) == 2 and len(words) == 1 and len(words[0]) >= 3:
        month = next((k + 1 for k, name in enumerate(_MONTHS) if name.startswith(words[0])), 0)
        year, of_month = digits if len(digits[0]) == 4 else digits[::-1]
        day = _day(year, month, of_month)
    return day, day


def _offset(name: str, zone: str) -> float:
    """Minutes east of UTC; NaN for local time, and infinite for a zone that is not understood."""
    if found := re.fullmatch(r"(?:utc|gmt)?([-+])(\d\d?):?(\d\d)?", name):
        return int(found[1] + "1") * (60 * int(found[2]) + int(found[3] or 0))
    if name in ("z", "utc", "gmt"):
        return 0
    local = {str(datetime(2025, month, 1, tzinfo=ZoneInfo(zone)).tzname()).lower() for month in (1, 7)}
    return np.nan if not name or name in local else np.inf


def _local(stamps: pa.Array, zone: str) -> Array:
    if getattr(stamps.type, "tz", None):
        stamps = pc.local_timestamp(stamps.cast(pa.timestamp(stamps.type.unit, zone)))
    if pa.types.is_timestamp(stamps.type) and not stamps.null_count:  # several times faster than Arrow's cast
        per_day = 86400 * 1000 ** ["s", "ms", "us", "ns"].index(stamps.type.unit)
        return (stamps.view(pa.int64()).to_numpy() // per_day).astype(np.int32)
    return stamps.cast(pa.date32()).view(pa.int32()).fill_null(NEVER).to_numpy()


def _from_seconds(seconds: Array, zone: str) -> Array:
    return _local(pa.array(seconds.astype(np.int64), pa.timestamp("s", "UTC")), zone)


def _written(texts: pd.Series, zone: str) -> Array:
    """Readings[order, text]."""
    parts = pc.extract_regex(pa.array(texts.str.replace(f"[{values.SPACE}]+", " ", regex=True)), _STAMP)
    part = {name: pc.utf8_lower(pc.struct_field(parts, name)) for name in ("date", "hour", "minute", "half", "zone")}
    codes, dates = values.distinct(part["date"])
    calendar = np.array([_calendar(text) for text in dates]).T
    short = dates.str.fullmatch(r"\d\d\D\d\d\D\d\d").to_numpy()
    if short.any() and np.ptp(dates[short].str[-2:].astype(int)) > 12:  # so the year may come first
        calendar[:, short] = BAD
    # A bare number is an Excel day or, if far larger, Unix time.
    number = values.numbers(dates, ".")
    number = np.where(number > 1e12, number / 1e3, number)
    excel, unix = (number > 20_000) & (number < 80_000), (number > 1e9) & (number < 4e9)
    calendar[:, excel] = np.floor(number[excel] + 1e-9) - 25_569
    calendar[:, unix] = _from_seconds(number[unix], zone)
    readings = calendar[:, codes]

    hour, minute = (pc.utf8_lpad(part[name], 1, "0").cast(pa.int32()).to_numpy() for name in ("hour", "minute"))
    half = series(part["half"]).str[:1]
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    codes, zones = values.distinct(part["zone"])
    offset = np.array([_offset(name, zone) for name in zones])[codes]
    for days in readings:
        shift = np.isfinite(offset) & (np.abs(days) != NEVER)
        days[shift] = _from_seconds((days * 86400 + (hour * 60 + minute - offset) * 60)[shift], zone)
    readings[:, np.isinf(offset) | (hour > 23) | (minute > 59)] = BAD
    return readings


def readings_of(cells: pa.Array, zone: str) -> tuple[Array, Array]:
    """The days if they are written day first, and if month first. One array serves as both where it cannot matter."""
    if cells.type == pa.string():
        for iso in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):
                cells[:50].cast(iso)  # a failing cast is slow
                cells = cells.cast(iso)
                break
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        days = _local(cells, zone)
        return days, days
    codes, texts = values.distinct(cells)
    day_first, month_first = _written(texts, zone).astype(np.int32)
    return day_first[codes], month_first[codes]


def swapped(days: Array) -> Array:
    """Each date with its day and month exchanged, or NEVER where that is no date."""
    dates = pd.to_datetime(days, unit="D")
    other = pd.to_datetime({"year": dates.year, "month": dates.day, "day": dates.month}, errors="coerce")
    return np.where(other.isna(), NEVER, other.to_numpy().astype("datetime64[D]").astype(np.int64))


def dated(chunks: Iterable[Chunk], columns: list[str], settings: Settings) -> Iterator[tuple[Chunk, dict[str, Array]]]:
    """Each chunk with its date columns as day numbers, NEVER where blank.

    A day past the 12th settles a file's column. Failing that, the same column in the table's other files
    does, and then `date_order`. A chunk waits until its order is known.
    """
    proven: dict[str, dict[str, set[int]]] = {column: defaultdict(set) for column in columns}
    waiting = []

    def settle(chunk: Chunk, column: str, both: tuple[Array, Array], last: bool) -> Array | None:
        if both[0] is both[1]:
            return both[0]
        open_rows = (both[0] != both[1]) & (np.minimum(*both) != BAD)
        orders = proven[column][chunk.origin]
        if not orders and open_rows.any():
            if not last:
                return None
            orders = set().union(*proven[column].values())
            if len(orders) != 1:
                orders = {ORDERS.index(settings.date_order)} if settings.date_order else set()
            if not orders:
                cause = 'could be day first or month first; set date_order to "day_first" or "month_first"'
                chunk.refuse(column, open_rows, cause)
        days = both[min(orders, default=0)]
        chunk.refuse(column, np.maximum(*both) == BAD, "is not a date; write it like 2026-06-21")
        return np.where(days == BAD, NEVER, days)

    for chunk in chunks:
        readings = {column: readings_of(chunk.get(column), settings.timezone) for column in columns}
        for column, both in readings.items():
            for order in (0, 1) if both[0] is not both[1] else ():
                only = (both[order] != BAD) & (both[1 - order] == BAD)
                if only.any():
                    if 1 - order in proven[column][chunk.origin]:
                        chunk.refuse(
                            column, only, "mixes day-first with month-first dates; date_order cannot mend that"
                        )
                    proven[column][chunk.origin].add(order)
        days = {c: found for c in columns if (found := settle(chunk, c, readings[c], last=False)) is not None}
        if len(days) == len(columns):
            yield chunk, days
        else:
            waiting.append((chunk, readings))
    for chunk, readings in waiting:
        yield chunk, {c: found for c in columns if (found := settle(chunk, c, readings[c], last=True)) is not None}
