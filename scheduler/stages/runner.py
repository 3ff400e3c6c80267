"""Runs the stages of a week, all in one process or each in its own, and cleans up `out` when one fails."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta

from scheduler.config import Settings
from scheduler.errors import BlockedByAudit, ConcurrentChange, FaircallError, InputError, UsageError
from scheduler.remedies import in_words
from scheduler.report import index
from scheduler.stages import preconditions
from scheduler.stages.cleanup import remove_erased
from scheduler.stages.publishing import publish
from scheduler.stages.result import Result
from scheduler.stages.run import Run
from scheduler.stages.steps import DRAWING_STAGES
from scheduler.store.folder import Folder
from scheduler.store.versions import published, write_failure

logger = logging.getLogger(__name__)

Stage = Callable[[Run], Result | None]
STAGES: dict[str, Stage] = {stage.__name__: stage for stage in (*DRAWING_STAGES, publish)}


def _show_failure(run: Run) -> None:
    """Mark a live week as failed, so that last week's "Ready" does not stand on top of the index."""
    has_index = Folder.out(run.settings).read(index.PAGE)
    if has_index and run.week >= max(published(run.settings), default=run.week):
        write_failure(run.settings, run.week)
        index.refresh(run.settings)


def _recheck_after_failure(run: Run, error: FaircallError) -> None:
    """Recheck the published list after a failed replacement or top-up, and add what changed to the error.

    Callers still have that list, so it must stay up to date.
    """
    if (run.replace or run.top_up) and run.target.newest():
        try:
            rechecked = recheck(run.settings, run.week)
        except FaircallError as fault:
            error.lines += [line for line in fault.lines if line not in error.lines]
        else:
            if rechecked.changes:
                error.lines += ["The published list was rechecked.", *rechecked.recheck_lines()]


@contextmanager
def _with_cleanup(run: Run) -> Iterator[None]:
    """Refuse a misused run, deal with a failure of the block, and remove erased mothers from `out` afterwards."""
    preconditions.refuse_misuse(run)
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        with suppress(FaircallError, OSError):  # the storage may be what failed
            if run.backfill and isinstance(error, InputError):  # a replay is not retried after bad input
                run.abandon()
            if not run.backfill and isinstance(error, BlockedByAudit | InputError):
                _recheck_after_failure(run, error)
            if not (run.backfill or isinstance(error, BlockedByAudit | ConcurrentChange)):
                _show_failure(run)
        with suppress(FaircallError, OSError):
            remove_erased(run.settings)
        raise
    remove_erased(run.settings)


def recheck_newest(settings: Settings, since: date) -> Result | None:
    """Recheck the newest list, which callers are working on. Return None if its week is before `since`."""
    newest = max(published(settings), default=date.min)
    return perform(Run(settings, newest, recheck_only=True)) if newest >= since else None


def perform(run: Run) -> Result:
    """Run every stage in this process, and return the result. If a later week is published, recheck that too."""
    with _with_cleanup(run):
        for stage in DRAWING_STAGES:
            stage(run)
        result = publish(run)
    later = None if run.backfill else recheck_newest(run.settings, since=run.week + timedelta(weeks=1))
    if later and later.changes:
        logger.warning("The week of %s was rechecked too. %s", later.week, in_words(later.recheck_lines()))
    return result


def complete(run: Run) -> Folder:
    """Run every stage in this process, and return the week's folder."""
    return perform(run).folder


def recheck(settings: Settings, day: date) -> Result:
    """Bring the published list of the week of `day` up to date.

    If the inputs look broken, withdraw the mothers whom they explicitly exclude, and then raise InputError.
    """
    return perform(Run(settings, day, recheck_only=True))


def _stages_due(name: str, run: Run) -> list[str]:
    """Return the names of the stages to run: this one, preceded by the earlier ones if their records are gone.

    The records are gone after the audit has blocked the week, or after an erasure.
    """
    if run.has_records or (name == publish.__name__ and run.own_version()):
        return [name]
    return list(STAGES)[: list(STAGES).index(name) + 1]


def perform_stage(name: str, run: Run) -> Result | None:
    """Run the stage with this name, as one Airflow task does. Only `publish` returns a result."""
    with _with_cleanup(run):
        *_earlier, result = (STAGES[due](run) for due in _stages_due(name, run))
    return result
