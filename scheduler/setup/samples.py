"""Finds which file is which table, and reads a table's first rows as text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import pandas as pd

from scheduler.config import MAY_BE_ABSENT, Settings, Table
from scheduler.errors import InputError
from scheduler.records.arrow import series
from scheduler.setup.draft import SettingsDraft
from scheduler.sources.cells import values
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.files import finding, reading
from scheduler.sources.files.source import Files
from scheduler.sources.inputs import Source
from scheduler.sources.report import ReadReport
from scheduler.sources.roles import Roles

_ROWS = {"beneficiaries": 2_000_000}  # enough to find the log's ids among them
_USUAL_ROWS = 50_000
_DATE_IN_A_NAME = r"20\d\d[-_.]?\d\d[-_.\dT]*\d|20\d\d[-_.]?\d\d"
_FILE_NAMES: dict[Table, str] = {
    "opt_outs": r"opt(ed)?\W?_?out|dn[cd]\b|unsubscr|do\W?_?not",
    "must_call": r"must\W?_?call",
    "callers": r"caller|staff\W?_?list",
    "interventions": r"intervention|(service|counsel+[a-z]*|follow\W?_?up|staff)\W?_?call",
    "calls": r"call|cdr|ivr|obd|voice|session|(\b|_)log",
    "beneficiaries": r"mother|benef|roster|patient|client|contact|subscri|pregnan|enrol|regist|wom[ae]n",
}


class _EveryColumn(Roles):
    """Roles that read every column, whatever its header."""

    def __init__(self, settings: Settings, table: Table) -> None:
        super().__init__(settings, ReadReport(table))
        self.known = {key for key in self.known if len(key) > len("name")}  # a shorter one may be a cell's value

    def _assign(self, header: Sequence[str]) -> dict[str, int]:
        return {f"{Role.SHOWN}{position}": position for position in range(len(header))}


def as_frame(chunks: Iterable[Chunk], most_rows: int) -> pd.DataFrame:
    """Return up to `most_rows` rows of the chunks as text, under the source's headers.

    If the chunks have different headers, only those with the commonest header are returned.
    """
    parts: dict[tuple[str, ...], list[pd.DataFrame]] = defaultdict(list)
    rows = 0
    for chunk in chunks:
        columns = {}
        for name, cells in chunk.columns.items():
            with suppress(InputError):  # Faircall never reads a column of lists or bytes
                columns[chunk.headers[name]] = series(
                    values.strip_spreadsheet_marks(values.text(cells[: most_rows - rows]))
                )
        parts[tuple(columns)].append(pd.DataFrame(columns))
        if (rows := rows + len(chunk.rows)) >= most_rows:
            break
    frames = [pd.concat(alike, ignore_index=True) for alike in parts.values()]
    return max(frames, key=len, default=pd.DataFrame())


def sample(source: Source, table: Table, settings: Settings) -> pd.DataFrame:
    """Return a table's first rows. Returned call sheets are left out, since they have Faircall's own columns."""
    roles = _EveryColumn(settings, table)
    if isinstance(source, Files):
        paths = source.data.paths(roles.report)
        chunks = reading.read(source.data.folder, paths[::-1], roles)
    else:
        chunks = source.chunks(roles)
    frame = as_frame((c for c in chunks if "list_week" not in c.headers.values()), _ROWS.get(table, _USUAL_ROWS))
    if frame.empty and roles.report.problems:
        raise InputError(*roles.report.problems.values())
    return frame


def propose_tables(draft: SettingsDraft) -> None:
    """Set `tables` in the draft for each table whose files are not found, guessing by file name and then by size.

    A date in a name becomes a wildcard, so that next week's file matches too.
    """
    data = finding.DataFolder(draft.settings)
    sizes: dict[str, int] = defaultdict(int)
    for path in data.unread():
        if finding.format_of(path) in finding.READABLE:
            sizes[re.sub(_DATE_IN_A_NAME, "*", path.partition("/")[0])] += data.folder.size(path)
    unclaimed = sorted(sizes, key=sizes.__getitem__, reverse=True)
    lacking = [t for t in _FILE_NAMES if t not in draft.settings.tables and not data.claimed_by(t)]
    by_name = [(table, _FILE_NAMES[table]) for table in lacking]
    by_size = [(table, "") for table in lacking if table not in MAY_BE_ABSENT]  # the call log is the largest
    for table, pattern in by_name + by_size:
        name = next((name for name in unclaimed if re.search(pattern, name.lower())), None)
        if name and table not in draft.settings.tables:
            unclaimed.remove(name)
            draft.set(("tables", table), name)
