"""Hashes of what a list is made from. They depend on neither the files' format nor the order of their rows."""

import hashlib
from collections.abc import Iterable
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.cohort.people import People
from scheduler.records.arrays import Array
from scheduler.records.arrow import arrow
from scheduler.records.tables import Roster
from scheduler.records.week import Log


def digest(arrays: Iterable[Array | bytes]) -> str:
    found = hashlib.sha256()
    for array in arrays:
        found.update(array if isinstance(array, bytes) else np.ascontiguousarray(array).data)
    return found.hexdigest()


def _of_roster(roster: Roster) -> str:
    as_one_list = pa.ListArray.from_arrays([0, len(roster.ids)], arrow(roster.ids))
    ids = pc.binary_join(as_one_list, "\n")[0].as_buffer().to_pybytes()
    dates = [days.astype(np.int32) for days in (roster.registered, roster.ends, roster.exits)]
    codes = [labels.codes for labels in (roster.features | roster.attributes).values()]
    return digest([ids, *dates, roster.do_not_call, *codes])


def fingerprint_inputs(roster: Roster, log: Log, reason: Array) -> dict[str, str]:
    return ({"visits": digest([log.other_contact])} if log.other_contact.any() else {}) | {
        "beneficiaries": _of_roster(roster),
        "calls": digest([log.observed, log.engaged, log.brief, log.long, log.two_days, log.four_days, log.weekend]),
        "interventions": digest([log.called, log.reached, log.missed, log.awaited]),
        "eligibility": digest([reason]),
        "earlier_lists": digest([log.listed]),
    }


def of_team(people: People, week: date) -> dict[str, str]:
    """Of the optional tables, where they have a say."""
    prints = {}
    if callers := people.callers:
        team = callers.team
        prints["callers"] = digest(["\n".join(callers.names).encode(), team.capacity, team.serves, team.kinds])
    asked = people.eligibility(week).must_call
    if asked.any() or people.requests.strangers:
        prints["must_call"] = digest(["\n".join(people.roster.ids[asked]).encode()])
    return prints
