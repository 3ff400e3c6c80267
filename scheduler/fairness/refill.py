"""Fills the places that a recheck has vacated, keeping each group's calls as they were where it can."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from scheduler.records.arrays import Array
from scheduler.records.findings import AttributeAudit, Audit
from scheduler.records.labels import key
from scheduler.records.phones import Phones
from scheduler.records.tables import Roster
from scheduler.records.team import Team


def _groups_of(labels: Iterable[str], audit: AttributeAudit) -> Array:
    position = {key(name): g for g, group in enumerate(audit.groups) for name in group.members}
    return np.array([position.get(key(name), -1) for name in labels], np.int64)


class RefillGroups:
    """Each scored mother's group in the published audit, or -1, for every attribute."""

    def __init__(self, roster: Roster, rows: Array, income: pd.Series, audit: Audit) -> None:
        """`rows` are their rows of the roster, or -1. `income` has their labels at the draw, where those are stored."""
        found = []
        for result in audit.attributes:
            labels = roster.attributes.get(result.attribute)  # a top-up may audit another column than the first draw
            today = _groups_of(labels.names, result)[labels.codes[rows]] if labels else -1
            found.append(np.where(rows >= 0, today, -1))
        codes, names = pd.factorize(income)
        at_the_draw = _groups_of(names, audit)[codes]
        found[0] = np.where(at_the_draw >= 0, at_the_draw, found[0])
        self.of = np.array(found)  # [attribute, mother]
        self.published = [np.array([group.calls for group in result.groups]) for result in audit.attributes]

    def count(self, mothers: Array) -> list[Array]:
        pairs = zip(self.of[:, mothers], self.published, strict=True)
        return [np.bincount(groups[groups >= 0], minlength=len(calls)) for groups, calls in pairs]

    def owed(self, mother: int, listed: Array) -> Array:
        """Her groups or, if she has left the roster, those that are now short."""
        short = [np.argmax(before - now) for before, now in zip(self.published, self.count(listed), strict=True)]
        return np.where(self.of[:, mother] >= 0, self.of[:, mother], short)


def refill(
    rank: Array,
    callers: Array,
    vacated: dict[int, int],
    room: int,
    groups: RefillGroups,
    merit: Array,
    phones: Phones,
    team: Team,
) -> list[int]:
    """Give each vacated rank to the best mother of the same groups, else of the same income, else of any.

    She must have a caller with time left. `merit` is minus infinity for those who may not be called.
    Return the mothers added to `rank` and to `callers`, who are at most `room`.
    """
    added: list[int] = []
    for old, place in vacated.items():
        if len(added) >= room:
            break
        spare = team.after(callers)
        same = groups.of == groups.owed(old, np.flatnonzero(rank))[:, None]
        for pool in (same.all(0), same[0], True):
            offers = np.where(pool & spare.can_serve, merit, -np.inf)
            if offers.max() > -np.inf:
                new = int(offers.argmax())
                added.append(new)
                rank[new] = place
                callers[new] = np.argmax(team.serves[team.kinds[new]] * spare.capacity / team.capacity.clip(1))
                merit[new] = -np.inf
                merit[phones.on(np.array(list(phones.numbers_of(new))))] = -np.inf
                break
    return added
