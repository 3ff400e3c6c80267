"""Turns cells of the inputs into holds, and finds which holds are new and which no longer apply."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from itertools import count

import pandas as pd

from scheduler.config import Settings
from scheduler.holds.causes import CAUSE_OF, FREE_TEXT, OLD_COLUMNS, Cause, Hold, Statement
from scheduler.holds.ledger import Ledger
from scheduler.records.days import monday
from scheduler.records.ids import find
from scheduler.records.labels import header_key
from scheduler.records.outcomes import YES, Vocabulary, plain
from scheduler.records.tables import Roster
from scheduler.store.versions import EDITED

_BETWEEN_CLAUSES = re.compile(r"[.;,|।\n]| - ")

NumbersListed = Callable[[str, date], list[set[int]]]  # the numbers that each of a week's lists gave for a user_id


def rows_of(holds: list[Hold], roster: Roster) -> list[int]:
    """Return each hold's row of the roster, or -1."""
    return find(roster.ids, pd.Series([hold.user_id for hold in holds], dtype="str")).tolist()


def _file_name(hold: Hold) -> str:
    """Return the name of the hold's file, without its folder and without the prefix of a saved, edited workbook."""
    return re.sub(rf"^{EDITED}[0-9a-f]{{8}}-", "", hold.source.rpartition("/")[2])


def _is_same_cell(hold: Hold, stored: Hold) -> bool:
    """Return whether two holds with the same statement come from one cell. An export may have a new name each time."""
    is_copy = bool(hold.sheet_hash) and hold.sheet_hash == stored.sheet_hash
    same_file = is_copy or not (hold.on_sheet or stored.on_sheet) or _file_name(hold) == _file_name(stored)
    return same_file and stored.notes_hash in ("", hold.notes_hash)


def _alarming_clauses(remark: str, vocabulary: Vocabulary) -> Counter[str]:
    """Count the clauses of a remark that have a word for a loss, a refusal or a wrong number."""
    return Counter(plain(clause) for clause in _BETWEEN_CLAUSES.split(remark) if vocabulary.alarm(clause))


def without_known_remarks(holds: list[Hold], ledger: Ledger, vocabulary: Vocabulary) -> list[Hold]:
    """Return the holds without the remarks that the ledger already has. An edit to a harmless clause is ignored."""
    earlier = defaultdict(set)
    for hold in (*ledger.placed, *ledger.lifted):
        if hold.is_remark:
            earlier[hold.user_id].add(hold.text)

    def is_known(hold: Hold) -> bool:
        if hold.text in earlier[hold.user_id]:
            return True
        clauses = _alarming_clauses(hold.text, vocabulary)
        return bool(clauses) and any(clauses <= _alarming_clauses(text, vocabulary) for text in earlier[hold.user_id])

    return [hold for hold in holds if not (hold.is_remark and is_known(hold))]


def numbered(in_cells: list[Hold], ledger: Ledger, roster: Roster) -> list[Hold]:
    """Return the holds with the roster's spelling of each id, and with `occurrence` set to agree with the ledger.

    A mother may opt out twice in one week, in the same words. So each repeated outcome is a separate hold, unless its
    whole sheet is a copy of another.
    """
    stored: dict[Statement, dict[int, Hold]] = defaultdict(dict)
    for hold in ledger.placed:
        if hold.cause not in FREE_TEXT:
            stored[hold.statement][hold.occurrence] = hold
    first_source: dict[str, str] = {}
    holds: dict[tuple[Statement, int], Hold] = {}
    for hold, row in zip(in_cells, rows_of(in_cells, roster), strict=True):
        if row >= 0:
            hold = replace(hold, user_id=roster.ids.iat[row])
        if hold.cause in FREE_TEXT:
            holds.setdefault(hold.key, hold)
            continue
        if hold.sheet_hash and first_source.setdefault(hold.sheet_hash, hold.source) != hold.source:
            continue
        statement = hold.statement
        known = stored[statement]
        unused = (number for number in count(1) if (statement, number) not in holds)
        occurrence = next(number for number in unused if number not in known or _is_same_cell(hold, known[number]))
        holds[statement, occurrence] = replace(hold, occurrence=occurrence)
    return list(holds.values())


