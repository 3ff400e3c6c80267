"""A forecast that needs no fitting, for tests of what Faircall does with a forecast."""

import numpy as np

from scheduler.records.findings import Calibration, FitCheck, ModelFindings, PastEffects
from scheduler.records.week import Forecast


def predict(settings, cohort):
    """A call helps most those who used to listen and have stopped."""
    habit = cohort.log.habit[cohort.enrolled]
    engaged = cohort.state[cohort.enrolled]
    no_call = 0.1 + 0.4 * habit + 0.4 * engaged
    lift = (1 - no_call) * (0.1 + 0.4 * habit)
    tie_break = cohort.rng(0, "fixed forecast").random(len(habit)) / 100
    nothing = [0.0] * len(cohort.roster.income.names)
    findings = ModelFindings(
        learner="two_stage",
        tuning=None,
        check=FitCheck(used="network", weeks=0),
        calibration=Calibration(weeks=nothing, predicted=nothing, observed=nothing),
        past_calls=cohort.past_calls,
        profile=[1.0],
        features=list(cohort.roster.features),
        horizon=1,
        effect=PastEffects(randomised=None, staff=None),
    )
    return Forecast(
        no_call=no_call,
        call=no_call + lift,
        index=3 * lift + tie_break,
        reach=np.full(len(habit), 0.5),
        findings=findings,
        model=b"no model",
    )


def for_visits(settings, cohort, for_calls, calls):
    return predict(settings, cohort)
