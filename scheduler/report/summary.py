"""The counts behind a week's report, as stored in summary.json."""

import numpy as np

from scheduler import __version__
from scheduler.config import Settings
from scheduler.records import bits
from scheduler.records.arrays import Flags, Floats, Integers, RosterRows, WeekMasks
from scheduler.records.days import weeks_ago
from scheduler.records.findings import Audit, Calibration
from scheduler.records.labels import key
from scheduler.records.summary import Coverage, LabelShare, ListOutcomes, Served, Summary, WeeklyCounts
from scheduler.records.tables import UNKNOWN, Labels
from scheduler.records.week import Allocation, Cohort, Forecast, Standard
from scheduler.report import advice
from scheduler.report.funnels import QUARTER
from scheduler.report.groups import SMALL, Groups, added_by_group


def _weekly_counts(cohort: Cohort, groups: Integers, income: Standard) -> WeeklyCounts:
    """Return the counts of each group in each past week. `groups` is the group of each mother on the roster.

    A week that had a list keeps its stored counts. Those of other weeks come from today's roster.
    """
    log = cohort.log
    outcomes = cohort.findings.aftermath
    assert outcomes
    members = [np.flatnonzero(groups == group) for group in range(len(income.labels))]
    keys = [key(label) for label in outcomes.labels]
    in_group = np.array([np.isin(keys, [key(name) for name in names]) for names in income.members], int)

    def of_roster(mask: WeekMasks) -> Integers:
        of_groups = (mask[rows] for rows in members)
        return np.array([bits.per_week(masks[masks != 0]) for masks in of_groups])

    def counted(name: str, otherwise: WeekMasks) -> Integers:
        """Return the stored counts called `name`, as [group, ago]. Weeks with none are counted from `otherwise`."""
        counts = of_roster(otherwise)
        for day, week in outcomes.weeks.items():
            is_whole = week.enrolled if name in ("observed", "engaged") else True
            if is_whole and (by_label := getattr(week, name)):
                counts[:, weeks_ago(day, cohort.week)] = in_group @ by_label
        return counts

    masks = {"dialled": log.called, "reached": log.reached, "missed": log.missed, "awaited": log.awaited}
    of_list = {name: counted(name, log.on_list & mask) for name, mask in masks.items()}

    def with_unlisted(name: str) -> list[list[int]]:
        return (of_list[name] + of_roster(bits.without(masks[name], log.on_list))).tolist()

    return WeeklyCounts(
        enrolled=counted("enrolled", log.active).tolist(),
        observed=counted("observed", log.observed & log.active).tolist(),
        engaged=counted("engaged", log.engaged & log.active).tolist(),
        listed=counted("listed", log.on_list).tolist(),
        attempted=with_unlisted("dialled"),
        reached=with_unlisted("reached"),
        missed=with_unlisted("missed"),
        of_list=ListOutcomes(**{name: counts.tolist() for name, counts in of_list.items()}),
    )


def _coverage(cohort: Cohort, income: Standard) -> Coverage:
    times = bits.count(cohort.log.called[cohort.enrolled])
    awaited = cohort.log.awaited[cohort.enrolled] != 0

    def by_group(mothers: Flags) -> list[int]:
        return np.bincount(income.groups[mothers], minlength=len(income.labels)).tolist()

    return Coverage(
        never=by_group((times == 0) & ~awaited),
        once=by_group(times == 1),
        repeatedly=by_group(times > 1),
        unknown=by_group((times == 0) & awaited),
    )


def _served(cohort: Cohort) -> Served:
    log = cohort.log
    quarter = bits.recent(QUARTER)
    visits = cohort.other_contacts
    return Served(
        calls=int(bits.count(log.called & quarter).sum()),
        visits=int(bits.count(visits.attempted & quarter).sum()) if visits else 0,
        mothers=int(np.count_nonzero((log.reached | visits.reached if visits else log.reached) & quarter)),
    )


def _label_shares(income: Labels, rows: RosterRows, index: Floats) -> dict[str, LabelShare]:
    """Return the list's calls and forecast gain by income label. `rows` and `index` are the listed mothers'."""
    codes = income.codes[rows]
    calls = np.bincount(codes, minlength=len(income.names))
    added = np.bincount(codes, index, len(income.names))
    return {name: LabelShare(calls=int(calls[k]), added=float(added[k])) for k, name in enumerate(income.names)}


def _rare_labels(labels: Labels, enrolled: Flags) -> list[str]:
    """Return the labels that too few enrolled mothers have to be printed."""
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
    earlier: list[Summary],
) -> Summary:
    """Return the week's summary, from the results of its stages.

    `income` is the standard for income. `earlier` are the summaries of recent lists, whose forecasts are carried over.
    """
    size = len(income.labels)
    # A label that no enrolled mother has is in no group. It gets the number `size`, which the counts leave out.
    audited = np.isin(cohort.roster.income.names, [name for names in income.members for name in names])
    groups = np.where(audited, income.of_label, size)[cohort.roster.income.codes]

    def by_group(mothers: Flags) -> list[int]:
        return np.bincount(groups[mothers], minlength=size)[:size].tolist()

    by_label = forecast.findings.calibration
    calibration = Calibration(**{name: np.bincount(income.of_label, sums, size).tolist() for name, sums in by_label})
    made = cohort.calls_made
    unnamed = [_rare_labels(labels, cohort.enrolled) for labels in cohort.roster.attributes.values()]
    listed = np.flatnonzero(cohort.enrolled)[allocation.order]
    return Summary(
        **dict(cohort.findings),
        week=cohort.week,
        backfill=backfill,
        product_version=__version__,
        settings=settings.as_used(cohort.past_calls).affecting_the_list(),
        audit=audit,
        unnamed=unnamed,
        income_order=settings.income_order,
        allocation=allocation.findings,
        model=forecast.findings.model_copy(update={"calibration": calibration}),
        weeks=_weekly_counts(cohort, groups, income),
        outcomes_noted=bool((cohort.log.reached | cohort.log.missed).any()),
        calls_made=(by_group(made.attempted), by_group(made.reached)) if made else None,
        by_label=_label_shares(cohort.roster.income, listed, forecast.index[allocation.order]),
        added_earlier={past.week: added_by_group(past.by_label, audit) for past in earlier if past.by_label},
        served=_served(cohort),
        coverage=_coverage(cohort, income),
        alternatives=advice.alternatives(
            settings, cohort, forecast, income, Groups(audit, unnamed[0], settings.income_order)
        ),
    )
