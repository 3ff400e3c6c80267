"""What this week's real list would be under other settings, by the real model and the real allocator."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from scheduler.config import Settings
from scheduler.fairness.allocation import allocate
from scheduler.records.labels import poorest_first
from scheduler.records.reasons import Reason
from scheduler.records.tables import UNKNOWN
from scheduler.records.week import Cohort, Forecast
from scheduler.report.groups import SMALL

THRESHOLDS = (0.001, 0.003, 0.01, 0.03, 0.1)
TARGETS = ("population", "need", "reached", "benefit")
BUDGETS = (0.25, 0.5, 1, 2, 4)  # times today's
STAYS_BEST = 0.5  # the assumed chance that one of the best mothers would still be so, had she not been resting
PER_CALLS = 100


@dataclass(frozen=True)
class Choice:
    """Values are the engaged weeks that one week's list is forecast to add."""

    COLUMNS = ("setting", "option", "value", "low", "high", "held", "current", "calls", "poorest", "next_100")

    setting: str
    option: str
    value: float
    low: float | None
    high: float | None
    held: bool
    current: bool
    calls: int
    poorest: float | None  # their expected calls per 100 of them. None if it is not certain who they are
    next_100: float | None = None  # what 100 more calls would add


def _settled(settings: Settings, cohort: Cohort, forecast: Forecast) -> Cohort:
    """The cohort once this budget has run for a while: more calls leave more of the best resting, and fewer, fewer."""
    rng = cohort.rng(settings.seed, "resting")
    resting = np.flatnonzero(np.isin(cohort.reason, (Reason.RESTING, Reason.AWAITING_OUTCOME)))
    more = settings.rest_weeks * settings.budget - len(resting)
    eligible = cohort.eligible.copy()
    if more < 0:
        eligible[rng.choice(resting, -more, replace=False)] = True
    else:
        by_index = np.flatnonzero(cohort.enrolled)[np.argsort(-forecast.index, kind="stable")]
        free = by_index[(cohort.eligible & ~cohort.must_call)[by_index]]
        more = min(more, (len(free) + len(resting)) * settings.rest_weeks // (settings.rest_weeks + 1) - len(resting))
        best = free[: round((more + settings.budget) / STAYS_BEST)]
        eligible[rng.permutation(best)[: max(0, more)]] = False
    return replace(cohort, eligible=eligible)


def _choice(name: str, settings: Settings, today: Settings, cohort: Cohort, forecast: Forecast) -> Choice:
    drawn = allocate(settings, cohort, forecast)
    income = cohort.roster.income
    rising = poorest_first([label for label in income.names if label != UNKNOWN])
    poorest = drawn.chances[income.codes[cohort.enrolled] == income.names.index(rising[0])] if rising else np.empty(0)
    return Choice(
        setting=name,
        option=str(getattr(settings, name)),
        value=drawn.findings.value,
        low=drawn.findings.low,
        high=drawn.findings.high,
        held=drawn.findings.remedy is not None,
        current=getattr(settings, name) == getattr(today, name),
        calls=len(drawn.order),
        poorest=float(PER_CALLS * poorest.mean()) if len(poorest) > SMALL else None,
    )


def _budgets(today: Settings, cohort: Cohort, forecast: Forecast) -> Iterator[Choice]:
    """Without the team, since a larger budget would come with more callers."""
    rows = []
    for budget in sorted({max(1, round(times * today.budget)) for times in BUDGETS}):
        settings = today.model_copy(update={"budget": budget})
        settled = replace(_settled(settings, cohort, forecast), team=None)
        rows.append(_choice("budget", settings, today, settled, forecast))
    for row, larger in zip(rows, [*rows[1:], rows[-1]], strict=True):
        more = larger.calls - row.calls
        yield replace(row, next_100=PER_CALLS * (larger.value - row.value) / more if more > 0 else None)


def choices(today: Settings, cohort: Cohort, forecast: Forecast) -> Iterator[Choice]:
    """Each row changes one setting."""
    options: dict[str, list[object]] = {
        "kl_threshold": [*sorted({*THRESHOLDS, today.kl_threshold})],
        "target": [*dict.fromkeys([*TARGETS, today.target])],
    }
    for name, values in options.items():
        for value in values:
            yield _choice(name, today.model_copy(update={name: value}), today, cohort, forecast)
    yield from _budgets(today, cohort, forecast)
