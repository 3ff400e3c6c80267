"""Reads the published lists, and gives a later week what it needs to know about them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from typing import TypeVar

import numpy as np
import pandas as pd

from scheduler.records import bits
from scheduler.records.arrays import Days, Flags, RosterRows
from scheduler.records.channel import Channel
from scheduler.records.days import day_number, mother_weeks, weeks_ago
from scheduler.records.duplicate_ids import Contacts
from scheduler.records.ids import Numbering, find
from scheduler.records.phones import NO_NUMBER, Phones, phone_numbers
from scheduler.records.summary import Summary
from scheduler.records.week import BALANCE_WEEKS, Draws, Past, Places
from scheduler.store.folder import Folder
from scheduler.store.formats import CALL_LIST, CALLED, DATED_WORKBOOK, DRAW, REVIEW, SUMMARY, WORKBOOK, name_for
from scheduler.store.versions import EDITED, Kind, Version, sheets_in

Rows = TypeVar("Rows", Draws, Places)

_DRAW_FIELDS = ("ago", "listed", "chance", "mass")
TYPED_IN_WEEKS = 8  # this many of the newest lists are searched for what callers typed into them


def typed_in(versions: dict[date, Version]) -> list[str]:
    """Return the paths, under OUT, of recent workbooks that someone has typed into where they were published."""
    paths = []
    for day, version in list(versions.items())[-TYPED_IN_WEEKS:]:
        names = [name for name in version.folder.list() if name.startswith(EDITED) and name.endswith(".xlsx")]
        lists = (name_for(name, channel) for name in (WORKBOOK, DATED_WORKBOOK.format(day)) for channel in Channel)
        for name in (*lists, REVIEW, *sheets_in(version.folder)):
            found = version.folder.read(name)
            if found and not version.is_sound(name, found):
                names.append(name)
        paths += [f"{Kind.LIVE}/{day}/{name}" for name in names]
    return paths


def _draw_of(version: Version) -> pd.DataFrame:
    """Return a version's draw, with one row for each mother.

    Format 1 may have two rows for a mother who was on a replaced list, and the last one counts.
    """
    return version.get(DRAW).drop_duplicates("user_id", keep="last")


def version_numbers(versions: dict[date, Version], before: date = date.max) -> dict[date, int]:
    """Return the version number of each week before the Monday `before`."""
    return {day: version.number for day, version in versions.items() if day < before}


def _phones(call_list: pd.DataFrame) -> pd.Series:
    """Return the first phone number of each mother on a list, indexed by user_id."""
    numbers = phone_numbers(call_list["phone"]) if "phone" in call_list else NO_NUMBER
    return pd.Series(numbers, call_list["user_id"], np.int64)


@dataclass(frozen=True)
class LastRun:
    """What the run that made a published list knew about its inputs."""

    folder: Folder
    data: str  # where its inputs were
    summary: Summary
    mothers: pd.DataFrame  # a sample: user_id, number and registered

    @property
    def calls_by_week(self) -> dict[date, int]:
        """The number of mothers with a service call in the run's inputs, by week."""
        if self.summary.calls_read is not None:
            return self.summary.calls_read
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
    """The published lists, matched with the roster once for all the weeks from `first` to `last`.

    A mother who was listed keeps a number in `numbering`, even if the roster has dropped her since.
    """

    def __init__(self, versions: Mapping[date, Version], numbering: Numbering, first: date, last: date) -> None:
        self.numbering = numbering
        ids = numbering.roster_ids
        self.last = last
        self.versions = dict(versions)
        oldest = first - timedelta(weeks=bits.WEEKS)
        self._in_reach = {day: version for day, version in versions.items() if oldest <= day}
        draws = self._stacked({day: _draw_of(version) for day, version in self._in_reach.items()}, DRAW.empty())
        self._draws = Draws(
            mothers=find(ids, draws["user_id"]), **{name: draws[name].to_numpy() for name in _DRAW_FIELDS}
        )
        self._places = self._as_places(draws[draws["listed"]])
        lists = {day: version.get(CALL_LIST)[["user_id"]] for day, version in self._in_reach.items()}
        self._newest_places = self._as_places(self._stacked(lists, CALL_LIST.empty()).assign(income=""))
        self._summary_of = cache(lambda day: self.versions[day].get(SUMMARY))
        self._run_of = cache(lambda day: _last_run(self.versions[day]))
        self._call_lists = cache(lambda day: self.versions[day].call_lists() if day in self.versions else [])
        self._phones_in = cache(self._read_phones)

    def _stacked(self, tables: dict[date, pd.DataFrame], empty: pd.DataFrame) -> pd.DataFrame:
        """Return the weeks' rows as one table. Its column `ago` is negative from the week `last` on."""
        parts = [rows.assign(ago=weeks_ago(day, self.last)) for day, rows in tables.items()]
        return pd.concat(parts or [empty.assign(ago=0)])

    def _as_places(self, rows: pd.DataFrame) -> Places:
        mothers = self.numbering.add(rows["user_id"])
        return Places(mothers=mothers, ago=rows["ago"].to_numpy(), income=rows["income"].to_numpy(object))

    def _newest(self, up_to: date) -> date | None:
        return max((day for day in self.versions if day <= up_to), default=None)

    def last_run(self, up_to: date) -> LastRun | None:
        """Return what is known of the newest list of this week or an earlier one, or None if there is no such list."""
        day = self._newest(up_to)
        return self._run_of(day) if day else None

    def _before(self, rows: Rows, week: date) -> Rows:
        ago = rows.ago - (self.last - week).days // 7
        return replace(rows, ago=ago).take((ago >= 0) & (ago < bits.WEEKS) & (rows.mothers >= 0))

    def past(self, week: date) -> Past:
        """Return who was listed before this week, with those lists' draws and audits."""
        places = self._before(self._places, week)
        newest = self._before(self._newest_places, week)
        balanced = [day for day in self._in_reach if 0 <= weeks_ago(day, week) < bits.WEEKS][1 - BALANCE_WEEKS :]
        before = self.last_run(week - timedelta(weeks=1))
        return Past(
            listed=bits.mark(len(self.numbering), places.mothers, places.ago),
            on_list=bits.mark(len(self.numbering), newest.mothers, newest.ago),
            places=places,
            draws=self._before(self._draws, week),
            audits={weeks_ago(day, week): self._summary_of(day).audit for day in balanced},
            roster=before.summary.roster if before else None,
            versions=version_numbers(self.versions, before=week),
        )

    def called_in_format_2(self) -> pd.DataFrame:
        """Return the service calls that are stored inside the newest version. Only format 2 stored them there."""
        newest = self._newest(date.max)
        has_calls = newest is not None and self.versions[newest].has(CALLED.name)
        return self.versions[newest].get(CALLED) if newest and has_calls else CALLED.empty()

    def _mondays(self, places: Places) -> Days:
        return day_number(self.last) - 7 * (places.ago + 1)

    def was_listed(self, mothers: RosterRows, days: Days | int) -> Flags:
        """Return whether each mother was on any version of the list of her day's week."""
        return np.isin(mother_weeks(mothers, days), mother_weeks(self._places.mothers, self._mondays(self._places)))

    def listed_since(self, week: date) -> RosterRows:
        """Return the mothers on any version of this week's list, or of a later week's."""
        return self._places.mothers[self._mondays(self._places) >= day_number(week)]

    def rows_listed(self, week: date) -> pd.DataFrame:
        """Return `mother`, `caller`, `name` and `phone` for each row of each version of a week's list, oldest first."""
        rows = pd.concat([CALL_LIST.empty(), *self._call_lists(week)], ignore_index=True)
        contacts = rows.reindex(columns=["caller", "name", "phone"]).astype("str").fillna("")
        return contacts.assign(mother=self.numbering.find(rows["user_id"]))

    def contacts_listed(self, week: date, weeks: int) -> Contacts:
        """Return the numbers and names that the lists of this many weeks before `week` gave."""
        days = [day for day in self._in_reach if 0 <= weeks_ago(day, week) < weeks]
        rows = pd.concat(map(self.rows_listed, days or [date.min])).drop_duplicates(["mother", "name", "phone"])
        phones = Phones.read(rows["phone"])
        rows = rows.iloc[phones.mothers]
        return Contacts(rows["mother"].to_numpy(), phones.numbers, rows["name"].to_numpy(object))

    def _read_phones(self, week: date) -> list[dict[str, set[int]]]:
        found = []
        for call_list in self._call_lists(week):
            if "phone" in call_list:
                phones = Phones.read(call_list["phone"])
                found.append({user_id: phones.numbers_of(row) for row, user_id in enumerate(call_list["user_id"])})
        return found

    def numbers_listed(self, user_id: str, week: date) -> list[set[int]]:
        """Return this mother's phone numbers on each version of a week's list that has her."""
        return [phones[user_id] for phones in self._phones_in(week) if user_id in phones]
