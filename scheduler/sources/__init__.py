"""Files and databases in, clean tables out."""

from scheduler.sources.calls import DAYS
from scheduler.sources.chunk import FEW, Tally
from scheduler.sources.exclusions import causes_of
from scheduler.sources.headers import same as same_header
from scheduler.sources.inputs import Inputs, Tables, holds_in, read, read_roster, read_tables, read_what_can_be

__all__ = [
    "DAYS",
    "FEW",
    "Inputs",
    "Tables",
    "Tally",
    "causes_of",
    "holds_in",
    "read",
    "read_roster",
    "read_tables",
    "read_what_can_be",
    "same_header",
]
