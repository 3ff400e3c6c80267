"""An attribute's groups as a page shows them. Groups that are too small to show are merged, and are not named."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scheduler.fairness.standard import pool
from scheduler.records.arrays import Array
from scheduler.records.findings import AttributeAudit, GroupAudit
from scheduler.records.labels import key, poorest_first
from scheduler.records.summary import LabelShare, Summary
from scheduler.records.tables import UNKNOWN

SMALL = 10  # no figure is shown for this many mothers or fewer
POOR = 0.25  # the lowest brackets count as poor until they cover this share of mothers
_LONGEST_LABEL = 60  # characters


@dataclass(frozen=True)
class Group:
    """One row of a page's table: one of the audit's groups, or several that are merged."""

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
    """Return a group's title. The `unnamed` labels are left out, since they might identify their few mothers."""
    named = [name for name in members if name not in unnamed]
    parts = [name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…" for name in named]
    if hidden := len(members) - len(named):
        parts.append("1 small group" if hidden == 1 else f"{hidden} small groups")
    return " + ".join(parts)


def added_by_group(by_label: dict[str, LabelShare], audit: AttributeAudit) -> list[float]:
    """Return the engaged weeks that a list is forecast to add in each of the audit's groups.

    `by_label` may be from another week, which spelt or pooled the labels differently.
    """
    added = {key(name): share.added for name, share in by_label.items()}
    return [sum(added.get(key(name), 0.0) for name in group.members) for group in audit.groups]


class Groups:
    """The groups of one attribute that a page may show, in `rows`.

    `unnamed` are the labels that too few mothers have to be printed. `income_order` is the setting of that name.
    """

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
        """Return whether any row has more than one label."""
        return any(len(row.members) > 1 for row in self.rows)

    @property
    def rising(self) -> list[str]:
        """Return the labels from poorest to richest, or an empty list if their order is not certain."""
        return poorest_first([name for row in self.rows for name in row.members if name != UNKNOWN], self._income_order)

    @property
    def poor(self) -> list[int]:
        """Return the positions of the rows that have the lowest brackets and no others, poorest first."""
        remaining = self.rising
        poor_rows: list[int] = []
        while remaining and sum(self.rows[k].population for k in poor_rows) < POOR:
            row = next(k for k, group in enumerate(self.rows) if remaining[0] in group.members)
            members = self.rows[row].members
            if set(members) != set(remaining[: len(members)]) or len(members) == len(remaining):
                break
            poor_rows.append(row)
            remaining = remaining[len(members) :]
        return poor_rows

    def merge(self, by_group: Array | Sequence[object]) -> Array:
        """Convert figures for each of the audit's groups to sums for each row that is shown."""
        return self._includes @ np.array(by_group)


def groups_of(summary: Summary) -> list[Groups]:
    """Return the groups of each audited attribute. Income is the first."""
    income, *others = zip(summary.audit.attributes, summary.unnamed, strict=True)
    return [Groups(*income, summary.income_order), *(Groups(*other) for other in others)]
