"""Says why one mother was or was not listed."""

from datetime import date

import pandas as pd

from scheduler import eligibility, history
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.sources import inputs
from scheduler.sources.roster import find
from scheduler.storage import BACKFILL, LIVE, Week


def _not_enrolled(settings: Settings, user_id: str, monday: date) -> str:
    roster = inputs.read_roster(settings)
    (row,) = find(roster.ids, pd.Series([user_id], dtype="str"))
    if row < 0:
        raise InputError("that user_id is neither in the week's scores nor on the roster")
    reason = eligibility.gone(roster, monday)[row] or eligibility.absence(roster, monday)[row]
    why = eligibility.REASONS[reason] if reason else "the roster has changed since, and now shows her as enrolled"
    return f"Not listed: she was not enrolled ({why})."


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
        return "\n".join([*lines, f"Not listed: she was enrolled but not eligible ({her['reason']})."])
    chance = her["probability"]
    if her["selected"] != her["drawn"]:
        verdict = f"Listed at rank {her['rank']} by a recheck, in place of a mother who was withdrawn."
        lines.append(verdict if her["selected"] else "Listed, and then withdrawn by a recheck: she left or opted out.")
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
