"""A backfill: past weeks, replayed from one reading of the inputs."""

from datetime import date, timedelta

from scheduler import progress
from scheduler.cohort import Reading
from scheduler.config import Settings
from scheduler.errors import FaircallError, Held, InputError
from scheduler.records.days import monday
from scheduler.stages import guards, steps, upkeep
from scheduler.stages.run import Run
from scheduler.store.folder import Folder
from scheduler.store.versions import Kind


def backfill(settings: Settings, first: date, last: date, again: bool = False) -> Folder:
    """A week that fails does not stop the others. With `again`, those that are up to date are replayed too."""
    first = monday(first)
    last = monday(last)
    if first > last:
        raise InputError(f"--from {first} is after --to {last}")
    guards.refuse_future(last, settings)
    upkeep.tidy(settings)
    reading = Reading(settings, first, last, meanwhile=steps.import_model)
    failures: dict[date, FaircallError] = {}
    for days in progress.steps(range(0, (last - first).days + 1, 7), "Replaying the weeks"):
        week = first + timedelta(days)
        try:
            steps.perform(Run(settings, week, backfill=True, replace=again), reading)
        except (InputError, Held) as error:
            failures[week] = error
    if failures:
        kind = Held if all(isinstance(error, Held) for error in failures.values()) else InputError
        raise kind("\n".join(f"{week}: {error}" for week, error in failures.items()))
    return Folder.out(settings) / Kind.BACKFILL
