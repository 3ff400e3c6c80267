"""Finds the versions of this week's list that Airflow has not yet announced, whichever command made them."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from scheduler.config import Settings
from scheduler.records.days import monday
from scheduler.store.folder import Folder
from scheduler.store.versions import STATE, Kind, Version, Week

Event = dict[str, Any]  # the `extra` of one update of the asset

_CLAIMS = "announcing"  # a folder of STATE
_CLAIM_LASTS = timedelta(minutes=10)  # far longer than a task takes from its claim to its success


def _event(version: Version, week: str) -> Event:
    manifest = version.archived_manifest
    list_id = manifest.list_id if manifest else None
    return {"week": week, "version": version.number, "folder": str(version.folder), "list_id": list_id}


def _is_same(event: Event, announced: Mapping[str, Any]) -> bool:
    """Return whether two events are about the same list.

    After a backup is restored, a second list can get the same version number. Only `list_id` tells them apart.
    """
    ids = {event["list_id"], announced.get("list_id")}
    same_number = all(event[name] == announced.get(name) for name in ("week", "version"))
    return same_number and (None in ids or len(ids) == 1)


def _claim(claims: Folder, event: Event, run: str) -> bool:
    """Claim the event for this run, and return False if another run is already announcing it.

    The claim is needed because Airflow shows an event only after its task has ended.
    """
    name = f"{event['week']}-{event['version']}-{event['list_id']}"
    if claims.write(name, run.encode(), create_only=True) or claims.read(name) == run.encode():
        return True
    claimed = claims.modified(name)
    if claimed and datetime.now(UTC) - claimed < _CLAIM_LASTS:
        return False
    claims.write(name, run.encode())
    return True


def claim_new_events(settings: Settings, announced: Iterable[Mapping[str, Any]], run: str) -> list[Event]:
    """Claim and return the events that this run must announce, oldest first.

    `announced` are the asset's earlier events, and `run` identifies the Airflow run.
    """
    week = monday(settings.today())
    newest = Week.at(settings, Kind.LIVE, week).newest()
    if not newest:
        return []
    announced = list(announced)
    due: list[Event] = []
    for number in range(newest.number, 0, -1):
        event = _event(Version(newest.folder, number), str(week))
        if any(_is_same(event, earlier) for earlier in announced):
            break
        due.insert(0, event)
    claims = Folder.out(settings) / STATE / _CLAIMS
    for name in claims.list():
        if name < str(week):
            claims.remove(name)
    # If several updates come together, Airflow may give a consumer only the first. So each names the newest version.
    return [event | {"newest": newest.number} for event in due if _claim(claims, event, run)]
