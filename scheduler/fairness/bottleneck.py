"""Which language, slot or district would add the most if it had one more caller."""

import numpy as np

from scheduler.records.bits import Array
from scheduler.records.findings import Bottleneck
from scheduler.records.reasons import Reason
from scheduler.records.tables import UNKNOWN
from scheduler.records.team import Team
from scheduler.records.week import Cohort

WORTH_SAYING = 0.01  # of the list's value
FEWEST_MOTHERS = 10  # with a value, for a report to name it


def bottleneck(team: Team, cohort: Cohort, index: Array, chances: Array, budget: int) -> Bottleneck | None:
    """She has the usual capacity, and serves every mother with that value. `index` and `chances` are by the enrolled.

    Her best mothers fill the rest of the budget, or take the places of the last who are listed on merit.
    """
    calls = max(1, int(np.median(team.capacity[team.capacity > 0])))
    waiting = np.isin(cohort.reason[cohort.enrolled], (Reason.NONE, Reason.NO_CALLER)) & (chances < 0.5)
    on_merit = np.sort(index[chances >= 0.5])
    empty = np.zeros(max(0, budget - round(chances.sum())))
    displaced = np.concatenate([empty, on_merit, np.full(calls, np.inf)])[:calls]
    best_first = np.flatnonzero(waiting)[np.argsort(-index[waiting], kind="stable")]
    options = []
    for column, labels in team.columns.items():
        codes = labels.codes[cohort.enrolled][best_first]
        for code in np.flatnonzero(np.bincount(codes) >= FEWEST_MOTHERS):
            hers = index[best_first[codes == code][:calls]]
            gain = float((hers - displaced[: len(hers)]).clip(0).sum())
            if labels.names[code] != UNKNOWN and gain > WORTH_SAYING * abs(chances @ index):
                options.append(Bottleneck(column=column, value=labels.names[code], calls=calls, gain=gain))
    return max(options, key=lambda option: option.gain, default=None)
