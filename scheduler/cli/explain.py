"""Says why one mother was or was not listed."""

from datetime import date

import pandas as pd

from scheduler.cohort import eligibility
from scheduler.cohort.eligibility import Reason
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.days import day_number
from scheduler.records.ids import find
from scheduler.sources import inputs
from scheduler.store import history, sheet
from scheduler.store.versions import BACKFILL, LIVE, Week


def _not_enrolled(settings: Settings, user_id: str, monday: date) -> str:
    roster = inputs.read_roster(settings)
    (row,) = find(roster.ids, pd.Series([user_id], dtype="str"))
    if row < 0:
        raise InputError("that user_id is neither in the week's scores nor on the roster")
    reason = Reason(eligibility.gone(roster, monday)[row])
    if not reason and roster.registered[row] >= day_number(monday):
        reason = Reason.NOT_REGISTERED
    why = reason.text if reason else "the roster has changed since, and now shows her as enrolled"
    return f"Not listed: she was not enrolled ({why})."


def _noted(week: Week, name: str, user_id: str) -> list[str]:
    """The reasons that one of the week's files gives for her."""
    if name not in week.manifest()["files"]:
        return []
    rows = sheet.from_csv(week.read(name))
    return rows["reason"][rows["user_id"] == user_id].tolist()


def explain(settings: Settings, user_id: str, monday: date) -> str:
    live, replayed = (Week.at(settings, kind, monday) for kind in (LIVE, BACKFILL))
    week = live if live.version() else replayed
    if not week.version():
        held = "the week was held by the audit, so nobody was listed" if live.folder.list() else "nothing is published"
        raise InputError(f"{live.folder}: {held}")
    scores = history.table(week, "scores.parquet")
    lines = [f"Week of {monday}" + ", as replayed by a backfill that nobody dialled" * (week is replayed)]
    (row,) = find(scores["user_id"], pd.Series([user_id], dtype="str"))
    if row < 0:
        return "\n".join([*lines, _not_enrolled(settings, user_id, monday)])
    her, rivals = scores.iloc[row], scores["index"][scores["eligible"]]
    if not her["eligible"]:
        lines.append(f"Not listed: she was enrolled but not eligible ({her['reason']}).")
        lines += [f"To follow up: {reason}." for reason in _noted(week, "follow_up.csv", her["user_id"])]
        return "\n".join(lines)
    chance = her["probability"]
    if withdrawn := _noted(week, "withdrawn.csv", her["user_id"]):
        lines.append(f"Listed, and then withdrawn by a recheck: {withdrawn[-1]}.")
    elif her["selected"] and not her["drawn"]:
        lines.append(f"Listed at rank {her['rank']} by a recheck, in place of a mother who was withdrawn.")
    elif her["selected"]:
        why = "a call should help her more than most in her group" if chance >= 0.5 else "she was drawn by lot"
        lines.append(f"Listed at rank {her['rank']}: {why}.")
    else:
        why = "she lost the draw" if chance >= 0.1 else "a call should help others in her group more"
        lines.append(f"Not listed: she was eligible, but {why}.")
    return "\n".join(
        [
            *lines,
            f"Her chance of being drawn was {100 * chance:.3g}%.",
            f"She was {'' if her['state'] else 'not '}engaged when last observed. Her chance of engaging that week "
            f"was {her['p_engage_no_call']:.0%} with no call and {her['p_engage_call']:.0%} with one.",
            f"A call was expected to add {her['index']:.2f} engaged weeks in all, which placed her "
            f"{(rivals > her['index']).sum() + 1:,} of {len(rivals):,} eligible mothers, "
            f"for {scores['drawn'].sum():,} calls.",
        ]
    )
