"""Describes the columns that have no role, and finds those that are likeliest to mark a mother."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import bdtr

from scheduler.config import Settings, Table
from scheduler.records.arrays import Array
from scheduler.records.arrow import series
from scheduler.records.ids import find
from scheduler.records.outcomes import Vocabulary
from scheduler.records.phones import Phones, phone_numbers
from scheduler.setup.mappings import words
from scheduler.sources.cells import values
from scheduler.sources.report import FEW, as_toml, is_quotable
from scheduler.sources.tables.calls import DAYS
from scheduler.sources.tables.exclusions import meaning

RECENT_WEEKS = 4
MOST_VALUES = 12  # a column with more is described only as filled or blank
_RARE = 0.1  # of the rows. Mothers who must not be phoned are seldom more
_BY_CHANCE = 0.001
_FILLED = "\0"  # stands for any value that is not shown
NOTES = re.compile(r"\bnotes?\b|remark|comment|observation|feedback|टिप्पणी|शेरा|नोंद")
_STATUS = re.compile(
    r"status|outcome|result|\bexit|\bleft\b|drop|activ|clos|delet|exclu[ds](?!iv)|suspend|cancel|terminat|discontinu"
    r"|opt(ed|s)? ?(out|in)|\bn?dn[cd]\b|do ?not|subscri|consent|refus|declin|withdr|blocked|stop|eligib"
    r"|\bdied|death|\bdead|deceased|expired|miscar|still ?b|abort|\blos[st]\b|alive|vital|wrong|invalid|मृत्य|गर्भपात"
)
_OTHER_STATUS = re.compile(r"(marital|employment|education\w*|economic|nutrition\w*|hiv|immuni\w+|vaccin\w+) status")
_HISTORY = re.compile(r"history|previous|\bpast\b|\bprior\b|number of")
_CALL_STATUS = re.compile(r"status|result|disposition|outcome|answer(ed)?( by)?$|machine|amd|cause|dtmf|digit|key")


@dataclass(frozen=True)
class Signs:
    """For each row: whether she has had a message lately, and whether she has listened to one."""

    messaged: Array
    listened: Array


def recent_signs(states: pa.Table, ids: pd.Series, phones: pd.Series, settings: Settings) -> Signs | None:
    """Return the signs in the last weeks that the log has, or None if it matches nobody."""
    frame = states.select(["block", "engaged", *DAYS]).to_pandas()
    seen = reduce(or_, (frame[day].to_numpy() for day in DAYS)) * (frame["block"] >= 0).to_numpy()
    if not seen.any():
        return None
    seen = seen * (frame["block"] == frame["block"][seen > 0].min()).to_numpy()
    all_weeks = int(np.bitwise_or.reduce(seen))
    recent = (all_weeks & -all_weeks) * (2**RECENT_WEEKS - 1) & all_weeks
    logged = series(values.unwrap(values.text(states["user_id"].combine_chunks())))
    rows, mothers = np.arange(len(logged)), find(ids, logged)
    if settings.match_calls_by == "phone":
        rows, mothers = Phones.read(phones).owners(phone_numbers(logged))

    def flags(masks: Array) -> Array:
        found = np.isin(np.arange(len(ids)), mothers[(masks & recent)[rows] > 0])
        return pd.Series(found).groupby(ids.to_numpy()).transform("any").to_numpy()  # an id may have several rows

    found = Signs(messaged=flags(seen), listened=flags(seen & frame["engaged"].to_numpy()))
    return found if found.messaged.any() else None


@dataclass(frozen=True)
class Value:
    text: str | None  # None stands for all those that are too many, or too personal, to show
    rows: int
    messaged: float | None  # shares of its rows
    listened: float | None
    chance: float  # that they would be so low, if its mothers were like the others
    is_alarming: bool

    @property
    def is_suspect(self) -> bool:
        return self.chance < _BY_CHANCE or self.is_alarming

    def __str__(self) -> str:
        name = "values not shown" if self.text is None else as_toml(self.text)
        signs = "" if self.messaged is None else f", {self.messaged:.0%} still get messages, {self.listened:.0%} listen"
        return f"{name}: {self.rows:,}{signs}"


@dataclass(frozen=True)
class Profile:
    """A column that has no role."""

    table: Table
    header: str
    values: list[Value]  # the commonest first
    reason: str  # why a person must decide it; blank if nothing suggests that it marks a mother
    is_notes: bool
    is_status: bool  # so its callable values are to be listed, and ignoring it is not advised

    @property
    def urgency(self) -> tuple[float, bool]:
        """Sorts the likeliest exclusions first."""
        return min(_BY_CHANCE, *(value.chance for value in self.values)), not any(v.is_alarming for v in self.values)

    @property
    def likely_callable(self) -> list[str]:
        """The values to propose: the commonest, and others that are common and show no sign."""
        rows = sum(value.rows for value in self.values)
        usual = [value for value in self.values if not value.is_suspect and value.rows > _RARE * rows]
        return [value.text for value in usual or self.values[:1] if value.text is not None]


def _chance(flags: Array, among: Array) -> float:
    """Return the chance of so few flags `among` these rows, or 1 if they have at least half the others' share."""
    others = flags[~among].mean() if not among.all() else 0
    return float(bdtr(flags[among].sum(), among.sum(), min(others, 0.99))) if flags[among].mean() < others / 2 else 1.0


