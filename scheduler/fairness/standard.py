"""The definition of a fair list: groups, target shares and floors. The allocator and the audit both answer to it."""

import numpy as np

from scheduler.config import Attribute, Settings
from scheduler.eligibility.reasons import Reason
from scheduler.fairness import targets
from scheduler.records.arrays import Array
from scheduler.records.tables import UNKNOWN
from scheduler.records.week import BALANCE_WEEKS, Balance, Cohort, Forecast, Recent, Standard

MARGIN = 0.02  # above min_share, since groups grow and shrink while the weeks are counted
EQUAL = 0.97
LEAST_STEERED = 4  # calls that a label must be owed in BALANCE_WEEKS
_ROUNDING = 1e-9  # so that a whole number of calls is not rounded down to the one below


def pool(sizes: Array, small: Array, least: float) -> Array:
    """Each group's new number, once the small are pooled and a pool under `least` has joined the smallest other."""
    leader = np.arange(len(sizes))
    adequate = np.flatnonzero(~small & (sizes > 0))
    if small.any():
        joins_another = sizes[small].sum() < least and len(adequate) > 0
        leader[small] = adequate[np.argmin(sizes[adequate])] if joins_another else np.flatnonzero(small)[-1]
    return np.unique(leader, return_inverse=True)[1]


def _raised(aim: Array, favoured: Array, groups: Array, index: Array, budget: int) -> Array:
    """A favoured group's aim rises to what the index alone would give it, as long as every other keeps a call."""
    best = index >= np.partition(index, -budget)[-budget]
    earned = np.bincount(groups[best], minlength=len(aim)) / best.sum()
    extra = np.where(favoured, np.maximum(earned - aim, 0), 0)
    others = np.where(favoured, 0, aim)
    fewest_calls = budget * others[~favoured].min()
    spare = max(0.0, others.sum() * (1 - 1 / fewest_calls))
    extra *= min(1.0, spare / (extra.sum() or 1))
    return aim + extra - others / others.sum() * extra.sum()


def _capped(aim: Array, room: Array) -> Array:
    """Shares in proportion to `aim`, none above its `room`, that sum to 1."""
    target = np.zeros(len(aim))
    full = np.zeros(len(aim), bool)
    while not full.all():
        weights = np.where(full, 0, aim if aim[~full].any() else room)
        left = max(0.0, 1 - room[full].sum())
        target = np.where(full, room, weights / (weights.sum() or 1) * left)
        over = ~full & (target > room)
        if not over.any():
            break
        full |= over
    return np.minimum(target, room)


def _balance(
    aim_of_label: Array, group_of_label: Array, codes: Array, recent: Recent, owed: Array, favoured: Array, ratio: float
) -> Balance:
    """`aim_of_label` is by label, and `owed` and `favoured` by group."""
    present = np.flatnonzero(group_of_label >= 0)
    group = group_of_label[present]
    aim = aim_of_label[present]
    owed_now = owed[group] * aim / np.maximum(np.bincount(group, aim)[group], _ROUNDING)
    # A label that is too small to steer goes with the largest of its group.
    largest = np.array([np.argmax(np.where(group == own, aim, -1)) for own in group])
    leader = np.where(owed_now * BALANCE_WEEKS >= LEAST_STEERED, np.arange(len(present)), largest)
    leaders, unit = np.unique(leader, return_inverse=True)
    unit_of_label = np.zeros(len(group_of_label), np.int64)
    unit_of_label[present] = unit
    return Balance(
        units=unit_of_label[codes],
        group=group[leaders],
        calls=np.bincount(unit, recent.calls[present]),
        owed=np.bincount(unit, recent.owed[present] + owed_now),
        owed_now=np.bincount(unit, owed_now),
        may_exceed=favoured[group[leaders]],
        ratio=ratio,
    )


def _ratio(attribute: Attribute, min_share: float) -> float:
    """A target that promises equal outcomes leaves the allocator almost none of its usual room."""
    if attribute.target in targets.EQUALISING:
        return max(min_share, EQUAL)
    return min(1.0, min_share + MARGIN) if min_share else 0.0


def _standard(
    attribute: Attribute, cohort: Cohort, forecast: Forecast | None, budget: int, settings: Settings
) -> Standard:
    labels = cohort.roster.attributes[attribute.column]
    codes = labels.codes[cohort.enrolled]
    eligible = cohort.eligible[cohort.enrolled]
    explored = settings.exploration_after(forecast.findings.past_calls) if forecast else 0.0
    aim_of_label = targets.aim(attribute, cohort, forecast, budget, explored)
    favoured_labels = targets.named("may_exceed", list(attribute.may_exceed), labels.names)

    # Labels that are owed less than one call are pooled.
    present = np.flatnonzero(np.bincount(codes))
    owed = aim_of_label[present] * budget + _ROUNDING
    group_of_label = np.full(len(labels.names), -1)
    group_of_label[present] = pool(owed, owed < 1, least=1)
    groups = group_of_label[codes]
    aim = np.bincount(group_of_label[present], aim_of_label[present])
    favoured = np.isin(np.arange(len(aim)), group_of_label[favoured_labels])
    # A group's target is not lowered because it has no caller. The list then cannot pass.
    lacks_a_caller = cohort.reason[cohort.enrolled] == Reason.NO_CALLER if cohort.team else False
    supply = np.bincount(groups[eligible | lacks_a_caller], minlength=len(aim))

    guaranteed = np.where(favoured, np.floor(aim * budget + _ROUNDING), 0)
    if forecast and favoured.any() and not favoured.all():
        aim = _raised(aim, favoured, groups[eligible], forecast.index[eligible], budget)
    target = _capped(aim, supply / budget)
    floors = np.floor(settings.min_share * budget * np.maximum(aim, target) + _ROUNDING)
    members = [[labels.names[code] for code in np.flatnonzero(group_of_label == group)] for group in range(len(aim))]
    return Standard(
        attribute=attribute.column,
        threshold=attribute.kl_threshold,
        budget=budget,
        groups=groups,
        of_label=group_of_label.clip(0),
        labels=[" + ".join(sorted(names, key=lambda name: name == UNKNOWN)) for names in members],
        members=members,
        aim=aim,
        target=target,
        floors=np.minimum(np.maximum(floors, guaranteed), supply).astype(np.int64),
        balance=_balance(
            aim_of_label,
            group_of_label,
            codes,
            recent=cohort.recent[attribute.column],
            owed=target * budget,
            favoured=favoured,
            ratio=_ratio(attribute, settings.min_share),
        ),
    )


def standards(
    settings: Settings, cohort: Cohort, forecast: Forecast | None, budget: int | None = None
) -> list[Standard]:
    """One standard for each attribute, for a list of `budget` calls or of everyone eligible.

    Without a forecast, groups that may exceed their share are held to it.
    """
    size = min(budget or settings.budget, int(cohort.eligible.sum()))
    return [_standard(attribute, cohort, forecast, size, settings) for attribute in settings.attributes]
