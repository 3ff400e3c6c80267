"""The optional tables callers and visitors: who can make how many calls or visits, and to whom."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scheduler.errors import InputError
from scheduler.records.arrays import Array
from scheduler.records.arrow import series
from scheduler.records.labels import header_key, key
from scheduler.records.tables import UNKNOWN, Labels, Roster
from scheduler.records.team import Callers, Team
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.report import ReadReport, is_quotable
from scheduler.sources.roles import Roles

MOST_CALLERS = 1000
MOST_CAPACITY = 1_000_000
_TOTAL = re.compile(r"(?i)\b(sub)?totals?\b")
_MAY_BE_A_TOTAL = ("sum", "कुल", "योग", "एकूण")  # or a name, unless its capacity is that of all the others
_STRAYS_SHOWN = 5
_EVERY = {"", "all", "any", "*"}
_OTHER_SEPARATORS = r"[,/|&+\n]| and "


@dataclass(frozen=True)
class Rota:
    """The table as it was typed. The roster is read after it, since it says which columns are needed."""

    names: list[str]
    capacity: Array
    cells: dict[str, list[str]]  # [caller], by the header of each column that may be one of the roster's


def _rows(chunk: Chunk) -> pd.DataFrame:
    def cells(name: str) -> pd.Series:
        return series(values.unwrap(values.text_of(chunk, name)))

    who = chunk.report.table.removesuffix("s")
    names = cells(who)
    typed = cells("capacity")
    capacity = values.numbers(typed, ".")
    titles = {name: chunk.headers[name] for name in chunk.with_role(Role.UNDECLARED)}
    if len(set(map(header_key, titles.values()))) < len(titles):
        raise InputError(f"{chunk.origin}: two columns have one header. Keep one, with ; between its values")
    table = pd.DataFrame({"caller": names, "capacity": typed} | {title: cells(name) for name, title in titles.items()})
    is_total = names.map(key).isin(_MAY_BE_A_TOTAL).to_numpy() & (2 * capacity == np.nansum(capacity))
    is_total |= np.array([bool(_TOTAL.search(name)) for name in names], bool)
    is_caller = ~((table == "").all(axis=1).to_numpy(bool) | is_total)
    chunk.refuse(who, is_caller & (names == "").to_numpy(), f"is blank; name each {who}", quote=False)
    is_whole = (capacity >= 0) & (capacity == np.floor(capacity))
    chunk.refuse("capacity", is_caller & ~is_whole, "is not a whole number a week; write 0 for none")
    return table.assign(capacity=np.minimum(capacity, MOST_CAPACITY))[is_caller]


def read(chunks: Iterable[Chunk], report: ReadReport) -> Rota | None:
    """None if there is no such table, or it has faults."""
    chunks = list(chunks)
    parts = [_rows(chunk) for chunk in chunks]
    origins = list(dict.fromkeys(chunk.origin for chunk in chunks if len(chunk.rows)))
    if len(origins) > 1:  # one may be last month's team, or those who have left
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
    if len(table) > MOST_CALLERS:
        raise InputError(f"{report.origin}: past the limit of {MOST_CALLERS:,} {report.table}")
    table = table.sort_values("caller")
    cells = {name: table[name].tolist() for name in table.columns.drop(["caller", "capacity"])}
    for name in (report.table.removesuffix("s"), "capacity"):
        report.understood(name, name, "typed")
    return Rota(names=table["caller"].tolist(), capacity=table["capacity"].to_numpy(np.int64), cells=cells)


def _pieces(cell: str) -> dict[str, set[str]]:
    """Each value between semicolons, with its key and those of its parts, since people also type `Hindi, Marathi`."""
    pieces = filter(None, map(str.strip, cell.split(";")))
    return {piece: {key(part) for part in (piece, *re.split(_OTHER_SEPARATORS, piece))} - {""} for piece in pieces}


def _served(column: str, cells: list[str], labels: Labels, report: ReadReport) -> Array:
    """[label, caller]. A mother with several values needs a match in one, and with a blank needs none."""
    whole = {key(piece) for name in labels.names for piece in _pieces(name)}
    typed = {key(piece) for cell in cells for piece in _pieces(cell)}

    def keys(cell: str, known: set[str]) -> set[str]:
        """A value that the other side spells out whole is not taken apart."""
        pieces = _pieces(cell).items()
        return set().union(*({key(piece)} if key(piece) in known else parts for piece, parts in pieces))

    hers = [keys(name, typed) for name in labels.names]
    on_roster = set().union(*hers)
    served = np.ones((len(hers), len(cells)), bool)
    for caller, cell in enumerate(cells):
        if key(cell) not in _EVERY - on_roster:
            own = keys(cell, whole)
            served[:, caller] = [not own.isdisjoint(values) for values in hers]
    served[[name == UNKNOWN or key(name) in _EVERY for name in labels.names]] = True

    strays = {piece for cell in cells for piece, parts in _pieces(cell).items() if parts.isdisjoint(on_roster | _EVERY)}
    if strays:
        shown = ", ".join(sorted(filter(is_quotable, strays))[:_STRAYS_SHOWN])
        report.warnings.append(f"In {report.table}, column {column} has values that no mother has: {shown}.")
    return served


def matched(rota: Rota, roster: Roster, roles: Roles) -> Callers:
    """Return the team. A column of the table that the roster has too is one that must match."""
    report = roles.report
    kinds = np.zeros(len(roster.ids), np.int64)
    serves = np.ones((1, len(rota.names)), bool)
    for column, cells in rota.cells.items():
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
    return Callers(rota.names, Team(capacity=rota.capacity, serves=serves, kinds=kinds, columns=roster.matched))
