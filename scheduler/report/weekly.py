"""A week's report. A new section is a record and a function in sections.py, a line here, and its part of a template."""

from scheduler.records.reasons import NOT_ENROLLED
from scheduler.report import sections
from scheduler.report.groups import Groups
from scheduler.report.pages import page
from scheduler.store.formats import Summary


def render(summary: Summary) -> bytes:
    attributes = list(map(Groups, summary.audit.attributes, summary.unnamed))
    income = attributes[0]
    shifts = sections.shifts(summary, income)
    return page(
        "weekly.html",
        **dict(summary),
        not_enrolled=[reason.text for reason in NOT_ENROLLED],
        attributes=attributes,
        income=income,
        shifts=shifts,
        poorest_lost=sections.poorest_lost(shifts) if summary.audit.passed else [],
        ordered=sum(map(sections.has_amount, income.rows)) > 1 or len(income.rows) < 2,
        made=sections.calls_made(summary, income),
        earlier=sections.earlier(summary, income),
        trends=sections.trends(summary, income),
        drift=sections.drift(summary),
        calibration=sections.calibration(summary, income),
    )
