"""Fills the places that a recheck has emptied, keeping each group's number of calls the same where it can."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from scheduler.records.arrays import Floats, Integers, Positions, RosterRows
from scheduler.records.findings import AttributeAudit, Audit
from scheduler.records.labels import key
from scheduler.records.phones import Phones
from scheduler.records.tables import Roster
from scheduler.records.team import Team


def _groups_of(labels: Iterable[str], audit: AttributeAudit) -> Integers:
    """Return the position of each label's group in the audit, or -1 if it has none."""
    position = {key(name): g for g, group in enumerate(audit.groups) for name in group.members}
    return np.array([position.get(key(name), -1) for name in labels], np.int64)


class RefillGroups:
    """Each scored mother's group in the published audit, or -1, for every attribute."""

    def __init__(self, roster: Roster, rows: RosterRows, income: pd.Series, audit: Audit) -> None:
        """Look up the groups of the mothers who were scored.

        `rows` is -1 for a mother who has left the roster. `income` has their labels at the time of the draw, where
        those were stored.
        """
        by_attribute = []
        for result in audit.attributes:
            labels = roster.attributes.get(result.attribute)  # a top-up may audit another column than the first draw
            today = _groups_of(labels.names, result)[labels.codes[rows]] if labels else -1
            by_attribute.append(np.where(rows >= 0, today, -1))
        codes, names = pd.factorize(income)
        at_the_draw = _groups_of(names, audit)[codes]
        by_attribute[0] = np.where(at_the_draw >= 0, at_the_draw, by_attribute[0])
        self.of = np.array(by_attribute)  # [attribute, mother]
        self.published = [np.array([group.calls for group in result.groups]) for result in audit.attributes]

    def count(self, mothers: Positions) -> list[Integers]:
        """Return for each attribute the number of these scored mothers in each group."""
        pairs = zip(self.of[:, mothers], self.published, strict=True)
        return [np.bincount(groups[groups >= 0], minlength=len(calls)) for groups, calls in pairs]

    def owed(self, mother: int, listed: Positions) -> Integers:
        """Return the group, in each attribute, from which a replacement for `mother` should come.

        It is her own group or, if that is not known, the one in which the `listed` mothers fall furthest short of the
        published calls.
        """
        short = [
            np.argmax(before - current) for before, current in zip(self.published, self.count(listed), strict=True)
        ]
        return np.where(self.of[:, mother] >= 0, self.of[:, mother], short)


def refill(
    rank: Integers,
    callers: Integers,
    vacated: dict[int, int],
    room: int,
    groups: RefillGroups,
    merit: Floats,
    phones: Phones,
    team: Team,
) -> list[int]:
    """Give each vacated rank to the best mother of the same groups, else of the same income, else of any group.

    `rank`, `callers` and `merit` have one item for each scored mother, and are changed in place. `rank` is 0 for those
    who are not listed, and `merit` is minus infinity for those who may not be called. `vacated` maps each mother who
    left the list to her rank.

    A mother is added only if one of her callers has time left. Return the added mothers, at most `room` of them.
    """
    added: list[int] = []
    for old, place in vacated.items():
        if len(added) >= room:
            break
        spare = team.with_capacity_left(callers)
        same = groups.of == groups.owed(old, np.flatnonzero(rank))[:, None]
        for pool in (same.all(0), same[0], True):
            offers = np.where(pool & spare.can_serve, merit, -np.inf)
            if offers.max() > -np.inf:
                new = int(offers.argmax())
                added.append(new)
                rank[new] = place
                callers[new] = np.argmax(team.serves[team.kinds[new]] * spare.capacity / team.capacity.clip(1))
                merit[new] = -np.inf
                merit[phones.has_any_of(np.array(list(phones.numbers_of(new))))] = -np.inf
                break
    return added
