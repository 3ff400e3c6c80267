"""What must still be true for a week to get a list, or for its list to stand."""

import logging
from datetime import date

import numpy as np
import pandas as pd

from scheduler import sources
from scheduler.cohort import fingerprints
from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.errors import FaircallError, InputError
from scheduler.records.bits import Array
from scheduler.records.ids import find
from scheduler.records.reasons import NEVER_PHONED, Reason
from scheduler.records.week import Allocation, Cohort
from scheduler.stages.run import Run
from scheduler.store.erasures import Erasures
from scheduler.store.formats import SCORES
from scheduler.store.history import numbers_before
from scheduler.store.versions import Version, published

logger = logging.getLogger(__name__)


def refuse_future(week: date, settings: Settings) -> None:
    if week > settings.today():
        raise InputError(
            f"the week of {week} has not begun in {settings.timezone}, so its list would be stale before it was dialled"
        )


def refuse_stale(run: Run) -> None:
    newest = run.week if run.backfill else max(published(run.settings), default=run.week)
    if newest > run.week:
        raise InputError(
            f"the week of {newest} is already published, so a list for {run.week} would never be dialled. "
            f"To replay it, use: faircall backfill --from {run.week} --to {run.week}"
        )


def people_now(run: Run) -> People:
    """As extract read them or, in another process, read again: names and phones are never handed over."""
    if run.people is None:
        run.people = People(sources.read_tables(run.settings), run.settings, run.week, run.week)
        if not run.backfill:
            run.people.record_holds()
    return run.people


def barred(ids: pd.Series, people: People, week: date) -> Array:
    rows = find(people.roster.ids, ids)
    return (rows < 0) | ~np.isin(people.standing(week).reason[rows], (Reason.NONE, Reason.NO_CALLER))


def _excluded(rows: Array, people: People, week: date) -> Array:
    """Those whom not even a clinician's request can keep on a list."""
    return (rows < 0) | np.isin(people.standing(week).reason[rows], NEVER_PHONED)


def _is_unfit(listed: pd.Series, kept: int, people: People, week: date) -> bool:
    """Whether someone must now leave this list. The first `kept`, of a top-up, leave only if excluded or held."""
    rows = find(people.roster.ids, listed)
    standing = people.standing(week)
    excluded = _excluded(rows, people, week)
    shares_a_phone = people.roster.phones.take(rows).repeated() & ~standing.must_call[rows]
    return bool(excluded.any() or shares_a_phone[kept:].any() or barred(listed[kept:], people, week).any())


def basis_has_changed(run: Run) -> bool:
    """Whether an earlier list, or who may be phoned, has changed since extract in a way that matters to this list."""
    refuse_stale(run)
    cohort = run.get(Cohort)
    if not run.backfill and numbers_before(published(run.settings), run.week) != cohort.findings.earlier_lists:
        return True
    if Erasures(run.settings).names != cohort.findings.erasure_files:
        return True
    if not run.name:
        return False
    people = people_now(run)
    listed = cohort.enrolled_ids.iloc[run.get(Allocation).order]
    other_follow_up = len(people.standing(run.week).follow_up) != cohort.findings.follow_up
    team_then = {name: value for name, value in cohort.findings.fingerprints.items() if name in fingerprints.OF_TEAM}
    other_team = team_then != fingerprints.of_team(people, run.week)
    return other_follow_up or other_team or _is_unfit(listed, len(cohort.kept.mothers), people, run.week)


def refuse_new_erasure(settings: Settings, known: list[str]) -> None:
    """The last thing before a claim, since files that were made before an erasure would bring her back."""
    if Erasures(settings).names != known:
        raise FaircallError("A mother was erased while this ran, so nothing was published. Run it again.")


def look_over(version: Version, run: Run) -> None:
    """Refuses another programme's list, and says if this one's needs a recheck. It stands even with no inputs."""
    try:
        tables, _ = sources.read_what_can_be(run.settings)
    except FaircallError:
        if version.manifest.settings["data"] == run.settings.public()["data"]:
            return
        raise
    people = People(tables, run.settings, run.week, run.week)
    if max(people.history.versions, default=run.week) > run.week:  # nobody dials it any more
        return
    scores = version.get(SCORES).query("selected")
    excluded = _excluded(find(people.roster.ids, scores["user_id"]), people, run.week)
    must_leave = np.where(scores["must_call"], excluded, barred(scores["user_id"], people, run.week))
    if count := int(must_leave.sum()):
        logger.warning("%d on the published list must no longer be phoned. Recheck it before anyone dials.", count)
