"""Which of a mother's past weeks start a rest: those in which she was phoned, or may have been."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from scheduler.records import bits
from scheduler.records.arrays import Days, Flags, WeekMasks
from scheduler.records.columns import Columns
from scheduler.records.days import NEVER, day_number
from scheduler.records.duplicate_ids import Contacts
from scheduler.records.phones import Phones
from scheduler.records.tables import Attempts
from scheduler.records.week import Past

PROMISE_WEEKS = 4  # a promise to call back is kept for this many weeks
MOST_UNANSWERED = 3  # a number rests after this many unanswered weeks in a row, within UNANSWERED_WEEKS
UNANSWERED_WEEKS = 13  # this week included


@dataclass(frozen=True)
class Contact(Columns):
    """Each mother's past service calls, as one mask of weeks for each thing that is known about them."""

    called: WeekMasks
    reached: WeekMasks
    missed: WeekMasks  # attempted, and known not to have reached her
    listed: WeekMasks  # on any version of a list
    on_list: WeekMasks  # on its newest version, or dialled from any
    awaited: WeekMasks  # listed, and no row says whether she was dialled
    unanswered: WeekMasks  # every attempt is known to have gone unanswered
    call_back: WeekMasks  # she asked to be called back, and was not then reached
    rests_after_call: WeekMasks  # the other weeks with a call
    rests_after_list: WeekMasks  # listed with no outcome yet, so she may have been phoned

    @property
    def rests(self) -> WeekMasks:
        """Return all the weeks that can start a rest."""
        return self.rests_after_call | self.unanswered | self.rests_after_list

    @property
    def is_promised(self) -> Flags:
        """Flag each mother whose last call, within PROMISE_WEEKS, ended with a promise to call back."""
        return bits.in_last(self.call_back & bits.newest(self.called | self.call_back), PROMISE_WEEKS)


@dataclass(frozen=True)
class OtherChannel:
    """The visits, when a call list is being made, or the calls, when a list of visits is being made."""

    contact: Contact
    listed_as: Contacts
    # She has, or will have, a contact of the other kind this week, or shares a phone with a mother who does.
    this_week: Flags


def is_unanswered_too_often(contact: Contact, phones: Phones) -> Flags:
    """Flag each mother whose phone number has gone unanswered too often, in calls to her or to anyone who shares it."""

    def is_enough(unanswered: WeekMasks, answered: WeekMasks) -> Flags:
        in_a_row = unanswered & bits.since(answered) & bits.recent(UNANSWERED_WEEKS - 1)
        return bits.count(in_a_row) >= MOST_UNANSWERED

    rows = np.flatnonzero(contact.called[: phones.count])
    masks = contact.unanswered[rows], (contact.reached | contact.call_back)[rows]
    dialled = phones.take(rows)
    codes, numbers = pd.factorize(dialled.numbers)
    by_number = np.zeros((len(masks), len(numbers)), np.int64)
    for joined, mask in zip(by_number, masks, strict=True):
        np.bitwise_or.at(joined, codes, mask[dialled.mothers])
    flags = phones.has_any_of(numbers[is_enough(*by_number)])
    flags[rows] |= is_enough(*masks)
    return flags


def weeks_of(attempts: Attempts, rows: Flags, days: Days, mothers: int, week: date) -> WeekMasks:
    """Return for each mother the weeks before `week` in which she has one of the attempts flagged in `rows`.

    `days` dates each attempt, and `mothers` is the length of the result.
    """
    ago = (day_number(week) - 1 - days) // 7
    within = rows & (ago >= 0) & (ago < bits.WEEKS) & (attempts.mothers < mothers)
    return bits.mark(mothers, attempts.mothers[within], ago[within])


def contact(attempts: Attempts, past: Past, week: date) -> Contact:
    """Return each mother's masks of service calls and lists, for the weeks before `week`."""
    on_sheet = attempts.sheets != NEVER

    def by_date(rows: Flags) -> WeekMasks:
        return weeks_of(attempts, rows, attempts.days, len(past.listed), week)

    def by_sheet(rows: Flags) -> WeekMasks:
        return weeks_of(attempts, rows, attempts.sheets, len(past.listed), week)

    called = by_date(attempts.dialled)
    reached = by_date(attempts.reached)

    # A listed mother rests unless a row says that she was not dialled, and none says that she was.
    listed = past.listed | by_sheet(on_sheet)
    said_undialled = by_sheet(attempts.undialled) | by_date(attempts.undialled & ~on_sheet)
    said_dialled = called | by_sheet(attempts.dialled)
    released = bits.without(said_undialled, said_dialled)
    awaited = bits.without(listed, called | released)

    # She does not rest if she asked to be called back, unless she was then reached.
    asked = by_date(attempts.call_back) | by_sheet(attempts.call_back)
    call_back = bits.without(asked, reached | by_sheet(attempts.reached))

    # An unanswered call disturbs nobody, so a week with only such calls starts a shorter rest.
    others = attempts.dialled & ~attempts.unanswered
    unanswered = bits.without(by_date(attempts.unanswered), by_date(others))
    unanswered_late = bits.without(by_sheet(attempts.unanswered), by_sheet(others))

    return Contact(
        called=called,
        reached=reached,
        missed=bits.without(by_date(attempts.missed), reached),
        listed=listed,
        on_list=past.on_list | (listed & called),
        awaited=awaited,
        unanswered=unanswered,
        call_back=call_back,
        rests_after_call=bits.without(called, call_back | unanswered),
        rests_after_list=bits.without(awaited, call_back | unanswered_late),
    )
