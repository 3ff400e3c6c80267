"""Defines a fair list: its groups, target shares and floors. The allocator and the audit both use this definition."""

import numpy as np

from scheduler.config import Attribute, Settings
from scheduler.eligibility.reasons import Reason
from scheduler.fairness import targets
from scheduler.records.arrays import Array, Flags, Floats, Integers
from scheduler.records.tables import UNKNOWN
from scheduler.records.week import BALANCE_WEEKS, Balance, Cohort, Forecast, RecentCalls, Standard

MARGIN = 0.02  # added to min_share for the balance, since groups grow and shrink over the weeks
EQUAL = 0.97  # the balance ratio for a target that promises equal outcomes
LEAST_STEERED = 4  # calls that a label must be owed in BALANCE_WEEKS, to be balanced separately
_ROUNDING = 1e-9  # so that a whole number of calls is not rounded down to the one below


def pool(sizes: Array, small: Flags, least: float) -> Integers:
    """Merge the groups that are flagged as `small`, and return each group's new number.

    If their `sizes` add up to less than `least`, they also join the smallest of the other groups.
    """
    leader = np.arange(len(sizes))
    adequate = np.flatnonzero(~small & (sizes > 0))
    if small.any():
        joins_another = sizes[small].sum() < least and len(adequate) > 0
        leader[small] = adequate[np.argmin(sizes[adequate])] if joins_another else np.flatnonzero(small)[-1]
    return np.unique(leader, return_inverse=True)[1]


def _raise_favoured(aim: Floats, favoured: Flags, groups: Integers, index: Floats, budget: int) -> Floats:
    """Return the shares `aim`, with each favoured group's raised to what the index alone would give it.

    The other groups give up the difference, but each of them keeps at least one call.
    """
    best = index >= np.partition(index, -budget)[-budget]
    earned = np.bincount(groups[best], minlength=len(aim)) / best.sum()
    extra = np.where(favoured, np.maximum(earned - aim, 0), 0)
    others = np.where(favoured, 0, aim)
    fewest_calls = budget * others[~favoured].min()
    spare = max(0.0, others.sum() * (1 - 1 / fewest_calls))
    extra *= min(1.0, spare / (extra.sum() or 1))
    return aim + extra - others / others.sum() * extra.sum()


def _cap_shares(aim: Floats, room: Floats) -> Floats:
    """Return shares that sum to 1 and are in proportion to `aim`, except that none is above its `room`."""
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
    aim_of_label: Floats,
    group_of_label: Integers,
    codes: Integers,
    recent: RecentCalls,
    owed: Floats,
    favoured: Flags,
    ratio: float,
) -> Balance:
    """Return the calls made and owed over recent weeks, for each unit that is kept in balance.

    `codes` has each enrolled mother's label. `owed` (this week's calls) and `favoured` are by group.
    """
    present = np.flatnonzero(group_of_label >= 0)
    group = group_of_label[present]
    aim = aim_of_label[present]
    owed_now = owed[group] * aim / np.maximum(np.bincount(group, aim)[group], _ROUNDING)
    # A label that is too small to steer goes with the largest of its group.
    largest = np.array([np.argmax(np.where(group == its_group, aim, -1)) for its_group in group])
    leader = np.where(owed_now * BALANCE_WEEKS >= LEAST_STEERED, np.arange(len(present)), largest)
    leaders, unit = np.unique(leader, return_inverse=True)
    unit_of_label = np.zeros(len(group_of_label), np.int64)
    unit_of_label[present] = unit
    return Balance(
        units=unit_of_label[codes],
        group=group[leaders],
        calls=np.bincount(unit, recent.calls[present]).astype(float),
        owed=np.bincount(unit, recent.owed[present] + owed_now).astype(float),
        owed_now=np.bincount(unit, owed_now).astype(float),
        may_exceed=favoured[group[leaders]],
        ratio=ratio,
    )


def _balance_ratio(attribute: Attribute, min_share: float) -> float:
    """Return the least calls per call owed that one unit may have, as a share of another unit's.

    A target that promises equal outcomes allows almost no difference.
    """
    if attribute.target in targets.EQUALISING:
        return max(min_share, EQUAL)
    return min(1.0, min_share + MARGIN) if min_share else 0.0


def _standard(
    attribute: Attribute, cohort: Cohort, forecast: Forecast | None, budget: int, settings: Settings
) -> Standard:
    """Return the standard for one attribute, for a list of `budget` calls."""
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
    aim: Floats = np.bincount(group_of_label[present], aim_of_label[present]).astype(float)
    favoured = np.isin(np.arange(len(aim)), group_of_label[favoured_labels])
    # A group's target is not lowered because it has no caller. The list then cannot pass.
    lacks_a_caller = cohort.reason[cohort.enrolled] == Reason.NO_CALLER if cohort.team else False
    supply = np.bincount(groups[eligible | lacks_a_caller], minlength=len(aim))

    guaranteed = np.where(favoured, np.floor(aim * budget + _ROUNDING), 0)
    if forecast and favoured.any() and not favoured.all():
        aim = _raise_favoured(aim, favoured, groups[eligible], forecast.index[eligible], budget)
    target = _cap_shares(aim, supply / budget)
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
            ratio=_balance_ratio(attribute, settings.min_share),
        ),
    )


def standards(
    settings: Settings, cohort: Cohort, forecast: Forecast | None, budget: int | None = None
) -> list[Standard]:
    """Return one standard for each attribute, for a list of `budget` calls, or of everyone eligible if that is fewer.

    `budget` defaults to the setting. Without a forecast, the groups in `may_exceed` get only their usual share.
    """
    size = min(budget or settings.budget, int(cohort.eligible.sum()))
    return [_standard(attribute, cohort, forecast, size, settings) for attribute in settings.attributes]
