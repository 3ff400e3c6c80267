"""Says why one mother was or was not listed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.config.tables import BEST_TIME
from scheduler.eligibility.reasons import NOT_ENROLLED, Reason
from scheduler.eligibility.withdrawal import barred
from scheduler.erasure.record import Erasures
from scheduler.errors import FaircallError, InputError
from scheduler.records.days import day_number
from scheduler.records.ids import find_one
from scheduler.store.formats import CALL_LIST, FOLLOW_UP, SCORES, SUMMARY, WITHDRAWN, CsvFile
from scheduler.store.versions import Kind, Version, Week

LIKELY = 0.5  # a chance of being drawn
UNLIKELY = 0.1


_UNKNOWN = "that user_id is neither in the week's scores nor on the roster, or she has been erased"


@dataclass(frozen=True)
class _Now:
    """What today's inputs say of her."""

    barred: Reason
    dialled: bool
    follow_up: list[str] | None  # None for a past week


def _not_enrolled(settings: Settings, user_id: str, week: date) -> str:
    people = People.read(settings, week)
    row = find_one(people.roster.ids, user_id)
    if row is None:
        raise InputError(_UNKNOWN)
    reason = Reason(people.eligibility(week).reason[row])
    if reason in NOT_ENROLLED:
        return f"Not listed: she was not enrolled ({reason.text})."
    return f"Not listed: she was not enrolled then. The roster has changed, and shows her as enrolled ({reason.text})."


def _now(settings: Settings, her: pd.Series, week: date) -> _Now | None:
    """Return None if the inputs cannot be read."""
    with suppress(FaircallError):
        people = People.read(settings, week)
        mother = people.history.numbering.find(pd.Series([her["user_id"]], dtype="str"))
        eligibility = people.eligibility(week)
        dialled = bool(np.isin(mother, people.calls_made(week).mothers).any())
        if week < max(people.history.versions):  # what bars her today says nothing of a past list
            return _Now(Reason.NONE, dialled, follow_up=None)
        (reason,) = barred(mother, np.array([her["must_call"]]), eligibility, trusted=True)
        follow_up = [entry.reason for entry in eligibility.follow_up() if entry.user_id == her["user_id"]]
        return _Now(Reason(reason), dialled, follow_up)
    return None


def _noted(version: Version, file: CsvFile, user_id: str) -> list[str]:
    """The reasons that one of the week's files gives for her."""
    if not version.has(file.name):
        return []
    rows = version.get(file)
    return rows["reason"][rows["user_id"] == user_id].tolist()


def _verdict(her: pd.Series, version: Version) -> str:
    if her["selected"] and her["must_call"]:
        return f"Listed at rank {her['rank']}: she is in must_call."
    if her["selected"] and her["call_back"]:
        return f"Listed at rank {her['rank']}: she asked to be called back."
    if her["selected"] and not her["drawn"]:
        return f"Listed at rank {her['rank']} by a recheck, in place of a mother who was withdrawn, or by a top-up."
    if her["selected"] and her["probability"] >= LIKELY:
        return f"Listed at rank {her['rank']}: a call should help her more than most in her group."
    if her["selected"]:
        return f"Listed at rank {her['rank']}: she was drawn by lot."
    if her["probability"] >= UNLIKELY:
        return "Not listed: she was eligible, but she lost the draw."
    rivals = "in her group, or with the same callers," if "callers" in version.manifest.inputs else "in her group"
    return f"Not listed: she was eligible, but a call should help others {rivals} more."


