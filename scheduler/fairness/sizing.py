"""Decides the length of the list: the budget, unless the team cannot make that many calls, or not fairly."""

from dataclasses import dataclass, replace

import numpy as np

from scheduler.config import Settings
from scheduler.core.allocate.assign_callers import most_calls
from scheduler.core.allocate.counts import Quotas, can_pass
from scheduler.core.allocate.policy import quotas_for
from scheduler.core.allocate.routes import Routes
from scheduler.fairness.standard import standards
from scheduler.records.arrays import Integers, RosterRows
from scheduler.records.team import Team
from scheduler.records.week import Cohort, Forecast

# The shortest list, as a share of what the team could fill. If only a shorter one is fair, the audit blocks the week.
SHORTEST = 0.5
MANY_CELLS = 50  # with more cells, the linear program is far quicker than a search for two fairness weights
_RUNGS = 10  # lengths that are tried before the bisection


@dataclass(frozen=True)
class Size:
    """The length of a week's list."""

    calls: int
    short: str | None = None  # why the team makes it less than the budget


class Demands:
    """The conditions that a week's list must meet, for a list of any length.

    Fixed mothers are on the list in any case. They are `kept` from an earlier version, or `must` be called.
    """

    def __init__(
        self, settings: Settings, cohort: Cohort, forecast: Forecast, promised: RosterRows | None = None
    ) -> None:
        """Gather the conditions. The `promised` mothers are fixed too, to keep a promise to call them back."""
        self.settings = settings
        self.cohort = cohort
        self.forecast = forecast
        self.rows: RosterRows = np.flatnonzero(cohort.eligible)
        self.kept = np.isin(self.rows, cohort.kept.mothers)
        self.must = cohort.fixed[self.rows] & ~self.kept
        if promised is not None:
            self.must[np.searchsorted(self.rows, promised)] = True
        self.fixed = int(self.kept.sum() + self.must.sum())
        left_to_staff = settings.trial.left_to_staff(settings.budget) if cohort.arms and settings.trial else 0
        self.budget = settings.budget - max(cohort.kept.other_calls, left_to_staff)
        self.team = cohort.team or Team.unrestricted(len(cohort.eligible))
        self.spare = self.team.with_capacity_left(cohort.kept.callers)

    def quotas(self, calls: int, with_fixed: bool = True) -> tuple[Quotas, Integers]:
        """Return the quotas for a list of this many calls, and each eligible mother's cell.

        With `with_fixed=False`, the fixed mothers are treated like any others.
        """
        cohort = self.cohort
        fair = standards(self.settings, cohort, self.forecast, calls)
        quotas, cells = quotas_for(fair, cohort.eligible[cohort.enrolled])
        if not (cohort.team or (with_fixed and self.fixed) or len(quotas.supply) > MANY_CELLS):
            return quotas, cells
        team = self.spare if with_fixed else self.team
        routes = Routes.for_team(team, cells, team.kinds[self.rows], self.must & with_fixed, self.kept & with_fixed)
        return replace(quotas, routes=routes), cells

    def can_pass(self, calls: int, with_fixed: bool = True) -> bool:
        """Return whether some list of this many calls can pass the audit. `with_fixed` is as in `quotas`."""
        quotas, _ = self.quotas(calls, with_fixed)
        return can_pass(quotas)

    def excuses_failure(self, calls: int) -> bool:
        """Return whether a list of this many calls is published even if it fails the audit.

        It is if there are fixed mothers, and a list could pass if they were not fixed.
        """
        return self.fixed > 0 and self.can_pass(calls, with_fixed=False)

    def can_publish(self) -> bool:
        """Return whether the week's list would be published: it can pass the audit, or its failure is excused."""
        calls = self.size().calls
        return self.can_pass(calls) or self.excuses_failure(calls)

    def most_possible_calls(self) -> int:
        """Return the length of the longest list that could be dialled, whatever the budget."""
        if not self.cohort.team:
            return len(self.rows)
        return int(self.kept.sum()) + most_calls(self.spare, self.rows[~self.kept])

    def _longest_fair(self, calls: int) -> int | None:
        """Return about the longest length under `calls` that can pass the audit, or None if none is long enough.

        A shorter list does not always pass more easily, so evenly spaced lengths are tried before the bisection.
        """
        failed = calls
        for passed in np.linspace(calls, SHORTEST * calls, _RUNGS + 1).round().astype(int).tolist()[1:]:
            if passed < max(1, self.fixed):
                return None
            if self.can_pass(passed):
                while failed - passed > 1:
                    middle = (passed + failed) // 2
                    passed, failed = (middle, failed) if self.can_pass(middle) else (passed, middle)
                return int(passed)
            failed = passed
        return None

    def _why_short(self, calls: int) -> str:
        if calls >= self.team.capacity.sum():
            return f"The callers' capacity adds up to {self.team.capacity.sum():,}."
        return "The callers who have time left can serve no more of the eligible mothers."

    def size(self) -> Size:
        """Return the length of the week's list, with the reason if the team makes it shorter than the budget."""
        wanted = min(max(self.budget, self.fixed), len(self.rows))
        if not self.cohort.team:
            return Size(wanted)
        calls = min(wanted, self.most_possible_calls())
        quotas, _ = self.quotas(calls)
        team_is_the_cause = not can_pass(quotas) and can_pass(replace(quotas, routes=None))
        if team_is_the_cause and (fair := self._longest_fair(calls)):
            return Size(fair, "A longer list would fail the audit, since some groups' callers have no time left.")
        return Size(calls, self._why_short(calls) if calls < self.budget else None)
