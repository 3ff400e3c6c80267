"""Keeps erased mothers out of the tables that are read, even if the input files still have them."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from scheduler.erasure.record import PSEUDONYM, Erasures
from scheduler.records.arrays import Days, Flags
from scheduler.records.days import day_number
from scheduler.records.tables import Roster, ServiceCalls
from scheduler.records.team import MustCall

_LONG_AGO = 0  # a day number


def is_pseudonym(ids: pd.Series) -> Flags:
    """Return whether each id is the pseudonym of an erased mother."""
    return ids.str.startswith(PSEUDONYM).to_numpy(bool)


def _with_pseudonyms(ids: pd.Series, erasures: Erasures, since: Days) -> tuple[pd.Series, list[int]]:
    """Return the ids with a pseudonym for each erased mother, and the positions of those mothers."""
    found = erasures.find(ids, since)
    if found:
        ids = ids.copy()
        ids.iloc[list(found)] = [erasure.pseudonym for erasure in found.values()]
    return ids, list(found)


def from_roster(roster: Roster, erasures: Erasures) -> tuple[Roster, list[int]]:
    """Return the roster with erased mothers pseudonymised and marked as exited, and their rows.

    The rows stay, so that row numbers do not shift.
    """
    ids, rows = _with_pseudonyms(roster.ids, erasures, roster.own_registration)
    if not rows:
        return roster, rows
    exits = roster.exits.copy()
    exits[rows] = _LONG_AGO
    return replace(roster, ids=ids, exits=exits), rows


def from_calls(calls: ServiceCalls, rows: list[int], erasures: Erasures, week: date) -> ServiceCalls:
    """Return the calls without those to erased mothers, whose rows of the roster are `rows`.

    A call in this week stays, without its outcome, since it has used a place in the budget.
    """
    if not erasures.all:
        return calls
    strangers, others = _with_pseudonyms(calls.unknown_ids, erasures, np.zeros(len(calls.unknown_ids), int))
    attempts = calls.attempts
    erased = np.isin(attempts.mothers, [*rows, *(calls.roster_size + other for other in others)])
    kept = ~erased | (attempts.dialled & (attempts.days >= day_number(week)))
    return replace(
        calls, attempts=replace(attempts, outcome=attempts.outcome * ~erased).take(kept), unknown_ids=strangers
    )


def from_requests(asked: MustCall, rows: list[int], erasures: Erasures) -> MustCall:
    """Return the clinicians' requests without those for erased mothers, whose rows of the roster are `rows`."""
    until = asked.until.copy() if rows else asked.until
    until[rows] = 0
    erased = erasures.find(pd.Series(list(asked.unknown_ids), dtype="str"))
    strangers = dict(item for row, item in enumerate(asked.unknown_ids.items()) if row not in erased)
    return replace(asked, until=until, unknown_ids=strangers)
