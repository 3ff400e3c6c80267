"""Turns a roster column into categories: spellings merged, amounts put in brackets, many numbers binned."""

from itertools import pairwise

import numpy as np
import pandas as pd

from scheduler.errors import InputError
from scheduler.records.bits import Array
from scheduler.records.labels import key, rank
from scheduler.records.tables import UNKNOWN, Labels
from scheduler.sources.cells import values

BRACKETS = (5e3, 10e3, 15e3, 20e3, 25e3, 30e3)  # mMitra's, in rupees a month
BINS = 256
_NOT_KNOWN = {UNKNOWN, "not known", "missing", "?", "#n/a", "#error", "#ref!", "#value!", "#div/0!", "#name?"}


def _blanked(texts: pd.Series) -> pd.Series:
    return texts.mask(values.is_blank(texts) | texts.str.lower().isin(_NOT_KNOWN), UNKNOWN)


def bracketed(codes: Array, texts: pd.Series, edges: tuple[float, ...] | None) -> tuple[pd.Series, bool]:
    """Incomes with each amount replaced by its bracket, which includes its upper edge; and whether there were any."""
    bare = texts.str.replace(r"(?i)^(rs\.?|inr|[₹$€£])\s*|\s*(/-|rs\.?|inr|[₹$€£])$", "", regex=True)
    amounts = np.fmax(values.numbers(bare, "."), values.numbers(bare, ","))  # money has no three decimals
    shown = ["0", *(f"{edge / 1000:g}k" if edge >= 1000 else f"{edge:g}" for edge in edges or BRACKETS)]
    names = np.array([*(f"{low}-{high}" for low, high in pairwise(shown)), f">{shown[-1]}"])
    rows, numeric = np.bincount(codes, minlength=len(texts)), np.isfinite(amounts)
    labelled = rows[~numeric & (_blanked(texts) != UNKNOWN) & ~texts.isin(names)].sum()
    # Without the setting, small numbers are codes, and a stray number among other labels is a label.
    if not numeric.any() or (edges is None and (np.nanmax(amounts) <= 1000 or labelled > rows[numeric].sum())):
        return texts, False
    brackets = np.where(amounts < 0, UNKNOWN, names[np.searchsorted(edges or BRACKETS, np.nan_to_num(amounts))])
    return texts.mask(numeric, pd.Series(brackets, dtype="str")), True


def categorise(place: str, codes: Array, texts: pd.Series, limit: int, bin_numbers: bool) -> Labels:
    """`texts[codes]` as labels, in an order that depends on neither spelling nor the order of rows."""
    rows = np.bincount(codes, minlength=len(texts))
    texts = _blanked(texts).mask(rows == 0, UNKNOWN)
    amounts = np.fmin(values.numbers(texts, "."), values.numbers(texts, ","))
    numeric = np.isfinite(amounts)
    if bin_numbers and len(np.unique(amounts[numeric])) > BINS:
        edges = np.quantile(amounts[numeric], np.linspace(0, 1, BINS), weights=rows[numeric], method="inverted_cdf")
        lower = np.searchsorted(edges, np.where(numeric, amounts, edges[0]), "right") - 1
        amounts = np.where(numeric, edges[lower], np.nan)
    if bin_numbers:  # one spelling a number
        found, position = np.unique(amounts, return_inverse=True)
        texts = texts.mask(numeric, pd.Series(np.array([f"{x:.15g}" for x in found])[position], dtype="str"))
    spellings = pd.DataFrame({"text": texts, "rows": rows, "amount": amounts})
    spellings = spellings.groupby("text", as_index=False).agg({"rows": "sum", "amount": "first"})
    if len(spellings) <= 20 * limit:
        spellings["key"] = spellings["text"].map(key)
    if "key" not in spellings or spellings["key"].nunique() > limit + 1:
        raise InputError(f"{place}: past the limit of {limit:,} different values; is it the right column?")
    usual = spellings.sort_values(["rows", "text"], ascending=[False, True]).drop_duplicates("key")
    known = usual[usual["key"] != UNKNOWN]
    ordered = sorted(zip(known["text"], known["key"], known["amount"], strict=True), key=lambda label: rank(label[0]))
    names, keys, numbers = zip(*ordered, (UNKNOWN, UNKNOWN, np.nan), strict=True)
    position = pd.Index(keys).get_indexer(spellings["key"])[pd.Index(spellings["text"]).get_indexer(texts)]
    return Labels(position.astype(np.int16)[codes], list(names), np.array(numbers, float))
