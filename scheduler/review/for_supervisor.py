"""How far each caller got with the last list, for a tab of the supervisor's workbook."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from scheduler.cohort.people import People
from scheduler.config.tables import PROGRESS_COLUMNS
from scheduler.records.days import NEVER, day_number, monday_number
from scheduler.store.formats import CALL_LIST

EVERYONE = "all callers"


def progress(people: People, week: date) -> pd.DataFrame | None:
    """Return the counts of last week's calls, with a row for each caller and one for all. None if it had no list."""
    last_week = week - timedelta(weeks=1)
    if last_week not in people.history.versions:
        return None
    attempts = people.calls.attempts
    attempts = attempts.take(
        np.where(attempts.sheets == NEVER, monday_number(attempts.days), attempts.sheets) == day_number(last_week)
    )
    rows = people.history.rows_listed(last_week).drop_duplicates("mother", keep="last")
    newest = people.history.numbering.find(people.history.versions[last_week].get(CALL_LIST)["user_id"])
    dialled, reached, undialled = (
        rows["mother"].isin(attempts.mothers[flags])
        for flags in (attempts.dialled, attempts.reached, attempts.undialled)
    )
    flags = [True, dialled, reached, undialled & ~dialled, ~(undialled | dialled)]
    week_column, caller_column, *counted = PROGRESS_COLUMNS
    table = pd.DataFrame(dict(zip(counted, flags, strict=True)))[dialled | rows["mother"].isin(newest)]
    by_caller = table.groupby(rows["caller"]).sum().drop(index="", errors="ignore")
    table = pd.concat([by_caller, table.sum().to_frame(EVERYONE).T]).rename_axis(caller_column).reset_index()
    return table.assign(**{week_column: str(last_week)})[list(PROGRESS_COLUMNS)]
