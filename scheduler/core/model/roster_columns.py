"""Turns a roster column of any kind into numbers."""

import numpy as np

from scheduler.records.arrays import Floats
from scheduler.records.tables import Labels

CATEGORIES = 24  # only this many of a column's most common labels get an indicator
BANDS = 5  # a column with more than CATEGORIES numbers is cut into this many bands of equal size
NUMERIC_SHARE = 0.5  # of mothers who need a number for the column to have a trend
TREND_RANKS = (0.005, 0.995)  # the trend is clipped at these, so that a mistyped 999 counts as high and no more
RARE = 0.01  # a class with a smaller share of mothers gets no indicator
UNIVERSAL = 0.99  # nor does one with a larger share


def encode(labels: Labels, share: Floats) -> list[Floats]:
    """Return tables [label, width] that encode a column: a trend, if the labels have an order, and indicators.

    `share[label]` is the share of mothers who have that label.
    """
    tables = []
    values = _numbers(labels, share)
    known = np.isfinite(values) & (share > 0)
    classes = np.arange(len(share))
    if known.sum() > 2 and share[known].sum() >= NUMERIC_SHARE:
        order = np.flatnonzero(known)[np.argsort(values[known])]
        ranks = np.full(len(share), 0.5)
        ranks[order] = (np.cumsum(share[order]) - share[order] / 2) / share[known].sum()
        low, high = np.interp(TREND_RANKS, ranks[order], values[order])
        median = np.interp(0.5, ranks[order], values[order])
        trend = np.where(known, values.clip(low, high), median)
        tables.append(_standardised(trend[:, None], share))
        if known.sum() > CATEGORIES:
            classes = np.where(known, (ranks * BANDS).astype(int), BANDS)
    sizes = np.bincount(classes, share)
    common = [k for k in np.argsort(-sizes, kind="stable")[:CATEGORIES] if RARE <= sizes[k] <= UNIVERSAL]
    if common:
        tables.append((classes[:, None] == common) - sizes[common])
    return tables


def _numbers(labels: Labels, share: Floats) -> Floats:
    """Return each label's number, or NaN. Brackets such as "5k-10k" are numbered in their order."""
    *named, _unknown = labels.names
    numeric = share[np.isfinite(labels.values)].sum() >= NUMERIC_SHARE
    if not numeric and all(any(map(str.isdigit, name)) for name in named):
        return np.append(np.arange(len(named), dtype=float), np.nan)
    return labels.values


def _standardised(columns: Floats, share: Floats) -> Floats:
    centred = columns - share @ columns
    return centred / np.sqrt(share @ centred**2 + 1e-12)
