"""Separates what a caller typed on a returned sheet from what Faircall printed there."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from scheduler.config import Settings
from scheduler.config.tables import ALREADY_DIALLED, ON_A_VISIT_SHEET
from scheduler.errors import FaircallError
from scheduler.holds.causes import Cause
from scheduler.records.arrays import Days, Flags
from scheduler.records.arrow import series
from scheduler.records.days import NEVER, date_of
from scheduler.records.ids import bare, find
from scheduler.records.labels import header_key
from scheduler.records.outcomes import Vocabulary, plain
from scheduler.records.phones import Phones
from scheduler.records.tables import Roster
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.interventions.notes import NoteColumn, NoteFinding
from scheduler.sources.interventions.sheet_dates import is_date
from scheduler.store.versions import Kind, Week

_CACHED_WEEKS = 4
_ONE_WORD = re.compile(r"\S+")
_CODE = re.compile(r"\S*\d\S*")
_is_number = re.compile(r"[\d?#]+(e\d*)?").fullmatch  # or what a spreadsheet has made of one
_ROSTER_COLUMNS = ("name", "phone")
_ON_ANY_ROW = {"rank": [""], "kind": ["call", "visit"]}  # besides numbers
_ON_ANY_ROW |= {header_key(name): ["yes"] for name in (ALREADY_DIALLED, ON_A_VISIT_SHEET[ALREADY_DIALLED])}


@dataclass
class _WeekLists:
    """The contents of every version of one week's lists."""

    columns: set[str] = field(default_factory=set)  # by header_key
    rows: dict[str, list[dict[str, str]]] = field(default_factory=lambda: defaultdict(list))  # by bare id
    callers: set[str] = field(default_factory=set)
    called: set[str] = field(default_factory=set)  # the bare ids on a list of calls


@dataclass(frozen=True)
class PrintedRow:
    """The values that Faircall may have printed on one row of a sheet."""

    rows: list[dict[str, str]]  # the mother's rows on the week's lists, and on the roster if those lack contacts
    lists: _WeekLists
    has_list_week: bool  # false for a row that a caller added
    has_stored_contacts: bool  # a list that is still in OUT has her name or phone
    is_for_a_visit: bool  # she was on the week's list of visits, and on none of its call lists


def _words(text: str) -> list[str]:
    """Return the words of a text in a normal form, without its numbers."""
    return [word for word in plain(text).split() if not _is_number(word)]


def _phone_numbers_in(texts: list[str]) -> set[int]:
    return set(Phones.read(series(values.strip_spreadsheet_marks(pa.array(texts, pa.string())))).numbers.tolist())


