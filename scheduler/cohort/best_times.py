"""Suggests when to phone each eligible mother. docs/sheets.md describes the columns."""

import calendar
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from scheduler.cohort import asked_hours
from scheduler.config.tables import BEST_DAY, BEST_TIME, SECOND_TIME
from scheduler.core import pick_up
from scheduler.core.model.encoding import encoding_of
from scheduler.records.arrays import Flags
from scheduler.records.days import day_number, monday_number
from scheduler.records.labels import header_key
from scheduler.records.tables import UNKNOWN, Attempts, Labels, Roster
from scheduler.records.times import FIRST_HOUR, HOURS, SLOT_HOURS, SLOTS, WEEKS, LoggedTimes, PickUps, Texts

ASKED_FOR_MARGIN = 0.02  # another slot must raise her chance of answering by this to beat the one she asked for
DAY_MARGIN = 0.05  # a day is printed only if it suits her this much more than it suits similar mothers
QUIETEST_HOUR = 0.05  # share of the busiest hour's calls. An hour with fewer is not a calling hour
FEWEST_SERVICE_CALLS = 20  # in one hour of the day, to show that staff work in that hour
_ASKED = "call_slots"
_WEEKDAYS = list(calendar.day_name)
_IN_SLOT = (np.arange(HOURS) - FIRST_HOUR) // SLOT_HOURS == np.arange(SLOTS)[:, None]  # [slot, hour]


def _timed_calls(attempts: Attempts, mothers: int, week: date) -> pd.DataFrame:
    """Return the recent service calls that have a time and an outcome, each once."""
    days_ago = day_number(week) - attempts.days
    is_recent = (days_ago > 0) & (days_ago <= 7 * WEEKS) & (attempts.mothers < mothers)
    calls = attempts.take(is_recent & (attempts.reached | attempts.missed) & _IN_SLOT.any(axis=0)[attempts.hour])
    columns = {"mother": calls.mothers, "day": calls.days, "hour": calls.hour, "reached": calls.reached}
    return pd.DataFrame(columns).drop_duplicates()


def _with_calls(counts: PickUps, calls: pd.DataFrame, times: pd.Series) -> PickUps:
    """Return the counts with the service calls added. `times` gives each call's slot or weekday."""
    answered, missed = counts.answered.copy(), counts.missed.copy()
    for table, rows in ((answered, calls["reached"]), (missed, ~calls["reached"])):
        np.add.at(table, (calls["mother"][rows], times[rows]), 1)
    return PickUps(answered, missed)


def _records_missed_calls(log: LoggedTimes) -> bool:
    """Return whether the log records attempts that nobody answered."""
    return bool(log.mothers_missed.sum() > pick_up.LEAST_MISSED * log.mothers_answered.sum())


def _calling_hours(log: LoggedTimes, calls: pd.DataFrame) -> Flags:
    """Return for each hour whether the programme makes calls in it.

    Missed calls are used if the log has them, because an answered call may be one that the mother made.
    """
    automated = log.mothers_missed if _records_missed_calls(log) else log.mothers_answered
    by_staff = np.bincount(calls["hour"], minlength=HOURS)
    staff_work = by_staff >= max(FEWEST_SERVICE_CALLS, QUIETEST_HOUR * by_staff.max())
    return ((automated > QUIETEST_HOUR * automated.max()) | staff_work) & _IN_SLOT.any(axis=0)


def _slots_asked_for(roster: Roster) -> Labels:
    """Return each mother's value of call_slots, or UNKNOWN for all if the roster lacks that column."""
    if _ASKED not in roster.contacts:
        return Labels(np.zeros(len(roster.ids), np.int16), [UNKNOWN], np.full(1, np.nan))
    if _ASKED in roster.features:
        return roster.features[_ASKED]
    codes, texts = pd.factorize(roster.contacts[_ASKED])
    return Labels(codes, [*map(str, texts), UNKNOWN], np.full(len(texts) + 1, np.nan))


def _range_texts(hours: Flags) -> Texts:
    """Return for each row of hours[row, hour] a text such as 17:00-19:00, or a blank. The blank is the first name."""
    spans = [np.flatnonzero(row) for row in hours]
    texts = [f"{span[0]:02}:00-{span[-1] + 1:02}:00" if len(span) else "" for span in spans]
    names, codes = np.unique(["", *texts], return_inverse=True)
    return Texts(codes[1:].astype(np.int8), names.tolist())


