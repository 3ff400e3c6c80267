"""Remembers the opt-outs and exits that the roster has shown, to put a mother on hold if one vanishes.

The ledger has a row for each exclusion and each of her phone numbers:

    cause       the hold that follows if the exclusion vanishes
    rule        the settings under which it was read; if a person changes them, the row is ignored
    until       a registration after this day is a new enrolment, which the exclusion does not cover
    occurrence  1, and one more each time that a person has lifted such a hold for this mother
    number      NO_NUMBER if she has none. For an exit, also if no other id has it, since it can then cover nobody
    name        only beside the number of an exit
"""

import json
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.holds import coverage
from scheduler.holds.causes import Cause, Hold
from scheduler.holds.coverage import Covered
from scheduler.holds.ledger import EXCLUSIONS, Ledger
from scheduler.records.arrays import Days, Flags, Integers
from scheduler.records.days import NEVER, date_of, day_number, sunday_number
from scheduler.records.ids import find
from scheduler.records.phones import NO_NUMBER
from scheduler.records.tables import UNDATED_EXIT, Roster
from scheduler.store.formats import sha256

_SAME_ROW = ["row", "cause", "rule", "until", "occurrence", "number"]


@dataclass(frozen=True)
class _Kind:
    """One way in which the roster excludes mothers. The arrays have an entry for each mother."""

    cause: Cause
    rule: str
    shown: Flags  # the roster excludes her in this way, with a value in a cell
    stands: Flags  # the roster still excludes her in this way, even if only with a blank
    until: Days


def _hash_setting(setting: object) -> str:
    return sha256(json.dumps(setting, sort_keys=True).encode())[:8]


def _kinds(roster: Roster, week: date, settings: Settings) -> list[_Kind]:
    """Return the four ways in which the roster excludes mothers."""
    header = settings.columns_to_read("beneficiaries")
    for_good = np.broadcast_to(NEVER, len(roster.ids))
    undated = np.minimum(roster.registered + UNDATED_EXIT, NEVER)
    has_left = roster.exits <= sunday_number(week)
    has_left_by_now = has_left | (roster.exits <= day_number(settings.today()))
    # A new mother's status may be a passing one, such as "pending". It is remembered only if it outlasts her warm-up.
    is_new = (roster.registered > day_number(week) - 7 * settings.warm_up_weeks) & (roster.registered != NEVER)
    refused = roster.refused & ~is_new
    by_value = roster.ruled_out_by_value & ~roster.refused & ~is_new
    rules = _hash_setting(settings.callable_when)
    return [
        _Kind(
            Cause.OPT_OUT_REMOVED,
            _hash_setting(header["do_not_call"]),
            roster.do_not_call,
            roster.do_not_call,
            for_good,
        ),
        _Kind(Cause.OPT_OUT_REMOVED, rules, refused, roster.refused, for_good),
        _Kind(Cause.EXIT_REMOVED, _hash_setting(header["exit_date"]), has_left, has_left_by_now, roster.exits),
        _Kind(Cause.EXCLUSION_REMOVED, rules, by_value, roster.ruled_out, undated),
    ]


def _exclusion_rows(kind: _Kind, roster: Roster) -> pd.DataFrame:
    """Return the ledger's rows for the mothers whom the roster excludes in this way, without `occurrence`."""
    is_refusal = kind.cause is Cause.OPT_OUT_REMOVED
    phones = roster.phones
    worth_keeping = kind.shown[phones.mothers] & (is_refusal | phones.shared)
    with_number = phones.mothers[worth_keeping]
    others = np.setdiff1d(np.flatnonzero(kind.shown), with_number)
    rows = np.append(with_number, others)
    names = [] if is_refusal or roster.names is None else roster.names.iloc[with_number].tolist()
    return pd.DataFrame(
        {
            "row": rows,
            "user_id": roster.ids.iloc[rows].array,
            "cause": pd.Series(kind.cause.value, range(len(rows)), "str"),
            "rule": pd.Series(kind.rule, range(len(rows)), "str"),
            "until": kind.until[rows].astype(np.int64),
            "number": np.append(phones.numbers[worth_keeping], np.full(len(others), NO_NUMBER)),
            "name": pd.Series(names, dtype="str").reindex(range(len(rows)), fill_value=""),
        }
    )


