"""Which week an Airflow run is for, whether it is live, and whether its list is news."""

import hashlib
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from scheduler.config import Settings
from scheduler.records.days import monday

logger = logging.getLogger(__name__)

_SETTINGS = ("budget", "kl_threshold", "accept_feed_gap", "accept_roster_change")  # that the form can give


class Plan(TypedDict):
    """What extract settles for the later tasks. It is an XCom, so it holds nothing secret or personal."""

    week: str
    backfill: bool
    replace: bool
    top_up: bool
    name: str
    options: dict[str, Any]


class Outcome(TypedDict):
    """What a run left. It is an XCom too."""

    week: str
    backfill: bool
    version: int
    is_new: bool
    folder: str
    account: str


@dataclass(frozen=True)
class Trigger:
    run_id: str
    kind: str  # scheduled, manual or backfill
    moment: datetime  # its logical date or, if it has none, when it was asked for

    def week(self, settings: Settings) -> date:
        return monday(self.moment.astimezone(ZoneInfo(settings.timezone)).date())

    def name(self, is_replay: bool = False) -> str:
        return f"{'replay' if is_replay else 'live'}-{hashlib.sha256(self.run_id.encode()).hexdigest()[:12]}"


def options(form: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the form changes. A box that is not ticked changes none."""
    given = {name: form[name] for name in _SETTINGS if form.get(name) is not None and form[name] is not False}
    if (threshold := form.get("second_kl_threshold")) is not None:
        given["second_attribute"] = {"kl_threshold": threshold}
    return given


def plan(trigger: Trigger, form: Mapping[str, Any], settings: Settings) -> Plan:
    week = trigger.week(settings)
    has_ended = week < monday(settings.today())
    if trigger.kind == "backfill" and form.get("week"):
        logger.warning("Week is ignored in a backfill, where each run has its own.")
    elif form.get("week"):
        week = monday(date.fromisoformat(form["week"]))
    if trigger.kind == "backfill" and not has_ended:
        logger.warning("This run has taken the place of the week's scheduled one, so it is live and ignores the form.")
        form = {}
    is_replay = bool(form.get("backfill")) or (has_ended and trigger.kind in ("backfill", "scheduled"))
    return Plan(
        week=str(week),
        backfill=is_replay,
        replace=bool(form.get("replace")),
        top_up=bool(form.get("top_up")),
        name=trigger.name(is_replay),
        options=options(form),
    )


def why_not_news(outcome: Outcome, announced: Iterable[Mapping[str, Any]], today: date) -> str | None:
    """None if a dialler should hear of it. `announced` are the asset's earlier events."""
    week, version = outcome["week"], outcome["version"]
    if outcome["backfill"]:
        return "A replay is not a list to dial."
    if week != str(monday(today)):
        return f"The week of {week} has ended."
    if not outcome["is_new"]:
        return "This run made no new version."
    if any(event.get("week") == week and event.get("version", 0) >= version for event in announced):
        return f"Version {version}, or a later one, has been announced already."
    return None
