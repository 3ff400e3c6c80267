"""Programmes with some weeks behind them, built once."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from tests.helpers import Site, simulated, weeks_on, without_features

OUTCOMES = ["reached", "reached", "not reached", "not dialled"]


@dataclass
class Lived:
    site: Site
    weeks: list
    calls: pd.DataFrame  # every row that was handed in: user_id, week, outcome
    replaced: list  # the first week's first list


def _live(root, seed):
    """The first list is replaced, and the last rechecked. One sheet is partial, and one is blank or never back."""
    rng = np.random.default_rng(seed)
    site = Site(root, without_features(simulated()[0]))
    weeks = [weeks_on(n) for n in (-2, -1, 0)]
    staff = site.tables["interventions"].astype({"user_id": str})
    staff = staff.assign(week=[day.date() - timedelta(days=day.weekday()) for day in staff["intervention_date"]])
    rows = staff.loc[staff["week"] < weeks[0], ["user_id", "week", "outcome"]]

    def hand_in():
        site.save(interventions=rows.rename(columns={"week": "intervention_date"}))

    hand_in()
    replaced = site.run(week=weeks[0])
    first = site.run("--replace", "--seed", seed + 1, week=weeks[0])
    back = first[: rng.integers(40, 60)]
    partial = pd.DataFrame({"user_id": back, "week": weeks[0], "outcome": rng.choice(OUTCOMES, len(back))})
    others = (
        site.scores(weeks[0]).query("not selected").drop(replaced, errors="ignore").sample(25, random_state=seed).index
    )
    rows = pd.concat([rows, pd.DataFrame({"user_id": others, "week": weeks[0], "outcome": "reached"})])
    if seed % 2:
        rows = pd.concat([rows, partial])
    hand_in()
    second = site.run(week=weeks[1])
    if seed % 2:
        rows = pd.concat([rows, pd.DataFrame({"user_id": second[:30], "week": weeks[1], "outcome": ""})])
    else:  # a week late
        rows = pd.concat([rows, partial])
    hand_in()
    assert site.edit(site.run()[:3], do_not_call=True).do("recheck").code == 0
    return Lived(site, weeks, rows, replaced)


@pytest.fixture(scope="session", params=[0, 1])
def lived(request, tmp_path_factory):
    return _live(tmp_path_factory.mktemp("lived"), request.param)
