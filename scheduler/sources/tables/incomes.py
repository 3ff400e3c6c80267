"""Converts the roster's incomes to the groups that the audit compares."""

import math

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.records.arrays import Positions
from scheduler.records.labels import key, rank
from scheduler.records.tables import UNKNOWN, Labels
from scheduler.sources.cells.categories import MAX_GROUPS, bracketed, categorise, without_unknown_codes
from scheduler.sources.report import FEW, ReadReport, as_toml, is_quotable


def _unplaced(labels: Labels, settings: Settings) -> list[str]:
    """Return the labels that may mean "not known": those outside income_order, or with no place among brackets."""
    names = labels.names[:-1]
    if settings.income_order:
        placed = [key(name) in map(key, settings.income_order) for name in names]
    else:
        placed = [math.isfinite(rank(name).amount) for name in names]
        if sum(placed) < max(2, len(names) / 2):
            return []
    rows = np.bincount(labels.codes, minlength=len(names))
    return [name for name, has_place, count in zip(names, placed, rows, strict=False) if not has_place and count > FEW]


def read(place: str, codes: Positions, texts: pd.Series, settings: Settings, report: ReadReport) -> Labels:
    """Return the income column `texts[codes]` as labels, with amounts put in brackets. `place` names it in messages."""
    if settings.unknown_incomes:
        texts = texts.mask(texts.map(key).isin(list(map(key, settings.unknown_incomes))), UNKNOWN)
    if settings.income_brackets or not settings.income_order:
        texts = without_unknown_codes(texts)
        if (brackets := bracketed(place, codes, texts, settings.income_brackets)) is not None:
            texts = brackets
            if settings.income_brackets is None:
                report.warnings.append("Incomes are amounts, put in mMitra's brackets. Set income_brackets for others.")
    advice = " (amounts need the setting income_brackets)"
    labels = categorise(place + advice, codes, texts, MAX_GROUPS, bin_numbers=False, order=settings.income_order)
    if unplaced := _unplaced(labels, settings):
        shown = [name for name in unplaced if is_quotable(name)]
        others = [name for name in labels.names[:-1] if name not in unplaced and is_quotable(name)]
        report.questions.append(
            f"{place}: no setting says what these labels mean: {', '.join(shown) or 'they are too long to show'}. "
            "Put each label in one of these lines, and add that line to the settings.\n"
            f'  unknown_incomes = {as_toml([*settings.unknown_incomes, *shown])}  # if they mean "not known"\n'
            f"  income_order = {as_toml([*others, *shown])}  # if they are groups; put the poorest first"
        )
    return labels
