"""What this week's real list would be under other settings, by the real model and the real allocator."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scheduler.config import Settings
from scheduler.core.model.interval import interval
from scheduler.evaluation.rehearsal import Rehearsal
from scheduler.fairness.allocation import allocate
from scheduler.records.labels import poorest_first
from scheduler.records.tables import UNKNOWN
from scheduler.records.week import Cohort, Forecast
from scheduler.report.groups import SMALL

THRESHOLDS = (0.001, 0.003, 0.01, 0.03, 0.1)
TARGETS = ("population", "need", "reached", "benefit")
BUDGETS = (0.25, 0.5, 1, 2, 4)  # times today's
PER_CALLS = 100


@dataclass(frozen=True)
class Choice:
    """Values are the engaged weeks that one week's list is forecast to add."""

    COLUMNS = ("setting", "option", "value", "low", "high", "held", "current", "calls", "poorest", "next_100")

    setting: str
    option: str
    value: float
    low: float
    high: float
    held: bool
    current: bool
    calls: int
    poorest: float | None  # their expected calls per 100 of them. None if it is not certain who they are
    next_100: float | None = None  # what 100 more calls would add

    def scaled_to(self, value: float) -> Self:
        """The interval keeps its reach on each side, as a share of the value."""
        stretch = abs(value / self.value) if self.value else 1.0
        return replace(
            self,
            value=value,
            low=value + stretch * (self.low - self.value),
            high=value + stretch * (self.high - self.value),
        )


def _choice(name: str, settings: Settings, today: Settings, cohort: Cohort, forecast: Forecast) -> Choice:
    drawn = allocate(settings, cohort, forecast)
    low, high = interval(drawn.chances, forecast.index, forecast.findings.belief, forecast.findings.error)
    income = cohort.roster.income
    rising = poorest_first([label for label in income.names if label != UNKNOWN])
    poorest = drawn.chances[income.codes[cohort.enrolled] == income.names.index(rising[0])] if rising else np.empty(0)
    return Choice(
        setting=name,
        option=str(getattr(settings, name)),
        value=drawn.findings.value,
        low=low,
        high=high,
        held=drawn.findings.remedy is not None,
        current=getattr(settings, name) == getattr(today, name),
        calls=len(drawn.order),
        poorest=float(PER_CALLS * poorest.mean()) if len(poorest) > SMALL else None,
    )


def _budgets(today: Settings, cohort: Cohort, forecast: Forecast, rehearsal: Rehearsal) -> Iterator[Choice]:
    """Once each budget has left its share of the best mothers resting. More calls would come with more callers."""
    rows = []
    for budget in sorted({max(1, round(times * today.budget)) for times in BUDGETS}):
        settings = today.model_copy(update={"budget": budget})
        row = _choice("budget", settings, today, replace(cohort, team=None), forecast)
        rows.append(row.scaled_to(rehearsal.settled_value(budget)) if rehearsal.can_settle else row)
    for row, larger in zip(rows, [*rows[1:], rows[-1]], strict=True):
        more = larger.calls - row.calls
        yield replace(row, next_100=PER_CALLS * (larger.value - row.value) / more if more > 0 else None)


def choices(today: Settings, cohort: Cohort, forecast: Forecast, rehearsal: Rehearsal) -> Iterator[Choice]:
    """Each row changes one setting."""
    options: dict[str, list[object]] = {
        "kl_threshold": [*sorted({*THRESHOLDS, today.kl_threshold})],
        "target": [*dict.fromkeys([*TARGETS, today.target])],
    }
    for name, values in options.items():
        for value in values:
            yield _choice(name, today.model_copy(update={name: value}), today, cohort, forecast)
    yield from _budgets(today, cohort, forecast, rehearsal)
