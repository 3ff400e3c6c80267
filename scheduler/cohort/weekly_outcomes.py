"""Counts the outcomes of each earlier week by income label, for the report and the flat tables.

A past week's counts must not change when the roster does. So a week is counted over the mothers who were enrolled at
that time, under the labels that they had at that time.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from scheduler.cohort.people import People
from scheduler.errors import FaircallError
from scheduler.records import bits
from scheduler.records.arrays import Flags, Integers, Positions, WeekMasks
from scheduler.records.days import weeks_ago
from scheduler.records.findings import REVISED_FOR, WeeklyOutcomes, WeekOutcome
from scheduler.records.labels import key
from scheduler.records.week import Log
from scheduler.store.formats import SCORES
from scheduler.store.versions import Version

Counts = dict[str, Counter[str]]  # by a field of WeekOutcome, and then by a label's key; left out if not known

_OF_ENROLLED = ("enrolled", "observed", "engaged")
_OF_LIST = ("listed", "dialled", "reached", "missed")


@dataclass(frozen=True)
class ListeningLog:
    """The call log's masks for all its ids, those that the roster lacks included."""

    observed: WeekMasks
    engaged: WeekMasks
    rows_of: Callable[[pd.Series], Positions]  # each id's position in the masks, or -1


def _labels(stored_labels: pd.Series, mothers: Integers, people: People) -> pd.Series:
    """Return the key of each mother's stored label or, where an older format stored none, of today's."""
    income = people.roster.income
    stored = stored_labels.astype("category").cat
    codes = stored.codes.to_numpy(np.int16, copy=True)
    unstored = np.flatnonzero((stored_labels == "").to_numpy() & (mothers >= 0) & (mothers < len(income.codes)))
    codes[unstored] = len(stored.categories) + income.codes[mothers[unstored]]
    keys = pd.Categorical([key(label) for label in (*stored.categories, *income.names)])
    return pd.Series(keys.take(codes))


def _count_lists(people: People, week: date) -> tuple[dict[int, Counts], Counter[int]]:
    """Return the counts of each earlier list, and how many mothers were on any version of it, by weeks ago."""
    contact = people.eligibility(week).contact
    past = people.past(week)
    # A returned sheet may show that she was dialled from a version that has been lost.
    only_on_sheets = bits.without(contact.on_list, past.listed)
    others = np.flatnonzero(only_on_sheets)
    positions, others_ago = np.nonzero(bits.unpack(only_on_sheets[others]))
    mothers = np.append(past.places.mothers, others[positions])
    ago = np.append(past.places.ago, others_ago)
    labels = _labels(pd.Series(np.append(past.places.income, [""] * len(positions))), mothers, people)

    def at(mask: WeekMasks) -> Flags:
        return bits.at(mask[mothers] & contact.on_list[mothers], ago)

    masks = {"listed": contact.on_list, "dialled": contact.called, "reached": contact.reached}
    masks |= {"missed": contact.missed, "awaited": contact.awaited}
    sums = pd.DataFrame({name: at(mask) for name, mask in masks.items()}).groupby([ago, labels], observed=True).sum()
    counts: dict[int, Counts] = {}
    for (weeks, label), row in zip(sums.index, sums.to_numpy().tolist(), strict=True):
        for name, count in zip(masks, row, strict=True):
            counts.setdefault(weeks, {}).setdefault(name, Counter())[label] = count
    return counts, Counter(ago.tolist())


def _counter(counts: pd.Series) -> Counter[str]:
    return Counter({str(label): count for label, count in counts.items() if count})


def _count_version(version: Version, ago: int, heard: ListeningLog, people: People) -> Counts:
    """Count the mothers who were enrolled when this version was made."""
    scores = SCORES.decode(version.read(SCORES.name), columns=["user_id", "income"])
    rows = heard.rows_of(scores["user_id"])
    labels = _labels(scores["income"], rows, people)
    flags = {name: (rows >= 0) & bits.at(getattr(heard, name), ago)[rows] for name in ("observed", "engaged")}
    flags["enrolled"] = np.ones(len(rows), bool)
    return {name: _counter(labels[is_counted].value_counts()) for name, is_counted in flags.items()}


