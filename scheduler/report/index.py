"""OUT/index.html: every week, with its verdict."""

import json
from contextlib import suppress
from typing import Any

from scheduler.config import Settings
from scheduler.report.pages import page
from scheduler.store import versions
from scheduler.store.folder import Folder
from scheduler.store.versions import BACKFILL, EVALUATION, LIVE, Week


def _rows(settings: Settings) -> list[dict[str, Any]]:
    rows = []
    for kind in (BACKFILL, LIVE):
        for day in versions.stored_weeks(settings, kind):
            week = Week.at(settings, kind, day)
            with suppress(ValueError, KeyError, TypeError):  # a week that is being written, or a damaged file
                audit = json.loads(week.folder.read("audit.json") or b"")
                figures = {"kl": audit["kl"] and float(audit["kl"]), "threshold": float(audit["threshold"])}
                if audit["passed"]:
                    verdict = "Ready" if kind == LIVE else "Passed"
                else:
                    verdict = "Changed by a recheck" if week.version() else "Held"
                rows.append({"week": day, "kind": kind, "verdict": verdict, "calls": int(audit["calls"]), **figures})
    return sorted(rows, key=lambda row: row["week"])


def refresh(settings: Settings) -> None:
    """Looks again after writing, since a run in parallel may have written an older view over it."""
    out = Folder.at(settings.out, settings)
    for _ in range(5):
        content = page("index.html", rows=_rows(settings), evaluations=versions.stored_weeks(settings, EVALUATION))
        if out.read("index.html") == content:
            return
        out.write("index.html", content)
