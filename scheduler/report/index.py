"""OUT/index.html, with every week and its verdict, and the flat tables beside it."""

from dataclasses import dataclass
from datetime import date, timedelta

from pydantic import ValidationError

from scheduler.config import Settings
from scheduler.fairness.audit import kl
from scheduler.report import tables
from scheduler.report.groups import groups_of
from scheduler.report.pages import page
from scheduler.report.verdict import Tone, judge
from scheduler.store.folder import Folder
from scheduler.store.formats import REPORT, SUMMARY, Files, Summary
from scheduler.store.versions import FAILED, HELD, Kind, Week, stored_weeks

PAGE = "index.html"
_LOOKS = 5  # at most, for pages that no other run has changed


@dataclass(frozen=True)
class Row:
    week: date
    is_live: bool
    verdict: str
    tone: Tone
    link: str | None = None
    calls: int | None = None
    kl: float | None = None
    is_infinite: bool = False
    threshold: float | None = None


def _summary(folder: Folder) -> Summary | None:
    try:
        return SUMMARY.decode(folder.read(SUMMARY.name) or b"")
    except ValidationError:  # a week that is being written, or a damaged file
        return None


def concerns(summary: Summary) -> list[str]:
    attributes = groups_of(summary)
    return judge(summary, attributes, made=None).concerns


def verdict(week: Week, summary: Summary) -> tuple[str, Tone]:
    names = week.folder.list()
    if not week.newest():
        return ("Run failed: no list" if FAILED in names else "Held: no list"), Tone.BAD
    if summary.allocation.excused and not summary.audit.passed:
        who = "must be called" if summary.allocation.must_call else "were listed or dialled already"
        return f"Ready, but mothers who {who} break the audit", Tone.DOUBTFUL
    if not summary.audit.passed:
        return "Rechecked, and no longer passes", Tone.BAD
    if FAILED in names:
        return "The list stands, but its last run or recheck failed", Tone.BAD
    if HELD in names:
        return "The list stands, but its replacement was held", Tone.DOUBTFUL
    if concerns(summary):
        return "Ready, with concerns", Tone.DOUBTFUL
    return "Ready", Tone.GOOD


def _live_row(day: date, week: Week, summary: Summary | None) -> Row:
    if summary is None:
        words = "Run failed: no list" if FAILED in week.folder.list() else "Unfinished"
        return Row(day, is_live=True, verdict=words, tone=Tone.BAD)
    words, tone = verdict(week, summary)
    return Row(
        week=day,
        is_live=True,
        verdict=words,
        tone=tone,
        link=f"{Kind.LIVE}/{day}/{REPORT}",
        calls=summary.audit.calls if week.newest() else 0,
        kl=summary.audit.kl,
        is_infinite=summary.audit.kl is None,
        threshold=summary.audit.threshold,
    )


def _replay_row(summary: Summary) -> Row:
    """Its point is the calls that were really made, not the list that nobody dialled."""
    attempted, _reached = summary.calls_made or ([], [])
    link = f"{Kind.BACKFILL}/{summary.week}/{REPORT}"
    if not sum(attempted):
        return Row(summary.week, is_live=False, verdict="No calls were made", tone=Tone.DOUBTFUL, link=link, calls=0)
    gap = kl([group.enrolled for group in summary.audit.groups], attempted)
    within = gap is not None and gap <= summary.audit.threshold
    return Row(
        week=summary.week,
        is_live=False,
        verdict=f"The calls made were {'within' if within else 'over'} the limit",
        tone=Tone.GOOD if within else Tone.DOUBTFUL,
        link=link,
        calls=sum(attempted),
        kl=gap,
        is_infinite=gap is None,
        threshold=summary.audit.threshold,
    )


def _missed(days: list[date]) -> list[Row]:
    """The weeks between the first live one and the last in which nothing ran."""
    if not days:
        return []
    every = (days[0] + timedelta(weeks=k) for k in range((days[-1] - days[0]).days // 7))
    return [Row(day, is_live=True, verdict="Not run", tone=Tone.BAD) for day in every if day not in days]


def _files(settings: Settings) -> Files:
    live = {day: Week.at(settings, Kind.LIVE, day) for day in stored_weeks(settings, Kind.LIVE)}
    summaries = {day: _summary(week.folder) for day, week in live.items()}
    replays = [_summary(Week.at(settings, Kind.BACKFILL, day).folder) for day in stored_weeks(settings, Kind.BACKFILL)]
    rows = [_replay_row(summary) for summary in replays if summary]
    rows += [_live_row(day, week, summaries[day]) for day, week in live.items()] + _missed(list(live))
    published = [tables.Published(summary, bool(live[day].newest())) for day, summary in summaries.items() if summary]
    index = page(
        "index.html",
        rows=sorted(rows, key=lambda row: row.week),
        evaluations=stored_weeks(settings, Kind.EVALUATION),
        has_tables=bool(published),
    )
    return {PAGE: index} | {f"{tables.FOLDER}/{name}": data for name, data in tables.files(published).items()}


def refresh(settings: Settings) -> None:
    """Looks again after writing, since a run in parallel may have written an older view over it."""
    out = Folder.out(settings)
    for _ in range(_LOOKS):
        stale = {path: data for path, data in _files(settings).items() if out.read(path) != data}
        if not stale:
            return
        for path, data in stale.items():
            out.write(path, data)
