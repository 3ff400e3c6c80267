"""What the list of home visits gains, in the yardstick's reach.py.

python benchmarks/visits.py once YARDSTICK     one week, after 30 in which visits were made at random
python benchmarks/visits.py loop YARDSTICK     13 weeks from no past visits, where they work and where they do nothing
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from common import WEEK, repeat, with_error

from scheduler import stages
from scheduler.config import load

SEEDS = range(200, 204)
LOOP_WEEKS = 13
BUDGETS = {"budget": 300, "visit_budget": 100}


def yardstick_reach(folder):
    sys.path.insert(0, folder)
    import reach

    return reach


def run(folder, week, **budgets):
    """Return the ids on the call list and on the list of visits, and the summary."""
    out = Path(str(stages.complete(stages.Run(load(data=f"{folder}/data", out=f"{folder}/out", **budgets), week))))
    lists = [pd.read_csv(path)["user_id"] for path in (out / "call_list.csv", out / "visit_list.csv") if path.exists()]
    return lists, json.loads((out / "summary.json").read_bytes())


def one_week(yardstick, seed):
    reach = yardstick_reach(yardstick)
    row = {"seed": seed}
    for name, world, budgets in (("", reach.World(), BUDGETS), (", no visits", reach.World(visits=0), {"budget": 300})):
        with tempfile.TemporaryDirectory() as folder:
            reach.write(world, seed, Path(folder))
            (called, *visited), summary = run(folder, WEEK, **budgets)
            row[f"a call{name}"] = reach.read(Path(folder))[0]["call_gain"][called].mean()
            if visited:
                row |= dict(reach.score_visits(Path(folder), world.visits, visited[0]))
                row["passed"] = summary["visits"]["audit"]["passed"]
    return [row]


def once(yardstick):
    found = repeat(one_week, [(yardstick, seed) for seed in SEEDS]).set_index("seed")
    print(found.astype(float).apply(with_error).to_string())
    print("A visit, over keen_then_silent:", with_error(found["faircall"] / found["keen_then_silent"]))
    print("A call, over that with no visits:", with_error(found["a call"] / found["a call, no visits"]))


def lived(yardstick, seed, visits_work):
    reach = yardstick_reach(yardstick)
    world, rng = reach.World(), np.random.default_rng(seed)
    mothers = reach.draw_mothers(world, rng)
    if not visits_work:
        mothers.moves[:, reach.VISIT] = mothers.moves[:, reach.NOTHING]
    ids, everyone = pd.Index(mothers.roster["user_id"]), np.arange(world.mothers)
    state, last_contact = rng.integers(2, size=world.mothers), np.full(world.mothers, -999)
    calls, contacts, rows = [], [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data").mkdir()
        for week in range(-reach.STAY + 1, 0):
            monday = reach.WEEK + pd.Timedelta(weeks=week)
            action = np.full(world.mothers, reach.NOTHING)
            rested = (week - mothers.joined >= reach.WARM_UP) & (week - last_contact > reach.REST)
            if week >= -LOOP_WEEKS:
                tables = {"beneficiaries": mothers.roster[mothers.joined < week], "calls": pd.concat(calls)}
                for table, frame in (tables | {"interventions": pd.concat(contacts)}).items():
                    frame.to_parquet(folder / f"data/{table}.parquet", index=False)
                gains = reach.true_gains(replace(mothers, joined=mothers.joined - week), state)
                truth = pd.DataFrame({"user_id": ids, "visit_gain": gains[:, reach.VISIT], "eligible": rested})
                truth.to_parquet(folder / "truth.parquet")
                (called, visited), summary = run(folder, monday.date(), **BUDGETS)
                with mock.patch.object(reach, "WEEK", monday):
                    scores = reach.score_visits(folder, world.visits, visited)
                forecast = {name: summary["visits"]["allocation"][name] for name in ("value", "low", "high")}
                rows.append({"work": visits_work, "seed": seed, "week": week + LOOP_WEEKS + 1, **scores, **forecast})
                action[ids.get_indexer(called)], action[ids.get_indexer(visited)] = reach.CALL, reach.VISIT
            elif week >= -world.weeks:
                action[rng.permutation(np.flatnonzero(rested))[: world.calls]] = reach.CALL
            last_contact[action != reach.NOTHING] = week
            kinds = np.where(action == reach.VISIT, "visit", "call")
            contacts.append(pd.DataFrame({"user_id": ids, "intervention_date": monday, "kind": kinds})[action > 0])
            edges = mothers.moves[everyone, action, state].cumsum(1)[:, :-1]
            enrolled = mothers.joined <= week
            state = np.where(enrolled, (rng.random(world.mothers)[:, None] > edges).sum(1), state)
            if week >= -world.weeks:
                calls.append(reach.messages(world, mothers, everyone[enrolled], state, week, rng))
    return rows


def loop(yardstick):
    found = repeat(lived, [(yardstick, seed, work) for work in (True, False) for seed in SEEDS[:2]])
    found["holds zero"] = (found["low"] <= 0) & (found["high"] >= 0)
    shown = ["faircall", "keen_then_silent", "value", "low", "high", "holds zero"]
    print(found.groupby(["work", "week"])[shown].mean().round(2).to_string())
    print(found.groupby(["work", "seed"])[shown].mean().round(2).to_string())


if __name__ == "__main__":
    {"once": once, "loop": loop}[sys.argv[1]](sys.argv[2])
