"""A folder of files as the source of the tables."""

from collections.abc import Iterator
from datetime import date

import pandas as pd
import pyarrow as pa

from scheduler.config import Settings
from scheduler.records.ids import find
from scheduler.records.phones import Phones
from scheduler.records.tables import Roster
from scheduler.remedies import RUN_SETUP
from scheduler.sources.chunk import Chunk
from scheduler.sources.engines import local
from scheduler.sources.files import reading, snapshots
from scheduler.sources.files.finding import DataFolder, is_wildcard
from scheduler.sources.report import ReadReport, as_toml
from scheduler.sources.roles import Roles
from scheduler.store.sheet_cache import SheetCache

_MAX_FILES_SHOWN = 20


def _names_a_mother(lines: list[str], roster: Roster) -> bool:
    """Return whether any line holds the id, name or phone number of a mother on the roster."""
    cells = pd.Series(lines, dtype="str").str.strip()
    words = cells.str.split(r"[\s,;:()]+", regex=True).explode().astype("str")
    has_name = roster.names is not None and roster.names.isin(cells[cells != ""]).any()
    return bool(
        has_name or (find(roster.ids, words) >= 0).any() or roster.phones.has_any_of(Phones.read(cells).numbers).any()
    )


class Files:
    """The Source for a folder of files. Returned sheets that are in `cache` are not read again."""

    def __init__(self, settings: Settings, cache: SheetCache | None = None) -> None:
        self.settings = settings
        self.cache = cache
        self.data = DataFolder(settings)

    def chunks(self, roles: Roles) -> Iterator[Chunk]:
        """Yield the rows of the table that `roles` is for."""
        paths = self.data.paths(roles.report)
        if roles.table == "beneficiaries" and is_wildcard(self.settings.tables.get(roles.table, "")):
            paths = snapshots.current(self.data.folder, paths, self.settings, roles.report)
        if roles.table == "interventions" and self.cache:
            paths = self.cache.unread(self.data.folder, paths)
        return reading.read(self.data.folder, paths, roles)

    def weekly_states(self, week: date, roles: Roles, wanted: pa.Schema) -> pa.Table:
        """Run sql/weekly_states.sql on the call log for the Monday `week`, in DuckDB or on Spark."""
        if self.settings.engine == "spark":
            from scheduler.sources.engines import spark

            return spark.summarise(self.data.paths(roles.report), self.settings, week, wanted, roles.report)
        return local.summarise(self.chunks(roles), self.settings, week, wanted)

    def unread_tabs(self, reports: list[ReadReport], roster: Roster | None) -> dict[str, str]:
        """Return the reason why each tab that no table has read was not read, by "file/tab".

        A tab with a single column that names no mother is harmless, and is left out.
        """
        read = set().union(*(report.tabs_read for report in reports))
        # One workbook may hold several tables, and a recheck does not read the call log.
        shared = () if any(r.table == "calls" and r.origin for r in reports) else self.data.claimed_by("calls")
        return {
            name: tab.lacks
            for report in reports
            for name, tab in report.tabs_unread.items()
            if name not in read and name.rpartition("/")[0] not in shared
            if tab.lines is None or (roster and _names_a_mother(tab.lines, roster))
        }

    def unread(self, reports: list[ReadReport], roster: Roster | None) -> list[str]:
        """Return a question about the files and tabs that no table has read, or an empty list if there are none."""
        tabs = self.unread_tabs(reports, roster)
        names = [*tabs, *self.data.unread()]
        if not names:
            return []
        shown = [f"{name} ({tabs[name]})" if name in tabs else name for name in names[:_MAX_FILES_SHOWN]]
        more = f" and {len(names) - _MAX_FILES_SHOWN:,} more" if len(names) > _MAX_FILES_SHOWN else ""
        return [
            f"No table reads these files or tabs of data: {', '.join(shown)}{more}. One may hold "
            "opt-outs, losses or newer rows. Add its rows to the table that they belong to, or name it under [tables], "
            f"as in tables.opt_outs = {as_toml(names[0])} if it lists opt-outs. {RUN_SETUP}.\n"
            f"  ignore_files = {as_toml([*self.settings.ignore_files, *names[:_MAX_FILES_SHOWN]])}"
            "  # keep only those that say nothing about who may be phoned"
        ]
