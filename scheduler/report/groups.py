"""An attribute's groups as a page shows them: those that are too small to show are merged, and not named."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scheduler.fairness.standard import pool
from scheduler.records.arrays import Array
from scheduler.records.findings import AttributeAudit, GroupAudit
from scheduler.records.labels import key, poorest_first
from scheduler.records.tables import UNKNOWN
from scheduler.store.formats import LabelShare, Summary

SMALL = 10  # no figure is shown for this many mothers or fewer
POOR = 0.25  # of mothers, from the lowest bracket up
_LONGEST_LABEL = 60  # characters


@dataclass(frozen=True)
class Group:
    title: str
    members: list[str]  # the roster's labels
    enrolled: int
    eligible: int
    calls: int
    shortfall: int
    target: float  # these three are shares
    population: float
    share: float


def _title(members: list[str], unnamed: list[str]) -> str:
    """A label that only a few mothers have might identify them, so it is not printed."""
    named = [name for name in members if name not in unnamed]
    parts = [name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…" for name in named]
    if hidden := len(members) - len(named):
        parts.append("1 small group" if hidden == 1 else f"{hidden} small groups")
    return " + ".join(parts)


def added_by_group(by_label: dict[str, LabelShare], audit: AttributeAudit) -> list[float]:
    """The labels may be those of another week, which spelt or pooled them otherwise."""
    added = {key(name): share.added for name, share in by_label.items()}
    return [sum(added.get(key(name), 0.0) for name in group.members) for group in audit.groups]


class Groups:
    def __init__(self, audit: AttributeAudit, unnamed: list[str], income_order: Sequence[str] = ()) -> None:
        self.audit = audit
        self._income_order = income_order
        self.unnamed = unnamed
        enrolled = np.array([group.enrolled for group in audit.groups])
        merged = pool(enrolled, enrolled <= SMALL, least=SMALL + 1)
        shown = merged.max() + 1 if enrolled.sum() > SMALL else 0
        self._includes = np.arange(shown)[:, None] == merged  # [shown group, the audit's group]
        self.rows = [self._row([audit.groups[k] for k in np.flatnonzero(flags)]) for flags in self._includes]

    def _row(self, parts: list[GroupAudit]) -> Group:
        members = [name for part in parts for name in part.members]
        enrolled = sum(part.enrolled for part in parts)
        calls = sum(part.calls for part in parts)
        return Group(
            title=_title(members, self.unnamed),
            members=members,
            enrolled=enrolled,
            eligible=sum(part.eligible for part in parts),
            calls=calls,
            shortfall=sum(part.shortfall for part in parts),
            target=sum(part.target for part in parts),
            population=enrolled / sum(group.enrolled for group in self.audit.groups),
            share=calls / (self.audit.calls or 1),
        )

    @property
    def pooled(self) -> bool:
        return any(len(row.members) > 1 for row in self.rows)

    @property
    def rising(self) -> list[str]:
        """The labels from the poorest up, or none if their order is not certain."""
        return poorest_first([name for row in self.rows for name in row.members if name != UNKNOWN], self._income_order)

    @property
    def poor(self) -> list[int]:
        """The rows that hold the lowest brackets and no others, poorest first."""
        left = self.rising
        found: list[int] = []
        while left and sum(self.rows[k].population for k in found) < POOR:
            row = next(k for k, group in enumerate(self.rows) if left[0] in group.members)
            members = self.rows[row].members
            if set(members) != set(left[: len(members)]) or len(members) == len(left):
                break
            found.append(row)
            left = left[len(members) :]
        return found

    def merge(self, by_group: Array | Sequence[object]) -> Array:
        """Sums figures that follow the audit's groups into the rows that are shown."""
        return self._includes @ np.array(by_group)


def groups_of(summary: Summary) -> list[Groups]:
    """Return the groups of each audited attribute. Income is the first."""
    income, *others = zip(summary.audit.attributes, summary.unnamed, strict=True)
    return [Groups(*income, summary.income_order), *(Groups(*other) for other in others)]
