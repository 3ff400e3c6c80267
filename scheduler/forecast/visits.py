"""Scores every enrolled mother for a home visit."""

from dataclasses import replace

import numpy as np
from safetensors.numpy import save

from scheduler.config import Settings
from scheduler.core.model import visits
from scheduler.core.offpolicy.past_effects import MOST_ERROR
from scheduler.forecast import stored
from scheduler.forecast.scoring import CHUNK, one_thread
from scheduler.records.arrays import Floats
from scheduler.records.findings import PastEffects
from scheduler.records.week import Cohort, Forecast


def predict(settings: Settings, cohort: Cohort, for_calls: Cohort, calls: Forecast) -> Forecast:
    """Return the forecast for the `cohort` of visits. Its index is what a visit adds beyond a call.

    `for_calls` and `calls` are the same week's cohort and forecast for calls.
    """
    mothers = np.flatnonzero(cohort.enrolled)

    def for_visits(by_enrolled: Floats) -> Floats:
        """Return values for the mothers enrolled for visits, from those for the mothers enrolled for calls.

        The two cohorts differ in the mothers who were contacted this week, and have left since.
        """
        by_roster = np.zeros(len(cohort.enrolled))
        by_roster[for_calls.enrolled] = by_enrolled
        return by_roster[mothers]

    assert cohort.has_no_phone is not None
    call_index = for_visits(calls.index)
    with one_thread():
        model = stored.load(calls.model)
        effect = visits.fit(
            model.listening(for_calls), model.effect, cohort.log.called, cohort.rng(settings.seed, "visits")
        )
        chunks = (slice(start, start + CHUNK) for start in range(0, len(mothers), CHUNK))
        parts = [effect.beyond_a_call(mothers[k], cohort.has_no_phone[mothers[k]], call_index[k]) for k in chunks]
    returns = effect.returns
    findings = {
        "past_calls": cohort.past_calls,
        "belief": 1.0,
        "error": min(MOST_ERROR, returns.error / (abs(returns.added) + 1e-12)) if returns else MOST_ERROR,
        "effect": PastEffects(randomised=None, staff=None),
        "returns": returns,
    }
    weights = {"cut_off": effect.cut_off_weights, "returns": effect.return_weights}
    return replace(
        calls,
        no_call=for_visits(calls.no_call),
        call=for_visits(calls.call),
        index=np.concatenate(parts),
        reach=np.ones(len(mothers)),
        findings=calls.findings.model_copy(update=findings),
        model=save(weights | {"stays": np.array([effect.stays]), "as_a_call": np.array([effect.as_a_call])}),
    )
