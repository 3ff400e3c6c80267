"""Finds a table's header, and tells its rows from the titles, totals and blank lines around them."""

import difflib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import FEATURES, OPTIONAL, REQUIRED, Settings, Table
from scheduler.errors import InputError
from scheduler.records.arrow import true
from scheduler.records.bits import Array
from scheduler.sources.chunk import MAX_COLUMNS, MAX_FIELD, OTHER, RULE, Chunk, Tally
from scheduler.sources.formats.headers import Hint, hint, same

HEADER_WITHIN = 100  # rows
TOTAL = r"(?i)^\W*((grand|sub)[ -]?)?(totals?|sum|count)\b|^\W*[\d,.]+ (rows?|records?)\b"
_STANDARD = (*REQUIRED["beneficiaries"], *OPTIONAL["beneficiaries"], *FEATURES)
_LOOKS_LIKE = {
    Hint.OPT_OUT: "opt-outs",
    Hint.LOSS: "losses",
    Hint.CONSENT: "consent",
    Hint.STATUS: "a status",
    Hint.WELL: "a status",
    Hint.WRONG_NUMBER: "wrong numbers",
    Hint.RIGHT_NUMBER: "wrong numbers",
}
_REPEATABLE = ("outcome", "intervention_date")  # a second column of that name is a second attempt


def _spellings(settings: Settings, table: Table) -> dict[str, list[str]]:
    # Filled-in call sheets keep Faircall's own headers beside an export that has others.
    return {
        name: [same(header), *[same(name)] * (table == "interventions")]
        for name, header in settings.wanted(table).items()
    }


def best_header(rows: Sequence[Sequence[str]], settings: Settings, table: Table) -> tuple[int, int]:
    """How many known columns the likeliest header has, and its position."""
    known = {spelling for options in _spellings(settings, table).values() for spelling in options}
    scores = [len(known & {same(cell) for cell in row[:MAX_COLUMNS]}) for row in rows]
    return (max(scores), scores.index(max(scores))) if scores else (0, 0)


def match(origin: str, header: Sequence[str], settings: Settings, tally: Tally) -> dict[str, int]:
    """The position of each column that Faircall reads."""
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{origin}: past the limit of {MAX_COLUMNS:,} columns")
    table, plain = tally.table, [same(cell) for cell in header]
    found, problems = dict[str, int](), []
    for name, options in _spellings(settings, table).items():
        spelling = next((option for option in options if option in plain), None)
        if spelling is not None:
            found[name] = plain.index(spelling)
            if plain.count(spelling) > 1 and name not in _REPEATABLE:
                problems.append(f"{origin}: two columns are called {header[found[name]].strip()}")
    if table == "beneficiaries" and found:
        for column in settings.callable_when:
            if plain.count(same(column)) == 1:
                found[RULE + column] = plain.index(same(column))
            else:
                problems.append(f"{origin}: callable_when needs exactly one column {column}")
        problems += [f"{origin}: {problem}" for problem in _unsafe_columns(header, found, settings)]
    others = [cell.strip() for k, cell in enumerate(header) if k not in found.values() and cell.strip()]
    for name in settings.required(table):
        if name not in found:
            wanted = settings.wanted(table)[name]
            close = difflib.get_close_matches(wanted, others, 1) if found else []
            problems.append(
                f"{origin}: no column {wanted}{f' (is it {close[0]}?)' if close else ''}; "
                f"if it has another name, set columns.{table}.{name}"
            )
    if problems:
        raise InputError(*problems)
    tally.ignored.update(others)
    if table == "calls":
        found.pop("callStatus", None)  # the duration alone decides
        return found
    ignored = {same(column) for column in settings.ignore_columns}
    unread = [k for k in range(len(header)) if k not in found.values() and plain[k] not in ignored]
    return found | {f"{OTHER}{k}": k for k in unread}


def remarks_only(header: Sequence[str], settings: Settings) -> dict[str, int]:
    """The columns of a tab that staff added to a call sheet: ids, and whatever they wrote. Empty if it has no ids."""
    ids = [k for k, cell in enumerate(header) if same(cell) in _spellings(settings, "interventions")["user_id"]]
    if not ids:
        return {}
    ignored = {same(column) for column in settings.ignore_columns}
    others = [k for k, cell in enumerate(header) if k != ids[0] and same(cell) not in ignored]
    return {"user_id": ids[0]} | {f"{OTHER}{k}": k for k in others}


