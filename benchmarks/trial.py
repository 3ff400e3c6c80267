"""Many simulated trials, read weekly: does the interval cover or claim too much, and is the planned power real?

    python benchmarks/trial.py [TRIALS_A_PROGRAMME [SEED]]

The plan, model, allocator, control draw and estimator are the job's own. To make hundreds of trials affordable, the log
is kept in memory, and the model is fitted once, before each programme's trials.
"""

import sys
import tempfile
from copy import deepcopy
from dataclasses import fields, replace
from datetime import timedelta
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import WEEK, pooled, repeat, replay_of
from trial_worlds import BUDGET, Ours, Published

from scheduler.cohort import Reading
from scheduler.config import load
from scheduler.evaluation.dry_run import DryRun
from scheduler.evaluation.trial_plans import trial_plans
from scheduler.evaluation.weekly_policy import WeeklyPolicy
from scheduler.fairness.allocation import allocate
from scheduler.forecast import stored
from scheduler.forecast.prediction import predict
from scheduler.forecast.scoring import one_thread, score
from scheduler.records import bits
from scheduler.records.trial import Arms, Comparison
from scheduler.records.week import Log
from scheduler.trial import arms, control_draw, effect

HOLDOUT = 0.25
WEEKS_WITH_NO_EFFECT = 10
OURS = ("plain", "drifting", "late", "reminder", "no-effect")
PUBLISHED = ("killian", "wang", "ucwhittle", "no_effect")
NO_EFFECT = ("no-effect", "no_effect")


def _a_week_on(cohort, tables, ids, present, listed, settings):
    """The cohort once a week's rows are in its log."""

    def flags(user_ids):
        return ids.isin(user_ids)

    calls = tables.get("calls", pd.DataFrame({"user_id": [], "duration": []}))
    heard = calls["duration"] >= settings.engaged_seconds
    dialled = tables["interventions"]
    week = dict.fromkeys((field.name for field in fields(Log)), 0) | {
        "active": cohort.enrolled,
        "eligible": cohort.eligible,
        "observed": flags(calls["user_id"]),
        "engaged": flags(calls["user_id"][heard]),
        "brief": flags(calls["user_id"][(calls["duration"] > 0) & ~heard]),
        "long": flags(calls["user_id"][calls["duration"] >= 3 * settings.engaged_seconds]),
        "two_days": flags(calls["user_id"][calls["user_id"].duplicated()]),
        "called": flags(dialled["user_id"]),
        "reached": flags(dialled.query("outcome == 'reached'")["user_id"]),
        "missed": flags(dialled.query("outcome != 'reached'")["user_id"]),
        "listed": listed,
        "on_list": listed,
    }
    log = Log(**{name: (getattr(cohort.log, name) << 1 | week[name]) & bits.ALL for name in week})
    cohort = replace(cohort, week=cohort.week + timedelta(weeks=1), log=log, state=log.state, enrolled=present)
    rested = ~bits.in_last(log.called, settings.rest_weeks)
    return replace(cohort, eligible=present & rested & (cohort.tenure >= settings.warm_up_weeks))


def _arms(compare, cohort, held, rng):
    share = round(HOLDOUT * BUDGET)
    nobody = np.zeros(len(held), bool)
    picked = arms.picked(compare, cohort.log.called, cohort.eligible, held, share, rng)
    by_staff = compare is Comparison.STAFF
    enters = {Comparison.NO_CALLS: nobody, Comparison.STAFF: cohort.eligible}.get(compare, picked)
    found = Arms(
        household=np.arange(len(held)),
        is_control=held,
        candidates=cohort.eligible & held,
        compared=nobody if by_staff else enters & held,
        enters=enters,
    )
    return found, picked & held if by_staff else nobody


