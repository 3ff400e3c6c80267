"""Checks a mother's enrolment dates, finds her last day, and decides whether they can show a new pregnancy."""

from datetime import date

import numpy as np

from scheduler.config import Settings
from scheduler.records.arrays import Days, Flags
from scheduler.records.days import NEVER, day_number
from scheduler.sources.report import FEW, ReadReport

EARLIEST = day_number(date(2000, 1, 1))
YEARS_AHEAD = {"registration_date": 2, "exit_date": 2, "due_date": 2, "end_date": 10}  # from today, at most
IMPORTED_SHARE = 0.2  # only a bulk import registers more than this share of the roster in one week


def remove_impossible(days: dict[str, Days], headers: dict[str, str], settings: Settings, report: ReadReport) -> Flags:
    """Replace each impossible date in `days` with NEVER, in place, and flag the rows that had one.

    `days` and `headers` have each date column's day numbers and header, by Faircall's name.
    """
    today = day_number(settings.today())
    has_impossible = np.zeros(len(days["registration_date"]), bool)
    for name, years in YEARS_AHEAD.items():
        column = days[name]
        impossible = (column != NEVER) & ((column < EARLIEST) | (column > today + 365 * years))
        if name == "end_date":
            impossible |= (column < days["registration_date"]) & (days["registration_date"] != NEVER)
        if impossible.sum() > max(FEW, len(column) / 2):
            report.questions.append(
                f"{report.origin}, column {headers[name]}: most dates are before 2000, years ahead, or an end before "
                "her registration. Export them in the Gregorian calendar, with a blank where there is no date"
            )
        column[impossible] = NEVER
        has_impossible |= impossible
    return has_impossible


def last_days(ends: Days, due: Days, registered: Days, settings: Settings) -> Days:
    """Return each mother's end_date or, where that is blank, the day that follows from her due date or registration."""
    for start, weeks in ((due, settings.weeks_after_due_date), (registered, settings.weeks_after_registration)):
        if weeks is not None:
            ends = np.where(ends == NEVER, np.minimum(start + 7 * weeks, NEVER), ends)
    return ends


def own_registrations(registered: Days) -> Days:
    """Return the registration dates, with NEVER for those that come from a bulk import.

    The date of an import is not the mother's own, so it cannot show a new pregnancy.
    """
    known = registered != NEVER
    by_day = np.bincount(registered[known] - EARLIEST, minlength=7)
    crowded = np.convolve(by_day, np.ones(7), "same") > max(FEW, IMPORTED_SHARE * len(registered))
    is_imported = np.zeros(len(registered), bool)
    is_imported[known] = crowded[registered[known] - EARLIEST]
    return np.where(is_imported, NEVER, registered) if is_imported.any() else registered
