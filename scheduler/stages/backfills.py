"""A backfill: past weeks, replayed from one reading of the inputs."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from datetime import date, timedelta

from scheduler import progress
from scheduler.cohort import Reading
from scheduler.config import Settings
from scheduler.errors import BlockedByAudit, FaircallError, InputError, UsageError
from scheduler.records.days import monday
from scheduler.remedies import Advice, Line
from scheduler.stages import cleanup, preconditions, steps
from scheduler.stages.cleanup import remove_erased
from scheduler.stages.publishing import publish
from scheduler.stages.run import Run
from scheduler.store.folder import Folder
from scheduler.store.versions import Kind

AHEAD = 2  # weeks whose models are being fitted while an earlier one is finished


def _replay(weeks: list[date], reading: Reading, again: bool) -> dict[date, FaircallError]:
    """Run the five stages for each week, and return the error of each week that failed."""
    from scheduler.forecast.scoring import one_thread, threads  # torch is slow to import

    failures: dict[date, FaircallError] = {}

    @contextmanager
    def noting_failure(run: Run) -> Iterator[None]:
        try:
            yield
        except (InputError, BlockedByAudit) as error:
            failures[run.week] = error

    def start_weeks(pool: Executor) -> Iterator[tuple[Run, Future[None]]]:
        """Extract each week and start fitting its model, keeping AHEAD weeks in progress. Yield them in order."""
        fitting: deque[tuple[Run, Future[None]]] = deque()
        for week in progress.steps(weeks, "Replaying the weeks"):
            run = Run(reading.settings, week, backfill=True, replace=again)
            with noting_failure(run):
                steps.extract(run, reading)
                fitting.append((run, pool.submit(steps.predict, run)))
            if len(fitting) > AHEAD:
                yield fitting.popleft()
        yield from fitting

    with one_thread(), threads() as pool:
        for run, fitted in start_weeks(pool):
            with noting_failure(run):
                fitted.result()
                steps.allocate(run)
                steps.audit(run)
                publish(run)
    return failures


def _prefixed_with_week(week: date, line: Line) -> Line:
    return f"{week}: {line}" if isinstance(line, str) else Advice(f"{week}: {line.text}", line.remedy)


def backfill(settings: Settings, first: date, last: date, again: bool = False) -> Folder:
    """Replay the weeks from `first` to `last`, both included, and return the folder that has the replays.

    A week that fails does not stop the others; the errors are raised together at the end. With `again`, weeks whose
    replay is up to date are replayed too.
    """
    first = monday(first)
    last = monday(last)
    if first > last:
        raise UsageError(f"the first week, {first}, is after the last, {last}")
    preconditions.refuse_future(last, settings)
    cleanup.tidy(settings)
    weeks = [first + timedelta(days) for days in range(0, (last - first).days + 1, 7)]
    reading = Reading(settings, first, last, is_replay=True)
    failures = _replay(weeks, reading, again)
    remove_erased(settings)
    if failures:
        kind = BlockedByAudit if all(isinstance(error, BlockedByAudit) for error in failures.values()) else InputError
        raise kind(*(_prefixed_with_week(week, line) for week in sorted(failures) for line in failures[week].lines))
    return Folder.out(settings) / Kind.BACKFILL
