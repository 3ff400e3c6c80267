"""The real job against the baselines in published worlds: the true gain of a call, and whether its forecast holds.

python benchmarks/gain.py [SEED ...]
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import published_baselines
from common import repeat, with_error
from published_worlds import OUR_VARIATIONS, Design, Trial
from scipy.stats import gmean

from scheduler import config, stages
from scheduler.forecast.prediction import one_thread
from scheduler.simulation import export

DEFAULT_SEEDS = range(21, 29)
COMPARED_WORLDS = ("killian", "wang", "ucwhittle", "harms_some", "by_numbers")
FORECAST_WORLDS = (*COMPARED_WORLDS, "no_effect", "harms_all")
LEARNERS = ("thompson", "counts")
FAIRCALL = "faircall"
SETTLING_WEEKS = 10  # whose forecasts are not judged

LOG_START = date(2025, 1, 6)  # a Monday
MESSAGE_TIME = pd.Timedelta(days=2, hours=10)  # into the week, so after Monday's service calls
FIRST_ID = 100_001


@dataclass(frozen=True)
class Week:
    folder: Path  # what the job published
    gain: float  # the list's true total
    low: float | None  # the forecast interval for that total, if the job gave one
    high: float | None
    found_gain: bool  # the report says that calls help

    @property
    def covered(self):
        """1 or 0, and NaN where there is no interval."""
        if self.low is None or self.high is None:
            return np.nan
        return float(self.low <= self.gain <= self.high)


def _monday(weeks_logged):
    return LOG_START + timedelta(weeks=weeks_logged)


def _save_roster(trial, ids, data):
    roster = trial.mothers.columns.assign(
        user_id=ids, registration_date=LOG_START, income_bracket="all", do_not_call=False
    )
    roster.to_parquet(data / "beneficiaries.parquet", index=False)


def _save_week(monday, ids, seconds, called_ids, data):
    sent = pd.Timestamp(monday) + MESSAGE_TIME
    tables = {
        "calls": pd.DataFrame({"user_id": ids, "startdatetime": sent, "duration": seconds}),
        "interventions": pd.DataFrame({"user_id": called_ids, "intervention_date": monday, "outcome": "reached"}),
    }
    export.add(tables, monday, data, ".parquet")


def play_faircall(world, seed, design, folder, **options):
    """Runs the job each week on files in `folder`, dials its list, and yields a `Week`. `options` are settings."""
    trial = Trial(world, seed, design)
    ids = FIRST_ID + np.arange(design.mothers)
    data = folder / "data"
    data.mkdir()
    _save_roster(trial, ids, data)
    for week, seconds in enumerate(trial.log):
        _save_week(_monday(week), ids, seconds, called_ids=[], data=data)

    features = list(trial.mothers.columns)
    out = folder / "out"
    settings = config.load(data=str(data), out=str(out), budget=design.budget, seed=seed, features=features, **options)
    for _ in range(design.weeks):
        monday = _monday(len(trial.log))
        published = Path(str(stages.complete(stages.Run(settings, monday))))
        called = pd.read_csv(published / "call_list.csv")["user_id"].to_numpy(int) - FIRST_ID
        summary = json.loads((published / "summary.json").read_bytes())
        forecast = summary["allocation"]
        found_gain = ((summary["model"]["effect"]["randomised"] or {}).get("low") or 0) > 0
        yield Week(published, trial.gain(called), forecast.get("low"), forecast.get("high"), found_gain)
        trial.step(called)
        _save_week(monday, ids, trial.log[-1], called_ids=ids[called], data=data)


def run(policy, world, seed, design):
    """One row a week. Its gain is per call of the budget, so a short list is not flattered."""
    with tempfile.TemporaryDirectory() as folder, one_thread():
        if policy == FAIRCALL:
            weeks = [
                {"gain": week.gain, "covered": week.covered, "above zero": week.low > 0, "found": week.found_gain}
                for week in play_faircall(world, seed, design, Path(folder))
            ]
        else:
            weeks = [{"gain": gain} for gain in published_baselines.play(policy, world, seed, design)]
    case = {"policy": policy, "world": world, "seed": seed}
    return [
        {**case, **week, "week": number, "gain": week["gain"] / design.budget} for number, week in enumerate(weeks, 1)
    ]


def _label(world):
    return f"{world} (ours)" if world in OUR_VARIATIONS else world


def print_gains(results):
    gains = results.pivot_table("gain", "policy", "world")
    gains = gains.loc[[*published_baselines.BASELINES, FAIRCALL], list(COMPARED_WORLDS)]
    gains = gains.rename(columns=_label)
    print("Gain per call")
    print(gains.round(3).to_string(), end="\n\n")

    by_seed = results[results["world"].isin(COMPARED_WORLDS)].pivot_table("gain", ["world", "seed"], "policy")
    for baseline in ("random", *LEARNERS):
        ratios = (by_seed[FAIRCALL] / by_seed[baseline]).unstack("world")[list(COMPARED_WORLDS)]
        ratios["geometric mean"] = gmean(ratios, axis=1)
        figures = (f"{name} {with_error(column)}" for name, column in ratios.items())
        print(f"Faircall / {baseline}, with standard errors: {', '.join(figures)}")
    print(f"Faircall / counts, in the worst programme: {(by_seed[FAIRCALL] / by_seed['counts']).min():.2f}")


def print_certainty(results):
    own = results[results["policy"] == FAIRCALL].astype(dict.fromkeys(("covered", "above zero", "found"), float))
    late = own[own["week"] > SETTLING_WEEKS]
    shares = {
        "covers the truth": own.groupby("world")["covered"].mean(),
        "in late weeks": late.groupby("world")["covered"].mean(),
        f"above zero in week {SETTLING_WEEKS}": own[own["week"] == SETTLING_WEEKS]
        .groupby("world")["above zero"]
        .mean(),
        "says calls help, late weeks": late.groupby("world")["found"].mean(),
        "ever says so": own.groupby(["world", "seed"])["found"].max().groupby("world").mean(),
    }
    print("\nThe forecast's interval, and the report's answer")
    print(pd.DataFrame(shares).loc[list(FORECAST_WORLDS)].rename(index=_label).round(2).to_string())


if __name__ == "__main__":
    seeds = [int(seed) for seed in sys.argv[1:]] or DEFAULT_SEEDS
    designs = [Design()]
    slow_cases = product([FAIRCALL], FORECAST_WORLDS, seeds, designs)
    quick_cases = product(published_baselines.BASELINES, COMPARED_WORLDS, seeds, designs)
    results = repeat(run, [*slow_cases, *quick_cases])
    print_gains(results)
    print_certainty(results)