def one_trial(world, settings, cohort, forecast, weeks, rng):
    """Staff, where they are the comparison, call at random."""
    world = deepcopy(world)
    world.truth.rng = rng
    ids = pd.Index(cohort.roster.ids.astype(int))
    rows = pd.Index(world.ids).get_indexer(ids)
    model = stored.load(forecast.model)
    held = rng.random(len(ids)) < HOLDOUT
    totals = {field.name: np.zeros(len(ids)) for field in fields(effect.Followed)}
    totals |= {"held_out": held, "household": np.arange(len(ids))}
    entered = np.zeros(len(ids), bool)
    added = np.zeros(len(ids))
    claimed = False
    for week in range(weeks):
        split, by_staff = _arms(settings.trial.compare, cohort, held, rng)
        scored = score(model.listening(cohort), model.effect, cohort)
        now = replace(forecast, no_call=scored.no_call, call=scored.call, index=scored.whittle, reach=scored.reach)
        free = replace(cohort, arms=split, eligible=cohort.eligible & (~held | split.compared))
        seeded = settings.model_copy(update={"seed": int(rng.integers(2**31))})
        drawn = allocate(seeded, free, now)
        enrolled = np.flatnonzero(cohort.enrolled)
        listed = np.isin(np.arange(len(ids)), enrolled[drawn.order])
        new = split.enters | listed
        new[enrolled[control_draw.would_be_listed(seeded, free, now, drawn)]] = True
        new &= ~entered
        entered |= new
        totals["habit"][new] = cohort.log.habit[new]
        totals["expected"][new] = now.no_call[new[enrolled]]
        called = listed | by_staff
        added[called] += world.gains(rows[called], weeks - week)
        tables = world.step(rows[called])
        cohort = _a_week_on(cohort, tables, ids, world.present[rows], listed, settings)
        totals["calls"] += listed
        totals["weeks"] += entered
        totals["engaged"] += entered * bits.at(cohort.log.engaged, 0)
        found = effect.estimate(effect.Followed(**totals), (week + 1) / weeks)
        claimed |= bool(found and not found.low <= 0 <= found.high)

    calls = totals["calls"][~held].mean()
    truth = (added[~held].mean() - added[held].mean()) / calls
    whole = bits.count(cohort.log.engaged & bits.recent(weeks))
    was_there = bits.in_last(cohort.log.active, weeks)
    error = np.sqrt(sum(whole[arm & was_there].var() / (arm & was_there).sum() for arm in (held, ~held)))
    return {
        "truth": truth,
        "estimate": found.value,
        "covers": found.low <= truth <= found.high,
        "ever claims": claimed,
        "shows a gain": found.low > 0,
        "width / whole arms'": (found.high - found.low) / (2 * 1.96 * error * was_there.mean() / calls),
    }


def programme(name, compare, seed, trials):
    with tempfile.TemporaryDirectory() as folder, one_thread():
        world = (Ours if name in OURS else Published)(name, seed, Path(folder))
        world.roster.to_parquet(f"{folder}/beneficiaries.parquet")
        trial = {"name": "pilot", "start": WEEK, "end": WEEK, "holdout": HOLDOUT, "compare": compare}
        settings = load(data=folder, out=f"{folder}/out", budget=BUDGET, trial=trial, features=world.features)
        cohort = Reading(settings, WEEK, WEEK).cohort(WEEK, live=False)
        forecast = predict(settings, cohort)
        weekly = WeeklyPolicy.from_run(settings, cohort, forecast, allocate(settings, cohort, forecast))
        borne_out = replay_of(settings, cohort, weekly).check_forecast()
        plans = trial_plans(DryRun(settings, cohort, forecast, weekly, borne_out), int(cohort.enrolled.sum()))
        plan = next(plan for plan in plans if plan.current)
        weeks = WEEKS_WITH_NO_EFFECT if name in NO_EFFECT else plan.weeks
        case = {"world": name, "compare": compare.value, "weeks": weeks, "stated power": plan.power}
        rngs = np.random.default_rng(seed).spawn(trials * (3 if name in NO_EFFECT else 1))
        return [case | one_trial(world, settings, cohort, forecast, weeks, rng) for rng in rngs]


if __name__ == "__main__":
    trials, seed = (*map(int, sys.argv[1:]), *(6, 1000)[len(sys.argv) - 1 :])
    cases = product([*OURS, *PUBLISHED], Comparison)
    results = repeat(programme, [(*case, seed + number, trials) for number, case in enumerate(cases)])
    has_effect = ~results["world"].isin(NO_EFFECT)
    for title, rows in (("With an effect", results[has_effect]), ("With none", results[~has_effect])):
        print(f"\n{title}: {len(rows)} trials")
        # A programme's trials share one model, so the standard error is over programmes.
        programmes = rows.groupby(["world", "compare"]).mean()
        for by in ("world", "compare", lambda _: "all"):
            print(pooled(programmes, by))
