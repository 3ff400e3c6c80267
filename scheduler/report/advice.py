"""What fairness did to each group, and the settings that would give the poorest back what it took."""

import json
from dataclasses import dataclass

import numpy as np

from scheduler.config import Settings
from scheduler.fairness.standard import standards
from scheduler.records.labels import key
from scheduler.records.week import Cohort, Forecast, Standard
from scheduler.report.figures import apportion
from scheduler.report.groups import Group, Groups
from scheduler.store.formats import Alternative, Summary

NOTABLE_CALLS = 2  # a group must lose this many calls, and this share of them, for the report to say so
NOTABLE_SHARE = 0.03


def _candidates(settings: Settings, income: Groups) -> dict[str, Settings]:
    """Settings that are not yet in force, by how they would be typed."""
    found = {}
    favoured = set(map(key, settings.may_exceed))
    poor = [name for row in income.poor for name in income.rows[row].members]
    if more := [name for name in poor if key(name) not in favoured]:
        names = (*settings.may_exceed, *more)
        if not set(map(key, names)) & set(map(key, income.unnamed)):
            typed = f"may_exceed = {json.dumps(names, ensure_ascii=False)}"
            found[typed] = settings.model_copy(update={"may_exceed": names})
    if poor and settings.target not in ("need", "stated"):
        found['target = "need"'] = settings.model_copy(update={"target": "need"})
    return found


def alternatives(
    settings: Settings, cohort: Cohort, forecast: Forecast, now: Standard, income: Groups
) -> list[Alternative]:
    found = []
    for typed, changed in _candidates(settings, income).items():
        other = standards(changed, cohort, forecast)[0]
        # It may pool the labels otherwise, so its calls are carried over mother by mother.
        per_mother = other.budget * other.target / np.bincount(other.groups)
        calls = np.bincount(now.groups, per_mother[other.groups])
        found.append(Alternative(setting=typed, calls=calls.tolist()))
    return found


@dataclass(frozen=True)
class Shift:
    """What fairness did to a group, and what rechecks did afterwards."""

    group: Group
    free: int  # its calls with no limit
    drawn: int

    @property
    def by_fairness(self) -> int:
        return self.drawn - self.free

    @property
    def by_rechecks(self) -> int:
        return self.group.calls - self.drawn


def shifts(summary: Summary, income: Groups) -> list[Shift]:
    """There are none where an older release withdrew mothers without keeping the counts of the draw."""
    audit = summary.as_drawn or (None if summary.withdrawn else summary.audit)
    if not audit or not income.rows:
        return []
    free = income.merge(summary.allocation.unconstrained_calls[: len(audit.groups)])
    drawn = income.merge([group.calls for group in audit.groups])
    return list(map(Shift, income.rows, apportion(free, audit.calls), drawn.tolist()))


@dataclass(frozen=True)
class Option:
    setting: str
    calls: int  # the target that it would give the groups that lost


@dataclass(frozen=True)
class Loss:
    shifts: list[Shift]
    options: list[Option]


def poorest_loss(summary: Summary, income: Groups, found: list[Shift]) -> Loss | None:
    """An option must give back calls to those who lost them, and cut no poor group's."""
    poor = income.poor if found and summary.audit.passed else []
    lost = [row for row in poor if -found[row].by_fairness >= max(NOTABLE_CALLS, NOTABLE_SHARE * found[row].free)]
    if not lost:
        return None
    options = []
    for alternative in summary.alternatives:
        calls = np.round(income.merge(alternative.calls)).astype(int)
        cuts = any(calls[row] < found[row].drawn for row in poor)
        gains = any(calls[row] > found[row].drawn for row in lost)
        if gains and not cuts:
            options.append(Option(alternative.setting, int(calls[lost].sum())))
    return Loss([found[row] for row in lost], options)
