"""The definition of a fair list: groups, target shares and floors. The allocator and the audit both answer to it."""

import numpy as np

from scheduler.config import Attribute, Settings
from scheduler.errors import InputError
from scheduler.records.bits import Array
from scheduler.records.labels import key
from scheduler.records.tables import UNKNOWN
from scheduler.records.week import Cohort, Forecast, Standard

_ROUNDING = 1e-9  # so that a whole number of calls is not rounded down to the one below


def pool(sizes: Array, small: Array, least: float) -> Array:
    """Each group's new number, once the small are pooled and a pool under `least` has joined the smallest other."""
    leader = np.arange(len(sizes))
    adequate = np.flatnonzero(~small & (sizes > 0))
    if small.any():
        joins_another = sizes[small].sum() < least and len(adequate) > 0
        leader[small] = adequate[np.argmin(sizes[adequate])] if joins_another else np.flatnonzero(small)[-1]
    return np.unique(leader, return_inverse=True)[1]


def _named(setting: str, wanted: list[str], names: list[str]) -> list[int]:
    """The positions of the labels that a setting names."""
    keys = [key(name) for name in names]
    if absent := [name for name in wanted if key(name) not in keys]:
        raise InputError(f"setting {setting}: no group is called {absent[0]!r}; the roster has {', '.join(names)}")
    return [keys.index(key(name)) for name in wanted]


def _stated(shares: dict[str, float], names: list[str], population: Array) -> Array:
    """A label that the programme did not name keeps its share of the population."""
    named = _named("target_shares", list(shares), names)
    is_named = np.isin(np.arange(len(names)), named)
    weights = np.zeros(len(names))
    weights[named] = list(shares.values())
    weights[population == 0] = 0
    if not weights.any():
        return population
    return np.where(is_named, weights / weights.sum() * population[is_named].sum(), population)


def _aim(attribute: Attribute, names: list[str], codes: Array, engaged: Array) -> Array:
    """[label]: the shares of the calls that the setting `target` asks for."""
    population = np.bincount(codes, minlength=len(names)) / len(codes)
    if attribute.target == "need" and not engaged.all():
        return np.bincount(codes[~engaged], minlength=len(names)) / (~engaged).sum()
    if attribute.target == "stated":
        return _stated(attribute.target_shares, names, population)
    return population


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


def _standard(attribute: Attribute, cohort: Cohort, index: Array | None, budget: int, min_share: float) -> Standard:
    labels = cohort.roster.attributes[attribute.column]
    codes = labels.codes[cohort.enrolled]
    eligible = cohort.eligible[cohort.enrolled]
    aim_of_label = _aim(attribute, labels.names, codes, cohort.state[cohort.enrolled])
    favoured_labels = _named("may_exceed", list(attribute.may_exceed), labels.names)

    # Labels that are owed less than one call are pooled.
    present = np.flatnonzero(np.bincount(codes))
    owed = aim_of_label[present] * budget + _ROUNDING
    group_of_label = np.full(len(labels.names), -1)
    group_of_label[present] = pool(owed, owed < 1, least=1)
    groups = group_of_label[codes]
    aim = np.bincount(group_of_label[present], aim_of_label[present])
    favoured = np.isin(np.arange(len(aim)), group_of_label[favoured_labels])
    supply = np.bincount(groups[eligible], minlength=len(aim))

    guaranteed = np.where(favoured, np.floor(aim * budget + _ROUNDING), 0)
    if index is not None and favoured.any() and not favoured.all():
        aim = _raised(aim, favoured, groups[eligible], index[eligible], budget)
    target = _capped(aim, supply / budget)
    floors = np.floor(min_share * budget * np.maximum(aim, target) + _ROUNDING)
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
    )


def standards(
    settings: Settings, cohort: Cohort, forecast: Forecast | None, budget: int | None = None
) -> list[Standard]:
    """One standard for each attribute, for a list of `budget` calls or of everyone eligible.

    The index matters only to groups that may exceed their share; without it they are held to that share.
    """
    index = forecast.index if forecast else None
    size = min(budget or settings.budget, int(cohort.eligible.sum()))
    return [_standard(attribute, cohort, index, size, settings.min_share) for attribute in settings.attributes]
