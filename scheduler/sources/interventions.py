"""The service calls that were attempted, from a log or from filled-in call sheets."""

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

    def masks(self, size: int, week: date) -> tuple[Array, Array, Array]:
        """The weeks before `week` in which each mother was called, reached, and known not to be reached."""
        ago = (day_number(week) - 1 - self.days) // 7
        called, reached, missed = found = np.zeros((3, size), np.int64)
        for mask, rows in zip(found, (True, self.outcomes == REACHED, self.outcomes == MISSED), strict=True):
            within = rows & (ago >= 0) & (ago < bits.WEEKS)
            np.bitwise_or.at(mask, self.mothers[within], np.int64(1) << ago[within])
        return called, reached, missed & ~reached


def read(chunks: Iterable[Chunk], roster_ids: pd.Series | None, settings: Settings, tally: Tally) -> Attempts:
    ids, days, outcomes = [pa.array([], pa.string())], [np.empty(0, np.int64)], [np.empty(0, np.int8)]
    for chunk, dates in dated(chunks, ["intervention_date", "list_week"], settings):
        outcome = values.choice(chunk, "outcome", _OUTCOMES, "reached or not reached, or leave it blank")
        noted = (outcome == REACHED) | (outcome == MISSED)
        # On a call sheet, an outcome with no date belongs to the sheet's own week.
        day = np.where(noted & (dates["intervention_date"] == NEVER), dates["list_week"], dates["intervention_date"])
        if not tally.problems:
            chunk.refuse("intervention_date", noted & (day == NEVER), "is blank, though there is an outcome", False)
        dialled = (day < NEVER) & (outcome != NOT_DIALLED)
        tally.skipped["rows not dialled"] += int((~dialled).sum())
        ids.append(values.ids(chunk).filter(dialled))
        days.append(day[dialled])
        outcomes.append(outcome[dialled])
    day, outcome = np.concatenate(days), np.concatenate(outcomes)
    if roster_ids is None:
        return Attempts(day[:0], day[:0], outcome[:0])
    mothers = find(roster_ids, pa.concat_arrays(ids))
    future = (day > day_number(settings.today())) & (mothers >= 0)
    tally.doubtful["rows whose user_id is not on the roster"] += int((mothers < 0).sum())
    tally.doubtful["rows dated after today"] += int(future.sum())
    kept = (mothers >= 0) & ~future
    return Attempts(mothers[kept], day[kept], outcome[kept])
