"""What a run does about its week. It is asked when the run begins, and again before it publishes."""

from dataclasses import dataclass
from enum import StrEnum

NO_VERSION = 0


class Action(StrEnum):
    PUBLISH = "publish"  # the week's first list
    REPLACE = "replace"  # a further version
    RECHECK = "recheck"  # the published list stands, but a recheck has made a further version of it
    RESUME = "resume"  # an interrupted command claimed a version, which is not yet in place
    LEAVE = "leave"  # the published list stands

    @property
    def makes_a_list(self) -> bool:
        return self in (Action.PUBLISH, Action.REPLACE)


@dataclass(frozen=True)
class Situation:
    newest: int  # the number of the week's newest version, or NO_VERSION
    installed: bool  # whether the week's folder holds that version
    newest_at_start: int
    supersede: bool  # the user asked to replace the list, or it is a replay of inputs that have since changed


def decide(now: Situation) -> Action:
    has_list = now.newest != NO_VERSION
    claimed_meanwhile = now.newest > now.newest_at_start
    if has_list and (claimed_meanwhile or not now.supersede):
        return Action.LEAVE if now.installed else Action.RESUME
    return Action.REPLACE if has_list else Action.PUBLISH
