"""Aligns the weekly query's result with the roster, as a few week masks for each mother."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings
from scheduler.holds.causes import CAUSE_OF, Hold
from scheduler.records import bits
from scheduler.records.arrays import Days, Flags, Integers, Positions, RosterRows, WeekMasks
from scheduler.records.arrow import as_flags, series
from scheduler.records.days import NEVER, day_number, no_days
from scheduler.records.ids import find
from scheduler.records.outcomes import Outcome, Vocabulary
from scheduler.records.phones import Phones, phone_numbers
from scheduler.records.tables import Roster
from scheduler.records.times import LoggedTimes
from scheduler.sources.cells import values
from scheduler.sources.report import ReadReport
from scheduler.sources.tables import calls, logged_times
from scheduler.sources.tables.calls import DAYS, HOURS_MASK, MASKS, MIN_CALLS_TO_JUDGE_UNIT, MaskName

NOT_ON_ROSTER = "rows whose user_id is not on the roster"
_MIN_ENGAGED_SHARE = 0.02  # of the mothers who ever picked up; if fewer were ever engaged, the unit is wrong
_NO_FIRST_DAY = -2 * NEVER  # a number of days ago that gives a day after NEVER, in any week


def _weeks_between(earlier: date, later: date) -> int:
    return (later - earlier).days // 7


@dataclass(frozen=True)
class Feed:
    """A summary of the call log before the Monday `week`."""

    week: date
    masks: dict[MaskName, WeekMasks]  # [block, mother]. A block is 62 weeks. The `strangers` follow the roster
    strangers: pd.Series  # the ids in the log that are not on the roster
    first_day: Days  # the day of each mother's first call, or NEVER
    last_engaged: Days  # the day of the last message that she listened to before `week`, or NEVER
    times: LoggedTimes | None
    rows_last_week: int  # in the week before `week`
    rows_month_before: int  # in the four weeks before that one

    def rows_of(self, roster_ids: pd.Series, ids: pd.Series) -> Positions:
        """Return the position in the masks of each of `ids`, or -1 if it is neither on the roster nor in the log."""
        rows = find(roster_ids, ids)
        if len(self.strangers):
            others = find(self.strangers, ids[rows < 0])
            rows[rows < 0] = np.where(others >= 0, len(roster_ids) + others, -1)
        return rows

    def mask(self, name: MaskName, week: date) -> WeekMasks:
        """Return the masks called `name` as they were on the Monday `week`, which must not be after `self.week`."""
        block, shift = divmod(_weeks_between(week, self.week), bits.WEEKS)
        blocks = self.masks[name]
        if not shift:
            return blocks[block]
        newer_weeks = blocks[block] >> shift
        older_weeks = (blocks[block + 1] & bits.recent(shift)) << (bits.WEEKS - shift)
        return newer_weeks | older_weeks


def _column(states: pa.Table, name: str, blank: int = 0) -> Integers:
    """Return a column of the query's result as integers, with `blank` in place of nulls."""
    return states[name].cast(pa.int64()).fill_null(blank).to_numpy()


def _count_rows(states: pa.Table, known: Flags, has_id: Flags, block: Integers, report: ReadReport) -> None:
    """Count the log's unused rows in the report, by reason. `known` flags the ids that are on the roster."""
    rows = _column(states, "all_rows")
    future = _column(states, "future_rows")
    negative = _column(states, "negative_rows")
    valid = rows - future - negative
    has_date = block != NEVER
    report.doubtful["rows with no user_id"] += int(rows[~has_id].sum())
    report.doubtful[NOT_ON_ROSTER] += int(rows[has_id & ~known].sum())
    report.doubtful["rows with no startdatetime"] += int(rows[known & ~has_date].sum())
    report.doubtful["rows with a negative duration"] += int(negative[known & has_date].sum())
    report.doubtful["rows dated after today"] += int(future[known].sum())
    report.skipped["rows from the week's Monday onward"] += int(valid[known & (block < 0)].sum())


def _first_days(states: pa.Table, mothers: RosterRows, size: int, week: date) -> Days:
    """Return the day of the first call to each of `size` mothers, or NEVER."""
    known = mothers >= 0
    sunday = day_number(week) - 1
    days = (sunday - _column(states, "first_days_ago", _NO_FIRST_DAY)).astype(np.int32)
    first_day = no_days(size)
    np.minimum.at(first_day, mothers[known], days[known])
    return first_day


def _last_engaged(states: pa.Table, block: Integers, mothers: RosterRows, size: int, week: date) -> Days:
    """Return the last day before `week` on which each of `size` mothers listened to a message, or NEVER."""
    known = (mothers >= 0) & (block >= 0)
    days_ago = no_days(size)
    np.minimum.at(days_ago, mothers[known], _column(states, "engaged_days_ago", NEVER)[known].astype(np.int32))
    return np.where(days_ago == NEVER, NEVER, day_number(week) - 1 - days_ago)


class _MaskBuilder:
    """A converter of the query's mask columns to arrays of [block, mother].

    Several rows of the query belong to one item if an id was written in several ways.
    """

    def __init__(self, states: pa.Table, block: Integers, mothers: Positions, blocks: int, size: int) -> None:
        self._states = states
        self._shape = blocks, size
        self._kept = np.flatnonzero((block >= 0) & (block < blocks))
        self._cells = block[self._kept] * size + mothers[self._kept]
        self._shared = np.flatnonzero(np.bincount(self._cells)[self._cells] > 1)

    def get(self, name: str) -> WeekMasks:
        """Return the query's column `name` as [block, mother]."""
        row_masks = _column(self._states, name)[self._kept]
        flat = np.zeros(math.prod(self._shape), np.int64)
        flat[self._cells] = row_masks
        np.bitwise_or.at(flat, self._cells[self._shared], row_masks[self._shared])  # slow, so only for these rows
        return flat.reshape(self._shape)


