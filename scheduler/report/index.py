"""OUT/index.html: every week, with its verdict."""

from dataclasses import dataclass
from datetime import date

from pydantic import ValidationError

from scheduler.config import Settings
from scheduler.report.pages import page
from scheduler.store.folder import Folder
from scheduler.store.formats import AUDIT
from scheduler.store.versions import Kind, Week, stored_weeks

_LOOKS = 5  # at most, for a page that no other run has changed


@dataclass(frozen=True)
class _Row:
    week: date
    kind: Kind
    verdict: str
    calls: int
    kl: float | None
    threshold: float


def _row(settings: Settings, kind: Kind, day: date) -> _Row | None:
    week = Week.at(settings, kind, day)
    try:
        audit = AUDIT.decode(week.folder.read(AUDIT.name) or b"")
    except ValidationError:  # a week that is being written, or a damaged file
        return None
    if audit.passed:
        verdict = "Ready" if kind is Kind.LIVE else "Passed"
    else:
        verdict = "Changed by a recheck" if week.newest() else "Held"
    return _Row(week=day, kind=kind, verdict=verdict, calls=audit.calls, kl=audit.kl, threshold=audit.threshold)


def _render(settings: Settings) -> bytes:
    found = [_row(settings, kind, day) for kind in (Kind.BACKFILL, Kind.LIVE) for day in stored_weeks(settings, kind)]
    rows = sorted(filter(None, found), key=lambda row: row.week)
    return page("index.html", rows=rows, evaluations=stored_weeks(settings, Kind.EVALUATION))


def refresh(settings: Settings) -> None:
    """Looks again after writing, since a run in parallel may have written an older view over it."""
    out = Folder.out(settings)
    for _ in range(_LOOKS):
        content = _render(settings)
        if out.read("index.html") == content:
            return
        out.write("index.html", content)
