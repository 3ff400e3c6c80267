"""The optional tables callers and visitors: who can make how many calls or visits, and to whom."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scheduler.errors import InputError
from scheduler.records.arrays import Flags, Integers
from scheduler.records.arrow import series
from scheduler.records.labels import header_key, key
from scheduler.records.tables import UNKNOWN, Labels, Roster
from scheduler.records.team import Callers, Team
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.report import ReadReport, is_quotable
from scheduler.sources.roles import Roles

MAX_CALLERS = 1000
MAX_CAPACITY = 1_000_000
_TOTAL = re.compile(r"(?i)\b(sub)?totals?\b")
# These may be names too, so such a row is a total only if its capacity is the sum of the others.
_MAY_BE_A_TOTAL = ("sum", "कुल", "योग", "एकूण")
_MAX_UNMATCHED_SHOWN = 5
_MATCHES_ANY = {"", "all", "any", "*"}
_OTHER_SEPARATORS = r"[,/|&+\n]| and "


@dataclass(frozen=True)
class StaffTable:
    """The callers or visitors table as it was typed, before it is matched to the roster.

    It is read before the roster, because it says which of the roster's columns are needed.
    """

    names: list[str]
    capacity: Integers
    cells: dict[str, list[str]]  # [caller], by the header of each column that may be one of the roster's


def _rows(chunk: Chunk) -> pd.DataFrame:
    """Return a chunk's rows as a table, without totals and empty rows. Refuse blank names and bad capacities."""

    def cells(name: str) -> pd.Series:
        return series(values.strip_spreadsheet_marks(values.text_of(chunk, name)))

    name_column = chunk.report.table.removesuffix("s")
    names = cells(name_column)
    typed = cells("capacity")
    capacity = values.numbers(typed, ".")
    titles = {name: chunk.headers[name] for name in chunk.with_role(Role.UNDECLARED)}
    if len(set(map(header_key, titles.values()))) < len(titles):
        raise InputError(f"{chunk.origin}: two columns have one header. Keep one, with ; between its values")
    table = pd.DataFrame({"caller": names, "capacity": typed} | {title: cells(name) for name, title in titles.items()})
    is_total = names.map(key).isin(_MAY_BE_A_TOTAL).to_numpy() & (2 * capacity == np.nansum(capacity))
    is_total |= np.array([bool(_TOTAL.search(name)) for name in names], bool)
    is_caller = ~((table == "").all(axis=1).to_numpy(bool) | is_total)
    chunk.refuse(name_column, is_caller & (names == "").to_numpy(), f"is blank; name each {name_column}", quote=False)
    is_whole = (capacity >= 0) & (capacity == np.floor(capacity))
    chunk.refuse("capacity", is_caller & ~is_whole, "is not a whole number a week; write 0 for none")
    return table.assign(capacity=np.minimum(capacity, MAX_CAPACITY))[is_caller]


def read(chunks: Iterable[Chunk], report: ReadReport) -> StaffTable | None:
    """Read the callers or visitors table. Return None if there is no such table, or if the report has problems."""
    chunks = list(chunks)
    parts = [_rows(chunk) for chunk in chunks]
    origins = list(dict.fromkeys(chunk.origin for chunk in chunks if len(chunk.rows)))
    if len(origins) > 1:  # one of them may list last month's team, or people who have left
        raise InputError(
            f"{report.table} are both in {origins[0]} and in {origins[1]}. Keep this week's team in one table"
        )
    if report.problems or not report.origin:
        return None
    if not sum(map(len, parts)):
        raise InputError(
            f"{report.origin}: no {report.table} under the header. Remove the table to make one list for all"
        )
    table = pd.concat(parts).fillna("").drop_duplicates()
    if table["caller"].map(key).duplicated().any():
        raise InputError(
            f"{report.origin}: one person has two rows that differ. Give her one, with ; between its values"
        )
    if len(table) > MAX_CALLERS:
        raise InputError(f"{report.origin}: past the limit of {MAX_CALLERS:,} {report.table}")
    table = table.sort_values("caller")
    cells = {name: table[name].tolist() for name in table.columns.drop(["caller", "capacity"])}
    for name in (report.table.removesuffix("s"), "capacity"):
        report.understood(name, name, "typed")
    return StaffTable(names=table["caller"].tolist(), capacity=table["capacity"].to_numpy(np.int64), cells=cells)


def _pieces(cell: str) -> dict[str, set[str]]:
    """Split a cell at semicolons, and return each piece with the keys that it may match.

    These are its own key and the keys of its parts, since people also type `Hindi, Marathi`.
    """
    pieces = filter(None, map(str.strip, cell.split(";")))
    return {piece: {key(part) for part in (piece, *re.split(_OTHER_SEPARATORS, piece))} - {""} for piece in pieces}


def _served(column: str, cells: list[str], labels: Labels, report: ReadReport) -> Flags:
    """Return whether each caller can serve the mothers with each label, as [label, caller].

    `cells` has each caller's cell in `column`. A mother with several values needs a match in only one of them. Any
    caller can serve a mother with a blank.
    """
    roster_values = {key(piece) for name in labels.names for piece in _pieces(name)}
    caller_values = {key(piece) for cell in cells for piece in _pieces(cell)}

    def keys(cell: str, known: set[str]) -> set[str]:
        """Return the keys of a cell's values. A value that is `known` as a whole is not split into parts."""
        pieces = _pieces(cell).items()
        return set().union(*({key(piece)} if key(piece) in known else parts for piece, parts in pieces))

    label_keys = [keys(name, caller_values) for name in labels.names]
    on_roster = set().union(*label_keys)
    served = np.ones((len(label_keys), len(cells)), bool)
    for caller, cell in enumerate(cells):
        if key(cell) not in _MATCHES_ANY - on_roster:
            caller_keys = keys(cell, roster_values)
            served[:, caller] = [not caller_keys.isdisjoint(values) for values in label_keys]
    served[[name == UNKNOWN or key(name) in _MATCHES_ANY for name in labels.names]] = True

    unmatched = {
        piece for cell in cells for piece, parts in _pieces(cell).items() if parts.isdisjoint(on_roster | _MATCHES_ANY)
    }
    if unmatched:
        shown = ", ".join(sorted(filter(is_quotable, unmatched))[:_MAX_UNMATCHED_SHOWN])
        report.warnings.append(f"In {report.table}, column {column} has values that no mother has: {shown}.")
    return served


def match_to_roster(staff: StaffTable, roster: Roster, roles: Roles) -> Callers:
    """Return the team, with the mothers whom each caller can serve.

    A caller and a mother must match in every column that both tables have.
    """
    report = roles.report
    kinds = np.zeros(len(roster.ids), np.int64)
    serves = np.ones((1, len(staff.names)), bool)
    for column, cells in staff.cells.items():
        if column in roster.matched or roles.is_ignored(column):
            del report.undeclared[column]
        if column not in roster.matched:
            continue
        report.understood(column, column, "values to match")
        labels = roster.matched[column]
        served = _served(column, cells, labels, report)
        pair_of_mother, pairs = pd.factorize(kinds * len(served) + labels.codes)
        kind, label = np.divmod(pairs, len(served))
        serves, kind_of_pair = np.unique(serves[kind] & served[label], axis=0, return_inverse=True)
        kinds = kind_of_pair[pair_of_mother]
    return Callers(staff.names, Team(capacity=staff.capacity, serves=serves, kinds=kinds, columns=roster.matched))
