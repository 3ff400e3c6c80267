"""The times of day and days of the week at which mothers pick up."""

from dataclasses import dataclass

from scheduler.records.arrays import Array
from scheduler.records.columns import Columns

# sql/weekly_states.sql has these four numbers too.
FIRST_HOUR = 7
SLOT_HOURS = 2
SLOTS = 8  # so the last ends at 23:00
WEEKS = 26  # of the log, from which the times are learnt

HOURS = 24
NO_HOUR = 0  # a date with no time reads as midnight, which is in no slot


@dataclass(frozen=True)
class PickUps(Columns):
    """Counts of weeks, as [mother, time]. A time is a slot of the day, or a day of the week."""

    answered: Array
    missed: Array


@dataclass(frozen=True)
class LoggedTimes:
    """What the call log shows of when each mother on the roster picks up."""

    by_slot: PickUps
    by_weekday: PickUps
    weeks_answered: Array  # [mother]: the weeks in which she picked up at any time
    mothers_missed: Array  # [hour]: how many mothers had an unanswered attempt in it, in the last four weeks
    mothers_answered: Array  # [hour]


@dataclass(frozen=True)
class Texts:
    """A text for each mother, where there are few different ones."""

    codes: Array  # [mother]: a position in `names`
    names: list[str]
