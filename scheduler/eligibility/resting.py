"""Which of a mother's past weeks start a rest: those in which she was phoned, or may have been."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from scheduler.records import bits
from scheduler.records.arrays import Array
from scheduler.records.columns import Columns
from scheduler.records.days import NEVER, day_number
from scheduler.records.duplicate_ids import Contacts
from scheduler.records.phones import Phones
from scheduler.records.tables import Attempts
from scheduler.records.week import Past

PROMISE_WEEKS = 4  # for which a promise to call back stands
MOST_UNANSWERED = 3  # weeks of calls to one number with no answer between them, within UNANSWERED_WEEKS
UNANSWERED_WEEKS = 13  # this week included


@dataclass(frozen=True)
class Contact(Columns):
    """One mask a mother for each thing known about her service calls."""

    called: Array
    reached: Array
    missed: Array  # attempted, and known not to have reached her
    listed: Array  # on any version of a list
    on_list: Array  # on its newest version, or dialled from any
    awaited: Array  # listed, and no row says whether she was dialled
    unanswered: Array  # every attempt is known to have gone unanswered
    call_back: Array  # she asked to be called back, and was not then reached
    rests_after_call: Array  # the other weeks with a call
    rests_after_list: Array

    @property
    def rests(self) -> Array:
        return self.rests_after_call | self.unanswered | self.rests_after_list

    @property
    def is_promised(self) -> Array:
        """Whether her last call, not long ago, ended with a promise to call back."""
        return bits.in_last(self.call_back & bits.newest(self.called | self.call_back), PROMISE_WEEKS)


@dataclass(frozen=True)
class OtherChannel:
    """What the visits mean for a list of calls, or the calls for a list of visits."""

    contact: Contact
    listed_as: Contacts
    # For each mother: she has that kind of contact this week, or will have, or shares a phone with one who has.
    this_week: Array


def is_tried_enough(contact: Contact, phones: Phones) -> Array:
    """Return for each row of the roster whether her number has gone unanswered too often, for any mother."""

    def is_enough(unanswered: Array, answered: Array) -> Array:
        in_a_row = unanswered & bits.since(answered) & bits.recent(UNANSWERED_WEEKS - 1)
        return bits.count(in_a_row) >= MOST_UNANSWERED

    rows = np.flatnonzero(contact.called[: phones.count])
    masks = contact.unanswered[rows], (contact.reached | contact.call_back)[rows]
    dialled = phones.take(rows)
    codes, numbers = pd.factorize(dialled.numbers)
    by_number = np.zeros((len(masks), len(numbers)), np.int64)
    for joined, mask in zip(by_number, masks, strict=True):
        np.bitwise_or.at(joined, codes, mask[dialled.mothers])
    found = phones.on(numbers[is_enough(*by_number)])
    found[rows] |= is_enough(*masks)
    return found


def weeks_of(attempts: Attempts, rows: Array, days: Array, mothers: int, week: date) -> Array:
    """For each mother, the weeks before `week` in which these rows' days fall."""
    ago = (day_number(week) - 1 - days) // 7
    within = rows & (ago >= 0) & (ago < bits.WEEKS) & (attempts.mothers < mothers)
    return bits.mark(mothers, attempts.mothers[within], ago[within])


def contact(attempts: Attempts, past: Past, week: date) -> Contact:
    on_sheet = attempts.sheets != NEVER

    def by_date(rows: Array) -> Array:
        return weeks_of(attempts, rows, attempts.days, len(past.listed), week)

    def by_sheet(rows: Array) -> Array:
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

    # Nobody was disturbed by a call that rang out.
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
