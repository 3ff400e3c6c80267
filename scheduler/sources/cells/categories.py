"""Turns a roster column into categories: spellings merged, amounts put in brackets, many numbers binned."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from scheduler.errors import InputError
from scheduler.records.arrays import Array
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
_SET_APART = 3  # times the largest real code, above which a code may stand for unknown
_LEAST_MONEY = 0.1  # of a column's numbers; fewer large ones are strays among codes
_NEARLY_ALL = 0.95
_ENOUGH_ROWS = 20  # for one full bracket to be more than chance
_SPELLINGS_A_LABEL = 20  # with more than this for each label allowed, merging them is not worth the wait
_NOT_KNOWN = {UNKNOWN, "not known", "missing", "?", "#n/a", "#error", "#ref!", "#value!", "#div/0!", "#name?"}


def _blanked(texts: pd.Series) -> pd.Series:
    return texts.mask(values.is_blank(texts) | texts.str.lower().isin(_NOT_KNOWN), UNKNOWN)


def _bracket_names(edges: tuple[float, ...]) -> Array:
    shown = ["0", *(f"{edge / 1000:g}k" if edge >= 1000 else f"{edge:g}" for edge in edges)]
    closed = [f"{low}-{high}" for low, high in pairwise(shown)]
    return np.array([*closed, f">{shown[-1]}"])


def _look_like_money(amounts: Array, texts: pd.Series, rows: Array) -> bool:
    """Small numbers are codes, and a stray number among other labels is a label."""
    numeric = np.isfinite(amounts)
    other_label = ~numeric & (_blanked(texts) != UNKNOWN) & ~texts.isin(_bracket_names(BRACKETS))
    large = rows[amounts > _LARGEST_CODE].sum()
    return bool(large > _LEAST_MONEY * rows[amounts > 0].sum() and rows[numeric].sum() >= rows[other_label].sum())


def _amounts(texts: pd.Series) -> Array:
    bare = texts.str.replace(_CURRENCY, "", regex=True)
    return np.fmax(values.numbers(bare, "."), values.numbers(bare, ","))  # money has no three decimals


def without_unknown_codes(texts: pd.Series) -> pd.Series:
    """Incomes with `unknown` for a negative number, for 9999 among small codes, and for 999999 above all amounts."""
    amounts = _amounts(texts)
    suspect = np.isin(amounts, _UNKNOWN_CODES + _UNKNOWN_AMOUNTS)
    largest = amounts[np.isfinite(amounts) & ~suspect].max(initial=0)
    if largest > _LARGEST_CODE:
        unknown = np.isin(amounts, _UNKNOWN_AMOUNTS) & (amounts > largest)
    else:
        unknown = suspect & (amounts > _SET_APART * largest)
    return texts.mask(unknown | (amounts < 0), UNKNOWN)


def _refuse_one_bracket(place: str, brackets: pd.Series, rows: Array) -> None:
    """An audit of one group would pass whoever was called."""
    known = (_blanked(brackets) != UNKNOWN).to_numpy()
    sizes = pd.Series(rows[known]).groupby(brackets[known].to_numpy()).sum()
    if sizes.sum() >= _ENOUGH_ROWS and sizes.max() >= _NEARLY_ALL * sizes.sum():
        raise InputError(
            f"{place}: read as amounts, {sizes.max():,} of {sizes.sum():,} incomes fall in the one bracket "
            f"{sizes.idxmax()}. Set income_brackets to edges that divide them or, if they are codes, unset it"
        )


def bracketed(place: str, codes: Array, texts: pd.Series, edges: tuple[float, ...] | None) -> pd.Series | None:
    """Incomes with each amount replaced by its bracket, which includes its upper edge. None if there are no amounts."""
    amounts = _amounts(texts)
    numeric = np.isfinite(amounts)
    rows = np.bincount(codes, minlength=len(texts))
    if not numeric.any() or (edges is None and not _look_like_money(amounts, texts, rows)):
        return None
    edges = edges or BRACKETS
    names = _bracket_names(edges)[np.searchsorted(edges, np.nan_to_num(amounts))]
    brackets = texts.mask(numeric, pd.Series(names, dtype="str"))
    _refuse_one_bracket(place, brackets, rows)
    return brackets


def _binned(amounts: Array, rows: Array) -> Array:
    """Where there are over BINS different numbers, each falls to the lower edge of its quantile."""
    numeric = np.isfinite(amounts)
    if len(np.unique(amounts[numeric])) <= BINS:
        return amounts
    edges = np.quantile(amounts[numeric], np.linspace(0, 1, BINS), weights=rows[numeric], method="inverted_cdf")
    lower = np.searchsorted(edges, np.where(numeric, amounts, edges.min()), "right") - 1
    return np.where(numeric, edges[lower], np.nan)


def _one_spelling_a_number(texts: pd.Series, amounts: Array) -> pd.Series:
    distinct, position = np.unique(amounts, return_inverse=True)
    spelled = np.array([f"{amount:.15g}" for amount in distinct])
    return texts.mask(np.isfinite(amounts), pd.Series(spelled[position], dtype="str"))


def _spellings(place: str, texts: pd.Series, rows: Array, amounts: Array, limit: int) -> pd.DataFrame:
    """Each different `text`, with its `rows`, its `amount`, and the `key` that all spellings of its label share."""
    spellings = pd.DataFrame({"text": texts, "rows": rows, "amount": amounts})
    spellings = spellings.groupby("text", as_index=False).agg({"rows": "sum", "amount": "first"})
    if len(spellings) <= _SPELLINGS_A_LABEL * limit:
        spellings["key"] = spellings["text"].map(key)
        if spellings["key"].nunique() <= limit + 1:  # `unknown` does not count
            return spellings
    raise PastLimit(f"{place}: past the limit of {limit:,} different values; is it the right column?")


def _usual_spellings(spellings: pd.DataFrame, order: Sequence[str]) -> pd.DataFrame:
    """The commonest spelling of each label but `unknown`, in the labels' natural order."""
    usual = spellings.sort_values(["rows", "text"], ascending=[False, True]).drop_duplicates("key")
    known = usual[usual["key"] != UNKNOWN]
    stated = {key(label): position for position, label in enumerate(order)}
    ranks = [(stated.get(key(text), len(order)), rank(text)) for text in known["text"]]
    return known.iloc[sorted(range(len(ranks)), key=ranks.__getitem__)]


def categorise(
    place: str, codes: Array, texts: pd.Series, limit: int, bin_numbers: bool, order: Sequence[str] = ()
) -> Labels:
    """Return `texts[codes]` as labels. Those in `order` come first, and the others in their natural order."""
    rows = np.bincount(codes, minlength=len(texts))
    texts = _blanked(texts).mask(rows == 0, UNKNOWN)
    amounts = np.fmin(values.numbers(texts, "."), values.numbers(texts, ","))
    if bin_numbers:
        amounts = _binned(amounts, rows)
        texts = _one_spelling_a_number(texts, amounts)
    spellings = _spellings(place, texts, rows, amounts, limit)
    labels = _usual_spellings(spellings, order)
    label_of_spelling = pd.Index([*labels["key"], UNKNOWN]).get_indexer(pd.Index(spellings["key"]))
    label_of_text = label_of_spelling[pd.Index(spellings["text"]).get_indexer(texts)]
    return Labels(
        codes=label_of_text.astype(np.int16)[codes],
        names=[*labels["text"], UNKNOWN],
        values=np.array([*labels["amount"], np.nan], float),
    )
