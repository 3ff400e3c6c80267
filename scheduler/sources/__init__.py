"""Reads files and databases, and returns clean tables.

This package detects how a file was saved, such as its encoding and separator. It never guesses what a column, a value
or a file means: that comes only from Faircall's own names and the settings. All such guessing is in scheduler/setup.

    inputs.py  drives the reading
    roles.py   decides what each column is used for
    files/     finds a table's files and reads them as chunks of raw cells
    cells/     turns raw cells into ids, numbers, dates and categories
    tables/    builds the roster, the call log and the other tables from chunks
    interventions/  does the same for service calls, returned sheets and reviews
    engines/   runs the weekly query on the call log; a database also supplies chunks
"""

from scheduler.sources.inputs import (
    Inputs,
    Tables,
    file_stamps,
    is_database,
    read,
    read_despite_faults,
    read_edited_workbooks,
)
from scheduler.sources.report import FEW, ColumnReport, ReadReport
from scheduler.sources.tables.calls import DAYS, MONTH_BEFORE, MaskName
from scheduler.sources.tables.feed import Feed

__all__ = [
    "DAYS",
    "FEW",
    "MONTH_BEFORE",
    "ColumnReport",
    "Feed",
    "Inputs",
    "MaskName",
    "ReadReport",
    "Tables",
    "file_stamps",
    "is_database",
    "read",
    "read_despite_faults",
    "read_edited_workbooks",
]
