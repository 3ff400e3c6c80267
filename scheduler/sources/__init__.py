"""Files and databases in, clean tables out.

`inputs` drives the reading. Rows travel as a `Chunk`, and a `Tally` records what became of them.

    formats/  finds a table's files and reads them as chunks of raw cells
    cells/    turns raw cells into ids, numbers, dates and categories
    tables/   builds the roster, the call log and the service calls from chunks
    engines/  runs the weekly query on the call log; a database also supplies chunks
"""

from scheduler.sources.chunk import FEW, Tally, Understood
from scheduler.sources.inputs import Inputs, Tables, is_database, read, read_sheets, read_what_can_be, stamps
from scheduler.sources.tables.calls import DAYS, MONTH_BEFORE, MaskName
from scheduler.sources.tables.feed import Feed

__all__ = [
    "DAYS",
    "FEW",
    "MONTH_BEFORE",
    "Feed",
    "Inputs",
    "MaskName",
    "Tables",
    "Tally",
    "Understood",
    "is_database",
    "read",
    "read_sheets",
    "read_what_can_be",
    "stamps",
]
