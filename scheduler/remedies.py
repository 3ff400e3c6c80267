"""What a user can do about a problem.

The same remedy is an option on the command line, and a field of a form in Airflow. So a message carries it as a
record. `for_the_shell` turns it into text for the command line, and orchestration/wording.py does so for the form.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import assert_never

# These sentences only point to a shortcut. The message around each says what to set, so Airflow leaves them out.
SETUP_MAPS = "`faircall setup` proposes the mappings"
RUN_SETUP = "`faircall setup` drafts such lines"


@dataclass(frozen=True)
class AcceptFeedGap:
    """The remedy of continuing although the call log or other past data has a gap."""


@dataclass(frozen=True)
class AcceptRosterChange:
    """The remedy of continuing although the roster has changed suddenly."""


@dataclass(frozen=True)
class Replay:
    """The remedy of replaying a past week as a backfill."""

    week: date


@dataclass(frozen=True)
class TopUp:
    """The remedy of adding mothers to the published list."""


@dataclass(frozen=True)
class AnotherSeed:
    """The remedy of running again with another random seed."""


@dataclass(frozen=True)
class StartAgain:
    """The remedy of running the week again from its first stage."""


@dataclass(frozen=True)
class UseSettings:
    """The remedy of running again with any one of these groups of settings."""

    choices: list[dict[str, float]]
    replace: bool = False  # the week has a list, so the run must ask to change it again
    top_up: bool = False

    def spell(self, setting: Callable[[str, str], str]) -> str:
        """Return the choices as text. `setting` formats one setting's name and value."""
        groups = (
            " and ".join(setting(name, f"{Decimal(str(value)).normalize():f}") for name, value in choice.items())
            for choice in self.choices
        )
        return ", or with ".join(groups)


Remedy = AcceptFeedGap | AcceptRosterChange | Replay | TopUp | AnotherSeed | StartAgain | UseSettings
Wording = Callable[[Remedy], str]


def shell_wording(remedy: Remedy) -> str:
    """Return the remedy as a user of the command line would carry it out."""
    match remedy:
        case AcceptFeedGap():
            return "go on with --accept-feed-gap"
        case AcceptRosterChange():
            return "go on with --accept-roster-change"
        case Replay(week):
            return f"use: faircall backfill --from {week} --to {week}"
        case TopUp():
            return "use: faircall run --top-up"
        case AnotherSeed():
            return "run again with another --seed"
        case StartAgain():
            return "run the week again from extract"
        case UseSettings():
            option = "--replace" if remedy.replace else "--top-up" if remedy.top_up else None
            keep = f" Its list stands, so keep {option}." if option else ""
            return f"with {remedy.spell('{} = {}'.format)}.{keep}"
    assert_never(remedy)


@dataclass(frozen=True)
class Advice:
    """A line of a message that ends with a remedy. The remedy's words complete the last sentence of `text`."""

    text: str
    remedy: Remedy


Line = str | Advice


def in_words(lines: list[Line], wording: Wording = shell_wording) -> str:
    """Return the lines as text, with each remedy in the given wording."""
    text = "\n".join(line if isinstance(line, str) else f"{line.text} {wording(line.remedy)}" for line in lines)
    if wording is shell_wording:
        return text
    return "\n".join(line for line in text.replace(f" {RUN_SETUP}.", "").splitlines() if SETUP_MAPS not in line)
