"""Works out the share of the calls that the setting `target` gives to each label."""

import numpy as np

from scheduler.config import Attribute
from scheduler.errors import InputError
from scheduler.records.arrays import Floats, Integers
from scheduler.records.labels import key
from scheduler.records.week import Cohort, Forecast

EQUALISING = ("reached", "benefit")  # the targets that aim at equal outcomes for all labels
MOST_TILT = 3.0  # equalising multiplies or divides a label's population share by at most about this
# A label's yield per call, as a share of the average. As it falls from the second number to the first, the label goes
# back to its population share.
FUTILE = (0.05, 0.2)
HALF_TRUST = 100  # with this many past calls, the shares move halfway to those that the model suggests
CARRIED_OVER = 0.5  # the weight of last week's shares in this week's, which keeps them steady
_ROUNDS = 12


def named(setting: str, wanted: list[str], names: list[str]) -> list[int]:
    """Return the positions in `names` of the `wanted` labels. Raise InputError, naming `setting`, if one is missing."""
    keys = [key(name) for name in names]
    if absent := [name for name in wanted if key(name) not in keys]:
        raise InputError(f"setting {setting}: no group is called {absent[0]!r}; the roster has {', '.join(names)}")
    return [keys.index(key(name)) for name in wanted]


def _stated_shares(shares: dict[str, float], names: list[str], population: Floats) -> Floats:
    """Return the shares that the programme stated. A label that it did not name keeps its share of the population."""
    stated = named("target_shares", list(shares), names)
    is_stated = np.isin(np.arange(len(names)), stated)
    weights = np.zeros(len(names))
    weights[stated] = list(shares.values())
    weights[population == 0] = 0
    if not weights.any():
        return population
    return np.where(is_stated, weights / weights.sum() * population[is_stated].sum(), population)


def _tilt_by_yield(population: Floats, relative_yield: Floats) -> Floats:
    """Return the population's shares, tilted so that a label with half the yield per call gets twice the calls.

    A label on which more calls would be wasted keeps its population share.
    """
    equalised = population * np.interp(relative_yield, FUTILE, (0, 1))
    weights = equalised / relative_yield.clip(1 / MOST_TILT, MOST_TILT)
    return population - equalised + weights / weights.sum() * equalised.sum()


def _equal_yield_shares(
    population: Floats, codes: Integers, index: Floats, yields: Floats, budget: int, explored: float
) -> Floats:
    """Return the shares at which every label gets the same yield per mother, if its best mothers are called first.

    `codes`, `index` and `yields` are by eligible mother. `explored` is the share of the calls that is made at random.
    """
    best_first = np.argsort(-index, kind="stable")
    totals = [np.cumsum(yields[best_first[codes[best_first] == label]]) for label in range(len(population))]
    judged = [label for label, total in enumerate(totals) if len(total) and population[label] * budget * MOST_TILT >= 1]
    shares = population
    for _ in range(_ROUNDS):
        per_call = np.full(len(population), np.nan)
        for label in judged:
            total = totals[label]
            calls = int(np.clip(round(shares[label] * budget), 1, len(total)))
            per_call[label] = (1 - explored) * total[calls - 1] / calls + explored * total[-1] / len(total)
        usual = np.average(per_call[judged], weights=population[judged]) if judged else 0
        if usual <= 0:
            return population
        shares = (shares + _tilt_by_yield(population, np.nan_to_num(per_call / usual, nan=1))) / 2
    return shares


def _equalised_shares(attribute: Attribute, cohort: Cohort, forecast: Forecast, budget: int, explored: float) -> Floats:
    """Return shares between the population's and those of equal yield, nearer the latter as evidence grows."""
    labels = cohort.roster.attributes[attribute.column]
    codes = labels.codes[cohort.enrolled]
    population = np.bincount(codes, minlength=len(labels.names)) / len(codes)
    if attribute.target == "reached":
        yields = forecast.reach
        evidence = cohort.calls_with_outcomes
        belief = 1.0
    else:
        yields = forecast.index
        evidence = forecast.findings.past_calls
        belief = forecast.findings.belief
    eligible = cohort.eligible[cohort.enrolled]
    equal = _equal_yield_shares(
        population, codes[eligible], forecast.index[eligible], yields[eligible], budget, explored
    )
    trust = belief * evidence / (evidence + HALF_TRUST)
    return population + trust * (equal - population)


def aim(attribute: Attribute, cohort: Cohort, forecast: Forecast | None, budget: int, explored: float) -> Floats:
    """Return each label's share of the calls, as the attribute's target asks.

    `explored` is the share of the calls that is made at random. If the target needs a forecast and there is none, last
    week's shares are used, or else the population's.
    """
    names = cohort.roster.attributes[attribute.column].names
    codes = cohort.roster.attributes[attribute.column].codes[cohort.enrolled]
    engaged = cohort.state[cohort.enrolled]
    population = np.bincount(codes, minlength=len(names)) / len(codes)
    if attribute.target == "need" and not engaged.all():
        return np.bincount(codes[~engaged], minlength=len(names)) / (~engaged).sum()
    if attribute.target == "stated":
        return _stated_shares(attribute.target_shares, names, population)
    if attribute.target not in EQUALISING:
        return population
    last_week = cohort.recent[attribute.column].last_shares
    if forecast:
        this_week = _equalised_shares(attribute, cohort, forecast, budget, explored)
    else:
        this_week = np.where(last_week > 0, last_week, population)
    blended = CARRIED_OVER * last_week + (1 - CARRIED_OVER) * this_week
    steady = np.where((last_week > 0) & (population > 0), blended, this_week)
    return steady / steady.sum()
