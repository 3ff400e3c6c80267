"""Renders a week's report.

To add a section, add a record and a function to sections.py, a line here, and its part of a template.
"""

from scheduler.eligibility.reasons import NOT_ENROLLED
from scheduler.records import bits
from scheduler.records.channel import Channel
from scheduler.records.summary import Summary
from scheduler.report import advice, comparison, evidence, funnels, links, sections, verdict, visits
from scheduler.report.groups import groups_of
from scheduler.report.pages import page

AIMS = {
    "population": "its share of enrolled mothers",
    "need": "its share of the mothers who are not listening",
    "stated": "the share that the programme has stated",
    "reached": "the share that gives every group the same expected conversations per mother",
    "benefit": "the share that gives every group the same expected engaged weeks added per mother",
}


def render(summary: Summary) -> bytes:
    """Return the week's report as an HTML page."""
    attributes = groups_of(summary)
    income = attributes[0]
    shifts = advice.shifts(summary, income)
    made = funnels.calls_made(summary, income)
    visit_sheets = None
    if summary.visits and summary.visits.has_list:
        visit_sheets = links.to_sheets(summary.visits, Channel.VISIT)
    return page(
        "weekly.html",
        **dict(summary),
        not_enrolled=[reason.text for reason in NOT_ENROLLED],
        attributes=attributes,
        income=income,
        shifts=shifts,
        aims=AIMS,
        log_weeks=bits.WEEKS,
        drawn=summary.has_list,
        verdict=verdict.judge(summary),
        neighbours=links.neighbours(summary),
        files=links.files(summary),
        sheets=links.to_sheets(summary, Channel.CALL),
        visit_sheets=visit_sheets,
        headline=evidence.headline(summary),
        answers=evidence.answers(summary),
        not_back=funnels.not_back(summary),
        poorest=shifts[income.poor[0]] if shifts and income.poor else None,
        comparison=comparison.compare(summary, income),
        together=visits.together(summary, income),
        covered=sections.coverage(summary, income),
        loss=advice.poorest_loss(summary, income, shifts),
        cost=sections.cost(summary),
        made=made,
        earlier=funnels.earlier(summary, income),
        trends=sections.trends(summary, income),
        waiting=sections.waiting(summary, income),
        drift=sections.drift(summary),
        calibration=sections.calibration(summary, income),
    )
