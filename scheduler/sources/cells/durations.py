"""Reads a call's length in seconds: from a number, a text such as `1m 5s` or `1:05`, or its start and end times."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings
from scheduler.records.arrays import Floats, Positions
from scheduler.sources.cells import values
from scheduler.sources.cells.dates import DAY, seconds_of_day
from scheduler.sources.chunk import Chunk

SECONDS_IN = {"seconds": 1.0, "milliseconds": 1e-3, "minutes": 60.0}
_CLOCK = re.compile(r"(?:(?P<days>\d+) days?,? )?(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d\d(?:\.\d+)?)")
_NANOSECONDS = 1e9  # in a second
_IMPLAUSIBLE_SECONDS = 20 * 60  # no message lasts this long


def seconds(chunk: Chunk, settings: Settings) -> pa.Array:
    """Return the length of each call in seconds. A blank means that nobody picked up, and gives 0 or null."""
    if "duration" not in chunk.columns:
        return _between_times(chunk, settings)
    cells = chunk.columns["duration"]
    header = chunk.headers["duration"]
    if pa.types.is_duration(cells.type):
        chunk.report.understood("duration", header, "lengths of time")
        nanoseconds = cells.cast(pa.duration("ns")).cast(pa.int64())
        return pc.divide(nanoseconds.cast(pa.float64(), safe=False), _NANOSECONDS)
    unit = settings.duration_unit or "seconds"
    if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)):
        return _from_text(chunk, unit)
    chunk.report.understood("duration", header, unit)
    if not pa.types.is_integer(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
        cells = pc.if_else(pc.is_nan(cells), 0.0, cells)
    cells = cells.cast(pa.float64(), safe=False)
    return cells if unit == "seconds" else pc.multiply(cells, SECONDS_IN[unit])


def _from_text(chunk: Chunk, unit: str) -> pa.Array:
    header = chunk.headers["duration"]
    codes, texts = values.distinct(chunk.columns["duration"])
    texts = texts.str.removeprefix("'")
    blank = values.is_blank(texts)
    lengths = _as_numbers(chunk, codes, texts) * SECONDS_IN[unit]
    if (lengths > 0).any():
        chunk.report.understood("duration", header, unit)
    spelled = np.isnan(lengths) & ~blank
    if spelled.any():
        lengths[spelled] = _as_clocks_or_words(texts[spelled], chunk)
    lengths[blank] = 0
    chunk.refuse("duration", np.isnan(lengths)[codes], "is not a number of seconds, or a length such as 1m 5s or 1:05")
    return pa.array(np.nan_to_num(lengths)[codes])


def _as_numbers(chunk: Chunk, codes: Positions, texts: pd.Series) -> Floats:
    """Parse the texts as numbers, with NaN where a text is not one.

    An ambiguous text such as `1,234` is read with the decimal mark that other cells, such as `29,6`, use.
    """
    with_point = values.numbers(texts, ".")
    with_comma = values.numbers(texts, ",")
    certain = with_point == with_comma
    ambiguous = np.isfinite(with_point + with_comma) & ~certain
    if not ambiguous.any():
        return np.fmax(with_point, with_comma)
    marks = {mark for mark in ".," if (texts.str.contains(mark, regex=False) & certain).any()}
    if len(marks) != 1 and not chunk.decimal_point:
        cause = "could have a decimal mark or a thousands mark; write it with neither"
        chunk.refuse("duration", ambiguous[codes], cause)
    preferred = with_comma if marks == {","} else with_point
    return np.where(ambiguous, preferred, np.fmax(with_point, with_comma))


def _as_clock(text: str) -> float:
    """Return the seconds in a text such as `1:05`, `00:01:05` or `12:01:05 AM`, or NaN for any other text."""
    if text.upper().endswith(" AM"):
        text = re.sub(r"^12:", "0:", text[: -len(" AM")])
    clock = _CLOCK.fullmatch(text)
    if not clock:
        return np.nan
    hours = 24 * int(clock["days"] or 0) + int(clock["hours"] or 0)
    return 60 * (60 * hours + int(clock["minutes"])) + float(clock["seconds"])


def _as_words(text: str) -> float:
    """Return the seconds in a text such as `1m 5s`, `1 min 5 secs` or `PT1M5S`, or NaN for any other text."""
    words = text if text.startswith("PT") else re.sub(r"(?<=min|sec)s\b|(?<=hr)s\b", "", text.lower())
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"PT.+|(\d[\d.]* *[a-z]+[ ,]*)+", words):
            return pd.Timedelta(words).total_seconds()
    return np.nan


def _as_clocks_or_words(texts: pd.Series, chunk: Chunk) -> Floats:
    """Return the seconds in texts such as `1:05` or `1m 5s`, with NaN where a text is not understood."""
    header = chunk.headers["duration"]
    clocks = np.array([_as_clock(text) for text in texts])
    is_clock = np.isfinite(clocks)
    # A spreadsheet takes 1:05 for hours and minutes, and saves it as 01:05:00.
    if is_clock.any() and (clocks[is_clock] % 60 == 0).all() and clocks[is_clock].max() >= _IMPLAUSIBLE_SECONDS:
        clocks /= 60
        chunk.report.understood("duration", header, "minutes and seconds that a spreadsheet saved as hours")
    elif is_clock.any():
        chunk.report.understood("duration", header, "clock lengths")
    if not is_clock.all():
        clocks[~is_clock] = [_as_words(text) for text in texts[~is_clock]]
        chunk.report.understood("duration", header, "lengths with their units")
    return clocks


def _between_times(chunk: Chunk, settings: Settings) -> pa.Array:
    """Return the seconds from each call's answer to its end, or from its start if the log has no time of answer.

    Only times of day are compared, which is safe because no call lasts half a day.
    """
    start = "answerdatetime" if "answerdatetime" in chunk.columns else "startdatetime"
    times = []
    for name in (start, "enddatetime"):
        time_of_day = seconds_of_day(chunk.columns[name], settings.timezone)
        chunk.refuse(name, np.isinf(time_of_day), "has no time to the second, so the call's length is unknown")
        times.append(np.where(np.isinf(time_of_day), np.nan, time_of_day))
    chunk.report.understood("duration", chunk.headers["enddatetime"], f"seconds after {chunk.headers[start]}")
    across_midnight = (times[1] - times[0] + DAY / 2) % DAY - DAY / 2
    return pa.array(np.nan_to_num(across_midnight.round(3)))
