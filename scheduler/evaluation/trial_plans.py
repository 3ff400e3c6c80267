"""How long a trial would need to run, and who would go without a call."""

from dataclasses import dataclass

import numpy as np

from scheduler.core.model.interval import spread
from scheduler.evaluation.dry_run import DryRun
from scheduler.records.arrays import Floats
from scheduler.records.trial import Comparison
from scheduler.trial import power

HOLDOUTS = (0.1, 0.25, 0.5)
USUAL_HOLDOUT = 0.25
POWER = 0.8
SUREST = 0.99  # no forecast makes a trial certain
SHORTEST = 4  # weeks, of a trial and of the dry run behind its plan
LONGEST = 52
_NOT_WORTH_WAITING = 0.02  # a gain in power that is too small to make a trial longer for


@dataclass(frozen=True)
class TrialPlan:
    """One row of trial_plans.csv: how long a trial needs, with the share `holdout` in its control arm."""

    COLUMNS = ("compare", "holdout", "weeks", "power", "held_out", "without_a_call", "current")

    compare: Comparison
    holdout: float
    weeks: int  # the fewest weeks that reach POWER or, if none do, almost the highest power
    power: float
    held_out: int  # mothers in the control arm, among those who are enrolled at one time
    without_a_call: int  # mothers in the control arm who would have been listed in those weeks
    current: bool

    @property
    def is_enough(self) -> bool:
        """Return whether the trial reaches the power that is wanted."""
        return self.power >= POWER

    def __str__(self) -> str:
        trial = f"A trial with {self.holdout:.0%} in its control arm"
        if not self.is_enough:
            return f"{trial} is too small: its chance of showing a gain levels off at {self.power:.0%}."
        return (
            f"{trial} needs {self.weeks} weeks. Its chance of showing a gain is then {self.power:.0%}. "
            f"About {self.without_a_call:,} mothers would miss a call that Faircall would have chosen."
        )


def _powers(dry_run: DryRun, holdout: float, compare: Comparison) -> Floats:
    """Return the power of a trial of 1, 2, … LONGEST weeks.

    Round robin and staff's choice are assumed to do as well as calls at random.
    """
    budget = float(dry_run.settings.budget)
    if compare is Comparison.NO_CALLS:  # the others get the whole budget
        budget /= 1 - holdout
    followed = listed = dry_run.lists(budget)
    if not listed.any():
        return np.zeros(LONGEST)
    gains = dry_run.forecast_check.listed * dry_run.gains(listed, LONGEST)
    gains_compared: Floats = np.zeros(LONGEST)
    if compare is not Comparison.NO_CALLS:
        compared = dry_run.at_random(budget)
        gains_compared = dry_run.forecast_check.at_random * dry_run.gains(compared, LONGEST)
        followed = dry_run.present if compare is Comparison.STAFF else listed | compared
    entering = power.entering(followed, LONGEST) / dry_run.share
    variance_per_mother = power.unexplained_variance(
        followed, dry_run.engaged, [dry_run.no_call, dry_run.habit], LONGEST
    )
    calls = listed.sum() / dry_run.weeks / dry_run.share
    return power.power(
        added=calls * np.cumsum(gains),
        compared=calls * np.cumsum(gains_compared),
        variance=np.convolve(entering, variance_per_mother)[:LONGEST],
        holdout=holdout,
        doubt=spread(dry_run.effect.error),
    )


def trial_plans(dry_run: DryRun, enrolled: int) -> list[TrialPlan]:
    """Return a plan for each size of control arm, or none if the log is too short.

    The comparison is that of the trial in the settings, or no calls if they have no trial.
    """
    if dry_run.weeks < SHORTEST:
        return []
    trial = dry_run.settings.trial
    compare = trial.compare if trial else Comparison.NO_CALLS
    current = trial.holdout if trial else USUAL_HOLDOUT
    ever_listed = np.cumsum(power.entering(dry_run.lists(dry_run.settings.budget), LONGEST)) / dry_run.share
    plans = []
    for holdout in sorted({*HOLDOUTS, current}):
        powers = _powers(dry_run, holdout, compare)[SHORTEST - 1 :]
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
