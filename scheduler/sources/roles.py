"""Gives each column its role, from Faircall's own names and the settings alone."""

import re
from collections.abc import Iterable, Sequence

from scheduler.config import CONTACTS, FEATURES, OPTIONAL, Settings
from scheduler.config.tables import (
    ADDRESS,
    ALREADY_DIALLED,
    BEFORE_YOU_DIAL,
    FROM_A_REVIEW,
    HINTS,
    ON_A_VISIT_SHEET,
    TEAMS,
)
from scheduler.errors import InputError
from scheduler.records.labels import header_key
from scheduler.remedies import SETUP_MAPS
from scheduler.sources.chunk import Role, is_returned_sheet
from scheduler.sources.report import MAX_COLUMNS, PastLimit, ReadReport, is_quotable

COMMENTS = "cell comments"  # the header under which a workbook's comments are read

# An entry of ignore_columns with no table prefix may be meant for another table. So, of Faircall's own columns, it can
# drop only these.
_MAY_BE_IGNORED = {*FEATURES, *OPTIONAL["calls"], "kind", "second_phone", ADDRESS} - set(CONTACTS)
_FURTHER_ATTEMPTS = {
    Role.ATTEMPT: re.compile(r"outcome\d*|attempt\d|\d(st|nd|rd|th)attempt"),
    Role.ATTEMPT_DATE: re.compile(r"interventiondate\d*|date\d"),
}
_ALSO_A_STATUS = ("status", "disposition")
_ON_EVERY_SHEET = ("rank", ALREADY_DIALLED, BEFORE_YOU_DIAL, *HINTS, *CONTACTS, *ON_A_VISIT_SHEET.values())
_MAX_HEADERS_SHOWN = 30


def titles(header: Sequence[str]) -> list[str]:
    """Return the header with a title for every column, so that the settings can name each."""
    return [cell.strip() or f"column {number}" for number, cell in enumerate(header, start=1)]


class HeaderFault(InputError):
    """A header that lacks a column, or repeats one. The message names no file, since many files may have this fault."""


