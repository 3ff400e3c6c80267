"""A list that is out with the callers, set beside today's tables."""

from datetime import date

import numpy as np
import pandas as pd

from scheduler.cohort import eligibility
from scheduler.cohort.people import People
from scheduler.errors import InputError
from scheduler.records.bits import Array
from scheduler.records.ids import find
from scheduler.records.labels import key
from scheduler.records.reasons import NEVER_PHONED, Reason
from scheduler.records.team import NOBODY, Callers, Kept
from scheduler.store.formats import CALL_LIST


def callers_on(call_list: pd.DataFrame, today: Callers | None) -> Array:
    """Each row's caller in today's table, or NOBODY."""
    if not today or "caller" not in call_list:
        return np.full(len(call_list), NOBODY)
    return pd.Index(list(map(key, today.names))).get_indexer(pd.Index(call_list["caller"].map(key)))


def names_of(callers: Array, ids: pd.Series, today: Callers | None, call_list: pd.DataFrame | None) -> Array | None:
    """None with no team. A mother who was dialled by a caller who has since gone keeps the name in `call_list`."""
    if not today:
        return None
    earlier = {} if call_list is None else dict(call_list.set_index("user_id").get("caller", {}))
    pairs = zip(callers, ids, strict=True)
    return np.array(
        [earlier.get(user_id, "") if caller == NOBODY else today.names[caller] for caller, user_id in pairs]
    )


def kept(people: People, week: date) -> Kept:
    """The week's published list, for a top-up."""
    call_list = people.history.versions[week].get(CALL_LIST)
    standing = people.standing(week)
    mothers = find(people.roster.ids, call_list["user_id"])
    if (mothers < 0).any() or np.isin(standing.reason[mothers], NEVER_PHONED).any():
        raise InputError("the inputs changed while the list was being topped up; run the command again")
    passed_over = np.where(standing.must_call, people.dialled_since(week), people.taken(week))
    passed_over[mothers] = True
    asked = standing.must_call & (standing.reason == Reason.NONE) & ~passed_over
    callers = callers_on(call_list, people.tables.callers)
    no_room = asked & eligibility.unserved(people.tables.team, asked, given=callers)
    return Kept(mothers=mothers, callers=callers, passed_over=passed_over, no_room=no_room)
