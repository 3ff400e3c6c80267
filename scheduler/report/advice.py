"""How the fairness limit changed each group's calls, and which settings would give the poorest their calls back."""

import json
from dataclasses import dataclass

import numpy as np

from scheduler.config import Settings
from scheduler.fairness.standard import standards
from scheduler.records.labels import key
from scheduler.records.summary import Alternative, Summary
from scheduler.records.week import Cohort, Forecast, Standard
from scheduler.report.figures import apportion
from scheduler.report.groups import Group, Groups

NOTABLE_CALLS = 2  # a group must lose this many calls, and this share of them, for the report to say so
NOTABLE_SHARE = 0.03


def _candidates(settings: Settings, income: Groups) -> dict[str, Settings]:
    """Return the changed settings that might favour the poorest, keyed by the line that the user would type."""
    candidates = {}
    favoured = set(map(key, settings.may_exceed))
    poor = [name for row in income.poor for name in income.rows[row].members]
    if more := [name for name in poor if key(name) not in favoured]:
        names = (*settings.may_exceed, *more)
        if not set(map(key, names)) & set(map(key, income.unnamed)):
            typed = f"may_exceed = {json.dumps(names, ensure_ascii=False)}"
            candidates[typed] = settings.model_copy(update={"may_exceed": names})
    if poor and settings.target not in ("need", "stated"):
        candidates['target = "need"'] = settings.model_copy(update={"target": "need"})
    return candidates


def alternatives(
    settings: Settings, cohort: Cohort, forecast: Forecast, current: Standard, income: Groups
) -> list[Alternative]:
    """Return the calls that each income group would be owed under each setting that might favour the poorest.

    `current` is the standard for income under the present settings.
    """
    results = []
    for typed, changed in _candidates(settings, income).items():
        other = standards(changed, cohort, forecast)[0]
        # The other standard may pool the labels differently, so convert its calls through each mother's share.
        per_mother = other.budget * other.target / np.bincount(other.groups)
        calls = np.bincount(current.groups, per_mother[other.groups])
        results.append(Alternative(setting=typed, calls=calls.tolist()))
    return results


@dataclass(frozen=True)
class Shift:
    """How the fairness limit, and later the rechecks, changed one group's calls."""

    group: Group
    unconstrained: int  # its calls with no fairness limit
    drawn: int

    @property
    def by_fairness(self) -> int:
        """Return the calls that the group gained from the fairness limit. A loss is negative."""
        return self.drawn - self.unconstrained

    @property
    def by_rechecks(self) -> int:
        """Return the change in the group's calls since the draw."""
        return self.group.calls - self.drawn

    @property
    def is_notable_loss(self) -> bool:
        """Return whether the fairness limit took enough calls from the group for the report to say so."""
        return -self.by_fairness >= max(NOTABLE_CALLS, NOTABLE_SHARE * self.unconstrained)


def shifts(summary: Summary, income: Groups) -> list[Shift]:
    """Return the shift of each income group that is shown.

    The list is empty if an older release withdrew mothers without storing the counts of the draw.
    """
    audit = summary.as_drawn or (None if summary.withdrawn else summary.audit)
    if not audit or not income.rows:
        return []
    unconstrained = income.merge(summary.allocation.unconstrained_calls[: len(audit.groups)])
    drawn = income.merge([group.calls for group in audit.groups])
    return list(map(Shift, income.rows, apportion(unconstrained, audit.calls), drawn.tolist()))


@dataclass(frozen=True)
class Option:
    """A setting that would give calls back to the poorest."""

    setting: str
    calls: int  # the target that it would give the groups that lost


@dataclass(frozen=True)
class Loss:
    """The poor groups that lost calls to the fairness limit, and the options that would give them back."""

    shifts: list[Shift]
    options: list[Option]


def poorest_loss(summary: Summary, income: Groups, all_shifts: list[Shift]) -> Loss | None:
    """Return the poor groups that lost a notable number of calls to the fairness limit, or None if none did.

    An option is offered only if it gives calls back to one of those groups, and takes none from any poor group.
    """
    poor = income.poor if all_shifts and summary.audit.passed else []
    lost = [row for row in poor if all_shifts[row].is_notable_loss]
    if not lost:
        return None
    options = []
    for alternative in summary.alternatives:
        calls = np.round(income.merge(alternative.calls)).astype(int)
        cuts = any(calls[row] < all_shifts[row].drawn for row in poor)
        gains = any(calls[row] > all_shifts[row].drawn for row in lost)
        if gains and not cuts:
            options.append(Option(alternative.setting, int(calls[lost].sum())))
    return Loss([all_shifts[row] for row in lost], options)
