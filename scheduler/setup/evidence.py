"""Describes the columns that have no role, and finds those that probably say which mothers must not be phoned."""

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
from scheduler.records.arrays import Flags, WeekMasks
from scheduler.records.arrow import series
from scheduler.records.ids import find
from scheduler.records.outcomes import Vocabulary
from scheduler.records.phones import Phones, phone_numbers
from scheduler.setup.mappings import words
from scheduler.sources.cells import values
from scheduler.sources.report import FEW, as_toml, is_quotable
from scheduler.sources.tables.calls import DAYS
from scheduler.sources.tables.exclusions import normal_form

RECENT_WEEKS = 4
MOST_VALUES = 12  # a column with more is described only as filled or blank
_RARE = 0.1  # a share of the rows. The mothers who must not be phoned are seldom more than this
_SIGNIFICANCE = 0.001  # a p-value below this counts as evidence
_FILLED = "\0"  # the placeholder for any value that is not shown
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
class RecentActivity:
    """For each row of the roster: whether the mother was sent a message lately, and whether she listened to one."""

    messaged: Flags
    listened: Flags


def recent_activity(states: pa.Table, ids: pd.Series, phones: pd.Series, settings: Settings) -> RecentActivity | None:
    """Return the mothers' activity in the call log's last RECENT_WEEKS weeks, or None if it matches nobody.

    `states` is the result of the weekly query. `ids` and `phones` are columns of the roster.
    """
    frame = states.select(["block", "engaged", *DAYS]).to_pandas()
    seen = reduce(or_, (frame[day].to_numpy() for day in DAYS)) * (frame["block"] >= 0).to_numpy()
    if not seen.any():
        return None
    seen = seen * (frame["block"] == frame["block"][seen > 0].min()).to_numpy()
    all_weeks = int(np.bitwise_or.reduce(seen))
    recent = (all_weeks & -all_weeks) * (2**RECENT_WEEKS - 1) & all_weeks
    logged = series(values.strip_spreadsheet_marks(values.text(states["user_id"].combine_chunks())))
    rows, mothers = np.arange(len(logged)), find(ids, logged)
    if settings.match_calls_by == "phone":
        rows, mothers = Phones.read(phones).owners(phone_numbers(logged))

    id_codes, _ = pd.factorize(ids)  # an id may have several rows

    def flags(masks: WeekMasks) -> Flags:
        is_active = (mothers >= 0) & ((masks & recent)[rows] > 0)
        return np.isin(id_codes, id_codes[mothers[is_active]])

    activity = RecentActivity(messaged=flags(seen), listened=flags(seen & frame["engaged"].to_numpy()))
    return activity if activity.messaged.any() else None


@dataclass(frozen=True)
class Value:
    """One value of a column, with the evidence that its mothers must not be phoned."""

    text: str | None  # None represents all the values that are too many, or too personal, to show
    rows: int
    messaged: float | None  # this and the next are shares of its rows
    listened: float | None
    p_value: float  # the chance of such low shares, if its mothers were like the others
    is_alarming: bool  # its words suggest a loss, a refusal or an exit

    @property
    def is_suspect(self) -> bool:
        """Return whether its words, or its mothers' low activity, suggest that they must not be phoned."""
        return self.p_value < _SIGNIFICANCE or self.is_alarming

    def __str__(self) -> str:
        name = "values not shown" if self.text is None else as_toml(self.text)
        signs = "" if self.messaged is None else f", {self.messaged:.0%} still get messages, {self.listened:.0%} listen"
        return f"{name}: {self.rows:,}{signs}"


@dataclass(frozen=True)
class Profile:
    """A description of a column that has no role: its values, and why it may matter."""

    table: Table
    header: str
    values: list[Value]  # the commonest first
    reason: str  # why a person must decide its role; blank if nothing suggests that it excludes mothers
    is_notes: bool
    is_status: bool  # if so, the user should list its callable values, and should not ignore it

    @property
    def urgency(self) -> tuple[float, bool]:
        """Return a sort key that puts first the columns that most likely exclude mothers."""
        has_alarm = any(value.is_alarming for value in self.values)
        return min(_SIGNIFICANCE, *(value.p_value for value in self.values)), not has_alarm

    @property
    def likely_callable(self) -> list[str]:
        """Return the values to propose as callable: those that are common and not suspect, or else the commonest."""
        rows = sum(value.rows for value in self.values)
        usual = [value for value in self.values if not value.is_suspect and value.rows > _RARE * rows]
        return [value.text for value in usual or self.values[:1] if value.text is not None]


def _p_value(flags: Flags, among: Flags) -> float:
    """Return the chance of so few flags `among` these rows, or 1 if they have at least half the others' share."""
    others = flags[~among].mean() if not among.all() else 0
    if flags[among].mean() < others / 2:
        return float(bdtr(flags[among].sum(), among.sum(), min(others, 0.99)))
    return 1.0


def _grouped(cells: pd.Series) -> pd.Series:
    """Return the cells with one spelling of each value, and with _FILLED for those that are not shown."""
    cells = cells.mask(values.is_blank(cells) & ~values.is_failed_lookup(cells), "")
    counts = cells.value_counts()
    texts = counts.index.to_series()
    if len(counts) > 10 * MOST_VALUES or (meanings := texts.map(normal_form)).nunique() > MOST_VALUES:
        return cells.mask(cells != "", _FILLED)
    # A sentence that is written once or twice may be about one mother.
    is_shown = texts.map(is_quotable) & ((counts >= FEW) | ~texts.str.contains(r"\s.*\s|\d{4}"))
    return cells.map(texts.groupby(meanings).transform("first").where(is_shown, _FILLED))


def _describe_values(cells: pd.Series, activity: RecentActivity | None, settings: Settings) -> Iterator[Value]:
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
            messaged=float(activity.messaged[among].mean()) if activity else None,
            listened=float(activity.listened[among].mean()) if activity else None,
            p_value=min(_p_value(activity.messaged, among), _p_value(activity.listened, among)) if activity else 1.0,
            is_alarming=text in alarming or is_rare_status,
        )


def profile(
    table: Table, header: str, cells: pd.Series, activity: RecentActivity | None, settings: Settings
) -> Profile:
    """Describe a column that has no role, and judge whether it may say who must not be phoned.

    For the call log, judge whether it may say who answered.
    """
    described = list(_describe_values(cells, activity, settings))
    title = _OTHER_STATUS.sub("", words(header))
    if table == "calls":
        is_status = len(described) > 1 and bool(_CALL_STATUS.search(title))
        return Profile(
            table, header, described, "it may say who answered" * is_status, is_notes=False, is_status=is_status
        )
    has_evidence = any(value.p_value < _SIGNIFICANCE for value in described)
    status_signs = {
        "mothers with some values get few messages, or seldom listen": has_evidence,
        "a value looks like a loss, a refusal or an exit": any(value.is_alarming for value in described),
        "its header suggests a status, a loss or a refusal": bool(_STATUS.search(title)),
    }
    is_rare = len(described) > 1 and described[0].rows >= (1 - _RARE) * len(cells)
    reasons = [reason for reason, applies in status_signs.items() if applies]
    is_status = has_evidence or (bool(reasons) and not _HISTORY.search(title))
    reasons += ["a few mothers differ from all the others"] * is_rare
    is_notes = table == "beneficiaries" and bool(NOTES.search(title))
    return Profile(table, header, described, next(iter(reasons), ""), is_notes, is_status)
