"""Converts cells of any Arrow type to text, ids and numbers."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.errors import InputError
from scheduler.records.arrays import Flags, Floats, Positions
from scheduler.records.arrow import arrow, as_flags, series
from scheduler.records.outcomes import Alarm, Vocabulary, ascii_digits
from scheduler.sources.chunk import Chunk

_MAX_DASHES = 40  # in a cell that counts as blank
# These count as blanks, except where a blank would allow a call.
FAILED_LOOKUPS = frozenset({"#n/a", "#na", "#n/a n/a", "#null!"})
BLANKS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "nat", "null", "\\n"}
    | {f"{left}{word}{right}" for word in ("null", "blank", "empty", "na", "n/a") for left, right in ("()", "[]", "<>")}
    | {dash * length for dash in "-‐‑‒–—―−" for length in range(1, _MAX_DASHES + 1)}
    | FAILED_LOOKUPS
)
SPACE = " \t\r\n\u00a0\u2009\u202f\u200b\u200e\u200f\ufeff"
ROUNDED = "is a long number that a spreadsheet has rounded; export the column as text"
_BLANK_CELLS = pa.array(sorted(BLANKS))
_NOT_TEXT = "holds binary values that are neither UTF-8 text nor UUIDs; export the column as text"
_BINARY = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view)
_CONTROL = r"[\x00-\x08\x0e-\x1f]"
_UUID_BYTES = 16
_FIRST_NON_ASCII_DIGIT_BYTE = 0xD9  # in UTF-8, every digit of another script begins with this byte or a later one


def _with_ascii_digits(texts: pa.Array) -> pa.Array:
    """Return the texts with the digits of other scripts replaced by 0 to 9."""
    data = texts.buffers()[-1]
    if not data or np.frombuffer(data, np.uint8).max() < _FIRST_NON_ASCII_DIGIT_BYTE:
        return texts
    foreign = as_flags(pc.match_substring_regex(texts, r"[^\P{Nd}0-9]"))
    if not foreign.any():
        return texts
    encoded = pc.dictionary_encode(texts.filter(foreign))
    plain = pa.array(map(ascii_digits, encoded.dictionary.to_pylist()), pa.string())
    return pc.replace_with_mask(texts, foreign, plain.take(encoded.indices))


def _decode(cell: bytes) -> str:
    """Return a binary cell as UTF-8 text or as a UUID. Raise InputError if it is neither."""
    with suppress(UnicodeDecodeError):
        decoded = cell.decode()
        if len(cell) == 1 or "".join(decoded.split()).isprintable():  # one byte may be a database's BIT
            return decoded
    if len(cell) == _UUID_BYTES:
        return str(UUID(bytes=cell))
    raise InputError(f"a column {_NOT_TEXT}")


def _from_binary(cells: pa.Array) -> pa.Array:
    cells = cells.cast(pa.binary())
    with suppress(pa.ArrowInvalid):
        texts = cells.cast(pa.string())
        if not as_flags(pc.match_substring_regex(texts, _CONTROL)).any():
            return texts
    encoded = pc.dictionary_encode(cells)
    return pa.array(map(_decode, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def _from_floats(cells: pa.Array) -> pa.Array:
    """Return floats as text.

    A float that is too large to be exact gets an exponent, so that it cannot be mistaken for an id or a phone number.
    """
    exact = 2.0 ** (np.finfo(cells.type.to_pandas_dtype()).nmant + 1)
    inexact = as_flags(pc.greater_equal(pc.abs(cells), exact))
    whole = as_flags(pc.equal(cells, pc.floor(cells))) & ~inexact
    texts = pc.if_else(whole, cells.cast(pa.int64(), safe=False).cast(pa.string()), cells.cast(pa.string()))
    if not inexact.any():
        return texts
    large = [np.format_float_scientific(number, trim="-") for number in cells.filter(inexact).to_numpy()]
    return pc.replace_with_mask(texts, inexact, pa.array(large, pa.string()))


def _from_decimals(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+$|(\.\d*[1-9])0+$|^(0)E-\d+$", r"\1\2")


def text(cells: pa.Array) -> pa.Array:
    """Return the cells as trimmed text, with "" for nulls and with the digits 0 to 9. A whole number has no `.0`."""
    if isinstance(cells.type, pa.BaseExtensionType):
        return text(cells.storage)
    if pa.types.is_dictionary(cells.type):
        return text(cells.dictionary).take(cells.indices).fill_null("")
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.string()).fill_null("")
    if pa.types.is_nested(cells.type):
        raise InputError("a column holds lists or records, not single values")
    if pa.types.is_floating(cells.type):
        cells = _from_floats(cells)
    elif pa.types.is_decimal(cells.type):
        cells = _from_decimals(cells)
    elif any(is_kind(cells.type) for is_kind in _BINARY):
        cells = _from_binary(cells)
    return _with_ascii_digits(pc.utf8_trim(cells.cast(pa.string()), SPACE).fill_null(""))


@contextmanager
def _naming_column_in_errors(chunk: Chunk, name: str) -> Iterator[None]:
    """Add the file and the column to the message of an InputError that is raised inside the block."""
    try:
        yield
    except InputError as error:
        cause = str(error).removeprefix("a column ")
        raise InputError(f"{chunk.origin}, column {chunk.headers.get(name, name)}: {cause}") from None


def text_of(chunk: Chunk, name: str) -> pa.Array:
    """Return a chunk's column as `text` does. An error names the file and the column."""
    with _naming_column_in_errors(chunk, name):
        return text(chunk.get(name))


