"""Finds a table's header, and tells its rows from the titles, totals and blank lines around them."""

import difflib
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.bits import Array
from scheduler.config import Settings, Table
from scheduler.errors import InputError
from scheduler.sources.chunk import MAX_COLUMNS, MAX_FIELD, Chunk, Tally

HEADER_WITHIN = 100  # rows
TOTAL = r"(?i)^\W*((grand|sub)[ -]?)?(totals?|sum|count)\b|^\W*[\d,.]+ (rows?|records?)\b"
_OPT_OUT = re.compile(r"opt(ed|s)?out|^dn[cd]$|do(not|nt)(call|contact|disturb)|unsubscribed")


def _plain(header: str) -> str:
    return re.sub(r"[\s_.*:\-\ufeff\u200b]", "", header).casefold()


def _spellings(settings: Settings, table: Table) -> dict[str, list[str]]:
    # Filled-in call sheets keep Faircall's own headers beside an export that has others.
    return {
        name: [_plain(header), *[_plain(name)] * (table == "interventions")]
        for name, header in settings.wanted(table).items()
    }


def best_header(rows: Sequence[Sequence[str]], settings: Settings, table: Table) -> tuple[int, int]:
    """How many known columns the likeliest header has, and its position."""
    known = {spelling for options in _spellings(settings, table).values() for spelling in options}
    scores = [len(known & {_plain(cell) for cell in row[:MAX_COLUMNS]}) for row in rows]
    return (max(scores), scores.index(max(scores))) if scores else (0, 0)


def match(origin: str, header: Sequence[str], settings: Settings, tally: Tally) -> dict[str, int]:
    """The position of each column that Faircall reads."""
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{origin}: past the limit of {MAX_COLUMNS:,} columns")
    table, plain = tally.table, [_plain(cell) for cell in header]
    found, problems = dict[str, int](), []
    for name, options in _spellings(settings, table).items():
        spelling = next((option for option in options if option in plain), None)
        if spelling is not None:
            found[name] = plain.index(spelling)
            if plain.count(spelling) > 1:
                problems.append(f"{origin}: two columns are called {header[found[name]].strip()}")
    others = [cell.strip() for k, cell in enumerate(header) if k not in found.values() and cell.strip()]
    for name in settings.required(table):
        if name not in found:
            wanted = settings.wanted(table)[name]
            close = difflib.get_close_matches(wanted, others, 1) if found else []
            problems.append(
                f"{origin}: no column {wanted}{f' (is it {close[0]}?)' if close else ''}; "
                f"if it has another name, set columns.{table}.{name}"
            )
    if table == "beneficiaries" and found and not settings.keeps_no_exclusions:
        opt_outs = [cell for cell in others if _OPT_OUT.search(_plain(cell))]
        if "do_not_call" not in found and opt_outs:
            problems.append(
                f"{origin}: column {opt_outs[0]} looks like opt-outs, and nothing reads it; "
                "set columns.beneficiaries.do_not_call (or exit_date) to it"
            )
        elif not found.keys() & {"exit_date", "do_not_call"}:
            problems.append(
                f"{origin}: no column exit_date or do_not_call, so mothers who left or opted out would be called; "
                "map one under columns.beneficiaries, or set keeps_no_exclusions if the programme keeps neither"
            )
        elif opt_outs:
            tally.warnings.append(f"The roster's column {opt_outs[0]} looks like opt-outs, but is not read.")
    if problems:
        raise InputError(*problems)
    tally.ignored.update(others)
    found.pop("callStatus", None)  # the duration alone decides
    return found


def true(flags: pa.Array) -> Array:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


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
    ids, cells = chunk.columns["user_id"], list(chunk.columns.values())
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
