"""How long a trial would need to run, and who would go without a call."""

from dataclasses import dataclass

import numpy as np

from scheduler.core.model.interval import spread
from scheduler.evaluation.dry_run import DryRun
from scheduler.records.arrays import Array
from scheduler.records.trial import Comparison
from scheduler.trial import power

HOLDOUTS = (0.1, 0.25, 0.5)
USUAL_HOLDOUT = 0.25
POWER = 0.8
SUREST = 0.99  # no forecast makes a trial certain
SHORTEST = 4  # weeks, of a trial and of the rehearsal behind its plan
LONGEST = 52
_NOT_WORTH_WAITING = 0.02  # of power


@dataclass(frozen=True)
class TrialPlan:
    COLUMNS = ("compare", "holdout", "weeks", "power", "held_out", "without_a_call", "current")

    compare: Comparison
    holdout: float
    weeks: int  # the fewest that give POWER or, if none do, about all the power that there is
    power: float
    held_out: int  # of the mothers who are enrolled at one time
    without_a_call: int  # held out, and would have been listed in those weeks
    current: bool

    @property
    def is_enough(self) -> bool:
        return self.power >= POWER

    def __str__(self) -> str:
        trial = f"A trial with {self.holdout:.0%} held out"
        if not self.is_enough:
            return f"{trial} is too small: its chance of showing a gain levels off at {self.power:.0%}."
        return (
            f"{trial} needs {self.weeks} weeks. Its chance of showing a gain is then {self.power:.0%}. "
            f"About {self.without_a_call:,} mothers would miss a call that Faircall would have chosen."
        )


def _powers(rehearsal: DryRun, holdout: float, compare: Comparison) -> Array:
    """[weeks - 1]. Round robin and staff's choice are taken to do as well as calls at random."""
    budget = float(rehearsal.settings.budget)
    if compare is Comparison.NO_CALLS:  # the others get the whole budget
        budget /= 1 - holdout
    followed = listed = rehearsal.lists(budget)
    if not listed.any():
        return np.zeros(LONGEST)
    gains = rehearsal.borne_out.listed * rehearsal.gains(listed, LONGEST)
    gains_compared = np.zeros(LONGEST)
    if compare is not Comparison.NO_CALLS:
        compared = rehearsal.at_random(budget)
        gains_compared = rehearsal.borne_out.at_random * rehearsal.gains(compared, LONGEST)
        followed = rehearsal.present if compare is Comparison.STAFF else listed | compared
    entering = power.entering(followed, LONGEST) / rehearsal.share
    each = power.unforetold(followed, rehearsal.engaged, [rehearsal.no_call, rehearsal.habit], LONGEST)
    calls = listed.sum() / rehearsal.weeks / rehearsal.share
    return power.power(
        added=calls * np.cumsum(gains),
        compared=calls * np.cumsum(gains_compared),
        variance=np.convolve(entering, each)[:LONGEST],
        holdout=holdout,
        doubt=spread(rehearsal.effect.error),
    )


def trial_plans(rehearsal: DryRun, enrolled: int) -> list[TrialPlan]:
    """For the comparison in the settings, if they name a trial. There are none where the log is too short."""
    if rehearsal.weeks < SHORTEST:
        return []
    trial = rehearsal.settings.trial
    compare = trial.compare if trial else Comparison.NO_CALLS
    current = trial.holdout if trial else USUAL_HOLDOUT
    ever_listed = np.cumsum(power.entering(rehearsal.lists(rehearsal.settings.budget), LONGEST)) / rehearsal.share
    plans = []
    for holdout in sorted({*HOLDOUTS, current}):
        powers = _powers(rehearsal, holdout, compare)[SHORTEST - 1 :]
        wanted = POWER if powers.max() >= POWER else powers.max() - _NOT_WORTH_WAITING
        weeks = SHORTEST + int(np.argmax(powers >= wanted))
        plans.append(
            TrialPlan(
                compare=compare,
                holdout=holdout,
                weeks=weeks,
                power=min(SUREST, float(powers[weeks - SHORTEST])),
                held_out=round(holdout * enrolled),
                without_a_call=round(holdout * ever_listed[weeks - 1]),
                current=holdout == current,
            )
        )
    return plans
