"""The counts behind a week's report, as stored in summary.json."""

import numpy as np

from scheduler import __version__
from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.bits import Array
from scheduler.records.findings import Audit, Calibration
from scheduler.records.tables import UNKNOWN, Labels
from scheduler.records.week import Allocation, Cohort, Forecast, Log, Standard
from scheduler.report.groups import SMALL
from scheduler.store.formats import Summary, WeeklyCounts


def _weekly_counts(log: Log, groups: Array, size: int) -> WeeklyCounts:
    members = [np.flatnonzero(groups == group) for group in range(size)]

    def by_week(mask: Array) -> list[list[int]]:
        of_groups = (mask[rows] for rows in members)
        return [bits.per_week(masks[masks != 0]).tolist() for masks in of_groups]

    return WeeklyCounts(
        enrolled=by_week(log.active),
        observed=by_week(log.observed & log.active),
        engaged=by_week(log.engaged & log.active),
        listed=by_week(log.listed),
        attempted=by_week(log.called),
        reached=by_week(log.reached),
    )


def _rare(labels: Labels, enrolled: Array) -> list[str]:
    sizes = np.bincount(labels.codes[enrolled], minlength=len(labels.names))
    return [name for name, size in zip(labels.names, sizes, strict=True) if 0 < size <= SMALL and name != UNKNOWN]


def build(
    settings: Settings,
    cohort: Cohort,
    forecast: Forecast,
    allocation: Allocation,
    income: Standard,
    audit: Audit,
    backfill: bool,
) -> Summary:
    size = len(income.labels)
    groups = income.of_label[cohort.roster.income.codes]

    def by_group(mothers: Array) -> list[int]:
        return np.bincount(groups[mothers], minlength=size).tolist()

    by_label = forecast.findings.calibration
    calibration = Calibration(**{name: np.bincount(income.of_label, sums, size).tolist() for name, sums in by_label})
    made = cohort.calls_made
    return Summary(
        **dict(cohort.findings),
        week=cohort.week,
        backfill=backfill,
        product_version=__version__,
        settings=settings.as_used(cohort.past_calls).deciding(),
        audit=audit,
        unnamed=[_rare(labels, cohort.enrolled) for labels in cohort.roster.attributes.values()],
        allocation=allocation.findings,
        model=forecast.findings.model_copy(update={"calibration": calibration}),
        weeks=_weekly_counts(cohort.log, groups, size),
        outcomes_noted=bool((cohort.log.reached | cohort.log.missed).any()),
        calls_made=(by_group(made.attempted), by_group(made.reached)) if made else None,
    )
