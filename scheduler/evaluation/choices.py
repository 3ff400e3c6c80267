"""Forecasts a usual week's list under other settings, with the real model and the real allocator."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scheduler.config import Settings
from scheduler.core.model.interval import interval
from scheduler.evaluation.dry_run import DryRun
from scheduler.fairness.allocation import allocate
from scheduler.records.labels import poorest_first
from scheduler.records.tables import UNKNOWN
from scheduler.records.week import Cohort, Forecast, RecentCalls
from scheduler.report.groups import SMALL

THRESHOLDS = (0.001, 0.003, 0.01, 0.03, 0.1)
TARGETS = ("population", "need", "reached", "benefit")
BUDGETS = (0.25, 0.5, 1, 2, 4)  # times today's
PER_CALLS = 100


@dataclass(frozen=True)
class Choice:
    """One row of choices.csv: a week's list with one setting changed.

    `value`, `low` and `high` are the engaged weeks that the list is forecast to add.
    """

    COLUMNS = (
        "setting",
        "option",
        "value",
        "low",
        "high",
        "held",
        "current",
        "calls",
        "poorest",
        "next_100",
        "least_served",
        "least_served_calls",
    )

    setting: str
    option: str
    value: float
    low: float
    high: float
    held: bool  # the audit would block the week
    current: bool  # this option is today's setting
    calls: int
    poorest: float | None  # expected calls per 100 mothers of the poorest group, if it is known which that is
    least_served: str | None  # the income group with the fewest calls for its size
    least_served_calls: float | None  # per 100 of them
    next_100: float | None = None  # what 100 more calls would add

    def scaled_to(self, value: float) -> Self:
        """Return this row with another value, and with its interval scaled in proportion."""
        stretch = abs(value / self.value) if self.value else 1.0
        return replace(
            self,
            value=value,
            low=value + stretch * (self.low - self.value),
            high=value + stretch * (self.high - self.value),
        )


Variation = tuple[str, object]  # a setting, and an option for it


def variations(today: Settings) -> list[Variation]:
    """Return each setting and option to try, including today's options."""
    options: dict[str, Iterable[object]] = {
        "kl_threshold": sorted({*THRESHOLDS, today.kl_threshold}),
        "target": dict.fromkeys([*TARGETS, today.target]),
        "budget": sorted({max(1, round(times * today.budget)) for times in BUDGETS}),
    }
    return [(name, option) for name in options for option in options[name]]


def choice(today: Settings, cohort: Cohort, forecast: Forecast, variation: Variation) -> Choice:
    """Draw a list with one of `today`'s settings changed, and return its row."""
    name, option = variation
    settings = today.model_copy(update={name: option})
    if name == "budget":  # more calls would come with more callers
        cohort = replace(cohort, team=None)
    # Leave out the past, or a correction for earlier lists would look like a lasting effect of the setting.
    no_past = {column: RecentCalls(*np.zeros((3, len(past.calls)))) for column, past in cohort.recent.items()}
    allocation = allocate(settings, replace(cohort, recent=no_past), forecast)
    low, high = interval(allocation.chances, forecast.index, forecast.findings)
    income = cohort.roster.income
    codes = income.codes[cohort.enrolled]
    sizes = np.bincount(codes, minlength=len(income.names))
    # A mother who rests after each call cannot be called more often than this.
    calls = np.minimum(np.bincount(codes, allocation.chances, len(sizes)), sizes / (settings.rest_weeks + 1))
    rates = {label: PER_CALLS * calls[k] / sizes[k] for k, label in enumerate(income.names) if sizes[k] > SMALL}
    poorest_to_richest = poorest_first([label for label in income.names if label != UNKNOWN], today.income_order)
    least_served = min(rates.keys() - {UNKNOWN}, key=lambda label: (rates[label], label), default=None)
    return Choice(
        setting=name,
        option=str(option),
        value=allocation.findings.value,
        low=low,
        high=high,
        held=allocation.findings.remedy is not None,
        current=option == getattr(today, name),
        calls=round(calls.sum()),
        poorest=rates.get(poorest_to_richest[0]) if poorest_to_richest else None,
        least_served=least_served,
        least_served_calls=rates[least_served] if least_served else None,
    )


def with_settled_budgets(rows: list[Choice], dry_run: DryRun) -> list[Choice]:
    """Return the rows with each budget's value taken from the dry run, and with `next_100` filled in.

    A larger budget leaves more of the best mothers resting, which a single week's draw does not show.
    """
    budgets = [row for row in rows if row.setting == "budget"]
    if dry_run.can_settle:
        budgets = [row.scaled_to(dry_run.settled_value(int(row.option))) for row in budgets]
    result = [row for row in rows if row.setting != "budget"]
    for row, larger in zip(budgets, [*budgets[1:], budgets[-1]], strict=True):
        more = larger.calls - row.calls
        result.append(replace(row, next_100=PER_CALLS * (larger.value - row.value) / more if more > 0 else None))
    return result
