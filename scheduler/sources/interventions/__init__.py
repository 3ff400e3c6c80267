"""The interventions table: logs of service calls, and the call sheets and reviews that come back.

table.py        reads the whole table
attempts.py     the attempts in some rows
notes.py        the holds that their outcomes and notes call for
printed.py      tells what a caller typed on a sheet from what Faircall printed there
sheet_dates.py  dates on a sheet
reviews.py      a reviewer's decisions
"""

from scheduler.sources.interventions.table import read

__all__ = ["read"]
