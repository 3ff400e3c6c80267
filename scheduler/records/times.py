"""The times of day and days of the week at which mothers pick up."""

from dataclasses import dataclass

from scheduler.records.arrays import Integers
from scheduler.records.columns import Columns

# sql/weekly_states.sql has these four numbers too.
FIRST_HOUR = 7
SLOT_HOURS = 2
SLOTS = 8  # so the last ends at 23:00
WEEKS = 26  # the times are learnt from this many weeks of the call log

HOURS = 24
NO_HOUR = 0  # a date with no time reads as midnight, which is in no slot


@dataclass(frozen=True)
class PickUps(Columns):
    """The numbers of weeks in which each mother answered and missed a call, at each time.

    The arrays are [mother, time]. A time is a slot of the day, or a day of the week.
    """

    answered: Integers
    missed: Integers


@dataclass(frozen=True)
class LoggedTimes:
    """What the call log shows of when each mother on the roster picks up."""

    by_slot: PickUps
    by_weekday: PickUps
    weeks_answered: Integers  # [mother]: the weeks in which she picked up at any time
    mothers_missed: Integers  # [hour]: how many mothers had an unanswered attempt in it, in the last four weeks
    mothers_answered: Integers  # [hour]


@dataclass(frozen=True)
class Texts:
    """A text for each mother, stored as codes because there are few different texts."""

    codes: Integers  # [mother]: a position in `names`
    names: list[str]
