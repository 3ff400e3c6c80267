"""The service calls that were attempted, and those left undialled, from a log or from filled-in call sheets."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from scheduler import bits
from scheduler.bits import Array
from scheduler.config import Settings
from scheduler.records import NEVER, day_number
from scheduler.sources import values
from scheduler.sources.chunk import Chunk, Tally
from scheduler.sources.dates import dated
from scheduler.sources.roster import find

MISSED, REACHED, NOT_DIALLED = range(3)
_OUTCOMES = {
    REACHED: "reached|answered|connected|successful|success|yes|y|true|1",
    MISSED: "not reached|notreached|unreached|unreachable|not reachable|no answer|not answered|unanswered|not connected"
    "|busy|switched off|wrong number|unsuccessful|failed|no|n|false|0",
    NOT_DIALLED: "not dialled|not dialed|not called|not attempted",
}


@dataclass(frozen=True)
class Attempts:
    mothers: Array
    days: Array
    outcomes: Array  # -1 where none was noted
    sheets: Array  # the Monday of the call sheet that the row is on, or NEVER

    def _mask(self, size: int, week: date, days: Array, rows: Array) -> Array:
        ago = (day_number(week) - 1 - days) // 7
        within = rows & (self.days < day_number(week)) & (ago >= 0) & (ago < bits.WEEKS)
        return bits.mark(size, self.mothers[within], ago[within])

    def masks(self, size: int, week: date) -> tuple[Array, Array, Array]:
        """The weeks before `week` in which each mother was called, reached, and known not to be reached."""
        kinds = (self.outcomes != NOT_DIALLED, self.outcomes == REACHED, self.outcomes == MISSED)
        called, reached, missed = (self._mask(size, week, self.days, rows) for rows in kinds)
        return called, reached, missed & ~reached

    def pending(self, listed: Array, called: Array, week: date) -> Array:
        """The weeks in which each mother was listed and her outcome has not come back.

        A log holds only attempts, so it is in for everyone at once. A sheet may be split among callers, so it speaks
        only for its own rows.
        """
        returned = self._mask(len(listed), week, self.sheets, self.sheets < NEVER)
        return listed & ~called & (~bits.anyone(listed & called) | bits.anyone(listed & returned) & ~returned)


def read(chunks: Iterable[Chunk], roster_ids: pd.Series | None, settings: Settings, tally: Tally) -> Attempts:
    ids, parts = [pa.array([], pa.string())], [np.empty((3, 0), np.int64)]
    for chunk, dates in dated(chunks, ["intervention_date", "list_week"], settings):
        outcome = values.choice(chunk, "outcome", _OUTCOMES, "reached or not reached, or leave it blank")
        noted, undated = (outcome == REACHED) | (outcome == MISSED), dates["intervention_date"] == NEVER
        # On a call sheet, a row with no date belongs to the sheet's own week.
        day = np.where(undated, dates["list_week"], dates["intervention_date"])
        if not tally.problems:
            chunk.refuse("intervention_date", noted & (day == NEVER), "is blank, though there is an outcome", False)
        outcome = np.where(undated & ~noted, NOT_DIALLED, outcome)
        tally.skipped["rows not dialled"] += int((outcome == NOT_DIALLED).sum())
        telling = (outcome != NOT_DIALLED) | (dates["list_week"] < NEVER)
        ids.append(values.ids(chunk).filter(telling))
        parts.append(np.array([day, outcome, dates["list_week"]])[:, telling])
    day, outcome, sheet = np.hstack(parts)
    if roster_ids is None:
        return Attempts(day[:0], day[:0], outcome[:0], sheet[:0])
    mothers, dialled = find(roster_ids, pa.concat_arrays(ids)), outcome != NOT_DIALLED
    future = (day > day_number(settings.today())) & (mothers >= 0)
    tally.doubtful["rows whose user_id is not on the roster"] += int((dialled & (mothers < 0)).sum())
    tally.doubtful["rows dated after today"] += int((dialled & future).sum())
    kept = (mothers >= 0) & ~future
    return Attempts(mothers[kept], day[kept], outcome[kept], sheet[kept])