def with_contacts(hold: Hold, row: int, roster: Roster, numbers_listed: NumbersListed) -> Hold:
    """Return the hold with her name and numbers, which identify her if her row changes or goes."""
    if hold.decided_on and hold.numbers:  # it has the numbers from when its item was first read
        return hold
    # Store no number if the roster has no phones, so that adding the column later does not look like a change.
    numbers = roster.phones.numbers_of(row) if row >= 0 and roster.has_phones else set()
    if row < 0 and hold.number_on_row:
        numbers = {hold.number_on_row}
    if hold.day:
        # The roster may have been corrected since. The sheet tells which version of the list was dialled.
        listed = numbers_listed(hold.user_id, monday(hold.day))
        on_sheet = [cell for cell in listed if hold.number_on_row in cell]
        numbers = set().union(*(on_sheet or listed)) or numbers
    name = hold.name if row < 0 or roster.names is None else roster.names.iat[row]
    return replace(hold, numbers=tuple(sorted(numbers)), name=name)


def unrecorded(holds: list[Hold], ledger: Ledger, roster: Roster, numbers_listed: NumbersListed) -> list[Hold]:
    """Return those of the holds that the ledger lacks, ready to be stored."""
    placed = {hold.key for hold in ledger.placed}
    new = [hold for hold in holds if hold.key not in placed and not ledger.is_lifted(hold)]
    pairs = zip(new, rows_of(new, roster), strict=True)
    return [with_contacts(hold, row, roster, numbers_listed) for hold, row in pairs]


def _is_ignored(hold: Hold, settings: Settings) -> bool:
    """Return whether ignore_columns names the hold's column.

    A name without the prefix `interventions.` never hides a caller's note.
    """
    ignored = set(map(header_key, settings.ignore_columns))
    searched = map(header_key, [*settings.note_columns, *settings.columns_to_read("interventions").values()])
    by_bare_name = not hold.on_sheet and header_key(hold.column) in ignored.difference(searched)
    return by_bare_name or header_key(f"interventions.{hold.column}") in ignored


def cause_of_text(text: str, column: str, kind: Cause, vocabulary: Vocabulary) -> Cause | None:
    """Return the cause of the hold that a text needs, or None if it needs no hold.

    `column` is the text's header, and `kind` is NOTE, ADDED_COLUMN or REMARK.
    """
    # Only under Faircall's own headers is it known what a word such as "no" or "done" answers.
    meaning = vocabulary.outcome(text) if kind is Cause.NOTE else vocabulary.own_meaning(text)
    if kind is Cause.ADDED_COLUMN and plain(text) in YES:  # a tick
        ticked = vocabulary.outcome(column)
        return CAUSE_OF.get(ticked, kind) if ticked else kind
    if meaning:
        return CAUSE_OF.get(meaning)
    return kind if kind is not Cause.REMARK or vocabulary.alarm(text) else None


def cause_now(hold: Hold, vocabulary: Vocabulary, settings: Settings) -> Cause | None:
    """Return the hold's cause under today's settings, or None if those settings show that it is harmless."""
    if hold.decided_on or hold.cause is Cause.NEW_PHONE or hold.cause not in (*FREE_TEXT, *OLD_COLUMNS):
        return hold.cause
    if settings.ignore_columns and _is_ignored(hold, settings):
        return None
    if hold.cause in OLD_COLUMNS:
        return hold.cause
    kind = Cause.REMARK if hold.is_remark else hold.cause if hold.cause is Cause.ADDED_COLUMN else Cause.NOTE
    return cause_of_text(hold.text, hold.column, kind, vocabulary)
