"""Finds what would let a blocked list pass the audit. Each remedy is tested before it is suggested."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scheduler.core.allocate.counts import fairest_counts
from scheduler.eligibility.reasons import Reason
from scheduler.fairness.sizing import Demands
from scheduler.fairness.standard import standards
from scheduler.records.arrays import Flags, Integers
from scheduler.records.channel import Channel
from scheduler.records.tables import UNKNOWN
from scheduler.records.team import Team
from scheduler.remedies import UseSettings, shell_wording

_BUDGET_STEP = 20  # the search for a budget that passes takes steps of one part in this many of the rise so far
_MOST_COMBINATIONS = 12  # of language, slot and so on, that one more caller is asked to serve
_LEAST_OWED = 1e-9  # calls, so that nothing is divided by zero
_LEAST_MISSING = 0.01  # so that groups with enough callers are still ranked


@dataclass(frozen=True)
class CallerNeeded:
    """One more caller, with whom a list would pass."""

    serves: dict[str, list[str]]  # the values of each column that must match
    calls: int


def _with_settings(demands: Demands, **changes: object) -> Demands:
    return Demands(demands.settings.model_copy(update=changes), demands.cohort, demands.forecast)


def _thresholds_needed(demands: Demands, calls: int) -> dict[str, float]:
    """Return the least KL thresholds, by setting, with which the list would be published, or {} if none would do."""
    quotas, _ = demands.quotas(calls)
    counts = fairest_counts(quotas)
    if counts is None:
        return {}
    settings = demands.settings
    income, *second = np.maximum([math.ceil(kl * 1e6) / 1e6 for kl in quotas.kl(counts)], quotas.thresholds).tolist()
    needed = {"kl_threshold": income} if income > settings.kl_threshold else {}
    changes: dict[str, object] = dict(needed)
    if settings.second_attribute and second[0] > settings.second_attribute.kl_threshold:
        needed["second_attribute.kl_threshold"] = second[0]
        changes["second_attribute"] = settings.second_attribute.model_copy(update={"kl_threshold": second[0]})
    return needed if _with_settings(demands, **changes).can_publish() else {}


def _budget_needed(demands: Demands) -> int | None:
    """Return about the least larger budget with which the list would pass, or None if there is none."""
    current = budget = demands.settings.budget
    longer = demands
    most = demands.most_possible_calls()
    while longer.budget < most:
        budget += 1 + (budget - current) // _BUDGET_STEP
        longer = _with_settings(demands, budget=budget)
        if longer.can_pass(min(most, max(longer.budget, longer.fixed))) and longer.can_publish():
            return budget
    return None


def _with_extra_caller(demands: Demands, team: Team, served: Flags, capacity: int) -> Demands:
    """Return the demands with one more caller, who can make `capacity` calls to the mothers flagged in `served`."""
    cohort = demands.cohort
    kinds, pairs = pd.factorize(2 * team.kinds + served)
    serves = np.column_stack([team.serves[pairs // 2], pairs % 2 == 1])
    larger = replace(team, capacity=np.append(team.capacity, capacity), serves=serves, kinds=kinds)
    eligible = cohort.eligible | (served & (cohort.reason == Reason.NO_CALLER))
    return Demands(demands.settings, replace(cohort, team=larger, eligible=eligible), demands.forecast)


def _neediest_combinations(demands: Demands, team: Team, calls: int) -> pd.DataFrame:
    """Return combinations of the columns that callers must match, such as a language and a slot, as label codes.

    The combinations whose mothers lack callers the most come first.
    """
    cohort = demands.cohort
    waiting = (cohort.eligible | (cohort.reason == Reason.NO_CALLER))[cohort.enrolled]
    kinds = team.kinds[cohort.enrolled][waiting]
    # Each caller's calls are shared evenly among all the mothers whom she can serve.
    rate = team.serves @ (team.capacity / (np.bincount(kinds, minlength=len(team.serves)) @ team.serves).clip(1))
    shortfall = np.zeros(len(kinds))
    for standard in standards(demands.settings, cohort, demands.forecast, calls):
        groups = standard.groups[waiting]
        owed = (standard.target * calls)[groups]
        available = np.bincount(groups, rate[kinds])[groups]
        share_missing = (1 - available / owed.clip(_LEAST_OWED)).clip(_LEAST_MISSING)
        shortfall += share_missing / np.bincount(groups)[groups]
    values = pd.DataFrame({name: labels.codes[cohort.enrolled][waiting] for name, labels in team.columns.items()})
    return (
        pd.Series(shortfall)
        .groupby([values[name] for name in values])
        .sum()
        .nlargest(_MOST_COMBINATIONS)
        .index.to_frame()
    )


def _capacity_needed(demands: Demands, team: Team, served: Flags, calls: int) -> int | None:
    """Return the least capacity of one more caller, for the `served` mothers, with which a list of `calls` passes.

    Return None if no capacity is enough.
    """

    def is_enough(capacity: int) -> bool:
        larger = _with_extra_caller(demands, team, served, capacity)
        return larger.can_pass(calls) and larger.can_publish()

    return bisect_left(range(calls), True, key=is_enough) if is_enough(calls) else None


def _known_labels(team: Team, codes: dict[str, Integers]) -> dict[str, list[str]]:
    """Return the names for each column's label codes, without UNKNOWN. A column with no other name is left out."""
    labels = {}
    for column, column_codes in codes.items():
        names = team.columns[column].names
        if known := [names[code] for code in column_codes if names[code] != UNKNOWN]:
            labels[column] = known
    return labels


