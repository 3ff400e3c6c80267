"""Lifts a mother's holds, once a person has looked into them."""

from dataclasses import replace
from datetime import date
from itertools import compress

import pandas as pd

from scheduler.cohort.eligibility import Reason
from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.ids import find
from scheduler.sources import inputs
from scheduler.store.ledger import Entry


def _what_remains(people: People, row: int, week: date) -> str | None:
    """What keeps her off the list that only a change to the roster, or to another id, can mend."""
    if row < 0:
        return None
    standing = people.standing(week)
    reason = Reason(standing.reason[row])
    if reason in (Reason.NONE, Reason.RESTING, Reason.AWAITING_OUTCOME):
        return None
    user_id = people.roster.ids.iat[row]
    return next((entry.reason for entry in standing.follow_up if entry.user_id == user_id), reason.text)


def reinstate(settings: Settings, user_id: str, week: date) -> str:
    """The inputs are read too, so that a row which no run has seen yet does not hold her again."""
    people = People.of(inputs.read_tables(settings), settings, week, week).record_holds()
    (row,) = find(people.roster.ids, pd.Series([user_id.strip()], dtype="str"))
    in_force = people.holds()
    ids = pd.Series([hold.user_id for hold, _ in in_force], dtype="str")
    is_hers = find(people.roster.ids, ids) == row if row >= 0 else ids == user_id.strip()
    hers = list(compress(in_force, is_hers))
    if not hers:
        if row < 0:
            raise InputError("that user_id is neither on the roster nor on hold")
        if remains := _what_remains(people, row, week):
            raise InputError(
                f"She has no hold of her own to lift, so nothing changed. She is not listed because: {remains}"
            )
        return "She is not on hold. Nothing changed."

    causes = ", ".join(dict.fromkeys(cause for _, cause in hers))
    ledger = people.ledger.add(Entry(written=settings.today(), lifted=[hold for hold, _ in hers]))
    done = f"Lifted her hold for: {causes}. That is recorded in {ledger.folder}."
    if remains := _what_remains(replace(people, ledger=ledger), row, week):
        return f"{done} She will still not be listed, because: {remains}"
    return f"{done} She may be listed again once any rest is over."
