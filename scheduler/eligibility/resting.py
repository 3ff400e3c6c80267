"""Which of a mother's past weeks start a rest: those in which she was phoned, or may have been."""

from dataclasses import dataclass
from datetime import date

from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.columns import Columns
from scheduler.records.days import NEVER, day_number
from scheduler.records.tables import Attempts
from scheduler.records.week import Past


@dataclass(frozen=True)
class Contact(Columns):
    """One mask a mother for each thing known about her service calls."""

    called: Array
    reached: Array
    missed: Array  # attempted, and known not to have reached her
    listed: Array  # on any version of a list
    on_list: Array  # on its newest version, or dialled from any
    awaited: Array  # listed, and no row says whether she was dialled
    rests_after_call: Array
    rests_after_list: Array

    @property
    def rests(self) -> Array:
        return self.rests_after_call | self.rests_after_list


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

    return Contact(
        called=called,
        reached=reached,
        missed=bits.without(by_date(attempts.missed), reached),
        listed=listed,
        on_list=past.on_list | (listed & called),
        awaited=awaited,
        rests_after_call=bits.without(called, call_back),
        rests_after_list=bits.without(awaited, call_back),
    )
