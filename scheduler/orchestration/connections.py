"""Which of Airflow's connections a programme uses, and how they enter its settings."""

import os
from typing import Any

from pydantic import Secret

from scheduler.config import Settings
from scheduler.errors import InputError


def is_in_use(name: str, settings: Settings) -> bool:
    """Return whether the settings name the connection, or this process's environment defines it.

    Faircall does not simply try to look it up. A secrets backend may answer "not found" when it is down, or raise an
    error for a name that it lacks.
    """
    return name in settings.connections or f"AIRFLOW_CONN_{name.upper()}" in os.environ


def are_listed(settings: Settings) -> bool:
    """Return whether the setting `connections` is given, even as an empty list."""
    return "connections" in settings.model_fields_set


def with_s3(settings: Settings, options: dict[str, Any]) -> Settings:
    """Return the settings with these options added for `data` and for `out`, where those are on S3."""
    by_side = {
        side: Secret(settings.storage_options_of(side) | (options if getattr(settings, side).startswith("s3") else {}))
        for side in ("data", "out")
    }
    return settings.model_copy(update={"storage_options": by_side})


def check_database_not_lost(settings: Settings) -> None:
    """Raise InputError if the last list came from a database, and the settings no longer mention one.

    The connection may have been lost by accident. Giving the setting `connections`, even empty, passes the check.
    """
    from scheduler import sources
    from scheduler.store.versions import published

    if are_listed(settings) or sources.is_database(settings):
        return
    _, newest = max(published(settings).items(), default=(None, None))
    if newest and sources.is_database(settings.model_copy(update={"data": str(newest.manifest.settings["data"])})):
        raise InputError(
            "setting connections: the last list was made from a database, and data is not one. Name the Airflow "
            'connections in use, as in connections = ["faircall_data"]. If there are none, set connections = []'
        )