def how_to_read(column: str) -> str:
    """Advice that is safe whichever way round the column is."""
    return (
        f'under [callable_when], list the values with which she may be phoned, as in "{column}" = ["…"], '
        'with "" among them if a blank is one. If it says nothing about who may be phoned, name it in ignore_columns'
    )


def is_ruled_or_ignored(column: str, settings: Settings) -> bool:
    return same(column) in map(same, [*settings.callable_when, *settings.ignore_columns])


def is_accounted_for(column: str, settings: Settings) -> bool:
    """Whether a roster column is one of Faircall's own, or a setting says what it means for calling her."""
    own = [header for name, header in settings.wanted("beneficiaries").items() if name in _STANDARD]
    return same(column) in map(same, [*own, *FEATURES]) or is_ruled_or_ignored(column, settings)


def _unsafe_columns(header: Sequence[str], found: dict[str, int], settings: Settings) -> list[str]:
    """The ways in which this roster could let a mother be phoned who must not be."""
    problems = []
    exclusions = [name for name in ("exit_date", "do_not_call") if name in found]
    for name in exclusions:
        column = header[found[name]].strip()
        if hint(column) in (Hint.CONSENT, Hint.WELL, Hint.RIGHT_NUMBER):
            problems.append(
                f"column {column} seems to mark those who may be phoned, but {name} marks those who may not. "
                f"Remove columns.beneficiaries.{name} and, {how_to_read(column)}"
            )
    for column in map(str.strip, header):
        kind = hint(column)
        if kind in _LOOKS_LIKE and not is_accounted_for(column, settings):
            problems.append(
                f"column {column} looks like {_LOOKS_LIKE[kind]}, and nothing reads it; {how_to_read(column)}"
            )
    if not (problems or exclusions or settings.callable_when or settings.keeps_no_exclusions):
        problems.append(
            "no column exit_date or do_not_call, so mothers who left or opted out would be called; map one under "
            "columns.beneficiaries, set callable_when, or set keeps_no_exclusions if the programme records neither"
        )
    return problems


def check_lengths(origin: str, rows: Array, header: str, cells: pa.Array) -> None:
    texts = getattr(cells, "dictionary", cells)
    if texts.type in (pa.string(), pa.large_string(), pa.binary()):
        long = pc.greater(pc.binary_length(texts), MAX_FIELD)
        if pc.any(long).as_py() and (found := true(long if texts is cells else long.take(cells.indices))).any():
            raise InputError(
                f"{origin}, row {rows[found.argmax()]}, column {header}: "
                f"past the limit of {MAX_FIELD:,} bytes in a field; is a quote not closed?"
            )


def body(chunk: Chunk, first: pa.Array) -> Chunk:
    """A sheet's rows without empty ones, totals and repeated headers. `first` is the leftmost column."""
    ids = chunk.columns["user_id"]
    cells = [column for name, column in chunk.columns.items() if not name.startswith(OTHER)]
    empty = true(pc.equal(pc.binary_length(ids), 0)) | true(pc.utf8_is_space(ids))
    # A total's label stands in the id column, or further left above blanks.
    total = true(pc.match_substring_regex(ids, TOTAL))
    if first is not ids:
        total |= true(pc.match_substring_regex(first, TOTAL))
    for column in cells if empty.any() else ():
        labelled = np.zeros(len(empty), bool)
        labelled[empty] = true(pc.match_substring_regex(column.filter(empty), TOTAL))
        total |= labelled
    for column in cells if empty.any() else ():
        empty[empty] = true(pc.equal(pc.utf8_trim_whitespace(column.filter(empty)), ""))
    header = true(pc.is_in(ids, pa.array([mark + chunk.headers["user_id"] for mark in ("", "\ufeff")])))
    for name, rows in {"empty rows": empty & ~total, "totals and notes": total, "repeated headers": header}.items():
        chunk.tally.skipped[name] += int(rows.sum())
    return chunk.keep(~(empty | total | header))
