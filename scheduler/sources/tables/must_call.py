"""The optional must_call table: mothers whom a clinician wants phoned."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.records.arrow import series
from scheduler.records.ids import find
from scheduler.records.team import MustCall
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import with_dates
from scheduler.sources.chunk import Chunk


def read(chunks: Iterable[Chunk], roster_ids: pd.Series, settings: Settings) -> MustCall:
    """Read the clinicians' requests, and match them to the roster. A request with a blank `until` has no end."""
    until = np.zeros(len(roster_ids), np.int32)
    strangers: dict[str, int] = {}
    reasons: dict[int, list[tuple[int, str]]] = {}
    for chunk, dates in with_dates(chunks, ["until"], settings):
        ids = series(values.ids(chunk))
        chunk.refuse("user_id", (ids == "").to_numpy(), "is blank, so it is not known whom to call", quote=False)
        rows = find(roster_ids, ids)
        np.maximum.at(until, rows[rows >= 0], dates["until"][rows >= 0])
        for user_id, day in zip(ids[rows < 0], dates["until"][rows < 0].tolist(), strict=True):
            strangers[user_id] = max(day, strangers.get(user_id, 0))
        texts = series(values.text_of(chunk, "reason"))
        for k in np.flatnonzero((rows >= 0) & ~values.is_blank(texts)).tolist():
            reasons.setdefault(int(rows[k]), []).append((int(dates["until"][k]), texts.iat[k]))
    return MustCall(until=until, unknown_ids=strangers, reasons=reasons)
