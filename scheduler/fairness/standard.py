"""The definition of a fair list: groups, target shares and floors. The allocator and the audit both answer to it."""

import numpy as np

from scheduler.config import Attribute, Settings
from scheduler.errors import InputError
from scheduler.records.bits import Array
from scheduler.records.labels import key
from scheduler.records.tables import UNKNOWN
from scheduler.records.week import Cohort, Standard


def pool(sizes: Array, small: Array, least: float) -> Array:
    """Each group's new number, once the small are pooled and a pool under `least` has joined the smallest other."""
    leader, adequate = np.arange(len(sizes)), np.flatnonzero(~small & (sizes > 0))
    if small.any():
        too_small = sizes[small].sum() < least and len(adequate)
        leader[small] = adequate[np.argmin(sizes[adequate])] if too_small else np.flatnonzero(small)[-1]
    return np.unique(leader, return_inverse=True)[1]


def _named(setting: str, wanted: list[str], names: list[str]) -> list[int]:
    keys = [key(name) for name in names]
    if absent := [name for name in wanted if key(name) not in keys]:
        raise InputError(f"setting {setting}: no group is called {absent[0]!r}; the roster has {', '.join(names)}")
    return [keys.index(key(name)) for name in wanted]


def _aim(attribute: Attribute, names: list[str], codes: Array, state: Array) -> Array:
    population = np.bincount(codes, minlength=len(names)) / len(codes)
    if attribute.target == "need" and not state.all():
        return np.bincount(codes[~state], minlength=len(names)) / (~state).sum()
    if attribute.target != "stated":
        return population
    stated = np.full(len(names), np.nan)
    stated[_named("target_shares", list(attribute.target_shares), names)] = list(attribute.target_shares.values())
    # A group that the programme did not name keeps its share of the population.
    unnamed = np.isnan(stated)
    stated = np.where(unnamed | (population == 0), 0, stated)
    if not stated.any():
        return population
    return np.where(unnamed, population, stated / stated.sum() * population[~unnamed].sum())


def _capped(aim: Array, room: Array) -> Array:
    """Shares in proportion to `aim`, none above its `room`, that sum to 1."""
    target, full = np.zeros(len(aim)), np.zeros(len(aim), bool)
    while not full.all():
        weights = aim * ~full if (aim * ~full).any() else room * ~full
        target = np.where(full, room, weights / (weights.sum() or 1) * max(0.0, 1 - room[full].sum()))
        over = ~full & (target > room)
        if not over.any():
            break
        full |= over
    return np.minimum(target, room)


def _standard(attribute: Attribute, cohort: Cohort, index: Array | None, budget: int, min_share: float) -> Standard:
    labels, eligible = cohort.roster.attributes[attribute.column], cohort.eligible[cohort.enrolled]
    codes = labels.codes[cohort.enrolled]
    aim = _aim(attribute, labels.names, codes, cohort.state[cohort.enrolled])
    favoured = np.zeros(len(aim), bool)
    favoured[_named("may_exceed", list(attribute.may_exceed), labels.names)] = True

    present = np.flatnonzero(np.bincount(codes))
    calls = aim[present] * budget + 1e-9
    merged = np.full(len(aim), -1)
    merged[present] = pool(calls, calls < 1, 1)
    groups, aim = merged[codes], np.bincount(merged[present], aim[present])
    favoured = np.bincount(merged[present], favoured[present]) > 0
    supply = np.bincount(groups[eligible], minlength=len(aim))

    guaranteed = np.floor(aim * budget + 1e-9) * favoured
    if index is not None and favoured.any() and not favoured.all():
        # A named group's target rises to what the index alone would give it; every other group keeps a call.
        best = index[eligible] >= np.partition(index[eligible], -budget)[-budget]
        earned = np.bincount(groups[eligible][best], minlength=len(aim)) / best.sum()
        extra, others = np.maximum(earned - aim, 0) * favoured, aim * ~favoured
        spare = max(0.0, others.sum() * (1 - 1 / (budget * others[~favoured].min())))
        extra *= min(1.0, spare / (extra.sum() or 1))
        aim = aim + extra - others / others.sum() * extra.sum()
    target = _capped(aim, supply / budget)
    floors = np.maximum(np.floor(min_share * budget * np.maximum(aim, target) + 1e-9), guaranteed)
    members = [[labels.names[k] for k in np.flatnonzero(merged == g)] for g in range(len(aim))]
    titles = [" + ".join(sorted(m, key=lambda name: name == UNKNOWN)) for m in members]
    return Standard(
        attribute.column, attribute.kl_threshold, budget, groups, merged.clip(0), titles, members, aim, target,
        np.minimum(floors, supply).astype(np.int64),
    )  # fmt: skip


def standards(settings: Settings, cohort: Cohort, index: Array | None, budget: int | None = None) -> list[Standard]:
    """One standard for each attribute, for a list of `budget` calls or of everyone eligible.

    The index matters only to groups that may exceed their share; without it they are held to that share.
    """
    size = min(budget or settings.budget, int(cohort.eligible.sum()))
    return [_standard(attribute, cohort, index, size, settings.min_share) for attribute in settings.attributes]