def _grouped(cells: pd.Series) -> pd.Series:
    """Return the cells with one spelling of each value, and with _FILLED for those that are not shown."""
    cells = cells.mask(values.is_blank(cells) & ~values.is_failed_lookup(cells), "")
    counts = cells.value_counts()
    texts = counts.index.to_series()
    if len(counts) > 10 * MOST_VALUES or (meanings := texts.map(meaning)).nunique() > MOST_VALUES:
        return cells.mask(cells != "", _FILLED)
    # A sentence that is written once or twice may be about one mother.
    is_shown = texts.map(is_quotable) & ((counts >= FEW) | ~texts.str.contains(r"\s.*\s|\d{4}"))
    return cells.map(texts.groupby(meanings).transform("first").where(is_shown, _FILLED))


def _values(cells: pd.Series, signs: Signs | None, settings: Settings) -> Iterator[Value]:
    groups = _grouped(cells)
    distinct = cells.drop_duplicates()
    alarming = set(
        groups[distinct.index[list(values.alarms_in(distinct, Vocabulary.with_own_words(settings.outcomes)))]]
    )
    for text, rows in groups.value_counts().items():
        among = (groups == text).to_numpy()
        is_rare_status = rows < _RARE * len(cells) and bool(_STATUS.search(words(str(text))))
        yield Value(
            text=None if text == _FILLED else str(text),
            rows=rows,
            messaged=float(signs.messaged[among].mean()) if signs else None,
            listened=float(signs.listened[among].mean()) if signs else None,
            chance=min(_chance(signs.messaged, among), _chance(signs.listened, among)) if signs else 1.0,
            is_alarming=text in alarming or is_rare_status,
        )


def profile(table: Table, header: str, cells: pd.Series, signs: Signs | None, settings: Settings) -> Profile:
    found = list(_values(cells, signs, settings))
    title = _OTHER_STATUS.sub("", words(header))
    if table == "calls":
        is_status = len(found) > 1 and bool(_CALL_STATUS.search(title))
        return Profile(table, header, found, "it may say who answered" * is_status, is_notes=False, is_status=is_status)
    has_evidence = any(value.chance < _BY_CHANCE for value in found)
    status_signs = {
        "mothers with some values get few messages, or seldom listen": has_evidence,
        "a value looks like a loss, a refusal or an exit": any(value.is_alarming for value in found),
        "its header suggests a status, a loss or a refusal": bool(_STATUS.search(title)),
    }
    is_rare = len(found) > 1 and found[0].rows >= (1 - _RARE) * len(cells)
    reasons = [reason for reason, applies in status_signs.items() if applies]
    is_status = has_evidence or (bool(reasons) and not _HISTORY.search(title))
    reasons += ["a few mothers differ from all the others"] * is_rare
    is_notes = table == "beneficiaries" and bool(NOTES.search(title))
    return Profile(table, header, found, next(iter(reasons), ""), is_notes, is_status)