def _count_todays_roster(log: Log, ago: int, people: People) -> Counts:
    income = people.roster.income
    engaged = np.bincount(income.codes[bits.at(log.active & log.engaged, ago)], minlength=len(income.names))
    return {"engaged": Counter(dict(zip(map(key, income.names), engaged.tolist(), strict=True)))}


def _count_enrolled(version: Version | None, ago: int, heard: ListeningLog, log: Log, people: People) -> Counts:
    """Count the week's enrolled mothers from its version or, failing that, the engaged ones on today's roster."""
    if version:
        with suppress(FaircallError):  # no list depends on these counts, so damaged scores do not stop a run
            return _count_version(version, ago, heard, people)
    return _count_todays_roster(log, ago, people)


def _stored_counts(stored: WeekOutcome, labels: list[str]) -> Counts:
    """Return a stored week's lists of numbers as Counts."""
    by_name = {name: counts for name, counts in stored if isinstance(counts, list)}
    return {name: Counter(dict(zip(map(key, labels), counts, strict=True))) for name, counts in by_name.items()}


def _at_least(counts: Counts, floor: Counts) -> Counts:
    """Return the counts, each raised to its `floor` if it is lower."""
    return {name: counts.get(name, Counter()) | floor.get(name, Counter()) for name in {*counts, *floor}}


def count(people: People, week: date, log: Log, heard: ListeningLog, live: bool) -> WeeklyOutcomes:
    """Return the outcomes of the weeks that had a list, and of the other recent weeks.

    A replay, which is not `live`, counts only the lists. `heard` is the call log of all ids, on the roster or not.
    """
    last_run = people.history.last_run(week) if live else None
    earlier = (last_run and last_run.summary.aftermath) or WeeklyOutcomes(labels=[], weeks={})
    of_lists, places = _count_lists(people, week)
    versions = {weeks_ago(day, week): version for day, version in people.history.versions.items() if day < week}
    listeners = bits.per_week(heard.engaged).tolist()
    is_observed = bits.unpack(np.array(bits.union(log.observed)))
    names = {key(name): name for name in (*earlier.labels, *people.roster.income.names)}

    by_week: dict[date, tuple[Counts, int, int]] = {}
    for ago in sorted({*range(REVISED_FOR), *(ago for ago in versions if ago < bits.WEEKS)}):
        day = week - timedelta(weeks=ago + 1)
        stored = earlier.weeks.get(day, WeekOutcome())
        before = _stored_counts(stored, earlier.labels)
        counts = of_lists.get(ago, {}) if ago in versions else {}
        has_more_rows = "enrolled" not in before or listeners[ago] > stored.listeners
        if live and ago < REVISED_FOR and is_observed[ago] and has_more_rows:
            counts |= _count_enrolled(versions.get(ago), ago, heard, log, people)
        # Late rows may raise a count. Only a corrected sheet may lower one, and an erasure never does.
        has_lost_a_mother = places[ago] < stored.places
        never_fall = (*_OF_ENROLLED, *_OF_LIST) if has_lost_a_mother else _OF_ENROLLED
        floor = {name: before[name] for name in never_fall if name in before}
        by_week[day] = _at_least(counts, floor), max(places[ago], stored.places), listeners[ago]
        names |= {label: label for by_label in counts.values() for label in by_label if label not in names}

    def stored_form(counts: Counts, places: int, listeners: int) -> WeekOutcome:
        lists = {name: [by_label[label] for label in names] for name, by_label in counts.items()}
        if not counts.get("listed", Counter()) - counts.get("awaited", Counter()):  # no outcome has come back yet
            lists.pop("dialled", None)
        if not any(lists.get("reached", []) + lists.get("missed", [])):
            lists.pop("reached", None)
        return WeekOutcome(**lists, places=places, listeners=listeners)

    return WeeklyOutcomes(
        labels=list(names.values()), weeks={day: stored_form(*totals) for day, totals in by_week.items()}
    )
