"""Puts a remedy into the words of Airflow's trigger form."""

from typing import assert_never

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
