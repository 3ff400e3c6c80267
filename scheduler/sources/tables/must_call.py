"""The optional must_call table: mothers whom a clinician wants phoned."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.holds.causes import Hold, causes_of
from scheduler.records.arrow import series
from scheduler.records.ids import find
from scheduler.records.labels import header_key
from scheduler.records.outcomes import Vocabulary
from scheduler.records.team import MustCall
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import dated
from scheduler.sources.chunk import Chunk, Tally
from scheduler.sources.tables.exclusions import alarms_in

_ENDS = re.compile(r"until|till|upto|expir|valid|^end|enddate|lastdate|deadline|^to(date)?$")


def _remarks(chunk: Chunk, ids: pd.Series, settings: Settings) -> Iterator[Hold]:
    """A note of a loss or a refusal holds her here as it would on the roster."""
    vocabulary = Vocabulary.of(settings.outcomes)
    for name in chunk.others:
        texts = series(values.text_of(chunk, name))
        for row, alarm in alarms_in(texts, vocabulary).items():
            for cause in causes_of(alarm):
                yield Hold(
                    user_id=ids.iat[row],
                    cause=cause,
                    day=None,
                    text=texts.iat[row],
                    source=chunk.origin,
                    row=int(chunk.rows[row]),
                    column=chunk.headers[name].strip(),
                    seen=settings.today(),
                )


def _refuse_unread_end(chunk: Chunk) -> None:
    for title in (chunk.headers[name].strip() for name in chunk.others):
        if "until" not in chunk.columns and _ENDS.search(header_key(title)):
            raise InputError(f"{chunk.origin}: if column {title} ends a request, call it until. If not, remove it")


def read(chunks: Iterable[Chunk], roster_ids: pd.Series, settings: Settings, tally: Tally) -> MustCall:
    """A blank `until` is NEVER, so that request has no end."""
    until = np.zeros(len(roster_ids), np.int32)
    strangers: dict[str, int] = {}
    for chunk, dates in dated(chunks, ["until"], settings):
        ids = series(values.ids(chunk))
        chunk.refuse("user_id", (ids == "").to_numpy(), "is blank, so it is not known whom to call", quote=False)
        _refuse_unread_end(chunk)
        tally.holds += _remarks(chunk, ids, settings)
        rows = find(roster_ids, ids)
        np.maximum.at(until, rows[rows >= 0], dates["until"][rows >= 0])
        for user_id, day in zip(ids[rows < 0], dates["until"][rows < 0].tolist(), strict=True):
            strangers[user_id] = max(day, strangers.get(user_id, 0))
    return MustCall(until=until, strangers=strangers)
