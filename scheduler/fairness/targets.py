"""The share of the calls that the setting `target` asks for, label by label."""

import numpy as np

from scheduler.config import Attribute
from scheduler.errors import InputError
from scheduler.records.arrays import Array
from scheduler.records.labels import key
from scheduler.records.week import Cohort, Forecast

EQUALISING = ("reached", "benefit")
MOST_TILT = 3.0  # times its population share, that equalising gives a label, or takes from it
FUTILE = (0.05, 0.2)  # of an average call's yield. Between these, a label falls back to its population share
HALF_TRUST = 100  # past calls, at which the model moves the shares halfway
CARRIED_OVER = 0.5  # of last week's shares, so that they are steady
_ROUNDS = 12


def named(setting: str, wanted: list[str], names: list[str]) -> list[int]:
    """The positions of the labels that a setting names."""
    keys = [key(name) for name in names]
    if absent := [name for name in wanted if key(name) not in keys]:
        raise InputError(f"setting {setting}: no group is called {absent[0]!r}; the roster has {', '.join(names)}")
    return [keys.index(key(name)) for name in wanted]


def _stated(shares: dict[str, float], names: list[str], population: Array) -> Array:
    """A label that the programme did not name keeps its share of the population."""
    stated = named("target_shares", list(shares), names)
    is_stated = np.isin(np.arange(len(names)), stated)
    weights = np.zeros(len(names))
    weights[stated] = list(shares.values())
    weights[population == 0] = 0
    if not weights.any():
        return population
    return np.where(is_stated, weights / weights.sum() * population[is_stated].sum(), population)


def _tilted(population: Array, relative_yield: Array) -> Array:
    """Half the yield asks for twice the calls. Where calls do so little that more would be wasted, the share stays."""
    equalised = population * np.interp(relative_yield, FUTILE, (0, 1))
    weights = equalised / relative_yield.clip(1 / MOST_TILT, MOST_TILT)
    return population - equalised + weights / weights.sum() * equalised.sum()


def _equal_yield(population: Array, codes: Array, index: Array, yields: Array, budget: int, explored: float) -> Array:
    """The shares at which every label gets the same yield per mother, when its best mothers are called first."""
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
        shares = (shares + _tilted(population, np.nan_to_num(per_call / usual, nan=1))) / 2
    return shares


def _equalised(attribute: Attribute, cohort: Cohort, forecast: Forecast, budget: int, explored: float) -> Array:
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
    equal = _equal_yield(population, codes[eligible], forecast.index[eligible], yields[eligible], budget, explored)
    trust = belief * evidence / (evidence + HALF_TRUST)
    return population + trust * (equal - population)


def aim(attribute: Attribute, cohort: Cohort, forecast: Forecast | None, budget: int, explored: float) -> Array:
    """[label]. With no forecast, a target that needs one is last week's, or the population's shares."""
    names = cohort.roster.attributes[attribute.column].names
    codes = cohort.roster.attributes[attribute.column].codes[cohort.enrolled]
    engaged = cohort.state[cohort.enrolled]
    population = np.bincount(codes, minlength=len(names)) / len(codes)
    if attribute.target == "need" and not engaged.all():
        return np.bincount(codes[~engaged], minlength=len(names)) / (~engaged).sum()
    if attribute.target == "stated":
        return _stated(attribute.target_shares, names, population)
    if attribute.target not in EQUALISING:
        return population
    last = cohort.recent[attribute.column].last_shares
    now = (
        _equalised(attribute, cohort, forecast, budget, explored) if forecast else np.where(last > 0, last, population)
    )
    steady = np.where((last > 0) & (population > 0), CARRIED_OVER * last + (1 - CARRIED_OVER) * now, now)
    return steady / steady.sum()
