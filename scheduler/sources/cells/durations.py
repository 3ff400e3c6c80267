"""Reads the length of a call, in seconds."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.records.bits import Array
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk

_UNIT = r"(?i)^'|\s*(s|secs?|seconds?)$"
_CLOCK = re.compile(r"(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d\d(?:\.\d+)?)")
_NANOSECONDS = 1e9  # in a second


def seconds(chunk: Chunk) -> pa.Array:
    """A blank duration is a call that nobody picked up."""
    cells = chunk.columns["duration"]
    if pa.types.is_duration(cells.type):
        nanoseconds = cells.cast(pa.duration("ns")).cast(pa.int64())
        return pc.divide(nanoseconds.cast(pa.float64(), safe=False), _NANOSECONDS)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
        return pc.if_else(pc.is_nan(cells), 0.0, cells)
    return _from_text(chunk)


def _from_text(chunk: Chunk) -> pa.Array:
    codes, texts = values.distinct(chunk.columns["duration"])
    texts = texts.str.replace(_UNIT, "", regex=True)
    found = _as_numbers(chunk, codes, texts)
    for position in np.flatnonzero(np.isnan(found)).tolist():
        found[position] = _as_clock(texts.iat[position])
    found[values.is_blank(texts)] = 0
    chunk.refuse("duration", np.isnan(found)[codes], "is not a number of seconds")
    return pa.array(np.nan_to_num(found)[codes])


def _as_numbers(chunk: Chunk, codes: Array, texts: pd.Series) -> Array:
    """`1,234` is read with the decimal mark that other cells, such as `29,6`, show the column to use."""
    with_point = values.numbers(texts, ".")
    with_comma = values.numbers(texts, ",")
    certain = with_point == with_comma
    ambiguous = np.isfinite(with_point + with_comma) & ~certain
    marks = {mark for mark in ".," if (texts.str.contains(mark, regex=False) & certain).any()}
    if len(marks) != 1 and not chunk.decimal_point:
        cause = "could have a decimal mark or a thousands mark; write it with neither"
        chunk.refuse("duration", ambiguous[codes], cause)
    preferred = with_comma if marks == {","} else with_point
    return np.where(ambiguous, preferred, np.fmax(with_point, with_comma))


def _as_clock(text: str) -> float:
    """`1:05` or `00:01:05`. NaN for anything else."""
    clock = _CLOCK.fullmatch(text)
    if not clock:
        return np.nan
    minutes = 60 * int(clock["hours"] or 0) + int(clock["minutes"])
    return 60 * minutes + float(clock["seconds"])
