"""Keeps erased mothers out of what is read, however long the inputs go on holding them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scheduler.records.holds import Hold
from scheduler.records.ids import find
from scheduler.records.tables import Roster, ServiceCalls
from scheduler.records.team import MustCall
from scheduler.store.erasures import Erasures

_LONG_AGO = 0  # a day number


def from_roster(roster: Roster, stand_ins: dict[int, str]) -> Roster:
    """Her row stays, as one who left long ago, under another id."""
    if not stand_ins:
        return roster
    ids = roster.ids.copy()
    ids.iloc[list(stand_ins)] = list(stand_ins.values())
    exits = roster.exits.copy()
    exits[list(stand_ins)] = _LONG_AGO
    return replace(roster, ids=ids, exits=exits)


def from_calls(calls: ServiceCalls, rows: list[int]) -> ServiceCalls:
    return replace(calls, attempts=calls.attempts.take(~np.isin(calls.attempts.mothers, rows))) if rows else calls


def from_requests(asked: MustCall, erasures: Erasures) -> MustCall:
    erased = erasures.found_in(pd.Series(list(asked.strangers), dtype="str"))
    return replace(asked, strangers=dict(item for row, item in enumerate(asked.strangers.items()) if row not in erased))


def from_holds(holds: list[Hold], roster: Roster, erasures: Erasures) -> list[Hold]:
    """If she has registered again, her id is on the roster, and its holds count."""
    ids = pd.Series([hold.user_id for hold in holds], dtype="str")
    erased = erasures.found_in(ids)
    if not erased:
        return holds
    rows = find(roster.ids, ids)
    return [hold for number, hold in enumerate(holds) if number not in erased or rows[number] >= 0]
