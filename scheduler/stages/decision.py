"""Decides what a run does with its week. The run asks when it begins, and again before it publishes."""

from dataclasses import dataclass
from enum import StrEnum

NO_VERSION = 0


class Action(StrEnum):
    """What a run does with its week."""

    PUBLISH = "publish"  # the week's first list
    REPLACE = "replace"  # a further version
    RECHECK = "recheck"  # the published list stands, but a recheck has made a further version of it
    RESUME = "resume"  # an interrupted command claimed a version, which is not yet in place
    LEAVE = "leave"  # the published list stands

    @property
    def makes_a_list(self) -> bool:
        """Return whether the action draws a new list."""
        return self in (Action.PUBLISH, Action.REPLACE)


@dataclass(frozen=True)
class Situation:
    """The state of a week's versions, and what the run was asked to do."""

    newest: int  # the number of the week's newest version, or NO_VERSION
    installed: bool  # whether the week's folder holds that version
    newest_at_start: int  # the same number when the run began
    supersede: bool  # the user asked to replace the list, or it is a replay of inputs that have since changed


def decide(situation: Situation) -> Action:
    """Return the action for this situation. A version that was claimed during the run is never replaced."""
    has_list = situation.newest != NO_VERSION
    claimed_meanwhile = situation.newest > situation.newest_at_start
    if has_list and (claimed_meanwhile or not situation.supersede):
        return Action.LEAVE if situation.installed else Action.RESUME
    return Action.REPLACE if has_list else Action.PUBLISH
