"""What would let a list pass that cannot. Each remedy is tried before it is given."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scheduler.core.allocate.counts import fairest
from scheduler.eligibility.reasons import Reason
from scheduler.fairness.sizing import Demands
from scheduler.fairness.standard import standards
from scheduler.records.arrays import Array
from scheduler.records.channel import Channel
from scheduler.records.tables import UNKNOWN
from scheduler.records.team import Team
from scheduler.remedies import UseSettings, for_the_shell

_BUDGET_STEP = 20  # the search for a budget that passes takes steps of one part in this many of the rise so far
_MOST_KINDS = 12  # of mothers, that one more caller is asked to serve
_LEAST_OWED = 1e-9  # calls, so that nothing is divided by zero
_LEAST_MISSING = 0.01  # so that groups with callers enough are still ranked


@dataclass(frozen=True)
class CallerNeeded:
    """One more caller, with whom a list would pass."""

    serves: dict[str, list[str]]  # the values of each column that must match
    calls: int


def _with_settings(demands: Demands, **changes: object) -> Demands:
    return Demands(demands.settings.model_copy(update=changes), demands.cohort, demands.forecast)


def _thresholds_needed(demands: Demands, calls: int) -> dict[str, float]:
    quotas, _ = demands.quotas(calls)
    counts = fairest(quotas)
    if counts is None:
        return {}
    settings = demands.settings
    income, *second = np.maximum([math.ceil(kl * 1e6) / 1e6 for kl in quotas.kl(counts)], quotas.thresholds).tolist()
    needed = {"kl_threshold": income} if income > settings.kl_threshold else {}
    changes: dict[str, object] = dict(needed)
    if settings.second_attribute and second[0] > settings.second_attribute.kl_threshold:
        needed["second_attribute.kl_threshold"] = second[0]
        changes["second_attribute"] = settings.second_attribute.model_copy(update={"kl_threshold": second[0]})
    return needed if _with_settings(demands, **changes).goes_out() else {}


def _budget_needed(demands: Demands) -> int | None:
    tried = budget = demands.settings.budget
    longer = demands
    most = demands.most()
    while longer.budget < most:
        budget += 1 + (budget - tried) // _BUDGET_STEP
        longer = _with_settings(demands, budget=budget)
        if longer.can_pass(min(most, max(longer.budget, longer.fixed))) and longer.goes_out():
            return budget
    return None


def _with_one_more(demands: Demands, team: Team, hers: Array, capacity: int) -> Demands:
    """Return the demands with a further caller, who serves the flagged mothers."""
    cohort = demands.cohort
    kinds, pairs = pd.factorize(2 * team.kinds + hers)
    serves = np.column_stack([team.serves[pairs // 2], pairs % 2 == 1])
    larger = replace(team, capacity=np.append(team.capacity, capacity), serves=serves, kinds=kinds)
    eligible = cohort.eligible | (hers & (cohort.reason == Reason.NO_CALLER))
    return Demands(demands.settings, replace(cohort, team=larger, eligible=eligible), demands.forecast)


def _wanted_first(demands: Demands, team: Team, calls: int) -> pd.DataFrame:
    """Return the combinations of matched values, with those first whose mothers are the shortest of callers."""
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
    return pd.Series(shortfall).groupby([values[name] for name in values]).sum().nlargest(_MOST_KINDS).index.to_frame()


def _caller_needed(demands: Demands, calls: int) -> CallerNeeded | None:
    """Return whom one more caller must serve, and how many calls she must make, for a list of this length to pass."""
    team = demands.cohort.team
    if not (team and team.columns):
        return None
    combinations = _wanted_first(demands, team, calls)
    for count in range(1, len(combinations) + 1):
        codes = {name: np.unique(combinations[name][:count]) for name in team.columns}
        hers = np.all([np.isin(team.columns[name].codes, own) for name, own in codes.items()], axis=0)

        def is_enough(capacity: int, hers: Array = hers) -> bool:
            larger = _with_one_more(demands, team, hers, capacity)
            return larger.can_pass(calls) and larger.goes_out()

        if is_enough(calls):
            names = {name: [team.columns[name].names[code] for code in own] for name, own in codes.items()}
            serves = {name: known for name, own in names.items() if (known := [one for one in own if one != UNKNOWN])}
            return CallerNeeded(serves=serves, calls=bisect_left(range(calls), True, key=is_enough))
    return None


def cannot_pass(calls: int, channel: Channel = Channel.CALL) -> str:
    return f"No list of {calls} {channel}{'' if calls == 1 else 's'} can pass the audit."


def _in_words(needed: CallerNeeded, channel: Channel) -> str:
    whom = " and ".join(f"{column} {' or '.join(values)}" for column, values in needed.serves.items())
    more = f"{needed.calls:,} more {channel}{'' if needed.calls == 1 else 's'} a week"
    staff = "callers" if channel is Channel.CALL else "visitors"
    return f"more {staff}: {more} for mothers with {whom or 'any value'}"


def find(demands: Demands, calls: int, channel: Channel) -> tuple[str, list[dict[str, float]]]:
    """Return what would let a list pass: in words and, if settings can, as groups of which any one would do."""
    cannot = cannot_pass(calls, channel)
    setting = "budget" if channel is Channel.CALL else "visit_budget"
    if needed := _caller_needed(demands, calls):
        return f"{cannot} It would pass with {_in_words(needed, channel)}.", []
    budget = _budget_needed(demands)
    if choices := list(filter(None, [_thresholds_needed(demands, calls), {setting: float(budget)} if budget else {}])):
        return f"{cannot} It would pass {for_the_shell(UseSettings(choices))}", choices
    if team := demands.cohort.team:
        everyone = np.ones(len(team.kinds), bool)
        unlimited = _with_one_more(demands, team, everyone, capacity=len(everyone))
        budget = _budget_needed(unlimited) or demands.settings.budget
        longer = _with_settings(demands, budget=budget)
        if needed := _caller_needed(longer, max(longer.budget, longer.fixed)):
            return f"{cannot} It would pass with both {setting} = {budget} and {_in_words(needed, channel)}.", []
    return f"{cannot} It needs more staff for the groups that are short, and a larger {setting}.", []
