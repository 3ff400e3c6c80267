"""What a call team, visits, a trial, and two attributes with many groups, add to the time of a run.

    python benchmarks/team.py WORK

200,000 mothers, 52 weeks and 2,000 calls. The team is 60 callers over 4 languages, 6 slots and 10 districts.
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from speed import BIN, WEEK, floor_of, measure, simulated

from scheduler.sources.tables.roster import MAX_PAIRS

MOTHERS = 200_000
BUDGET = 2_000
VISITS = 400
TRIAL = f'[trial]\nname = "a"\nstart = {WEEK}\nend = {WEEK}\nholdout = 0.25'
CALLERS = 60
GROUPS = math.isqrt(MAX_PAIRS)
SERVED = {"language": 2, "call_slots": 4, "district": 4}  # values that each caller has


def _team(roster, rng):
    def cell(column):
        shares = roster[column].value_counts(normalize=True)
        return ";".join(rng.choice(shares.index, SERVED[column], replace=False, p=shares))

    rows = [{"caller": f"Caller {k}", "capacity": 36} | {name: cell(name) for name in SERVED} for k in range(CALLERS)]
    return pd.DataFrame(rows)


def _run(source, roster, callers=None, settings=""):
    with tempfile.TemporaryDirectory(dir=source.parent) as name:
        folder = Path(name)
        for table in ("calls", "interventions"):
            (folder / table).symlink_to(source / table)
        roster.to_parquet(folder / "beneficiaries.parquet")
        if callers is not None:
            callers.to_csv(folder / "callers.csv", index=False)
        (folder / "faircall.toml").write_text(f'data = "."\nbudget = {BUDGET}\n{settings}')
        seconds, gigabytes, _ = measure(BIN / "faircall", "run", "--week", WEEK, cwd=folder)
    return seconds, gigabytes


def main(work):
    source = simulated(work.resolve(), MOTHERS, 52, "parquet")
    rng = np.random.default_rng(0)
    roster = pd.read_parquet(source / "beneficiaries.parquet")

    def labels(prefix, count):
        return pd.Series(rng.integers(count, size=len(roster))).map(f"{prefix} {{}}".format)

    roster = roster.assign(
        language=roster["language"].astype(str), call_slots=labels("slot", 6), district=labels("district", 10)
    )
    crowded = roster.assign(income_bracket=labels("band", GROUPS), district=labels("district", GROUPS))
    team = _team(roster, rng)
    cases = {
        "plain": (roster.drop(columns="district"),),
        "with a team": (roster, team),
        "with a team, visits and a trial": (roster, team, f"visit_budget = {VISITS}\n{TRIAL}"),
        f"two attributes of {GROUPS} groups": (crowded, None, '[second_attribute]\ncolumn = "district"'),
    }
    for name, case in cases.items():
        seconds, gigabytes = min(_run(source, *case) for _ in range(2))
        floor = floor_of(source, "parquet")
        print(f"{name}: {seconds / floor:.1f} floors of {floor:.1f} s, in {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
