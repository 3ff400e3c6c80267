"""Finds the language, slot or district for which one more caller would add the most."""

import numpy as np

from scheduler.eligibility.reasons import Reason
from scheduler.records.arrays import Floats
from scheduler.records.findings import Bottleneck
from scheduler.records.tables import UNKNOWN
from scheduler.records.team import Team
from scheduler.records.week import Cohort

ON_MERIT = 0.5  # with at least this chance, a mother is listed for her index and not by exploration
WORTH_SAYING = 0.01  # the least gain that is reported, as a share of the list's value
FEWEST_MOTHERS = 10  # who must share a language, slot or district before a report names it


def bottleneck(team: Team, cohort: Cohort, index: Floats, chances: Floats, budget: int) -> Bottleneck | None:
    """Estimate where one more caller, of median capacity, would add the most engaged weeks.

    She is assumed to serve every mother with one value of one column, such as one language. Her best mothers fill the
    rest of the budget, or replace the last listed mothers of their own income groups. `index` and `chances` are by
    enrolled mother. Return None if no gain is large enough to report.
    """
    calls = max(1, int(np.median(team.capacity[team.capacity > 0])))
    income = cohort.roster.income.codes[cohort.enrolled]
    on_merit = (chances >= ON_MERIT) & ~cohort.placed_before_draw[cohort.enrolled]
    last_listed = np.full(len(cohort.roster.income.names), np.inf)
    np.minimum.at(last_listed, income[on_merit], index[on_merit])
    is_full = round(chances.sum()) >= budget
    added = (index - last_listed[income] if is_full else index).clip(0)
    waiting = np.isin(cohort.reason[cohort.enrolled], (Reason.NONE, Reason.NO_CALLER)) & (chances < ON_MERIT)
    best_first = np.flatnonzero(waiting)[np.argsort(-added[waiting], kind="stable")]
    options = []
    for column, labels in team.columns.items():
        codes = labels.codes[cohort.enrolled][best_first]
        for code in np.flatnonzero(np.bincount(codes) >= FEWEST_MOTHERS):
            gain = float(added[best_first[codes == code][:calls]].sum())
            if labels.names[code] != UNKNOWN and gain > WORTH_SAYING * abs(chances @ index):
                options.append(Bottleneck(column=column, value=labels.names[code], calls=calls, gain=gain))
    return max(options, key=lambda option: option.gain, default=None)
