"""Which week an Airflow run is for, and whether it is live."""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from scheduler.config import Settings
from scheduler.records.days import monday

logger = logging.getLogger(__name__)

_FORM_SETTINGS = ("budget", "visit_budget", "kl_threshold", "accept_feed_gap", "accept_roster_change")


class Plan(TypedDict):
    """What extract decides for the later tasks. Airflow stores it as an XCom, so it has nothing secret or personal."""

    week: str
    backfill: bool
    replace: bool
    top_up: bool
    name: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Trigger:
    """How and when an Airflow run was started."""

    run_id: str
    kind: str  # scheduled, manual or backfill
    moment: datetime  # its logical date or, if it has none, when it was asked for

    def week(self, settings: Settings) -> date:
        """Return the Monday of the run's week, in the programme's time zone."""
        return monday(self.moment.astimezone(ZoneInfo(settings.timezone)).date())

    def name(self, is_replay: bool = False) -> str:
        """Return a name for the run that is the same in every task and retry, and is safe in a path."""
        return f"{'replay' if is_replay else 'live'}-{hashlib.sha256(self.run_id.encode()).hexdigest()[:12]}"


def options(form: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that the trigger form overrides. A blank field or an unticked box overrides nothing."""
    given = {name: form[name] for name in _FORM_SETTINGS if form.get(name) is not None and form[name] is not False}
    if (threshold := form.get("second_kl_threshold")) is not None:
        given["second_attribute"] = {"kl_threshold": threshold}
    return given


def plan(trigger: Trigger, form: Mapping[str, Any], settings: Settings) -> Plan:
    """Return the run's week, whether it is a replay, and its options, from the trigger and its form."""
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
