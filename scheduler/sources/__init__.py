"""Files and databases in, clean tables out.

`inputs` drives the reading. Rows travel as a `Chunk`, and a `Tally` records what became of them.

    formats/  finds a table's files and reads them as chunks of raw cells
    cells/    turns raw cells into ids, numbers, dates and categories
    tables/   builds the roster, the call log and the service calls from chunks
    engines/  runs the weekly query on the call log; a database also supplies chunks
"""

from scheduler.sources.chunk import FEW, Tally, Understood
from scheduler.sources.formats.headers import same as same_header
from scheduler.sources.inputs import Inputs, Tables, holds_in, read, read_roster, read_tables, read_what_can_be
from scheduler.sources.tables.calls import DAYS, MONTH_BEFORE, MaskName
from scheduler.sources.tables.erased import from_holds as without_erased
from scheduler.sources.tables.exclusions import causes_of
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
    "causes_of",
    "holds_in",
    "read",
    "read_roster",
    "read_tables",
    "read_what_can_be",
    "same_header",
    "without_erased",
]
