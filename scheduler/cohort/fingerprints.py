"""Hashes of what a list is made from. They depend on neither the files' format nor the order of their rows."""

import hashlib
from collections.abc import Iterable
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.cohort.people import People
from scheduler.records.arrays import Array, Integers
from scheduler.records.arrow import arrow
from scheduler.records.tables import Roster
from scheduler.records.week import Log


def digest(arrays: Iterable[Array | bytes]) -> str:
    """Return the SHA-256 of the arrays' bytes, in hexadecimal."""
    sha256 = hashlib.sha256()
    for array in arrays:
        sha256.update(array if isinstance(array, bytes) else np.ascontiguousarray(array).data)
    return sha256.hexdigest()


def _hash_roster(roster: Roster) -> str:
    as_one_list = pa.ListArray.from_arrays([0, len(roster.ids)], arrow(roster.ids))
    ids = pc.binary_join(as_one_list, "\n")[0].as_buffer().to_pybytes()
    dates = [days.astype(np.int32) for days in (roster.registered, roster.ends, roster.exits)]
    codes = [labels.codes for labels in (roster.features | roster.attributes).values()]
    return digest([ids, *dates, roster.do_not_call, *codes])


def fingerprint_inputs(roster: Roster, log: Log, reason: Integers) -> dict[str, str]:
    """Return a hash of each input of the week, by name. `reason` is each mother's Reason."""
    return ({"visits": digest([log.other_contact])} if log.other_contact.any() else {}) | {
        "beneficiaries": _hash_roster(roster),
        "calls": digest([log.observed, log.engaged, log.brief, log.long, log.two_days, log.four_days, log.weekend]),
        "interventions": digest([log.called, log.reached, log.missed, log.awaited]),
        "eligibility": digest([reason]),
        "earlier_lists": digest([log.listed]),
    }


def fingerprint_optional_tables(people: People, week: date) -> dict[str, str]:
    """Return hashes of the optional tables callers and must_call, if they affect this week."""
    hashes = {}
    if callers := people.callers:
        team = callers.team
        hashes["callers"] = digest(["\n".join(callers.names).encode(), team.capacity, team.serves, team.kinds])
    asked = people.eligibility(week).must_call
    if asked.any() or people.requests.unknown_ids:
        hashes["must_call"] = digest(["\n".join(people.roster.ids[asked]).encode()])
    return hashes
