"""Describes remedies and failures in the words that Airflow's users need."""

from typing import assert_never

from scheduler.errors import FaircallError
from scheduler.remedies import (
    AcceptFeedGap,
    AcceptRosterChange,
    AnotherSeed,
    Remedy,
    Replay,
    StartAgain,
    TopUp,
    UseSettings,
)

_FIELDS = {"budget": "Budget", "kl_threshold": "KL threshold", "second_attribute.kl_threshold": "Second KL threshold"}


def form_wording(remedy: Remedy) -> str:
    """Return the remedy as a user of Airflow's screens would carry it out."""
    match remedy:
        case AcceptFeedGap():
            return "trigger faircall_weekly with Accept a feed gap ticked"
        case AcceptRosterChange():
            return "trigger the run again with Accept a roster change ticked"
        case Replay(week):
            return f"trigger with Week set to {week} and Replay ticked"
        case TopUp():
            return "trigger faircall_weekly with Top up ticked"
        case AnotherSeed():
            return "run again with another value of the setting seed"
        case StartAgain():
            return "clear extract and everything downstream"
        case UseSettings():
            box = "Replace" if remedy.replace else "Top up" if remedy.top_up else None
            tick = f" Its list stands, so tick {box} too." if box else ""
            return f"if triggered with {remedy.spell(lambda name, value: f'{_FIELDS[name]} set to {value}')}.{tick}"
    assert_never(remedy)


def cause_for_an_alert(error: BaseException | None, wrapper: type[Exception]) -> str:
    """Return why a task failed, with no personal detail.

    Faircall's own messages are given whole. `wrapper` is the Airflow exception in which the DAG raises some of them.
    Another library's message may quote a cell, so only the error's type is given.
    """
    if isinstance(error, (FaircallError, wrapper)):
        return str(error)
    return f"{type(error).__name__}. See the traceback in the task's log"
