"""Many simulated trials, read weekly: does the interval cover, does it claim too much, and how wide is it?

    python benchmarks/trial.py [TRIALS_A_WORLD]

The shadow list and the estimator are the job's own. To make hundreds of trials affordable, a rule stands in for the
model: it favours mothers who listen about half the time, and have just lapsed.
"""

import sys
from dataclasses import fields, replace
from datetime import date

import numpy as np
import published_worlds
from common import repeat

from scheduler.core.allocate.draw import draw
from scheduler.core.allocate.shadow import shadow_chances
from scheduler.core.allocate.soft import chances_within, list_temperature
from scheduler.core.offpolicy import subgroup
from scheduler.simulation.programme import Programme
from scheduler.simulation.worlds import WORLDS

MOTHERS = 10_000
BUDGET = 100
WEEKS = 16
HISTORY = 12
HOLDOUT = 0.25
EXPLORATION = 0.05
OURS = ("plain", "drifting", "late", "reminder", "no-effect")
PUBLISHED = ("killian", "wang", "ucwhittle", "no_effect")


class Ours:
    def __init__(self, name, seed):
        self.programme = Programme(replace(WORLDS[name], mothers=MOTHERS, weeks=HISTORY), seed, date(2025, 1, 6), WEEKS)
        self.log = []
        for _ in range(HISTORY):
            self.step(np.empty(0, int))

    @property
    def eligible(self):
        return self.programme.eligible

    def gain(self, called, weeks):
        return self.programme.gains(weeks)[called].sum()

    def step(self, called):
        present = self.programme.present
        self.programme.step(called, logged=False)
        self.log.append(self.programme.engaged & present)


class Published:
    def __init__(self, name, seed):
        self.trial = published_worlds.Trial(name, seed, published_worlds.Design(MOTHERS, HISTORY, WEEKS, BUDGET))

    @property
    def log(self):
        return [seconds >= 30 for seconds in self.trial.log]

    @property
    def eligible(self):
        return self.trial.rest_left == 0

    def gain(self, called, weeks):
        return published_worlds.true_gains(self.trial.mothers.chances[called], self.trial.state[called], weeks).sum()

    def step(self, called):
        self.trial.step(called)


def _lists(scores, eligible, held, rng):
    """The real list, and its shadow."""
    free = np.flatnonzero(eligible & ~held)
    one_cell = np.zeros(len(scores), int)
    chances = np.zeros(len(scores))
    temperature = list_temperature(scores[free], BUDGET)
    even = EXPLORATION * BUDGET / len(free)
    chances[free] = chances_within(
        scores[free], np.ones(len(free)), one_cell[free], np.array([BUDGET]), even, temperature
    )
    candidates = np.flatnonzero(eligible & held)
    shadow = candidates[rng.random(len(candidates)) < shadow_chances(scores, one_cell, chances, free, candidates)]
    return free[draw(chances[free], BUDGET, rng)], shadow


def run(name, seed):
    world = (Ours if name in OURS else Published)(name, seed)
    rng = np.random.default_rng([seed, 1])
    size = len(world.eligible)
    held = rng.random(size) < HOLDOUT
    taste = rng.normal(0, 0.03, size)
    totals = {field.name: np.zeros(size) for field in fields(subgroup.Followed)}
    totals |= {"held_out": held, "household": np.arange(size)}
    entered = np.zeros(size, bool)
    truth = 0.0
    claimed = False
    for week in range(WEEKS):
        log = np.array(world.log[-HISTORY:], float)
        habit = log.mean(0)
        listed, shadow = _lists(habit * (1 - habit) * (2 - log[-1]) + taste, world.eligible, held, rng)
        new = np.setdiff1d(np.append(listed, shadow), np.flatnonzero(entered))
        entered[new] = True
        totals["habit"][new] = habit[new]
        totals["expected"][new] = log[-3:].mean(0)[new]
        truth += world.gain(listed, WEEKS - week) / (BUDGET * WEEKS)
        world.step(listed)
        totals["calls"][listed] += 1
        totals["weeks"] += entered
        totals["engaged"] += entered * world.log[-1]
        found = subgroup.effect(subgroup.Followed(**totals), (week + 1) / WEEKS)
        claimed |= bool(found and not found.low <= 0 <= found.high)

    whole = np.sum(world.log[-WEEKS:], axis=0)
    error = np.sqrt(sum(whole[arm].var() / arm.sum() for arm in (held, ~held))) * (~held).sum() / (BUDGET * WEEKS)
    row = {"world": name, "truth": truth, "estimate": found.value, "covers": found.low <= truth <= found.high}
    return [row | {"ever claims": claimed, "width / whole arms'": (found.high - found.low) / (2 * 1.96 * error)}]


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 50
    names = np.repeat([*OURS, *PUBLISHED], trials).tolist()
    results = repeat(run, [(name, seed) for seed, name in enumerate(names, 1000)])
    print(results.groupby("world").mean().round(3).to_string())
    print(f"\nAll {len(results)} trials\n{results.drop(columns='world').mean().round(3).to_string()}")
