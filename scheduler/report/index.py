"""Writes OUT/index.html, which shows the last quarter and every week's verdict, and the tables and links beside it."""

import base64
import hashlib
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from scheduler.config import Settings
from scheduler.fairness.audit import kl
from scheduler.records.summary import Summary
from scheduler.report import links, quarter, tables
from scheduler.report.pages import page
from scheduler.report.verdict import Tone, Verdict, judge
from scheduler.store.folder import Folder
from scheduler.store.formats import REPORT, SUMMARY, Files
from scheduler.store.versions import BLOCKED, FAILED, Kind, Week, stored_weeks

PAGE = "index.html"
_MOST_ATTEMPTS = 5  # the most times that the files are written, if other runs keep changing them
_DUE = timedelta(weeks=1, hours=12)  # the next list is due this long after the newest week began
# If the job stops, nothing rewrites the page. So only the reader's browser can tell that it is out of date.
_SCRIPT = (
    'const box = document.getElementById("verdict");'
    "if (Date.now() >= Number(box.dataset.until)) {"
    'box.className = "box bad"; document.getElementById("stale").hidden = false; }'
)


@dataclass(frozen=True)
class IndexRow:
    """One week in the index's table and chart."""

    week: date
    is_live: bool
    verdict: Verdict
    link: str | None = None
    blocked_link: str | None = None  # to the report of a replacement that the audit blocked
    has_failed: bool = False
    calls: int | None = None
    kl: float | None = None  # None where a group had no calls
    threshold: float | None = None  # None where there is no gap to show


def _read_summary(folder: Folder) -> Summary | None:
    try:
        return SUMMARY.decode(folder.read(SUMMARY.name) or b"")
    except ValidationError:  # a week that is being written, or a damaged file
        return None


def _live_row(day: date, week: Week, summary: Summary | None) -> IndexRow:
    """Return a live week's row. Its verdict is the report's, plus anything that has gone wrong since."""
    names = week.folder.list()
    has_list = bool(week.newest())
    row = IndexRow(day, is_live=True, verdict=Verdict(Tone.BAD, "Unfinished"), has_failed=FAILED in names)
    if summary:
        row = replace(
            row,
            verdict=judge(summary),
            link=f"{Kind.LIVE}/{day}/{REPORT}",
            blocked_link=f"{Kind.LIVE}/{day}/{BLOCKED}/{REPORT}" if BLOCKED in names else None,
            calls=summary.audit.calls if has_list else 0,
            kl=summary.audit.kl,
            threshold=summary.audit.threshold,
        )
    if row.has_failed and not has_list:
        return replace(row, verdict=Verdict(Tone.BAD, "Run failed: no list"))
    if row.has_failed:
        return replace(row, verdict=row.verdict.but("its last run or recheck failed", Tone.BAD))
    if row.blocked_link:
        return replace(row, verdict=row.verdict.but("its replacement was blocked", Tone.DOUBTFUL))
    return row


def _replay_row(summary: Summary) -> IndexRow:
    """Return a replayed week's row. Its figures are for the calls that were really made, not for the replayed list."""
    attempted, _reached = summary.calls_made or ([], [])
    link = f"{Kind.BACKFILL}/{summary.week}/{REPORT}"
    row = IndexRow(summary.week, is_live=False, verdict=judge(summary), link=link, calls=sum(attempted))
    if not sum(attempted):
        return row
    gap = kl([group.enrolled for group in summary.audit.groups], attempted)
    return replace(row, kl=gap, threshold=summary.audit.threshold)


def _missed_weeks(days: list[date]) -> list[IndexRow]:
    """Return a row for each week in which nothing ran, between the first live week and the last."""
    if not days:
        return []
    every = (days[0] + timedelta(weeks=k) for k in range((days[-1] - days[0]).days // 7))
    return [IndexRow(day, is_live=True, verdict=Verdict(Tone.BAD, "Not run")) for day in every if day not in days]


def _page(settings: Settings, rows: list[IndexRow], newest_summary: Summary | None) -> bytes:
    newest = max((row for row in rows if row.is_live), key=lambda row: row.week, default=None)
    monday = datetime.combine(newest.week if newest else settings.today(), time(), ZoneInfo(settings.timezone))
    return page(
        "index.html",
        rows=sorted(rows, key=lambda row: row.week),
        newest=newest,
        last_day=monday.date() + timedelta(days=6),
        stale_from=round(1000 * (monday + _DUE).timestamp()),
        is_stale=settings.today() > (monday + _DUE).date(),
        script=_SCRIPT,
        script_hash="sha256-" + base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        quarter=newest_summary and quarter.last_quarter(newest_summary),
        evaluations=stored_weeks(settings, Kind.EVALUATION),
        has_tables=newest_summary is not None,
    )


def _files(settings: Settings) -> Files:
    live = {day: Week.at(settings, Kind.LIVE, day) for day in stored_weeks(settings, Kind.LIVE)}
    summaries = {day: _read_summary(week.folder) for day, week in live.items()}
    replayed = (Week.at(settings, Kind.BACKFILL, day) for day in stored_weeks(settings, Kind.BACKFILL))
    replays = [summary for week in replayed if (summary := _read_summary(week.folder))]
    rows = list(map(_replay_row, replays))
    rows += [_live_row(day, week, summaries[day]) for day, week in live.items()] + _missed_weeks(list(live))
    published = [tables.Published(summary, bool(live[day].newest())) for day, summary in summaries.items() if summary]
    files = links.pointers(Kind.LIVE, [week.summary.week for week in published])
    files |= links.pointers(Kind.BACKFILL, [summary.week for summary in replays])
    files |= {f"{tables.FOLDER}/{name}": data for name, data in tables.files(published).items()}
    return files | {PAGE: _page(settings, rows, published[-1].summary if published else None)}


def refresh(settings: Settings) -> None:
    """Write the index and the files beside it, where they are out of date.

    It then checks them again, since a parallel run may have overwritten them with older ones.
    """
    out = Folder.out(settings)
    for _ in range(_MOST_ATTEMPTS):
        stale = {path: data for path, data in _files(settings).items() if out.read(path) != data}
        if not stale:
            return
        for path, data in stale.items():
            out.write(path, data)
