"""How long the list is: the budget, unless the team cannot fill that, or cannot fill it fairly."""

from dataclasses import dataclass, replace

import numpy as np

from scheduler.config import Settings
from scheduler.core.allocate.assign_callers import most_calls
from scheduler.core.allocate.counts import Quotas, can_pass
from scheduler.core.allocate.policy import quotas_for
from scheduler.core.allocate.routes import Routes
from scheduler.fairness.standard import standards
from scheduler.records.arrays import Array
from scheduler.records.team import Team
from scheduler.records.week import Cohort, Forecast

SHORTEST = 0.5  # of what the team could fill. A fair list that is shorter still is no answer, and the week is held
MANY_CELLS = 50  # beyond these, the linear programme is far quicker than a search for two fairness weights
_RUNGS = 10


@dataclass(frozen=True)
class Size:
    calls: int
    short: str | None = None  # why the team makes it less than the budget


class Demands:
    """What a list must meet, for any length."""

    def __init__(self, settings: Settings, cohort: Cohort, forecast: Forecast, promised: Array | None = None) -> None:
        """`promised` are the rows of the roster whose promise to call back is to be kept."""
        self.settings = settings
        self.cohort = cohort
        self.forecast = forecast
        self.rows = np.flatnonzero(cohort.eligible)  # of the roster
        self.kept = np.isin(self.rows, cohort.kept.mothers)
        self.must = cohort.fixed[self.rows] & ~self.kept
        if promised is not None:
            self.must[np.searchsorted(self.rows, promised)] = True
        self.fixed = int(self.kept.sum() + self.must.sum())
        left_to_staff = settings.trial.left_to_staff(settings.budget) if cohort.arms and settings.trial else 0
        self.budget = settings.budget - max(cohort.kept.other_calls, left_to_staff)
        self.team = cohort.team or Team.anyone(len(cohort.eligible))
        self.spare = self.team.after(cohort.kept.callers)

    def quotas(self, calls: int, with_fixed: bool = True) -> tuple[Quotas, Array]:
        """With each eligible mother's cell."""
        cohort = self.cohort
        fair = standards(self.settings, cohort, self.forecast, calls)
        quotas, cells = quotas_for(fair, cohort.eligible[cohort.enrolled])
        if not (cohort.team or (with_fixed and self.fixed) or len(quotas.supply) > MANY_CELLS):
            return quotas, cells
        team = self.spare if with_fixed else self.team
        routes = Routes.for_team(team, cells, team.kinds[self.rows], self.must & with_fixed, self.kept & with_fixed)
        return replace(quotas, routes=routes), cells

    def can_pass(self, calls: int, with_fixed: bool = True) -> bool:
        quotas, _ = self.quotas(calls, with_fixed)
        return can_pass(quotas)

    def goes_out(self) -> bool:
        """Return whether the list would be published: it can pass, or it could but for the fixed mothers."""
        calls = self.size().calls
        return self.can_pass(calls) or (self.fixed > 0 and self.can_pass(calls, with_fixed=False))

    def most(self) -> int:
        """The longest list that could be dialled."""
        if not self.cohort.team:
            return len(self.rows)
        return int(self.kept.sum()) + most_calls(self.spare, self.rows[~self.kept])

    def _longest_fair(self, calls: int) -> int | None:
        """Passing is not quite monotone in the length, so a ladder comes before the bisection."""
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
        wanted = min(max(self.budget, self.fixed), len(self.rows))
        if not self.cohort.team:
            return Size(wanted)
        calls = min(wanted, self.most())
        quotas, _ = self.quotas(calls)
        team_is_the_cause = not can_pass(quotas) and can_pass(replace(quotas, routes=None))
        if team_is_the_cause and (fair := self._longest_fair(calls)):
            return Size(fair, "A longer list would fail the audit, since some groups' callers have no time left.")
        return Size(calls, self._why_short(calls) if calls < self.budget else None)
