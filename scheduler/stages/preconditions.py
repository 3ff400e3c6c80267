"""Refuses a command that asks for what cannot be done."""

from datetime import date

from scheduler.config import Settings
from scheduler.errors import UsageError
from scheduler.remedies import Advice, Replay
from scheduler.stages.run import Run
from scheduler.store.versions import published


def refuse_future(week: date, settings: Settings) -> None:
    """Raise UsageError if the week has not begun."""
    if week > settings.today():
        raise UsageError(
            f"the week of {week} has not begun in {settings.timezone}, so its list would be stale before it was dialled"
        )


def refuse_stale(run: Run) -> None:
    """Raise UsageError if the run is live and a later week is already published."""
    newest = run.week if run.backfill else max(published(run.settings), default=run.week)
    if newest > run.week:
        problem = f"the week of {newest} is already published, so a list for {run.week} would never be dialled."
        raise UsageError(Advice(f"{problem} To replay it,", Replay(run.week)))


def refuse_misuse(run: Run) -> None:
    """Raise UsageError if the run's week has not begun, or if it asks both to replace and to top up."""
    refuse_future(run.week, run.settings)
    if run.replace and run.top_up:
        raise UsageError("a list cannot be both replaced and topped up")