def distinct(cells: pa.Array) -> tuple[Positions, pd.Series]:
    """Return `codes` and `texts`, such that `texts[codes]` is the cells as text. The last text is "", for nulls.

    A conversion of `texts` then runs once for each distinct cell, and not once for each row.
    """
    if isinstance(cells.type, pa.BaseExtensionType):
        cells = cells.storage
    encoded = pc.dictionary_encode(cells)
    texts = pa.concat_arrays([text(encoded.dictionary), pa.array([""])])
    return encoded.indices.cast(pa.int32()).fill_null(len(texts) - 1).to_numpy(), series(texts)


def distinct_of(chunk: Chunk, name: str) -> tuple[Positions, pd.Series]:
    """Return a chunk's column as `distinct` does. An error names the file and the column."""
    with _naming_column_in_errors(chunk, name):
        return distinct(chunk.get(name))


def is_blank(texts: pd.Series) -> Flags:
    """Flag the texts that mean "no value", such as "", "N/A", "null" or a dash."""
    return texts.str.lower().isin(BLANKS).to_numpy()


def is_failed_lookup(texts: pd.Series) -> Flags:
    """Flag the texts that a spreadsheet writes when a lookup fails, such as `#N/A`."""
    return texts.str.lower().isin(FAILED_LOOKUPS).to_numpy()


def strip_spreadsheet_marks(texts: pa.Array) -> pa.Array:
    """Remove what spreadsheets add to keep a cell as text (`'007` or `="007"`), and a whole number's `.0`.

    Texts that mean "no value", such as "N/A", become empty.
    """
    may_be_wrapped = ~as_flags(pc.ascii_is_decimal(texts))
    if may_be_wrapped.any():  # these tests are far cheaper than the pattern
        tests = [pc.starts_with(texts, mark) for mark in "'="] + [pc.match_substring(texts, mark) for mark in ".,"]
        may_be_wrapped &= as_flags(reduce(pc.or_, tests, pc.is_in(pc.ascii_lower(texts), _BLANK_CELLS)))
    if not may_be_wrapped.any():
        return texts
    wrapped = r"""^'(.+)$|^="(.*)"$|^(\d+)[.,](?:0{1,2}|0{4,})$"""  # three zeros may be thousands
    plain = pc.replace_substring_regex(texts.filter(may_be_wrapped), wrapped, r"\1\2\3")
    blank = pc.is_in(pc.utf8_lower(plain), _BLANK_CELLS)
    return pc.replace_with_mask(texts, may_be_wrapped, pc.if_else(blank, "", plain))


def is_rounded(ids: pa.Array) -> Flags:
    """Flag the ids that a spreadsheet has rounded to scientific notation, such as `9.19E+11`."""
    return as_flags(pc.match_substring_regex(ids, r"^\d([.,]\d+)?[eE]\+\d+$"))


def ids(chunk: Chunk) -> pa.Array:
    """Return the chunk's user_id column as clean text, and refuse the ids that a spreadsheet has rounded."""
    user_ids = strip_spreadsheet_marks(text_of(chunk, "user_id"))
    chunk.refuse("user_id", is_rounded(user_ids), ROUNDED, quote=False)
    if "user_id" in chunk.columns:
        chunk.report.understood("user_id", chunk.headers["user_id"], "ids, as text")
    return user_ids


def numbers(texts: pd.Series, mark: str) -> Floats:
    """Parse texts as numbers, with NaN where a text is not one.

    `mark` is the decimal mark to assume in ambiguous texts, such as `1,234` and `1.234`.
    """
    other = "," if mark == "." else "."
    texts = series(pc.utf8_normalize(arrow(texts), "NFKC")).set_axis(texts.index)
    texts = texts.str.replace(f"[{SPACE}'’]", "", regex=True).str.replace("−", "-")
    grouped = texts.str.fullmatch(rf"[-+]?[1-9]\d?\d?([{other}]\d\d\d?)*[{other}]\d\d\d([{mark}]\d*)?")
    plain = texts.mask(grouped, texts.str.replace(other, "")).str.replace(",", ".")
    valid = plain.str.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
    return pa.array(plain.where(valid)).cast(pa.float64()).to_numpy(zero_copy_only=False)


def alarms_in(texts: pd.Series, vocabulary: Vocabulary) -> dict[int, Alarm]:
    """Return the alarm of each text that has a word for death, refusal or a wrong number, by the text's position."""
    suspects = np.flatnonzero(as_flags(pc.match_substring_regex(arrow(texts), vocabulary.alarm_prefilter)))
    alarms = zip(suspects.tolist(), map(vocabulary.alarm, texts.iloc[suspects]), strict=True)
    return {position: alarm for position, alarm in alarms if alarm}
