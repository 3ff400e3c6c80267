"""A week's files about a trial."""

import numpy as np
import pandas as pd

from scheduler.cohort import trial
from scheduler.cohort.people import People
from scheduler.records.trial import Comparison
from scheduler.records.week import Allocation, Cohort, Forecast
from scheduler.store import formats
from scheduler.store.formats import Files, encoded


def _entering(cohort: Cohort, forecast: Forecast, allocation: Allocation) -> pd.DataFrame:
    """Those of either arm whom this week's rules pick."""
    assert cohort.arms
    enrolled = np.flatnonzero(cohort.enrolled)
    picked = cohort.arms.enters.copy()
    picked[enrolled[np.append(allocation.order, allocation.shadow)]] = True
    rows = np.flatnonzero(picked & ~cohort.must_call)
    ids = cohort.roster.ids
    return pd.DataFrame(
        {
            "user_id": ids.array[rows],
            "held_out": cohort.arms.held_out[rows],
            "household": ids.array[cohort.arms.household[rows]],
            "income": np.array(cohort.roster.income.names)[cohort.roster.income.codes[rows]],
            "expected": forecast.no_call[np.searchsorted(enrolled, rows)],
            "habit": cohort.log.habit[rows],
            **dict.fromkeys(("weeks", "calls", "engaged"), 0),
        }
    )


def trial_files(people: People, cohort: Cohort, forecast: Forecast, allocation: Allocation) -> Files:
    found = cohort.findings.trial
    running = trial.running(people, cohort.week) if found else None
    if not (found and running):
        return {}
    entrants = running.followed(cohort.roster.ids, cohort.log, cohort.week)
    files = encoded(formats.TRIAL, found)
    if cohort.arms:
        entrants = pd.concat([entrants, _entering(cohort, forecast, allocation)]).drop_duplicates("user_id")
        if found.compare is Comparison.STAFF:
            files |= encoded(formats.FOR_STAFF, cohort.roster.ids[cohort.arms.candidates].to_frame("user_id"))
    return files | encoded(formats.ENTRANTS, entrants)
