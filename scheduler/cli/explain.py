"""Says why one mother was or was not listed."""

from collections.abc import Iterator
from datetime import date

import pandas as pd

from scheduler import sources
from scheduler.cohort import eligibility
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.days import day_number
from scheduler.records.ids import find_one
from scheduler.records.reasons import Reason
from scheduler.store.formats import CALL_LIST, FOLLOW_UP, SCORES, SUMMARY, WITHDRAWN, CsvFile
from scheduler.store.versions import Kind, Version, Week

LIKELY = 0.5  # a chance of being drawn
UNLIKELY = 0.1


def _not_enrolled(settings: Settings, user_id: str, week: date) -> str:
    roster = sources.read_roster(settings)
    row = find_one(roster.ids, user_id)
    if row is None:
        raise InputError("that user_id is neither in the week's scores nor on the roster, or she has been erased")
    reason = Reason(eligibility.gone(roster, week)[row])
    if reason is Reason.NONE and roster.registered[row] >= day_number(week):
        reason = Reason.NOT_REGISTERED
    why = "the roster has changed since, and now shows her as enrolled" if reason is Reason.NONE else reason.text
    return f"Not listed: she was not enrolled ({why})."


def _noted(version: Version, file: CsvFile, user_id: str) -> list[str]:
    """The reasons that one of the week's files gives for her."""
    if not version.has(file.name):
        return []
    rows = version.get(file)
    return rows["reason"][rows["user_id"] == user_id].tolist()


def _verdict(her: pd.Series, version: Version) -> str:
    if her["selected"] and her["must_call"]:
        return f"Listed at rank {her['rank']}: she is in must_call."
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


def _account(scores: pd.DataFrame, row: int, version: Version) -> Iterator[str]:
    her = scores.iloc[row]
    withdrawn = [] if her["selected"] else _noted(version, WITHDRAWN, her["user_id"])
    if not her["eligible"] and not withdrawn:
        yield f"Not listed: she was enrolled but not eligible ({her['reason']})."
        yield from (f"To follow up: {reason}." for reason in _noted(version, FOLLOW_UP, her["user_id"]))
        return
    rivals = scores["index"][scores["eligible"]]
    yield f"Listed, and then withdrawn by a recheck: {withdrawn[-1]}." if withdrawn else _verdict(her, version)
    call_list = version.get(CALL_LIST).set_index("user_id")
    if her["selected"] and "caller" in call_list:
        yield f"Her caller is {call_list['caller'][her['user_id']]}."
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


def explain(settings: Settings, user_id: str, week: date) -> str:
    live = Week.at(settings, Kind.LIVE, week)
    version = live.newest() or Week.at(settings, Kind.BACKFILL, week).newest()
    if not version:
        why = (
            "the week was held by the audit, so nobody was listed"
            if SUMMARY.name in live.folder.list()
            else "nothing is published"
        )
        raise InputError(f"{live.folder}: {why}")
    title = f"Week of {week}"
    if version.manifest.backfill:
        title += ", as replayed by a backfill that nobody dialled"
    scores = version.get(SCORES)
    row = find_one(scores["user_id"], user_id)
    lines = [_not_enrolled(settings, user_id, week)] if row is None else _account(scores, row, version)
    return "\n".join([title, *lines])