class PrintedText:
    """A comparison of returned sheets with the published lists. `team` has the names of the callers and visitors."""

    def __init__(self, roster: Roster | None, team: list[str], settings: Settings) -> None:
        self._roster = roster
        self._team = team
        self._settings = settings
        self._lists = lru_cache(maxsize=_CACHED_WEEKS)(self._read_lists)

    def _read_lists(self, monday: int) -> _WeekLists:
        lists = _WeekLists()
        version = None if monday == NEVER else Week.at(self._settings, Kind.LIVE, date_of(monday)).newest()
        with suppress(FaircallError):  # a damaged week is reported where it is needed
            calls = version.call_lists() if version else []
            visits = version.visits.call_lists() if version and version.visits else []
            lists.called.update(user_id for frame in calls for user_id in bare(frame["user_id"]))
            as_printed = {name: header for name, header in ON_A_VISIT_SHEET.items() if name != "caller"}
            for frame in (*calls, *(frame.rename(columns=as_printed) for frame in visits)):
                frame = frame.rename(columns=header_key).astype("str")
                lists.columns.update(frame.columns)
                lists.callers.update(frame.get("caller", ()))
                for user_id, row in zip(bare(frame["userid"]), frame.to_dict("records"), strict=True):
                    lists.rows[user_id].append(row)  # type: ignore[arg-type]
        return lists

    def printed_rows(self, chunk: Chunk, ids: pa.Array, weeks: Days) -> list[PrintedRow]:
        """Return what may have been printed on each row of the chunk. `weeks` has the Monday of each row's sheet."""
        lists = list(map(self._lists, weeks.tolist()))
        pairs = list(zip(lists, bare(series(ids)), strict=True))
        printed = [week.rows.get(user_id, []) for week, user_id in pairs]
        for_a_visit = [user_id in week.rows and user_id not in week.called for week, user_id in pairs]
        # An old list may have lost its contacts, through keep_contacts_weeks.
        has_contacts = [any(row.get("name") or row.get("phone") for row in rows) for rows in printed]
        lacking = [k for k, has_them in enumerate(has_contacts) if not has_them]
        for k in lacking:
            printed[k] = [{name: cell for name, cell in row.items() if cell} for row in printed[k]]
        if self._roster and lacking:
            rows = find(self._roster.ids, ids.take(lacking))
            contacts = self._roster.contacts.iloc[rows]
            cells = {header_key(str(name)): column.tolist() for name, column in contacts.items()}
            for k in np.flatnonzero(rows >= 0).tolist():
                printed[lacking[k]] = [*printed[lacking[k]], {name: column[k] for name, column in cells.items()}]
        has_week = NoteColumn(chunk, "list_week").rows(lambda text: is_date(text, self._settings))
        return list(map(PrintedRow, printed, lists, has_week.tolist(), has_contacts, for_a_visit))

    @staticmethod
    def is_loose(ids: pa.Array, printed_rows: list[PrintedRow]) -> Flags:
        """Flag the rows that are lines of free text, and not rows of the table, judged by their user_id cells."""
        pairs = zip(ids.to_pylist(), printed_rows, strict=True)
        is_id = (row.rows or (_ONE_WORD if row.has_list_week else _CODE).fullmatch(cell) for cell, row in pairs)
        return np.array([not matches for matches in is_id], bool)

    def with_columns_known(self, chunk: Chunk, weeks: Days) -> Chunk:
        """Return the chunk with the role SHOWN for each column that the lists of these `weeks` had.

        This overrides the role that the header suggests, except for the id, the caller, the name and the phone.
        """
        printed = set().union(*(self._lists(week).columns for week in np.unique(weeks).tolist()))
        keep_role = ("user_id", "caller", *_ROSTER_COLUMNS)
        names = {
            name: Role.SHOWN + name if header_key(chunk.headers[name]) in printed and name not in keep_role else name
            for name in chunk.columns
        }
        columns = {names[name]: cells for name, cells in chunk.columns.items()}
        return replace(chunk, columns=columns, headers={names[name]: chunk.headers[name] for name in names})

    def _may_have_been_printed(self, column: str, printed_row: PrintedRow) -> list[str] | None:
        """Return the texts that may have been printed in this column of the row, or None if they are not known."""
        if column == "caller":
            return [*self._team, *printed_row.lists.callers] or None
        printed = [row[column] for row in printed_row.rows if column in row] + _ON_ANY_ROW.get(column, [])
        is_added = bool(printed_row.lists.columns) and column not in printed_row.lists.columns
        return printed if printed or is_added or not printed_row.has_list_week else None

    def _is_typed(self, text: str, column: str, printed_row: PrintedRow) -> bool:
        """Return whether a cell's text differs in meaning from what was printed in it."""
        printed = self._may_have_been_printed(column, printed_row)
        if printed is None:
            return bool(Vocabulary.with_own_words(self._settings.outcomes).alarm(text))
        if text in printed:
            return False
        # Numbers often change, so today's roster does not show which one was printed.
        may_be_an_old_number = bool(printed) and printed_row.has_list_week and not printed_row.has_stored_contacts
        if column == "phone" and not may_be_an_old_number and _phone_numbers_in([text]) - _phone_numbers_in(printed):
            return True
        # A spreadsheet may have changed a number or a date, or saved letters as question marks.
        if any(_words(text) == _words(original.encode("cp1252", "replace").decode("cp1252")) for original in printed):
            return False
        return _words(text) not in map(_words, printed) and self._is_more_than_a_date(text)

    def typed_over(self, chunk: Chunk, printed_rows: list[PrintedRow]) -> Iterator[NoteFinding]:
        """Yield, for each column, the rows where text was typed over a printed cell or in place of a date."""
        for name in chunk.columns:
            if name in (*_ROSTER_COLUMNS, "caller", "kind") or name.startswith(Role.SHOWN):
                column = NoteColumn(chunk, name)
                key = header_key(column.header) if name.startswith(Role.SHOWN) else name
                texts = (column.texts[code] for code in column.codes.tolist())
                typed = [
                    bool(text) and self._is_typed(text, key, row) for text, row in zip(texts, printed_rows, strict=True)
                ]
                yield NoteFinding(Cause.NOTE, column, np.array(typed, bool))
            elif name in ("intervention_date", "list_week") or name.startswith(Role.ATTEMPT_DATE):
                column = NoteColumn(chunk, name)
                yield NoteFinding(Cause.NOTE, column, column.rows(self._is_more_than_a_date))

    def _is_more_than_a_date(self, text: str) -> bool:
        return bool(_words(text)) and not is_date(text, self._settings)
