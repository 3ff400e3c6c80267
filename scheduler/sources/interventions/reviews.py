"""Reads the decisions on a review sheet that has come back."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.holds.causes import Cause, Hold
from scheduler.holds.decisions import LIFTING, Answer
from scheduler.holds.ledger import Decision
from scheduler.records.days import NEVER, date_of, day_number
from scheduler.records.outcomes import Vocabulary, plain
from scheduler.records.phones import Phones
from scheduler.records.tables import Roster
from scheduler.sources.cells import dates, values
from scheduler.sources.chunk import Chunk, as_one_text
from scheduler.sources.interventions.notes import NoteColumn, short_hash

logger = logging.getLogger(__name__)

_BY_TEXT = {decision.value: decision for decision in Decision}


def _decision(text: str, vocabulary: Vocabulary) -> Decision | None:
    """A word for a grave outcome, such as "baby died", counts too. Only the list's own words lift a hold."""
    return _BY_TEXT.get(plain(text)) or _BY_TEXT.get(vocabulary.outcome(text) or "")


def _ids_with(phone: str, roster: Roster | None) -> list[str]:
    if not (roster and phone):
        return []
    _, rows = roster.phones.owners(Phones.read(pd.Series([phone], dtype="str")).numbers)
    return roster.ids.iloc[np.unique(rows)].tolist()


def _days(chunk: Chunk, settings: Settings) -> list[int]:
    """Return each row's date, or NEVER unless it has only one reading, which is not in the future."""
    readings = dates.readings(chunk.get("date"), settings)
    latest = readings.max(axis=0)
    is_certain = ((readings == latest) | (readings == dates.BAD)).all(axis=0) & (latest != dates.BAD)
    return np.where(is_certain & (latest <= day_number(settings.today())), latest, NEVER).tolist()


def read(chunk: Chunk, roster: Roster | None, settings: Settings) -> None:
    """Add the chunk's answers to its report. A row that the reviewer added, with no clear decision, becomes a note."""
    report = chunk.report
    vocabulary = Vocabulary.with_own_words(settings.outcomes)
    columns = {name: NoteColumn(chunk, name) for name in dict.fromkeys([*chunk.columns, "item", "text", "phone"])}
    ids = values.ids(chunk).to_pylist()
    # The tab's name has its week, so these tell a later review with the same file name from the same one.
    _, _, tab = chunk.origin.partition(", sheet ")
    which_review = short_hash([tab, sorted(set(columns["item"].texts))])
    for row, day in enumerate(_days(chunk, settings)):
        typed, item, text, phone = (columns[name].text(row) for name in ("decision", "item", "text", "phone"))
        if not typed and (item or "item" not in chunk.columns):
            continue
        hold = Hold(
            user_id=ids[row],
            cause=Cause.NOTE,
            day=None if day == NEVER else date_of(day),
            text=text,
            seen=settings.today(),
            source=chunk.origin,
            row=int(chunk.rows[row]),
            on_sheet=True,
            notes_hash=which_review,
        )
        decision = _decision(typed, vocabulary)
        named = [ids[row]] if ids[row] or decision in LIFTING else _ids_with(phone, roster)
        if decision and (named or item):
            report.answers += [Answer(decision, item.lower(), replace(hold, user_id=one)) for one in named or [""]]
        elif item:
            logger.warning(
                "Warning: %s, row %d: the decision changes nothing. Choose one of: %s.",
                *(chunk.origin, hold.row, ", ".join(Decision)),
            )
        elif whole_row := as_one_text(column.text(row) for column in columns.values()):
            is_an_id = " " not in hold.user_id
            report.holds.append(replace(hold, user_id=hold.user_id if is_an_id else "", text=whole_row))
