"""Faircall's settings. A command-line option overrides FAIRCALL_<NAME>, which overrides faircall.toml."""

from scheduler.config.loading import load, load_if_there, path_of
from scheduler.config.locations import redact
from scheduler.config.settings import Attribute, Settings, Trial
from scheduler.config.tables import CONTACTS, FEATURES, MAY_BE_ABSENT, OPTIONAL, REQUIRED, Table

__all__ = [
    "CONTACTS",
    "FEATURES",
    "MAY_BE_ABSENT",
    "OPTIONAL",
    "REQUIRED",
    "Attribute",
    "Settings",
    "Table",
    "Trial",
    "load",
    "load_if_there",
    "path_of",
    "redact",
]
