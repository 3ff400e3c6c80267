"""Where a weekly report links to. It is never rewritten, so other weeks are reached through the index."""

from dataclasses import dataclass
from datetime import timedelta

from scheduler.records.channel import Channel
from scheduler.store import formats
from scheduler.store.formats import Summary

_WEEK = timedelta(weeks=1)


@dataclass(frozen=True)
class Link:
    text: str
    href: str


def neighbours(summary: Summary) -> list[Link]:
    index = "../../../index.html" if summary.list_stands else "../../index.html"  # from held/
    kind = "replay" if summary.backfill else "week"
    return [
        Link("All weeks", index),
        Link("Previous", f"{index}#{kind}-{summary.week - _WEEK}"),
        Link("Next", f"{index}#{kind}-{summary.week + _WEEK}"),
    ]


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
