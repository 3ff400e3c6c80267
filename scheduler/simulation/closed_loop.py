"""A closed loop: the real job runs each week, its list is dialled, and it learns from what follows."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from scheduler import stages
from scheduler.config import Settings
from scheduler.records.arrays import Floats, Integers, Positions
from scheduler.simulation import callers, export
from scheduler.simulation.programme import Programme
from scheduler.store.formats import REVIEW

# Gives the hour at which each row of a list is dialled.
ChooseHours = Callable[[pd.DataFrame, np.random.Generator], Integers | None]


@dataclass(frozen=True)
class LivedWeek:
    """One week's list in a closed loop, with its true results."""

    folder: Path
    gain: float  # true engaged weeks added, a call
    random_gain: float  # the same for calls drawn evenly from the eligible
    kl: float
    rows: Positions  # the listed mothers, as positions in Programme.ids
    reach: Floats  # the chance that each picks up


def run_weeks(
    programme: Programme,
    settings: Settings,
    weeks: int,
    suffix: str = ".parquet",
    sheets: bool = False,
    choose_hours: ChooseHours = callers.hours_dialled,
) -> Iterator[LivedWeek]:
    """Run Faircall for `weeks` weeks, dial each list in the simulation, and yield each week's results.

    `settings.data` must hold the programme's files so far. The last week's list is not dialled. Calls come back as a
    tidy log or, with `sheets`, as the sheets that callers fill in, with a review.
    """
    data = Path(settings.data)
    for week in range(weeks):
        monday = programme.monday
        folder = Path(str(stages.complete(stages.Run(settings, monday))))
        call_list = pd.read_csv(folder / "call_list.csv", dtype=str)
        rows = pd.Index(programme.ids).get_indexer(pd.Index(call_list["user_id"].astype(int)))
        gains = programme.gains()
        kl = json.loads((folder / "audit.json").read_bytes())["kl"]
        hours = choose_hours(call_list, np.random.default_rng(monday.toordinal()))
        reach = programme.reach_at(rows, hours)
        at_those_hours = gains[rows] * reach / programme.mothers.answers[rows]
        random_gain = float(gains[programme.eligible].mean())
        yield LivedWeek(folder, float(at_those_hours.mean()), random_gain, kl, rows, reach)
        if week == weeks - 1:
            break
        if not sheets:
            export.simulate_week(programme, rows, data, suffix, hours=hours)
            continue
        dialled = slice(round(callers.DIALLED * len(rows)))
        tables = programme.step(rows[dialled], hours=None if hours is None else hours[dialled])
        reached = (tables.pop("interventions")["outcome"] == "reached").to_numpy()
        callers.return_sheets(call_list, reached, monday, data / "interventions")
        callers.return_review(folder / REVIEW, monday, data / "interventions")
        export.add(tables, monday, data, suffix)
        export.save_roster(programme, data, suffix)
