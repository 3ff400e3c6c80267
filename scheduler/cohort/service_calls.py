"""Every service call that is known: from the inputs, from published workbooks, and from earlier commands."""

from copy import copy
from dataclasses import replace
from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.erasure.inputs import is_pseudonym
from scheduler.records import bits
from scheduler.records.arrays import Days, Flags, Integers, Positions
from scheduler.records.channel import Channel
from scheduler.records.days import NEVER, day_number, monday_number, mother_weeks
from scheduler.records.labels import key
from scheduler.records.phones import Phones
from scheduler.records.tables import OUTCOMES, Attempts, Roster, ServiceCalls
from scheduler.records.team import NOBODY, Callers, CallsMade
from scheduler.records.times import NO_HOUR
from scheduler.store.calls import StoredCalls
from scheduler.store.history import History


def _day_numbers(days: pd.Series) -> Days:
    codes, distinct = pd.factorize(days)
    return distinct.to_numpy("datetime64[D]").astype(np.int64)[codes]


class KnownCalls:
    """The calls and visits in the inputs, joined with those that earlier commands stored.

    `attempts` has the service calls or, after `for_channel(Channel.VISIT)`, the visits. A mother is identified by her
    number in `History.numbering`.
    """

    def __init__(self, read: ServiceCalls, histories: dict[Channel, History], settings: Settings) -> None:
        self._histories = histories
        self._history = history = histories[Channel.CALL]
        self._settings = settings
        self.store = StoredCalls(settings)
        mothers = read.attempts.mothers.copy()
        is_stranger = mothers >= read.roster_size
        mothers[is_stranger] = history.numbering.add(read.unknown_ids)[mothers[is_stranger] - read.roster_size]
        in_inputs = replace(read.attempts, mothers=mothers)
        self._sources = list(read.sources)
        self.callers = list(read.callers)
        stored = self._as_attempts(pd.concat([self.store.rows, history.called_in_format_2()], ignore_index=True))
        self.by_channel = {}
        for channel in Channel:
            new, old = (rows.take(rows.is_visit == (channel is Channel.VISIT)) for rows in (in_inputs, stored))
            self.by_channel[channel] = Attempts.join([new, old.take(~self._is_superseded(old, new))])
        self.attempts = self.by_channel[Channel.CALL]

    def for_channel(self, channel: Channel) -> Self:
        """Return a view whose `attempts` are those of this channel."""
        view = copy(self)
        view.attempts = self.by_channel[channel]
        view._history = self._histories[channel]
        return view

    def _as_attempts(self, rows: pd.DataFrame) -> Attempts:
        """Return stored rows as Attempts, and add their sources and callers to this object's lists."""

        def positions(column: str, names: list[str]) -> Positions:
            codes, distinct = pd.factorize(rows[column])
            first = len(names)
            names += distinct.tolist()
            return first + codes

        days = _day_numbers(rows["week"])
        return Attempts(
            mothers=self._history.numbering.add(rows["user_id"]),
            days=days + rows["weekday"].to_numpy(np.int64),
            hour=np.full(len(rows), NO_HOUR, np.int8),
            sheets=np.where(rows["on_sheet"], days, NEVER),
            source=positions("source", self._sources),
            caller=positions("caller", self.callers),
            number=rows["number"].to_numpy(np.int8),
            outcome=pd.Index(OUTCOMES).get_indexer(pd.Index(rows["outcome"])).astype(np.int8),
            is_visit=rows["is_visit"].to_numpy(bool),
            dialled=np.ones(len(rows), bool),
        )

    def _is_superseded(self, stored: Attempts, in_inputs: Attempts) -> Flags:
        """Flag the stored calls that the inputs still have, and those that their own file now says were not made."""
        weeks = mother_weeks(stored.mothers, stored.days)
        dialled = in_inputs.take(in_inputs.dialled)
        superseded = np.isin(weeks, mother_weeks(dialled.mothers, dialled.days))
        undialled = in_inputs.take(in_inputs.undialled)
        sources = np.array(self._sources, object)
        denied = mother_weeks(undialled.mothers, undialled.days)
        denials = set(zip(denied, sources[undialled.source], strict=True))
        for row in np.flatnonzero(np.isin(weeks, denied) & ~superseded):
            source = sources[stored.source[row]]
            superseded[row] = not source or (weeks[row], source) in denials
        return superseded

    def record(self, week: date) -> None:
        """Store the calls that later runs need, in case the inputs lose them.

        A call from a list is kept for as long as the model learns from it, and any other call for `rest_weeks`.
        """
        week = max([week, *self._history.versions])
        in_use = [channel for channel in Channel if channel is Channel.CALL or len(self.by_channel[channel].days)]
        rows = pd.concat([self.for_channel(channel)._rows_to_store(week) for channel in in_use])
        self.store.replace(rows.sort_values(list(rows.columns)))

    def _rows_to_store(self, week: date) -> pd.DataFrame:
        numbering = self._history.numbering
        calls = self.attempts.take(self.attempts.dialled)
        days = monday_number(calls.days)
        weeks_ago = (day_number(week) - days) // 7
        on_sheet = calls.sheets == days
        was_listed = self._history.was_listed(calls.mothers, days)
        rows = pd.DataFrame(
            {
                "user_id": numbering.ids(calls.mothers),
                "week": days.astype("datetime64[D]"),
                "on_sheet": on_sheet,
                "source": pd.Categorical(self._sources).take(calls.source),
                "caller": pd.Categorical(self.callers).take(calls.caller),
                "weekday": (calls.days - days).astype(np.int8),
                "number": calls.number,
                "outcome": pd.Categorical.from_codes(calls.outcome, pd.Index(OUTCOMES)),
                "is_visit": calls.is_visit,
            }
        )
        # An id that is on neither the roster nor a list may be mistyped. Storing it would keep it after a correction.
        is_known = was_listed | (calls.mothers < len(numbering.roster_ids))
        weeks_kept = np.where(was_listed | on_sheet, bits.WEEKS, self._settings.rest_weeks)
        is_erased = is_pseudonym(rows["user_id"])
        return rows[np.where(is_erased, weeks_ago <= 0, is_known & (weeks_ago <= weeks_kept))].drop_duplicates()

    def since(self, week: date) -> Integers:
        """Return the numbers of the mothers who were dialled in this week or a later one."""
        return np.unique(self.attempts.mothers[self.attempts.dialled & (self.attempts.days >= day_number(week))])

    def made_in(self, week: date, roster: Roster, team: Callers | None) -> CallsMade:
        """Return the week's calls: one for each mother and each caller who dialled her."""
        attempts = self.attempts.take(self.attempts.dialled & (monday_number(self.attempts.days) == day_number(week)))
        if not len(attempts.mothers):
            return CallsMade.none()
        listed = self._history.rows_listed(week)
        listed = listed[listed["mother"].isin(attempts.mothers)]
        calls = pd.DataFrame({"mother": attempts.mothers, "caller": [key(self.callers[k]) for k in attempts.caller]})
        # A row that names no caller is a call by whoever last had her on a sheet, unless another row names one.
        named = calls[calls["caller"] != ""]
        unnamed = calls[~calls["mother"].isin(named["mother"])]
        last_caller = listed.groupby("mother")["caller"].last().map(key).to_dict()
        calls = pd.concat([named, unnamed.assign(caller=[last_caller.get(mother, "") for mother in unnamed["mother"]])])
        calls = calls.drop_duplicates()
        mothers = calls["mother"].to_numpy()
        on_sheet = attempts.mothers[attempts.sheets == day_number(week)]
        numbers_now = roster.phones.take(mothers[mothers < len(roster.ids)]).numbers
        return CallsMade(
            mothers=mothers,
            callers=team.positions(calls["caller"]) if team else np.full(len(mothers), NOBODY),
            from_list=np.isin(mothers, on_sheet) | self._history.was_listed(mothers, day_number(week)),
            numbers=np.append(numbers_now, Phones.read(listed["phone"]).numbers),
        )
