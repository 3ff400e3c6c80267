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
from scheduler.eligibility.withdrawal import barring_reasons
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
class _CurrentStatus:
    """What today's inputs say about the mother."""

    barred: Reason
    dialled: bool
    follow_up: list[str] | None  # None for a past week


def _explain_not_enrolled(settings: Settings, user_id: str, week: date) -> str:
    """Return the explanation for a mother who is not in the week's scores."""
    people = People.read(settings, week)
    row = find_one(people.roster.ids, user_id)
    if row is None:
        raise InputError(_UNKNOWN)
    reason = Reason(people.eligibility(week).reason[row])
    if reason in NOT_ENROLLED:
        return f"Not listed: she was not enrolled ({reason.text})."
    return f"Not listed: she was not enrolled then. The roster has changed, and shows her as enrolled ({reason.text})."


def _current_status(settings: Settings, score: pd.Series, week: date) -> _CurrentStatus | None:
    """Return what today's inputs say about the mother with this row of scores, or None if they cannot be read."""
    with suppress(FaircallError):
        people = People.read(settings, week)
        mother = people.history.numbering.find(pd.Series([score["user_id"]], dtype="str"))
        eligibility = people.eligibility(week)
        dialled = bool(np.isin(mother, people.calls_made(week).mothers).any())
        if week < max(people.history.versions):  # what bars her today says nothing of a past list
            return _CurrentStatus(Reason.NONE, dialled, follow_up=None)
        (reason,) = barring_reasons(mother, np.array([score["must_call"]]), eligibility, trusted=True)
        follow_up = [entry.reason for entry in eligibility.follow_up() if entry.user_id == score["user_id"]]
        return _CurrentStatus(Reason(reason), dialled, follow_up)
    return None


def _reasons_in_file(version: Version, file: CsvFile, user_id: str) -> list[str]:
    """Return the reasons that one of the week's files gives for this mother."""
    if not version.has(file.name):
        return []
    rows = version.get(file)
    return rows["reason"][rows["user_id"] == user_id].tolist()


def _verdict(score: pd.Series, version: Version) -> str:
    """Return why an eligible mother was or was not drawn, from her row of the scores."""
    if score["selected"] and score["must_call"]:
        return f"Listed at rank {score['rank']}: she is in must_call."
    if score["selected"] and score["call_back"]:
        return f"Listed at rank {score['rank']}: she asked to be called back."
    if score["selected"] and not score["drawn"]:
        return f"Listed at rank {score['rank']} by a recheck, in place of a mother who was withdrawn, or by a top-up."
    if score["selected"] and score["probability"] >= LIKELY:
        return f"Listed at rank {score['rank']}: a call should help her more than most in her group."
    if score["selected"]:
        return f"Listed at rank {score['rank']}: she was drawn by lot."
    if score["probability"] >= UNLIKELY:
        return "Not listed: she was eligible, but she lost the draw."
    rivals = "in her group, or with the same callers," if "callers" in version.manifest.inputs else "in her group"
    return f"Not listed: she was eligible, but a call should help others {rivals} more."


def _explain_call(scores: pd.DataFrame, row: int, version: Version, status: _CurrentStatus | None) -> Iterator[str]:
    """Yield the lines that explain why the mother at this `row` of the scores is or is not on the call list."""
    score = scores.iloc[row]
    withdrawn = [] if score["selected"] else _reasons_in_file(version, WITHDRAWN, score["user_id"])
    if withdrawn:
        yield f"Listed, and then withdrawn by a recheck: {withdrawn[-1]}."
    elif score["dialled"] and not score["selected"]:
        yield "Not on the current list: she was dialled from an earlier version."
    elif status and status.dialled and not score["selected"]:
        yield "Not on the current list."
    elif not score["eligible"]:
        yield f"Not listed: she was enrolled but not eligible ({score['reason']})."
    elif status and status.barred and not score["selected"]:
        yield f"Not listed, and since the draw she has come to be not eligible ({status.barred.text})."
    else:
        yield _verdict(score, version)
    if status and status.barred and score["selected"]:
        yield f"She must no longer be phoned ({status.barred.text}). A recheck will withdraw her."
    if status and status.dialled:
        yield "She had a service call in that week."
    follow_up = (
        status.follow_up
        if status and status.follow_up is not None
        else _reasons_in_file(version, FOLLOW_UP, score["user_id"])
    )
    yield from (f"To follow up: {reason}." for reason in follow_up)
    if score["selected"] or (score["eligible"] and not (withdrawn or (status and (status.barred or status.dialled)))):
        yield from _figures(score, scores, version)


def _figures(score: pd.Series, scores: pd.DataFrame, version: Version) -> Iterator[str]:
    """Yield the lines with the mother's caller, best time, chances and index."""
    rivals = scores["index"][scores["eligible"]]
    call_list = version.get(CALL_LIST).set_index("user_id")
    if score["selected"] and "caller" in call_list:
        yield f"Her caller is {call_list['caller'][score['user_id']]}."
    if score[BEST_TIME]:
        yield f"She is likeliest to pick up at {score[BEST_TIME]}."
    yield f"Her chance of being drawn was {100 * score['probability']:.3g}%."
    yield (
        f"She was {'engaged' if score['state'] else 'not engaged'} when last observed. Her chance of engaging that "
        f"week was {score['p_engage_no_call']:.0%} with no call and {score['p_engage_call']:.0%} with one."
    )
    yield (
        f"A call was expected to add {score['index']:.2f} engaged weeks in all, which placed her "
        f"{(rivals > score['index']).sum() + 1:,} of {len(rivals):,} eligible mothers, "
        f"for {scores['drawn'].sum():,} calls."
    )


def _explain_visit(version: Version, user_id: str) -> Iterator[str]:
    """Yield the lines that explain why the mother is or is not on the list of visits."""
    scores = version.get(SCORES)
    row = find_one(scores["user_id"], user_id)
    if row is None:
        return
    score = scores.iloc[row]
    visit_list = version.get(CALL_LIST).set_index("user_id")
    if score["selected"]:
        visitor = f" Her visitor is {visit_list['caller'][score['user_id']]}." if "caller" in visit_list else ""
        yield f"Home visit: listed at rank {score['rank']}.{visitor}"
    elif withdrawn := _reasons_in_file(version, WITHDRAWN, score["user_id"]):
        yield f"Home visit: listed, and then withdrawn by a recheck: {withdrawn[-1]}."
        return
    elif not score["eligible"]:
        yield f"Home visit: not eligible ({score['reason']})."
        return
    else:
        yield "Home visit: eligible, but not listed."
    yield (
        f"A visit was expected to add {score['index']:.2f} engaged weeks more than a call. "
        f"Her chance of being drawn for one was {100 * score['probability']:.3g}%."
    )


def explain(settings: Settings, user_id: str, week: date) -> str:
    """Return a text that says why this mother was or was not listed in the week, from its live list or its replay."""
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
        return f"{title}\n{_explain_not_enrolled(settings, user_id, week)}"
    status = None if version.manifest.backfill else _current_status(settings, scores.iloc[row], week)
    visits = _explain_visit(version.visits, user_id) if version.visits else ()
    return "\n".join([title, *_explain_call(scores, row, version, status), *visits])