def _account(scores: pd.DataFrame, row: int, version: Version, now: _Now | None) -> Iterator[str]:
    her = scores.iloc[row]
    withdrawn = [] if her["selected"] else _noted(version, WITHDRAWN, her["user_id"])
    if withdrawn:
        yield f"Listed, and then withdrawn by a recheck: {withdrawn[-1]}."
    elif her["dialled"] and not her["selected"]:
        yield "Not on the current list: she was dialled from an earlier version."
    elif now and now.dialled and not her["selected"]:
        yield "Not on the current list."
    elif not her["eligible"]:
        yield f"Not listed: she was enrolled but not eligible ({her['reason']})."
    elif now and now.barred and not her["selected"]:
        yield f"Not listed, and since the draw she has come to be not eligible ({now.barred.text})."
    else:
        yield _verdict(her, version)
    if now and now.barred and her["selected"]:
        yield f"She must no longer be phoned ({now.barred.text}). A recheck will withdraw her."
    if now and now.dialled:
        yield "She had a service call in that week."
    follow_up = now.follow_up if now and now.follow_up is not None else _noted(version, FOLLOW_UP, her["user_id"])
    yield from (f"To follow up: {reason}." for reason in follow_up)
    if her["selected"] or (her["eligible"] and not (withdrawn or (now and (now.barred or now.dialled)))):
        yield from _figures(her, scores, version)


def _figures(her: pd.Series, scores: pd.DataFrame, version: Version) -> Iterator[str]:
    rivals = scores["index"][scores["eligible"]]
    call_list = version.get(CALL_LIST).set_index("user_id")
    if her["selected"] and "caller" in call_list:
        yield f"Her caller is {call_list['caller'][her['user_id']]}."
    if her[BEST_TIME]:
        yield f"She is likeliest to pick up at {her[BEST_TIME]}."
    yield f"Her chance of being drawn was {100 * her['probability']:.3g}%."
    yield (
        f"She was {'engaged' if her['state'] else 'not engaged'} when last observed. Her chance of engaging that week "
        f"was {her['p_engage_no_call']:.0%} with no call and {her['p_engage_call']:.0%} with one."
    )
    yield (
        f"A call was expected to add {her['index']:.2f} engaged weeks in all, which placed her "
        f"{(rivals > her['index']).sum() + 1:,} of {len(rivals):,} eligible mothers, "
        f"for {scores['drawn'].sum():,} calls."
    )


def _of_visits(version: Version, user_id: str) -> Iterator[str]:
    scores = version.get(SCORES)
    row = find_one(scores["user_id"], user_id)
    if row is None:
        return
    her = scores.iloc[row]
    visit_list = version.get(CALL_LIST).set_index("user_id")
    if her["selected"]:
        visitor = f" Her visitor is {visit_list['caller'][her['user_id']]}." if "caller" in visit_list else ""
        yield f"Home visit: listed at rank {her['rank']}.{visitor}"
    elif withdrawn := _noted(version, WITHDRAWN, her["user_id"]):
        yield f"Home visit: listed, and then withdrawn by a recheck: {withdrawn[-1]}."
        return
    elif not her["eligible"]:
        yield f"Home visit: not eligible ({her['reason']})."
        return
    else:
        yield "Home visit: eligible, but not listed."
    yield (
        f"A visit was expected to add {her['index']:.2f} engaged weeks more than a call. "
        f"Her chance of being drawn for one was {100 * her['probability']:.3g}%."
    )


def explain(settings: Settings, user_id: str, week: date) -> str:
    live = Week.at(settings, Kind.LIVE, week)
    version = live.newest() or Week.at(settings, Kind.BACKFILL, week).newest()
    if not version:
        why = (
            "the week was blocked by the audit, so nobody was listed"
            if SUMMARY.name in live.folder.list()
            else "nothing is published"
        )
        raise InputError(f"{live.folder}: {why}")
    title = f"Week of {week}"
    if version.manifest.backfill:
        title += ", as replayed by a backfill that nobody dialled"
    if Erasures(settings).find(pd.Series([user_id], dtype="str"), day_number(week)):  # a backup may have her still
        raise InputError(_UNKNOWN)
    scores = version.get(SCORES)
    row = find_one(scores["user_id"], user_id)
    if row is None:
        return f"{title}\n{_not_enrolled(settings, user_id, week)}"
    now = None if version.manifest.backfill else _now(settings, scores.iloc[row], week)
    visits = _of_visits(version.visits, user_id) if version.visits else ()
    return "\n".join([title, *_account(scores, row, version, now), *visits])
