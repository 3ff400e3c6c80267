"""Converts a roster column to categories: merges spellings, puts amounts in brackets, and bins numbers."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scheduler.errors import InputError
from scheduler.records.arrays import Floats, Integers, Positions
from scheduler.records.labels import key, rank
from scheduler.records.tables import UNKNOWN, Labels
from scheduler.sources.cells import values
from scheduler.sources.report import PastLimit

BRACKETS = (5e3, 10e3, 15e3, 20e3, 25e3, 30e3)  # mMitra's, in rupees a month
BINS = 256
MAX_GROUPS = 100
MAX_CATEGORIES = 10_000
_CURRENCY = r"(?i)^(rs\.?|inr|[₹$€£])\s*|\s*(/-|rs\.?|inr|[₹$€£])$"
_LARGEST_CODE = 1000  # a column with no larger number holds codes, not money
_UNKNOWN_CODES = [int(digit * length) for digit in "789" for length in range(2, 11)]  # 99, 888, 9999
_UNKNOWN_CODES += [10**length - less for length in range(2, 11) for less in (2, 3)]  # 98, 9997
_UNKNOWN_AMOUNTS = [10**length - 1 for length in range(5, 13)]  # 9999 may be what someone earns
_UNKNOWN_CODE_FACTOR = 3  # a code may mean "unknown" if it is over this many times the largest real code
_MIN_MONEY_SHARE = 0.1  # of a column's positive numbers; if fewer are large, they are errors among codes
_NEARLY_ALL = 0.95
_ENOUGH_ROWS = 20  # with fewer rows, all incomes may fall in one bracket by chance
_MAX_SPELLINGS_PER_LABEL = 20  # above this, a column is refused without the slow merging of its spellings
_NOT_KNOWN = {UNKNOWN, "not known", "missing", "?", "#n/a", "#error", "#ref!", "#value!", "#div/0!", "#name?"}


def _blanks_as_unknown(texts: pd.Series) -> pd.Series:
    return texts.mask(values.is_blank(texts) | texts.str.lower().isin(_NOT_KNOWN), UNKNOWN)


def _bracket_names(edges: tuple[float, ...]) -> NDArray[np.str_]:
    shown = ["0", *(f"{edge / 1000:g}k" if edge >= 1000 else f"{edge:g}" for edge in edges)]
    closed = [f"{low}-{high}" for low, high in pairwise(shown)]
    return np.array([*closed, f">{shown[-1]}"])


def _look_like_money(amounts: Floats, texts: pd.Series, row_counts: Integers) -> bool:
    """Return whether a column holds amounts of money. `row_counts` says how many rows have each text.

    Small numbers are codes, and a rare number among other labels is a label too.
    """
    numeric = np.isfinite(amounts)
    other_label = ~numeric & (_blanks_as_unknown(texts) != UNKNOWN) & ~texts.isin(_bracket_names(BRACKETS))
    large = row_counts[amounts > _LARGEST_CODE].sum()
    return bool(
        large > _MIN_MONEY_SHARE * row_counts[amounts > 0].sum()
        and row_counts[numeric].sum() >= row_counts[other_label].sum()
    )


def _amounts(texts: pd.Series) -> Floats:
    """Parse texts as amounts of money, ignoring a currency sign. NaN marks a text that is not an amount."""
    bare = texts.str.replace(_CURRENCY, "", regex=True)
    # Money never has three decimals, so 1.234 means 1234.
    return np.fmax(values.numbers(bare, "."), values.numbers(bare, ","))


def without_unknown_codes(texts: pd.Series) -> pd.Series:
    """Return the incomes with `unknown` in place of the numbers that are codes for "not known".

    These are negative numbers, codes such as 9999 among small codes, and codes such as 999999 above all real amounts.
    """
    amounts = _amounts(texts)
    suspect = np.isin(amounts, _UNKNOWN_CODES + _UNKNOWN_AMOUNTS)
    largest = amounts[np.isfinite(amounts) & ~suspect].max(initial=0)
    if largest > _LARGEST_CODE:
        unknown = np.isin(amounts, _UNKNOWN_AMOUNTS) & (amounts > largest)
    else:
        unknown = suspect & (amounts > _UNKNOWN_CODE_FACTOR * largest)
    return texts.mask(unknown | (amounts < 0), UNKNOWN)


def _refuse_one_bracket(place: str, brackets: pd.Series, row_counts: Integers) -> None:
    """Raise InputError if nearly all incomes are in one bracket, since any list would then pass the audit."""
    known = (_blanks_as_unknown(brackets) != UNKNOWN).to_numpy()
    sizes = pd.Series(row_counts[known]).groupby(brackets[known].to_numpy()).sum()
    if sizes.sum() >= _ENOUGH_ROWS and sizes.max() >= _NEARLY_ALL * sizes.sum():
        raise InputError(
            f"{place}: read as amounts, {sizes.max():,} of {sizes.sum():,} incomes fall in the one bracket "
            f"{sizes.idxmax()}. Set income_brackets to edges that divide them or, if they are codes, unset it"
        )


def bracketed(place: str, codes: Positions, texts: pd.Series, edges: tuple[float, ...] | None) -> pd.Series | None:
    """Return `texts` with each amount replaced by its bracket's name, or None if the column does not hold amounts.

    The column is `texts[codes]`, and `place` names it in errors. `edges` are the brackets' inclusive upper edges, or
    None for BRACKETS.
    """
    amounts = _amounts(texts)
    numeric = np.isfinite(amounts)
    row_counts = np.bincount(codes, minlength=len(texts))
    if not numeric.any() or (edges is None and not _look_like_money(amounts, texts, row_counts)):
        return None
    edges = edges or BRACKETS
    names = _bracket_names(edges)[np.searchsorted(edges, np.nan_to_num(amounts))]
    brackets = texts.mask(numeric, pd.Series(names, dtype="str"))
    _refuse_one_bracket(place, brackets, row_counts)
    return brackets


def _binned(amounts: Floats, row_counts: Integers) -> Floats:
    """Round each number down to the lower edge of its quantile, if there are more than BINS distinct numbers."""
    numeric = np.isfinite(amounts)
    if len(np.unique(amounts[numeric])) <= BINS:
        return amounts
    edges = np.quantile(amounts[numeric], np.linspace(0, 1, BINS), weights=row_counts[numeric], method="inverted_cdf")
    lower = np.searchsorted(edges, np.where(numeric, amounts, edges.min()), "right") - 1
    return np.where(numeric, edges[lower], np.nan)


def _respell_numbers(texts: pd.Series, amounts: Floats) -> pd.Series:
    """Return the texts with each number written in one standard way, so that `1.0` and `1` are one label."""
    distinct, position = np.unique(amounts, return_inverse=True)
    spelled = np.array([f"{amount:.15g}" for amount in distinct])
    return texts.mask(np.isfinite(amounts), pd.Series(spelled[position], dtype="str"))


def _spellings(place: str, texts: pd.Series, row_counts: Integers, amounts: Floats, limit: int) -> pd.DataFrame:
    """Return a table of each distinct `text`, its count of `rows`, its `amount`, and the `key` of its label.

    All spellings of a label share a key. Raise PastLimit if there are more than `limit` labels.
    """
    spellings = pd.DataFrame({"text": texts, "rows": row_counts, "amount": amounts})
    spellings = spellings.groupby("text", as_index=False).agg({"rows": "sum", "amount": "first"})
    if len(spellings) <= _MAX_SPELLINGS_PER_LABEL * limit:
        spellings["key"] = spellings["text"].map(key)
        if spellings["key"].nunique() <= limit + 1:  # `unknown` does not count
            return spellings
    raise PastLimit(f"{place}: past the limit of {limit:,} different values; is it the right column?")


def _commonest_spellings(spellings: pd.DataFrame, order: Sequence[str]) -> pd.DataFrame:
    """Return the commonest spelling of each label except `unknown`, sorted by `order` and then in natural order."""
    usual = spellings.sort_values(["rows", "text"], ascending=[False, True]).drop_duplicates("key")
    known = usual[usual["key"] != UNKNOWN]
    stated = {key(label): position for position, label in enumerate(order)}
    ranks = [(stated.get(key(text), len(order)), rank(text)) for text in known["text"]]
    return known.iloc[sorted(range(len(ranks)), key=ranks.__getitem__)]


def categorise(
    place: str, codes: Positions, texts: pd.Series, limit: int, bin_numbers: bool, order: Sequence[str] = ()
) -> Labels:
    """Return the column `texts[codes]` as labels. Those in `order` come first, and the others in their natural order.

    Raise PastLimit, which names the column as `place`, if there are more than `limit` labels. With `bin_numbers`,
    numbers are grouped into at most BINS quantiles.
    """
    row_counts = np.bincount(codes, minlength=len(texts))
    texts = _blanks_as_unknown(texts).mask(row_counts == 0, UNKNOWN)
    amounts = np.fmin(values.numbers(texts, "."), values.numbers(texts, ","))
    if bin_numbers:
        amounts = _binned(amounts, row_counts)
        texts = _respell_numbers(texts, amounts)
    spellings = _spellings(place, texts, row_counts, amounts, limit)
    labels = _commonest_spellings(spellings, order)
    label_of_spelling = pd.Index([*labels["key"], UNKNOWN]).get_indexer(pd.Index(spellings["key"]))
    label_of_text = label_of_spelling[pd.Index(spellings["text"]).get_indexer(texts)]
    return Labels(
        codes=label_of_text.astype(np.int16)[codes],
        names=[*labels["text"], UNKNOWN],
        values=np.array([*labels["amount"], np.nan], float),
    )