def _caller_needed(demands: Demands, calls: int) -> CallerNeeded | None:
    """Return whom one more caller must serve, and how many calls she must make, for a list of this length to pass."""
    team = demands.cohort.team
    if not (team and team.columns):
        return None
    combinations = _neediest_combinations(demands, team, calls)
    # Give her the neediest combination, then the two neediest, and so on, until she can make the list pass.
    for count in range(1, len(combinations) + 1):
        codes = {column: np.unique(combinations[column][:count]) for column in team.columns}
        matches = [np.isin(labels.codes, codes[column]) for column, labels in team.columns.items()]
        capacity = _capacity_needed(demands, team, np.all(matches, axis=0), calls)
        if capacity is not None:
            return CallerNeeded(serves=_known_labels(team, codes), calls=capacity)
    return None


def cannot_pass(calls: int, channel: Channel = Channel.CALL) -> str:
    """Return the sentence that says that no list of this length can pass the audit."""
    return f"No list of {calls} {channel}{'' if calls == 1 else 's'} can pass the audit."


def _describe(needed: CallerNeeded, channel: Channel) -> str:
    whom = " and ".join(f"{column} {' or '.join(values)}" for column, values in needed.serves.items())
    more = f"{needed.calls:,} more {channel}{'' if needed.calls == 1 else 's'} a week"
    staff = "callers" if channel is Channel.CALL else "visitors"
    return f"more {staff}: {more} for mothers with {whom or 'any value'}"


def find(demands: Demands, calls: int, channel: Channel) -> tuple[str, list[dict[str, float]]]:
    """Return a message that says what would let a list of this many calls pass, and the settings that would do so.

    Each item of the second result maps settings to new values, and is enough by itself. There are no items if the
    remedy needs more staff.
    """
    cannot = cannot_pass(calls, channel)
    setting = "budget" if channel is Channel.CALL else "visit_budget"
    if needed := _caller_needed(demands, calls):
        return f"{cannot} It would pass with {_describe(needed, channel)}.", []
    budget = _budget_needed(demands)
    if choices := list(filter(None, [_thresholds_needed(demands, calls), {setting: float(budget)} if budget else {}])):
        return f"{cannot} It would pass {shell_wording(UseSettings(choices))}", choices
    if team := demands.cohort.team:
        everyone = np.ones(len(team.kinds), bool)
        unlimited = _with_extra_caller(demands, team, everyone, capacity=len(everyone))
        budget = _budget_needed(unlimited) or demands.settings.budget
        longer = _with_settings(demands, budget=budget)
        if needed := _caller_needed(longer, max(longer.budget, longer.fixed)):
            return f"{cannot} It would pass with both {setting} = {budget} and {_describe(needed, channel)}.", []
    return f"{cannot} It needs more staff for the groups that are short, and a larger {setting}.", []
