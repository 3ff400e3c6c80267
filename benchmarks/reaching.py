"""What the suggested times and the rule for trying again are worth.

python benchmarks/reaching.py hours YARDSTICK     the listed mothers' chance of picking up, in its reach.py
python benchmarks/reaching.py weekdays OULAD      the best weekday, on a real log
python benchmarks/reaching.py loop                closed loop: callers follow the sheet, or do not
python benchmarks/reaching.py retry MOTHERS       closed loop: each value of retry_weeks
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import WEEK, pooled, repeat, with_error

from scheduler import stages
from scheduler.cohort.asked_hours import hours_in_text
from scheduler.config import load
from scheduler.core import pick_up
from scheduler.records.times import WEEKS, PickUps
from scheduler.simulation import callers, export
from scheduler.simulation.closed_loop import run_weeks
from scheduler.simulation.population import CALLING_HOURS
from scheduler.simulation.worlds import WORLDS

SEEDS = range(100, 104)
VARIANTS = {"default": {}, "retries stay": {"retries_move": False}, "hours do not matter": {"hours_matter": 0}}
LOOP_WEEKS = 14
BUDGET = 200


def in_reach(yardstick, variant, seed):
    sys.path.insert(0, yardstick)
    import reach

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reach.write(reach.World(visits=0, **VARIANTS[variant]), seed, folder)
        week = stages.complete(stages.Run(load(data=f"{name}/data", out=f"{name}/out", budget=300), WEEK))
        found = reach.score_hours(folder, pd.read_csv(f"{week}/call_list.csv"))
    return [{"variant": variant, "seed": seed, **found, "ratio": found["faircall"] / found["she_asked_for"]}]


def hours(yardstick):
    found = repeat(in_reach, [(yardstick, variant, seed) for variant in VARIANTS for seed in SEEDS])
    print(pooled(found, "variant"))


def weekdays(oulad):
    """A rule scores when a student who visits in the held-out week does so on the day that it chose for her."""
    (path,) = Path(oulad, "data").glob("calls*")
    visits = pd.read_parquet(path, columns=["enrolment", "visited_on"]).drop_duplicates()
    student, _ = pd.factorize(visits["enrolment"])
    days = (pd.to_datetime(visits["visited_on"]) - pd.Timestamp("2013-09-02")).dt.days.to_numpy()
    seen = np.zeros((student.max() + 1, days.max() // 7 + 1, 7), bool)
    seen[student, days // 7, days % 7] = True
    rows = []
    for week in range(10, 38):
        past = seen[:, max(0, week - WEEKS) : week]
        counts = pick_up.with_silence_as_missed(PickUps(past.sum(1), past.sum(1)), past.any(2).sum(1))
        chances = pick_up.chances(counts, np.ones(counts.missed.shape, bool), [], np.random.default_rng(0))
        weeks = counts.answered + counts.missed
        everyone = np.broadcast_to(counts.answered.sum(0) / weeks.sum(0), weeks.shape)
        rules = {
            "faircall": chances.individual.clip(0.02, 0.98),
            "own counts": (counts.answered + 3 * everyone) / (weeks + 3),  # drawn toward everyone's, as in reach.py
            "best for all": everyone,
        }
        active = np.flatnonzero(seen[:, week].any(1) & past.any((1, 2)))
        truth = seen[active, week]
        for name, chance in rules.items():
            hit = truth[np.arange(len(active)), chance[active].argmax(1)].mean()
            loss = -np.log(np.where(truth, chance[active], 1 - chance[active])).mean()
            rows.append({"rule": name, "week": week, "hit": hit, "log-loss": loss})
    found = pd.DataFrame(rows).set_index(["rule", "week"])
    print(pooled(found, "rule", digits=4))
    for rule in ("own counts", "best for all"):
        lead = found.loc["faircall"] - found.loc[rule]
        print(f"Less {rule}:", {name: with_error(values) for name, values in lead.items()})


def at_any_hour(call_list, rng):
    return None


def as_she_asked(call_list, rng):
    return np.array([rng.choice(CALLING_HOURS[hours_in_text(slot)[CALLING_HOURS]]) for slot in call_list["call_slots"]])


def lived(name, seed, case, choose_hours, options, mothers=10_000):
    world = replace(WORLDS[name], mothers=mothers, weeks=20, call_share=BUDGET / mothers)
    with tempfile.TemporaryDirectory() as folder:
        programme = export.write(world, seed, WEEK, Path(folder), ahead=LOOP_WEEKS)
        settings = load(data=folder, out=f"{folder}/out", budget=BUDGET, **options)
        weeks = list(run_weeks(programme, settings, LOOP_WEEKS, choose_hours=choose_hours))[2:]
    is_poorest = np.asarray(programme.mothers.columns["income_bracket"] == "0-5k")
    figures = {
        "gain": np.mean([week.gain for week in weeks]),
        "reached": np.mean([week.reach.mean() for week in weeks]),
        "poorest": np.mean([week.reach[is_poorest[week.rows]].sum() for week in weeks]),  # conversations a week
    }
    return [{"world": name, "seed": seed, "case": case, **figures}]


def compare(found, baseline):
    found = found.set_index(["case", "world", "seed"])
    print(pooled(found, ["world", "case"]))
    for case in found.index.unique("case").drop(baseline):
        change = found.loc[case] / found.loc[baseline] - 1
        print(f"{case} over {baseline}:", {name: with_error(values) for name, values in change.items()})


def loop():
    ways = {"any hour": at_any_hour, "as she asked": as_she_asked, "best_time": callers.hours_dialled}
    found = repeat(lived, [("hours", seed, *way, {}) for seed in SEEDS for way in ways.items()])
    compare(found, "any hour")
    compare(found, "as she asked")


def retry(mothers):
    cases = [
        (world, seed, weeks, callers.hours_dialled, {"retry_weeks": weeks}, int(mothers))
        for world in ("plain", "hours")
        for seed in SEEDS[:3]
        for weeks in (0, 1, 4)
    ]
    compare(repeat(lived, cases), 4)


if __name__ == "__main__":
    {"hours": hours, "weekdays": weekdays, "loop": loop, "retry": retry}[sys.argv[1]](*sys.argv[2:])
