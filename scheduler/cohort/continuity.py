"""Checks that `out` and the inputs belong to the same programme, and that nothing was lost since the last run."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.eligibility.resting import weeks_of
from scheduler.errors import ForeignFolder
from scheduler.records import bits
from scheduler.records.days import NEVER, date_of, day_number
from scheduler.records.ids import find
from scheduler.records.phones import NO_NUMBER
from scheduler.records.tables import Roster, ServiceCalls
from scheduler.remedies import AcceptRosterChange, Advice
from scheduler.sources import FEW
from scheduler.store.history import History, LastRun
from scheduler.store.versions import once_published

RECOGNISED = 0.2  # share of the last list's mothers who must still be on the roster, by id or by phone number
KEPT_CALLS = 0.8  # share of a week's service calls that must still be in the inputs
SHORTEST_EXPORT = 26  # weeks; an export that keeps at least these may drop its oldest


def _mostly_differ(before: pd.Series, after: pd.Series, blank: int) -> bool:
    """Return whether most values have changed, among those that are `blank` in neither series."""
    known = (before != blank) & (after != blank)
    differ = int((before != after)[known].sum())
    return differ > FEW and differ > known.sum() / 2


def _are_other_mothers(last: LastRun, roster: Roster) -> bool:
    """Return whether the roster seems to have different mothers from those of the last run."""
    earlier = last.mothers
    rows = find(roster.ids, earlier["user_id"])
    on_roster = rows >= 0
    if on_roster.mean() < RECOGNISED:
        numbers = earlier["number"][earlier["number"] != NO_NUMBER]
        return numbers.empty or bool(np.isin(numbers, roster.phones.numbers).mean() < RECOGNISED)
    earlier = earlier[on_roster].reset_index(drop=True)
    has_same_number = [
        number in roster.phones.numbers_of(row) for number, row in zip(earlier["number"], rows[on_roster], strict=True)
    ]
    numbers_today = pd.Series(np.where(has_same_number, earlier["number"], roster.numbers[rows[on_roster]]))
    other_numbers = _mostly_differ(earlier["number"], numbers_today, NO_NUMBER)
    return other_numbers or _mostly_differ(earlier["registered"], pd.Series(roster.registered[rows[on_roster]]), NEVER)


def refuse_another_programme(last: LastRun | None, roster: Roster, settings: Settings) -> None:
    """Raise ForeignFolder if the `last` run in `out` was for other mothers than those on this roster.

    Ids alone cannot show that, since two programmes may both count from 1. Nor can the setting `data`, since the files
    may move.
    """
    if last is None or not _are_other_mothers(last, roster):
        return
    same_place = last.data == settings.public()["data"]
    if same_place and settings.accept_roster_change:
        return
    problem = (
        f"{last.folder} was made for other mothers than those on this roster, so it seems to be another programme's. "
        "Give each programme its own out. If it is the same programme, and its ids, numbers or dates have all changed,"
    )
    if same_place:
        raise ForeignFolder(Advice(problem, AcceptRosterChange()))
    raise ForeignFolder(f"{problem} first run it from its earlier data location")


def calls_read(calls: ServiceCalls, week: date) -> dict[date, int]:
    """Return how many of the roster's mothers the inputs give a service call, in each earlier week that has any."""
    attempts = calls.attempts
    is_a_call = attempts.dialled & ~attempts.is_visit
    counts = bits.per_week(weeks_of(attempts, is_a_call, attempts.days, calls.roster_size, week)).tolist()
    return {week - timedelta(weeks=ago + 1): count for ago, count in enumerate(counts) if count}


def _vanished_calls(last: LastRun, calls: ServiceCalls, week: date) -> list[date]:
    """Return the weeks for which the inputs now have no service calls, or far fewer than the last run read."""
    oldest = min(calls.mothers_by_week, default=NEVER)
    vanished = []
    for day, count_before in last.calls_by_week.items():
        count_today = calls.mothers_by_week.get(day_number(day), 0)
        weeks_ago = (week - day).days // 7
        has_rolled_off = weeks_ago > bits.WEEKS or (weeks_ago > SHORTEST_EXPORT and day_number(day) <= oldest < NEVER)
        if not has_rolled_off and (not count_today or count_today < min(KEPT_CALLS * count_before, count_before - FEW)):
            vanished.append(day)
    return sorted(vanished)


def missing_lists(history: History, calls: ServiceCalls, week: date, settings: Settings) -> list[date]:
    """Return the weeks whose lists `out` has lost, although a returned sheet, a rest or this week needs them."""
    referred = {date_of(day) for day in np.unique(calls.attempts.sheets).tolist() if day != NEVER}
    needed = {day for day in referred if week - timedelta(weeks=bits.WEEKS) <= day < week}
    if last := history.last_run(week):
        needed |= {day for day in last.summary.earlier_lists if day >= week - timedelta(weeks=settings.rest_weeks)}
    for day, number in once_published(settings).items():
        is_resting = week - timedelta(weeks=settings.rest_weeks) <= day < week
        if is_resting or (day == week and number > 1):  # a first version would only be drawn again
            needed.add(day)
    return sorted(needed - set(history.versions))


def _describe_weeks(days: list[date]) -> str:
    if len(days) == 1:
        return f"the week of {days[0]}"
    return f"{len(days)} weeks from {days[0]} to {days[-1]}"


def losses(history: History, calls: ServiceCalls, week: date, settings: Settings) -> list[str]:
    """Return a message for each kind of data that has vanished since the last run, with how to get it back."""
    last = history.last_run(week)
    messages = []
    if last and (weeks := _vanished_calls(last, calls, week)):
        messages.append(
            f"interventions: service calls of {_describe_weeks(weeks)}, which the last run read, have vanished. "
            "Put the files or rows back"
        )
    accepted = last.summary.missing_lists if last else []
    if weeks := [day for day in missing_lists(history, calls, week, settings) if day not in accepted]:
        messages.append(
            f"out: the list of {_describe_weeks(weeks)} has vanished, though it was published. "
            "Check the setting out, or restore it from a backup"
        )
    return messages
