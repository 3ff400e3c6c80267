"""Reads the decisions on a returned review sheet."""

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
from scheduler.sources.chunk import Chunk, join_cells
from scheduler.sources.interventions.notes import NoteColumn, short_hash

logger = logging.getLogger(__name__)

_BY_TEXT = {decision.value: decision for decision in Decision}


def _decision(text: str, vocabulary: Vocabulary) -> Decision | None:
    """Return the decision that a reviewer's text means, or None.

    A phrase for a serious outcome, such as "baby died", counts too. Only the exact words of a decision can lift a hold.
    """
    return _BY_TEXT.get(plain(text)) or _BY_TEXT.get(vocabulary.outcome(text) or "")


def _ids_with(phone: str, roster: Roster | None) -> list[str]:
    """Return the ids of the mothers who have a number that is in the cell `phone`."""
    if not (roster and phone):
        return []
    _, rows = roster.phones.owners(Phones.read(pd.Series([phone], dtype="str")).numbers)
    return roster.ids.iloc[np.unique(rows)].tolist()


def _days(chunk: Chunk, settings: Settings) -> list[int]:
    """Return each row's date. It is NEVER if the cell is blank, is not a date, is ambiguous, or is in the future."""
    readings = dates.readings(chunk.get("date"), settings)
    latest = readings.max(axis=0)
    is_certain = ((readings == latest) | (readings == dates.BAD)).all(axis=0) & (latest != dates.BAD)
    return np.where(is_certain & (latest <= day_number(settings.today())), latest, NEVER).tolist()


def read(chunk: Chunk, roster: Roster | None, settings: Settings) -> None:
    """Add a review sheet's decisions to the chunk's report, as answers.

    A row that the reviewer added, with no clear decision, is added as a hold for a note.
    """
    report = chunk.report
    vocabulary = Vocabulary.with_own_words(settings.outcomes)
    columns = {name: NoteColumn(chunk, name) for name in dict.fromkeys([*chunk.columns, "item", "text", "phone"])}
    ids = values.ids(chunk).to_pylist()
    # The tab's name includes its week, so this hash differs for a later review that has the same file name.
    _, _, tab = chunk.origin.partition(", sheet ")
    review_hash = short_hash([tab, sorted(set(columns["item"].texts))])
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
            notes_hash=review_hash,
        )
        decision = _decision(typed, vocabulary)
        named = [ids[row]] if ids[row] or decision in LIFTING else _ids_with(phone, roster)
        if decision and (named or item):
            report.answers += [
                Answer(decision, item.lower(), replace(hold, user_id=user_id)) for user_id in named or [""]
            ]
        elif item:
            logger.warning(
                "Warning: %s, row %d: the decision changes nothing. Choose one of: %s.",
                *(chunk.origin, hold.row, ", ".join(Decision)),
            )
        elif whole_row := join_cells(column.text(row) for column in columns.values()):
            is_an_id = " " not in hold.user_id
            report.holds.append(replace(hold, user_id=hold.user_id if is_an_id else "", text=whole_row))