def _best_slots(
    counts: PickUps,
    asked: Labels,
    calling: Flags,
    columns: list[pick_up.Column],
    must_be_asked_for: bool,
    rng: np.random.Generator,
) -> dict[str, Texts]:
    """Return the columns for each mother's best and second-best time to be phoned.

    `asked` is her value of call_slots, and `calling` flags the hours in which the programme calls. With
    `must_be_asked_for`, a mother who asked for a time gets no other.
    """
    attempts = np.zeros((len(asked.names), SLOTS))
    attempts[: asked.codes.max() + 1] = pick_up.by_group(counts.answered + counts.missed, asked.codes)
    wanted = (asked_hours.hours_of_labels(asked.names, attempts) & calling)[:, None] & _IN_SLOT  # [label, slot, hour]
    is_asked = wanted.any(axis=2)
    hours = np.where(is_asked[:, :, None], wanted, calling & _IN_SLOT)
    if must_be_asked_for:
        hours &= (is_asked | ~is_asked.any(axis=1, keepdims=True))[:, :, None]
    ranges = _range_texts(hours.reshape(-1, HOURS))
    text_of = ranges.codes.reshape(-1, SLOTS)
    bonus = np.where(hours.any(axis=2), ASKED_FOR_MARGIN * is_asked, -np.inf).astype(np.float32)

    tried = pick_up.is_tried(counts, asked.codes)[asked.codes]
    merit = pick_up.chances(counts, tried, columns, rng).individual + bonus[asked.codes]
    suggestions = {}
    everyone = np.arange(len(merit))
    for name in (BEST_TIME, SECOND_TIME):
        best = merit.argmax(axis=1)
        suggestions[name] = Texts(text_of[asked.codes, best] * np.isfinite(merit[everyone, best]), ranges.names)
        merit[everyone, best] = -np.inf
    return suggestions


def _best_days(counts: PickUps, columns: list[pick_up.Column], rng: np.random.Generator) -> Texts:
    """Return each mother's best weekday, or a blank unless it clearly suits her more than it suits similar mothers."""
    (is_tried,) = pick_up.is_tried(counts, np.zeros(len(counts.missed), np.int64))
    days = np.flatnonzero(is_tried)
    if len(days) < 2:
        return Texts(np.zeros(len(counts.missed), np.int8), [""])
    counts = PickUps(counts.answered[:, days], counts.missed[:, days])
    chances = pick_up.chances(counts, np.ones(counts.missed.shape, bool), columns, rng)
    best = chances.individual.argmax(axis=1)
    advantage = chances.individual - chances.of_similar_mothers
    is_clear = advantage[np.arange(len(advantage)), best] - advantage.mean(axis=1) >= DAY_MARGIN
    return Texts(np.where(is_clear, 1 + days[best], 0).astype(np.int8), ["", *_WEEKDAYS])


def suggest(
    log: LoggedTimes, attempts: Attempts, roster: Roster, eligible: Flags, week: date, rng: np.random.Generator
) -> dict[str, Texts]:
    """Return the columns that say when to phone each `eligible` mother. The other mothers get blanks.

    The result is empty if the programme calls in fewer than two slots.
    """
    calls = _timed_calls(attempts, len(eligible), week)
    calling = _calling_hours(log, calls)
    if (_IN_SLOT @ calling).sum() < 2:
        return {}
    by_slot, by_weekday = log.by_slot, log.by_weekday
    if not _records_missed_calls(log):
        by_slot, by_weekday = (
            pick_up.with_silence_as_missed(counts, log.weeks_answered) for counts in (by_slot, by_weekday)
        )
    by_slot = _with_calls(by_slot, calls, (calls["hour"] - FIRST_HOUR) // SLOT_HOURS)
    by_weekday = _with_calls(by_weekday, calls, calls["day"] - monday_number(calls["day"]))

    rows = np.flatnonzero(eligible)
    encoding = encoding_of(roster.features, eligible)
    columns = [(roster.features[name].codes[rows], column.table) for name, column in encoding.items()]
    asked = _slots_asked_for(roster)
    # Her caller was chosen for working in the slot that she asked for.
    must_be_asked_for = header_key(_ASKED) in map(header_key, roster.matched)
    asked = replace(asked, codes=asked.codes[rows])
    suggestions = _best_slots(by_slot.take(rows), asked, calling, columns, must_be_asked_for, rng)
    suggestions[BEST_DAY] = _best_days(by_weekday.take(rows), columns, rng)

    def for_everyone(texts: Texts) -> Texts:
        codes = np.zeros(len(eligible), np.int8)
        codes[rows] = texts.codes
        return replace(texts, codes=codes)

    return {name: for_everyone(texts) for name, texts in suggestions.items()}
