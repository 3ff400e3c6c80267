"""Loads the settings from options, the environment and the file, and reports all their errors together."""

import difflib
import os
import tomllib
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import InitSettingsSource, SettingsError, TomlConfigSettingsSource

from scheduler.config.settings import PREFIX, Settings
from scheduler.errors import InputError

_NEAR_MISS = 0.8  # a name at least this similar to a setting's is taken to be a typing mistake


class _SettingsFile(TomlConfigSettingsSource):
    def _read_file(self, file_path: Path | Traversable) -> dict[str, Any]:
        values = tomllib.loads(file_path.read_text("utf-8-sig"))  # Notepad writes a byte order mark
        # Paths are relative to this file, because cron starts the program in another folder.
        for name in ("data", "out"):
            place = values.get(name)
            if isinstance(place, str) and place and "://" not in place:
                values[name] = str(Path(str(file_path)).parent / Path(place).expanduser())
        return values


def path_of(config: Path | None) -> Path:
    """Return the path of the settings file: `config`, else FAIRCALL_CONFIG, else ./faircall.toml."""
    return Path(config or os.environ.get(f"{PREFIX}CONFIG") or "faircall.toml")


def _open_settings_file(path: Path) -> _SettingsFile:
    try:
        return _SettingsFile(Settings, path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: not TOML in UTF-8: {error}") from None


def _suggestion(name: str) -> str:
    close = difflib.get_close_matches(name.lower(), Settings.model_fields, 1, cutoff=_NEAR_MISS)
    return f"; did you mean {close[0]}?" if close else ""


def _mistyped_variables() -> list[str]:
    """Return a message for each FAIRCALL_* variable whose name is close to a setting's, but is not one.

    Other unknown names are allowed, because hosting platforms set FAIRCALL_* variables of their own.
    """
    problems = []
    for variable in os.environ:
        name = variable.removeprefix(PREFIX).split("__")[0].lower()
        if variable.startswith(PREFIX) and name not in Settings.model_fields and _suggestion(name):
            problems.append(f"{variable} is not a setting{_suggestion(name)}")
    return problems


def _describe_errors(error: ValidationError) -> list[str]:
    """Return a message for each invalid setting. It never quotes the value, which may contain a password."""
    problems = []
    for fault in error.errors():
        name = ".".join(map(str, fault["loc"]))
        if fault["type"] == "missing":
            cause = f"missing; give it in faircall.toml or as {PREFIX}{name.upper().replace('.', '__')}"
        elif fault["type"] == "extra_forbidden":
            cause = f"unknown{_suggestion(name)}"
        else:
            cause = fault["msg"].removeprefix("Value error, ")
        problems.append(f"setting {name}: {cause}" if name else f"settings: {cause}")
    return problems


def load(config: Path | None = None, fallback: dict[str, Any] | None = None, **options: Any) -> Settings:
    """Load the settings from `options`, the environment, the file and `fallback`, in that order of priority.

    The file is the one that `path_of(config)` returns. It must exist if the user named it. Options that are None are
    ignored.
    """
    path = path_of(config)
    if (config or os.environ.get(f"{PREFIX}CONFIG")) and not path.is_file():
        raise InputError(f"{path}: no such file")
    return load_if_there(path, fallback, **options)


def load_if_there(path: Path, fallback: dict[str, Any] | None = None, **options: Any) -> Settings:
    """Load the settings as `load` does, but allow the file at `path` to be missing."""
    given = {name: value for name, value in options.items() if value is not None}
    given["lower_sources"] = (_open_settings_file(path), InitSettingsSource(Settings, fallback or {}))
    problems = _mistyped_variables()
    try:
        settings = Settings(**given)
    except SettingsError as error:
        raise InputError(f"{error}: give a list or table as JSON") from None
    except ValidationError as error:
        problems += _describe_errors(error)
    if problems:
        raise InputError(*problems)
    return settings
