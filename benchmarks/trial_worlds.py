"""Our simulated worlds and the published ones, behind one face: a history on disk, and then a week at a time."""

from copy import copy
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import published_worlds
from common import WEEK

from scheduler.simulation import export
from scheduler.simulation.worlds import WORLDS

MOTHERS = 10_000
BUDGET = 200
HISTORY = 24  # weeks, in which staff made as many calls
AHEAD = 52


class Ours:
    features = None

    def __init__(self, name, seed, data):
        world = replace(WORLDS[name], mothers=MOTHERS, weeks=HISTORY, call_share=BUDGET / MOTHERS)
        self.truth = export.write(world, seed, WEEK, data, ahead=AHEAD)
        self.ids = self.truth.ids
        later = copy(self.truth)
        later.week_number = AHEAD
        self.roster = later.roster().assign(do_not_call=False)  # with those who are yet to join

    @property
    def present(self):
        return self.truth.present

    def gains(self, called, weeks):
        return self.truth.gains(weeks)[called]

    def step(self, called):
        return self.truth.step(called)


class Published:
    def __init__(self, name, seed, data):
        self.truth = published_worlds.Trial(name, seed, published_worlds.Design(MOTHERS, 1, AHEAD, MOTHERS, 0))
        self.ids = np.arange(1, MOTHERS + 1)
        self.present = np.ones(MOTHERS, bool)
        self.monday = WEEK - timedelta(weeks=HISTORY)
        columns = self.truth.mothers.columns
        self.features = list(columns)
        self.roster = columns.assign(
            user_id=self.ids, registration_date=self.monday, income_bracket="all", do_not_call=False
        )
        last_called = np.full(MOTHERS, -HISTORY)
        for week in range(HISTORY):
            called = self.truth.rng.choice(np.flatnonzero(week - last_called > 4), BUDGET * (week >= 6), replace=False)
            last_called[called] = week
            monday = self.monday
            export.add(self.step(called), monday, data, ".parquet")
        self.roster.to_parquet(data / "beneficiaries.parquet")

    def gains(self, called, weeks):
        return published_worlds.true_gains(self.truth.mothers.chances[called], self.truth.state[called], weeks)

    def step(self, called):
        self.truth.step(called)
        sent = pd.Timestamp(self.monday) + pd.Timedelta(days=2, hours=10)
        calls = {"user_id": self.ids, "startdatetime": sent, "duration": self.truth.log[-1]}
        interventions = {"user_id": self.ids[called], "intervention_date": self.monday, "outcome": "reached"}
        self.monday += timedelta(weeks=1)
        return {"calls": pd.DataFrame(calls), "interventions": pd.DataFrame(interventions)}
