"""The interventions table: logs of service calls, and the call sheets and reviews that come back.

table.py        reads the whole table
attempts.py     reads the call attempts in a chunk
notes.py        finds the outcomes and notes that put a mother on hold
printed.py      separates what a caller typed on a sheet from what Faircall printed there
sheet_dates.py  reads the dates on a sheet
reviews.py      reads a reviewer's decisions
"""

from scheduler.sources.interventions.table import read

__all__ = ["read"]
