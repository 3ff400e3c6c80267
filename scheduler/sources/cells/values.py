"""Cells of any type as text, as ids and as numbers."""

from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.records.arrow import arrow, series, true
from scheduler.records.bits import Array
from scheduler.sources.chunk import Chunk

BLANKS = frozenset({"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n", "-", "--", "–", "—"})
SPACE = " \t\r\n\u00a0\u2009\u202f\u200b\u200e\u200f\ufeff"
ROUNDED = "is a long number that a spreadsheet has rounded; export the column as text"
_LONGEST_BLANK = max(map(len, BLANKS))


def text(cells: pa.Array) -> pa.Array:
    """Trimmed text, with no nulls. A whole number has no `.0`."""
    if pa.types.is_dictionary(cells.type):
        return text(cells.dictionary).take(cells.indices).fill_null("")
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.string()).fill_null("")
    if pa.types.is_floating(cells.type):
        exact = 2.0 ** (np.finfo(cells.type.to_pandas_dtype()).nmant + 1)
        whole = pc.and_(pc.equal(cells, pc.floor(cells)), pc.less(pc.abs(cells), exact))
        cells = pc.if_else(whole, cells.cast(pa.int64(), safe=False).cast(pa.string()), cells.cast(pa.string()))
    return pc.utf8_trim(cells.cast(pa.string()), SPACE).fill_null("")


def distinct(cells: pa.Array) -> tuple[Array, pd.Series]:
    """Each row's position among the distinct cells, and those as text. Conversions then run once a value."""
    encoded = pc.dictionary_encode(cells)
    found = pa.concat_arrays([text(encoded.dictionary), pa.array([""])])
    return encoded.indices.cast(pa.int32()).fill_null(len(found) - 1).to_numpy(), series(found)


def is_blank(texts: pd.Series) -> Array:
    return texts.str.lower().isin(BLANKS).to_numpy()


def unwrap(texts: pa.Array) -> pa.Array:
    """Drops what spreadsheets add to keep a cell as text, `'007` or `="007"`, and a whole number's `.0`."""
    odd = ~true(pc.ascii_is_decimal(texts))
    if odd.any():  # these tests are far cheaper than the pattern
        tests = [pc.starts_with(texts, mark) for mark in "'="] + [pc.match_substring(texts, mark) for mark in ".,"]
        odd &= true(reduce(pc.or_, tests, pc.less_equal(pc.binary_length(texts), _LONGEST_BLANK)))
    if not odd.any():
        return texts
    plain = pc.replace_substring_regex(texts.filter(odd), r"""^'(.+)$|^="(.*)"$|^(\d+)[.,]0{1,2}$""", r"\1\2\3")
    blank = pc.is_in(pc.utf8_lower(plain), pa.array(sorted(BLANKS)))
    return pc.replace_with_mask(texts, odd, pc.if_else(blank, "", plain))


def is_rounded(ids: pa.Array) -> Array:
    return true(pc.match_substring_regex(ids, r"^\d([.,]\d+)?[eE]\+\d+$"))


def ids(chunk: Chunk) -> pa.Array:
    found = unwrap(text(chunk.columns["user_id"]))
    chunk.refuse("user_id", is_rounded(found), ROUNDED, quote=False)
    return found


def numbers(texts: pd.Series, mark: str) -> Array:
    """NaN where the text is no number. `mark` is the decimal mark in `1,234` and `1.234`, which could be either."""
    other = "," if mark == "." else "."
    texts = series(pc.utf8_normalize(arrow(texts), "NFKC")).set_axis(texts.index)
    texts = texts.str.replace(f"[{SPACE}'’]", "", regex=True).str.replace("−", "-")
    grouped = texts.str.fullmatch(rf"[-+]?[1-9]\d?\d?([{other}]\d\d\d?)*[{other}]\d\d\d([{mark}]\d*)?")
    plain = texts.mask(grouped, texts.str.replace(other, "")).str.replace(",", ".")
    valid = plain.str.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
    return pa.array(plain.where(valid)).cast(pa.float64()).to_numpy(zero_copy_only=False)