def covered_by(rows: pd.DataFrame, roster: Roster) -> tuple[Integers, Covered]:
    """Return the phone numbers of the opt-outs among these exclusions, and the mothers whom the other ones cover."""
    rows = rows[rows["number"] != NO_NUMBER]
    is_refusal = rows["cause"] == Cause.OPT_OUT_REMOVED
    exits = rows[~is_refusal]
    same = coverage.same_mother(exits["number"].to_numpy(), exits["name"].to_numpy(), exits["until"].to_numpy(), roster)
    return rows["number"][is_refusal].to_numpy(), same


class Exclusions:
    """The exclusions in the ledger (`stored`), compared with those on today's roster (`shown`)."""

    def __init__(self, ledger: Ledger, roster: Roster, week: date, settings: Settings) -> None:
        self._ledger = ledger
        self._roster = roster
        self._kinds = _kinds(roster, week, settings)
        stored = ledger.exclusions
        stored = stored[stored["rule"].isin([kind.rule for kind in self._kinds])]
        self.stored = stored.assign(row=find(roster.ids, stored["user_id"]))
        self.stored = self.stored[self.stored["occurrence"] > self._times_lifted(self.stored)]
        shown = pd.concat([_exclusion_rows(kind, roster) for kind in self._kinds], ignore_index=True)
        self.shown = shown.assign(occurrence=self._times_lifted(shown) + 1)

    def _times_lifted(self, rows: pd.DataFrame) -> Integers:
        """Return for each exclusion how many times a person has lifted the hold that follows from it."""
        times = np.zeros(len(rows), np.int64)
        for cause in {kind.cause for kind in self._kinds}:
            holds = sorted((hold.occurrence, hold.user_id) for hold in self._ledger.lifted if hold.cause is cause)
            if latest := {user_id: occurrence for occurrence, user_id in holds}:
                has_cause = (rows["cause"] == cause).to_numpy()
                times[has_cause] = rows["user_id"][has_cause].map(latest).fillna(0)
        return times

    def unrecorded(self) -> pd.DataFrame:
        """Return the roster's exclusions that the ledger lacks."""
        both = pd.concat([self.stored[_SAME_ROW], self.shown[_SAME_ROW]])
        return self.shown[~both.duplicated().to_numpy()[len(self.stored) :]]

    def record(self, rows: pd.DataFrame) -> None:
        """Store these exclusions in the ledger."""
        self._ledger.add_exclusions(rows[list(EXCLUSIONS.columns)])
        self.stored = pd.concat([self.stored, rows], ignore_index=True)

    def _removed(self) -> list[Hold]:
        """Return a hold for each mother who is still on the roster, but whose exclusion has vanished from it."""
        holds = {}
        for kind in self._kinds:
            rows = self.stored[(self.stored["rule"] == kind.rule) & (self.stored["cause"] == kind.cause)]
            rows = rows[(rows["row"] >= 0) & ~kind.stands[rows["row"]]]
            for row, until, occurrence in zip(rows["row"], rows["until"], rows["occurrence"], strict=True):
                day = None if until == NEVER else date_of(until)
                user_id = self._roster.ids.iat[row]
                hold = Hold(user_id, kind.cause, day, text="", seen=self._ledger.today, occurrence=occurrence)
                holds[hold.key] = hold
        return list(holds.values())

    def _on_former_numbers(self) -> list[Hold]:
        """Return a hold for each id that is covered by a phone number which an excluded mother no longer has."""
        rows = self.stored[self.stored["number"] != NO_NUMBER]
        phones = self._roster.phones.take(rows["row"].to_numpy())
        is_current = np.zeros(len(rows), bool)
        is_current[phones.mothers[phones.numbers == rows["number"].to_numpy()[phones.mothers]]] = True
        refused, same = covered_by(rows[~is_current], self._roster)
        covered = (coverage.on_numbers(refused, self._roster), same)
        return [
            hold for group in covered for hold in group.holds(self._roster, Cause.FORMER_NUMBER, self._ledger.today)
        ]

    def holds(self) -> list[Hold]:
        """Return the holds for exclusions and numbers that have vanished. Such a hold ends if the data comes back."""
        return self._removed() + self._on_former_numbers()
