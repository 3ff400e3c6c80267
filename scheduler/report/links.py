"""Where the pages link to. No link is to a folder, since a bucket or a plain web server cannot show one."""

from dataclasses import dataclass
from datetime import date

from scheduler.records.channel import Channel
from scheduler.report.pages import page
from scheduler.store import formats
from scheduler.store.formats import REPORT, Files, Summary
from scheduler.store.versions import Kind

FOLDER = "links"  # of OUT


@dataclass(frozen=True)
class Link:
    text: str
    href: str


def _pointer(kind: Kind, week: date, side: str) -> str:
    return f"{FOLDER}/{kind}-{side}-{week}.html"


def neighbours(summary: Summary) -> list[Link]:
    """Return the links at the top of a weekly report.

    A report is never rewritten. So a week that it cannot know of is reached through a page that points to it.
    """
    out = "../../../" if summary.list_stands else "../../"  # from held/
    kind = Kind.BACKFILL if summary.backfill else Kind.LIVE
    found = [Link("All weeks", f"{out}index.html")]
    if summary.backfill:
        found.append(Link("Previous", out + _pointer(kind, summary.week, "before")))
    elif summary.earlier_lists:
        found.append(Link("Previous", f"{out}{kind}/{max(summary.earlier_lists)}/{REPORT}"))
    return [*found, Link("Next", out + _pointer(kind, summary.week, "after"))]


def pointers(kind: Kind, weeks: list[date]) -> Files:
    """Return the pages that point from each of these weeks, which have reports, to the one beside it."""
    sides = {"after": [*weeks[1:], None]} | ({"before": [None, *weeks[:-1]]} if kind is Kind.BACKFILL else {})
    return {
        _pointer(kind, week, side): page(
            "pointer.html", side=side, week=week, href=other and f"../{kind}/{other}/{REPORT}"
        )
        for side, others in sides.items()
        for week, other in zip(weeks, others, strict=False)
    }


def files(summary: Summary) -> list[Link]:
    listed = summary.has_list
    exists = {
        formats.WORKBOOK: listed and not summary.backfill,
        formats.CALL_LIST.name: listed,
        formats.REVIEW: summary.review is not None,
        formats.WITHDRAWN.name: summary.withdrawn > 0,
        formats.FOLLOW_UP.name: summary.follow_up > 0,
        formats.AUDIT.name: True,
        formats.SUMMARY.name: True,
        formats.SCORES.name: listed,
        formats.MANIFEST.name: listed,
    }
    if listed and summary.visits and summary.visits.has_list:
        for name in (formats.WORKBOOK, formats.CALL_LIST.name, formats.AUDIT.name, formats.SCORES.name):
            exists[formats.name_for(name, Channel.VISIT)] = exists[name]
    return [Link(name, name) for name, there in exists.items() if there]


def to_sheets(summary: Summary, channel: Channel) -> Link:
    """Return the link to what the staff get: their own sheets, or one for all."""
    if summary.allocation.team:
        return Link("sheets", formats.SHEETS_PAGE)
    name = formats.name_for(formats.DATED_WORKBOOK.format(summary.week), channel)
    return Link(name, name)


def sheets_page(week: date, names: list[str]) -> bytes:
    """Return the page that lists the staff's sheets. The report cannot, since it never names a caller."""
    return page("sheets.html", week=week, names=names)
