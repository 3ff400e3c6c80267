"""The links between pages. No link is to a folder, since a bucket or a plain web server cannot show one."""

from dataclasses import dataclass
from datetime import date

from scheduler.records.channel import Channel
from scheduler.records.summary import Summary
from scheduler.report.pages import page
from scheduler.store import formats
from scheduler.store.formats import REPORT, Files
from scheduler.store.versions import Kind

FOLDER = "links"  # in OUT


@dataclass(frozen=True)
class Link:
    """A link's text and its relative address."""

    text: str
    href: str


def _pointer(kind: Kind, week: date, side: str) -> str:
    return f"{FOLDER}/{kind}-{side}-{week}.html"


def neighbours(summary: Summary) -> list[Link]:
    """Return the links at the top of a weekly report: to the index, and to the previous and next weeks.

    A report is never rewritten, so it links to a week that may not exist yet through a page that redirects.
    """
    out = "../../../" if summary.list_stands else "../../"  # a blocked replacement's report is one folder deeper
    kind = Kind.BACKFILL if summary.backfill else Kind.LIVE
    links = [Link("All weeks", f"{out}index.html")]
    if summary.backfill:
        links.append(Link("Previous", out + _pointer(kind, summary.week, "before")))
    elif summary.earlier_lists:
        links.append(Link("Previous", f"{out}{kind}/{max(summary.earlier_lists)}/{REPORT}"))
    return [*links, Link("Next", out + _pointer(kind, summary.week, "after"))]


def pointers(kind: Kind, weeks: list[date]) -> Files:
    """Return the pages that redirect from each of these weeks to the next report and, for replays, the previous one."""
    sides = {"after": [*weeks[1:], None]} | ({"before": [None, *weeks[:-1]]} if kind is Kind.BACKFILL else {})
    return {
        _pointer(kind, week, side): page(
            "pointer.html", side=side, week=week, href=other and f"../{kind}/{other}/{REPORT}"
        )
        for side, others in sides.items()
        for week, other in zip(weeks, others, strict=False)
    }


def files(summary: Summary) -> list[Link]:
    """Return a link to each file in the week's folder."""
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
    """Return the link to the staff's sheets: the page that lists each person's, or the one workbook for all."""
    if summary.allocation.team:
        return Link("sheets", formats.SHEETS_PAGE)
    name = formats.name_for(formats.DATED_WORKBOOK.format(summary.week), channel)
    return Link(name, name)


def sheets_page(week: date, names: list[str]) -> bytes:
    """Return the page that lists the staff's sheets. The report cannot, since it never names a caller."""
    return page("sheets.html", week=week, names=names)