class Roles:
    """The rules that give a role to each column of the table that `report` is for.

    `matched` are the headers of the callers table, which are looked for on the roster too.
    """

    def __init__(self, settings: Settings, report: ReadReport, matched: Iterable[str] = ()) -> None:
        self.settings = settings
        self.report = report
        self.table = report.table
        self._matched = list(matched)
        self._ignored = set(map(header_key, settings.ignore_columns))
        self._required = settings.required(self.table)
        self._wanted = settings.columns_to_read(self.table)
        self._keys = {name: [header_key(header)] for name, header in self._wanted.items()}
        if self.table == "interventions":  # returned sheets use Faircall's headers, even if the log uses others
            self._keys = {name: [*keys, header_key(name)] for name, keys in self._keys.items()}
            self._keys["caller"].append(ON_A_VISIT_SHEET["caller"])
        if self.table == "visitors":
            self._keys["visitor"].append("caller")
        if self.table == "calls" and "callStatus" not in self._required:
            self._keys["callStatus"] += [key for key in _ALSO_A_STATUS if not self.is_ignored(key)]
        self.known = {key for keys in self._keys.values() for key in keys}
        if self.table == "interventions":
            self.known.update(map(header_key, FROM_A_REVIEW))
        self._assigned: dict[tuple[str, ...], dict[str, int]] = {}

    def is_ignored(self, title: str, by_bare_name: bool = True) -> bool:
        """Return whether ignore_columns names this column as `table.title` or, with `by_bare_name`, as `title`."""
        has_bare_name = by_bare_name and header_key(title) in self._ignored
        return has_bare_name or header_key(f"{self.table}.{title}") in self._ignored

    def own_column_positions(self, header: Sequence[str]) -> dict[str, int]:
        """Return the position in `header` of each of Faircall's own columns that it has, by Faircall's name."""
        keys = [header_key(title) for title in titles(header)]
        positions = {}
        is_sheet = self.table == "interventions" and not set(keys).isdisjoint(self._keys["list_week"])
        printed = set(map(header_key, self.settings.sheet_columns)) - set(CONTACTS) if is_sheet else set()
        for name, options in self._keys.items():
            in_order = reversed(options) if is_sheet else options
            present = [keys.index(key) for key in in_order if key in keys and key not in printed]
            is_dropped = name not in self._required and self.is_ignored(name, by_bare_name=name in _MAY_BE_IGNORED)
            if present and not is_dropped:
                positions[name] = present[0]
        return positions

    def assign(self, header: Sequence[str]) -> dict[str, int]:
        """Return the position in `header` of each column to read, by its name in a chunk.

        Raise HeaderFault if a column is missing or repeated, or if sheet_columns would show callers an audited column.
        """
        header = tuple(header)
        if header not in self._assigned:
            self._assigned[header] = self._assign(header)
        return self._assigned[header]

    def _assign(self, header: Sequence[str]) -> dict[str, int]:
        if len(header) > MAX_COLUMNS:
            raise PastLimit(f"{self.report.origin}: past the limit of {MAX_COLUMNS:,} columns")
        positions = self.own_column_positions(header)
        names = titles(header)
        keys = [header_key(title) for title in names]
        if self.table == "interventions" and "intervention_date" not in positions and {"userid", "decision"} <= {*keys}:
            own = {name: keys.index(header_key(name)) for name in FROM_A_REVIEW if header_key(name) in keys}
            return own | {f"{Role.NOTE}{k}": k for k in range(len(keys)) if k not in own.values()}
        faults = self._missing_column_faults(header, positions)
        for role, setting, columns in self._declared_roles():
            for column in columns:
                position = keys.index(key) if (key := header_key(column)) in keys else self._position_of(positions, key)
                if position is not None:
                    positions[role + column] = position
                elif role is not Role.MATCHED:
                    faults.append(f"no column {column}, which the setting {setting} names")
        faults += self._privacy_faults(names, positions)
        repeated = {names[k] for k in positions.values() if keys.count(keys[k]) > 1 and not self._attempt_role(keys[k])}
        if not is_returned_sheet(positions):  # on a sheet, the second column with a title is read as a caller's note
            faults += [f"two columns are called {title}" for title in sorted(repeated)]
        if faults:
            raise HeaderFault(*faults)

        for position in sorted(set(range(len(names))) - set(positions.values())):
            if other := self._other_role(names[position], is_sheet=is_returned_sheet(positions)):
                positions[f"{other}{position}"] = position
            else:
                self.report.ignored.add(names[position])
        return positions

    @staticmethod
    def _position_of(positions: dict[str, int], key: str) -> int | None:
        """Return the position of the assigned column whose name has this header key, or None."""
        return next((position for name, position in positions.items() if header_key(name) == key), None)

    def _declared_roles(self) -> list[tuple[Role, str, Iterable[str]]]:
        """Return each role that the settings give to columns of this table, with its setting and those columns."""
        settings = self.settings
        if self.table == "calls":
            return [(Role.STATUS, "status_columns", settings.status_columns)]
        if self.table != "beneficiaries":
            return []
        return [
            (Role.RULE, "callable_when", settings.callable_when),
            (Role.NOTE, "note_columns", settings.note_columns),
            (Role.SHOWN, "sheet_columns", settings.sheet_columns),
            (Role.MATCHED, "", self._matched),
        ]

    def _attempt_role(self, key: str) -> Role | None:
        """Return the role of a column for a further attempt's outcome or date, or None for any other column."""
        roles = (role for role, pattern in _FURTHER_ATTEMPTS.items() if pattern.fullmatch(key))
        return next(roles, None) if self.table == "interventions" else None

    def _other_role(self, title: str, is_sheet: bool) -> Role | None:
        """Return the role of a column that is not one of Faircall's own, or None if it is not read."""
        key = header_key(title)
        if is_sheet and key in map(header_key, (*_ON_EVERY_SHEET, *self.settings.sheet_columns)):
            return Role.SHOWN
        # A name that is ignored on the roster must not hide a caller's note, or a column that callers must match.
        if self.is_ignored(title, by_bare_name=not is_sheet and self.table not in TEAMS):
            return None
        if title == COMMENTS:
            return Role.NOTE
        return self._attempt_role(key) or (Role.NOTE if is_sheet else Role.UNDECLARED)

    def _privacy_faults(self, names: list[str], positions: dict[str, int]) -> list[str]:
        """Return a fault for each column of sheet_columns that holds income or is audited."""
        audited = [positions.get(attribute.column) for attribute in self.settings.attributes]
        shown = [position for name, position in positions.items() if name.startswith(Role.SHOWN)]
        return [
            f"column {names[position]} is income or is audited, so callers must not see it: mend sheet_columns"
            for position in shown
            if position in audited or "income" in header_key(names[position])
        ]

    def _missing_column_faults(self, header: Sequence[str], positions: dict[str, int]) -> list[str]:
        """Return the lines of a message about the required columns that the header lacks, if it lacks any."""
        missing = [name for name in self._required if name not in positions]
        if "enddatetime" in positions and "duration" in missing:
            missing.remove("duration")
        if self.table == "opt_outs" and not positions:
            missing = list(self._wanted)
        faults = [
            f"no column {self._wanted[name]}; if it has another name, set columns.{self.table}.{name}"
            for name in missing
        ]
        # A row with no required column may be a mother's data, in a file with no header, so it is not quoted.
        if faults and positions.keys() & set(self._required):
            shown = [title for title in titles(header) if is_quotable(title)][:_MAX_HEADERS_SHOWN]
            faults.append(f"its headers are {', '.join(shown)}")
        elif faults:
            faults.append("if it has no row of headers, add one, and do not map a value in its place")
        return [*faults, SETUP_MAPS] if faults else []
