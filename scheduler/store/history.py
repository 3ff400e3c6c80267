"""What the lists that were published earlier mean for a later week."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.days import weeks_ago
from scheduler.records.ids import find
from scheduler.records.phones import NO_NUMBER, Phones, phone_numbers
from scheduler.records.week import BALANCE_WEEKS, Draws, Past
from scheduler.store.folder import Folder
from scheduler.store.formats import CALL_LIST, CALLED, DRAW, SUMMARY, Summary
from scheduler.store.versions import EDITED, Kind, Version, published

TYPED_IN_WEEKS = 8  # the newest lists, which are searched for what callers typed straight into them


def ever_listed(version: Version) -> pd.Series:
    """The ids on this version of a list, or on an earlier one."""
    return version.get(DRAW).query("listed")["user_id"]


def _draw_of(version: Version) -> pd.DataFrame:
    """Format 1 may also hold a mother of a replaced list as one who was not listed."""
    return version.get(DRAW).drop_duplicates("user_id", keep="last")


def numbers_before(versions: dict[date, Version], week: date) -> dict[date, int]:
    """The number of each earlier week's version."""
    return {day: version.number for day, version in versions.items() if day < week}


def _phones(call_list: pd.DataFrame) -> pd.Series:
    """By user_id."""
    numbers = phone_numbers(call_list["phone"]) if "phone" in call_list else NO_NUMBER
    return pd.Series(numbers, call_list["user_id"], np.int64)


def _all_phones(call_list: pd.DataFrame) -> dict[str, set[int]]:
    """By user_id."""
    phones = Phones.read(call_list["phone"])
    return {user_id: phones.of(row) for row, user_id in enumerate(call_list["user_id"])}


@dataclass(frozen=True)
class LastRun:
    """What the run behind a published list knew."""

    folder: Folder
    data: str  # where its inputs were
    summary: Summary
    mothers: pd.DataFrame  # a sample: user_id, number and registered

    @property
    def calls_by_week(self) -> dict[date, int]:
        calls = np.sum(self.summary.weeks.attempted, axis=0).tolist()
        return {self.summary.week - timedelta(weeks=ago + 1): count for ago, count in enumerate(calls) if count}


def _last_run(version: Version) -> LastRun:
    draw = version.get(DRAW)
    numbers = _phones(version.get(CALL_LIST)).reindex(draw["user_id"], fill_value=NO_NUMBER)
    return LastRun(
        folder=version.folder,
        data=str(version.manifest.settings["data"]),
        summary=version.get(SUMMARY),
        mothers=draw.assign(number=numbers.to_numpy()),
    )


class History:
    """The published lists, lined up with the roster once for all the weeks from `first` to `last`."""

    def __init__(self, settings: Settings, ids: pd.Series, first: date, last: date) -> None:
        self.ids = ids
        self.last = last
        self.versions = published(settings)
        oldest = first - timedelta(weeks=bits.WEEKS)
        self._in_reach = {day: version for day, version in self.versions.items() if oldest <= day < last}
        self._draws = self._lined_up({day: _draw_of(version) for day, version in self._in_reach.items()})
        lists = {day: version.get(CALL_LIST) for day, version in self._in_reach.items()}
        self._lists = self._lined_up(
            {day: rows[["user_id"]].assign(listed=True, chance=1.0, mass=1.0) for day, rows in lists.items()}
        )
        self._summary_of = cache(lambda day: self.versions[day].get(SUMMARY))
        self._run_of = cache(lambda day: _last_run(self.versions[day]))
        self._phones_in = cache(self._read_phones)

    def _newest(self, up_to: date) -> date | None:
        return max((day for day in self.versions if day <= up_to), default=None)

    def last_run(self, up_to: date) -> LastRun | None:
        day = self._newest(up_to)
        return self._run_of(day) if day else None

    def _lined_up(self, draws: dict[date, pd.DataFrame]) -> Draws:
        if not draws:
            return Draws.none()
        rows = pd.concat([draw.assign(ago=weeks_ago(day, self.last)) for day, draw in draws.items()])
        found = Draws(
            mothers=find(self.ids, rows["user_id"]),
            ago=rows["ago"].to_numpy(),
            listed=rows["listed"].to_numpy(),
            chance=rows["chance"].to_numpy(),
            mass=rows["mass"].to_numpy(),
        )
        return found.take(found.mothers >= 0)

    def _before(self, draws: Draws, week: date) -> Draws:
        ago = draws.ago - (self.last - week).days // 7
        return replace(draws, ago=ago).take((ago >= 0) & (ago < bits.WEEKS))

    def past(self, week: date) -> Past:
        draws = self._before(self._draws, week)
        listed = draws.take(draws.listed)
        on_list = self._before(self._lists, week)
        balanced = [day for day in self._in_reach if 0 <= weeks_ago(day, week) < bits.WEEKS][1 - BALANCE_WEEKS :]
        before = self.last_run(week - timedelta(weeks=1))
        return Past(
            listed=bits.mark(len(self.ids), listed.mothers, listed.ago),
            on_list=bits.mark(len(self.ids), on_list.mothers, on_list.ago),
            called=self._called(week),
            draws=draws,
            audits={weeks_ago(day, week): self._summary_of(day).audit for day in balanced},
            roster=before.summary.roster if before else None,
            versions=numbers_before(self.versions, week),
        )

    def _called(self, week: date) -> Array:
        newest = self._newest(week)
        if newest is None or not self.versions[newest].has(CALLED.name):
            return np.zeros(len(self.ids), np.int64)
        calls = self.versions[newest].get(CALLED)
        mothers = find(self.ids, calls["user_id"])
        ago = np.array([weeks_ago(day, week) for day in calls["week"]], np.int64)
        known = (mothers >= 0) & (ago < bits.WEEKS)
        return bits.mark(len(self.ids), mothers[known], ago[known])

    def listed_since(self, week: date) -> Array:
        """The roster's rows that are on any version of this week's list, or of a later week's."""
        ids = [ever_listed(version) for day, version in self.versions.items() if day >= week]
        rows = find(self.ids, pd.concat(ids))
        return rows[rows >= 0]

    def _read_phones(self, week: date) -> list[dict[str, set[int]]]:
        if week not in self.versions:
            return []
        return [_all_phones(call_list) for call_list in self.versions[week].archived_lists() if "phone" in call_list]

    def numbers_listed(self, user_id: str, week: date) -> list[set[int]]:
        """The phone numbers that each version of a week's list gave for her."""
        return [phones[user_id] for phones in self._phones_in(week) if user_id in phones]

    def typed_in(self) -> list[str]:
        """The paths, under OUT, of recent call lists that someone has typed into where they were published."""
        paths = []
        for day, version in list(self.versions.items())[-TYPED_IN_WEEKS:]:
            names = [name for name in version.folder.list() if name.startswith(EDITED) and name.endswith(".xlsx")]
            for name in (name for name in version.manifest.files if name.endswith(".xlsx")):
                found = version.folder.read(name)
                if found and not version.is_sound(name, found):
                    names.append(name)
            paths += [f"{Kind.LIVE}/{day}/{name}" for name in names]
        return paths
