"""Edits the settings file, and keeps everything that a person wrote in it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import ParseError
from tomlkit.items import Array, Table

from scheduler.config import Settings
from scheduler.sources.report import as_toml
from scheduler.store import disk

_HEADING = """\
# Faircall's settings, drafted by `faircall setup`. Read them: each line is a guess until you have checked it.
# A line that begins with # is not in force. To accept one, remove its #.

"""


class SettingsDraft:
    """A settings file that is being edited. `settings` follows the edits, and `save` writes the file."""

    def __init__(self, path: Path, settings: Settings) -> None:
        """Open the file at `path`, or start a new one. `settings` are those that apply before any edit."""
        self.path = path
        self.settings = settings
        self.added: list[str] = []  # the new lines, to be shown
        self.suggested: list[str] = []  # messages about suggestions that a run does not need
        self._text = path.read_text("utf-8-sig") if path.exists() else _HEADING
        self._document = tomlkit.parse(self._text.removeprefix(_HEADING))
        self._notes: list[str] = []

    def has_mentioned(self, text: str) -> bool:
        """Return whether the file had this text already, perhaps in a comment."""
        return text in self._text

    def has(self, setting: str) -> bool:
        """Return whether the file sets this setting. A comment does not count."""
        return setting in self._document

    def _table(self, *names: str) -> Any:
        place: Any = self._document
        for name in names:
            if name not in place:
                place[name] = tomlkit.table(is_super_table=name == "columns")
            place = place[name]
        return place

    def write(self, setting: str, value: object) -> None:
        """Put a top-level setting in the file, without changing `self.settings`."""
        if self._document.get(setting) != value:
            self._document[setting] = value
            self.added.append(f"{setting} = {tomlkit.item(value).as_string()}")

    def set(self, names: tuple[str, ...], value: object) -> None:
        """Set a value in the file and in `self.settings`. `names` is its key, such as ("tables", "calls")."""
        *tables, last = names
        self._table(*tables)[last] = value
        self.added.append(
            f"{'.'.join(tomlkit.key(name).as_string() for name in names)} = {tomlkit.item(value).as_string()}"
        )

        def merged(old: Any, path: tuple[str, ...]) -> object:
            return {**old, path[0]: merged(old.get(path[0], {}), path[1:])} if path else value

        self.settings = Settings.model_validate(merged(dict(self.settings), names))

    def _array(self, setting: str) -> Array:
        """Return a setting's list in the file, first adding it if needed, so that comments can be put in it."""
        if not isinstance(self._document.get(setting), Array):
            self._document[setting] = list(getattr(self.settings, setting))
        array: Array = self._document[setting]
        return array

    def _add_line(self, setting: str, *values: str, comment: str | None = None) -> None:
        array = self._array(setting)
        body = array.as_string()[1:-1].rstrip()
        line = "".join(f"{as_toml(value)}, " for value in values) + (f"# {comment}" if comment else "")
        try:
            tomlkit.array(f'[{body}\n""]')
        except ParseError:  # its last value has no comma
            body += "\n    ," if "#" in body.rpartition("\n")[2] else ","
        self._document[setting] = tomlkit.array(f"[{body}\n    {line.rstrip()}\n]")

    def extend(self, setting: str, values: Iterable[str]) -> None:
        """Add to a list setting the values that it lacks, in the file and in `self.settings`."""
        values = [value for value in values if value not in getattr(self.settings, setting)]
        if values:
            self._add_line(setting, *values)
            self.added.append(f"{setting} += {as_toml(values)}")
            self.settings = Settings.model_validate(dict(self.settings) | {setting: self._array(setting).unwrap()})

    def suggest_values(self, setting: str, why: str, values: Iterable[str]) -> None:
        """Add values to a list setting as a comment, under the comment `why`. Removing the # accepts them."""
        self._add_line(setting, comment=why)
        self._add_line(setting, comment=" ".join(f"{as_toml(value)}," for value in values))

    def suggest_entry(self, setting: str, lines: Iterable[str]) -> None:
        """Add comments to a table of the file, such as [callable_when]."""
        old: Mapping[str, Any] = self._document.get(setting, {})
        if not isinstance(old, Table) or old.is_super_table():  # comments need a [heading] to go under
            table = tomlkit.table(is_super_table=False)
            table.update(old)
            self._document.pop(setting, None)
            self._document[setting] = table
        for line in lines:
            self._document[setting].add(tomlkit.comment(line))
        self._document[setting].add(tomlkit.nl())

    def note(self, *lines: str) -> None:
        """Add comment lines above the settings, unless the file already has the last of these lines."""
        if not self.has_mentioned(lines[-1]):
            self._notes += [*(f"# {line}" for line in lines), ""]

    def save(self) -> None:
        """Write the file."""
        heading = _HEADING if self._text.startswith(_HEADING) else ""
        text = heading + "".join(f"{line}\n" for line in self._notes) + tomlkit.dumps(self._document)
        if self.path.exists():
            self.path.write_text(text, "utf-8")
        else:  # create it with private permissions, since a password may be added later
            disk.write(self.path, text.encode())