def _refuse_implausible_unit(states: pa.Table, report: ReadReport, settings: Settings) -> None:
    """Record a problem if the durations do not seem to be seconds, judged by each mother's longest call."""
    longest = _column(states, "longest")
    if not len(longest):
        return
    if "duration" not in report.columns:  # no cell held a length
        report.understood("duration", settings.columns_to_read("calls")["duration"], "seconds")
    header = ", ".join(sorted(report.columns["duration"].headers))
    report.columns["duration"].span = 0.0, float(longest.max())
    if len(longest) < MIN_CALLS_TO_JUDGE_UNIT or report.problems:
        return
    answered = longest[longest > 0]
    place = f"{report.origin}, column {header}"
    if not len(answered):
        report.refuse(f"{place}: no call has a duration; set columns.calls.duration to the column of seconds of talk")
    elif settings.duration_unit:
        return
    elif calls.too_long(answered, np.zeros(len(answered), np.int64), settings).any():
        report.refuse(f"{place}: the longest call is {calls.NOT_SECONDS}")
    elif (answered >= settings.engaged_seconds).mean() < _MIN_ENGAGED_SHARE:
        report.refuse(
            f"{place}: hardly any call reaches engaged_seconds = {settings.engaged_seconds:g}, so these seem not to be "
            'seconds. If they are minutes, set duration_unit = "minutes"'
        )


def _clean_ids(ids: pa.Array) -> pa.Array:
    """Return the log's ids as the roster's are written. Every engine gives them as they are stored."""
    return values.strip_spreadsheet_marks(values.text(ids))


def _match_by_phone(ids: pa.Array, roster: Roster) -> tuple[Positions, RosterRows]:
    """Match the log's ids to the roster as phone numbers, and return pairs of a position in `ids` and a roster row.

    The roster row is -1 where there is no match. A number that several mothers share gives a pair for each.
    """
    phones = roster.phones if roster.has_phones else Phones.read(roster.ids)  # its ids may be the numbers
    rows, mothers = phones.owners(phone_numbers(series(ids)))
    unmatched = np.setdiff1d(np.arange(len(ids)), rows)
    return np.append(rows, unmatched), np.append(mothers, np.full(len(unmatched), -1))


def holds_in_the_log(roster: Roster, report: ReadReport, settings: Settings) -> list[Hold]:
    """Return a hold for each automated call whose status is an opt-out or a loss."""
    hold_calls = sorted(report.calls_with_holds, key=str)
    ids = _clean_ids(pa.array([call.user_id for call in hold_calls], pa.string()))
    pairs = list(enumerate(ids.to_pylist()))
    if hold_calls and settings.match_calls_by == "phone":
        rows, mothers = _match_by_phone(ids, roster)
        pairs = list(zip(rows[mothers >= 0].tolist(), roster.ids.iloc[mothers[mothers >= 0]], strict=True))
    holds = []
    for call, user_id in ((hold_calls[row], user_id) for row, user_id in pairs):
        cause = CAUSE_OF[Outcome(str(Vocabulary.with_own_words(settings.outcomes).outcome(call.status)))]
        holds.append(Hold(user_id, cause, call.day, call.status, settings.today(), report.origin, column=call.header))
    return holds


def gather(states: pa.Table, roster: Roster, first: date, week: date, report: ReadReport, settings: Settings) -> Feed:
    """Align the weekly query's result for `week` with the roster, and return it as a Feed.

    Only the blocks that the weeks from `first` to `week` need are kept.
    """
    report.rows = report.rows or int(_column(states, "all_rows").sum())  # a database's rows were not counted earlier
    _refuse_implausible_unit(states, report, settings)
    ids = _clean_ids(states["user_id"].combine_chunks())
    if settings.match_calls_by == "phone":
        rows, mothers = _match_by_phone(ids, roster)
        states, ids = states.take(rows), ids.take(rows)
        report.understood("user_id", "", "phone numbers, matched to the roster's")
    else:
        mothers = find(roster.ids, ids)
    known = mothers >= 0
    unknown_ids = ids.filter(~known)
    if values.is_rounded(unknown_ids).any():
        report.refuse(f"{report.origin}, column user_id: an id {values.ROUNDED}")
    block = _column(states, "block", NEVER)
    _count_rows(states, known, as_flags(pc.not_equal(ids, "")), block, report)
    first_day = _first_days(states, mothers, len(roster.ids), week)
    last_engaged = _last_engaged(states, block, mothers, len(roster.ids), week)

    strangers = pc.dictionary_encode(unknown_ids)
    mothers[~known] = len(roster.ids) + strangers.indices.to_numpy()
    size = len(roster.ids) + len(strangers.dictionary)
    blocks = 1 + math.ceil(_weeks_between(first, week) / bits.WEEKS)
    builder = _MaskBuilder(states, block, mothers, blocks, size)
    masks = {name: builder.get(name) for name in MASKS}
    times = None
    if HOURS_MASK in states.column_names:
        on_roster = 0, slice(len(roster.ids))
        times = logged_times.count(lambda name: builder.get(name)[on_roster], [masks[day][on_roster] for day in DAYS])
    return Feed(
        week=week,
        masks=masks,
        last_engaged=last_engaged,
        times=times,
        strangers=series(strangers.dictionary),
        first_day=first_day,
        rows_last_week=int(_column(states, "last_week_rows").sum()),
        rows_month_before=int(_column(states, "month_before_rows").sum()),
    )
