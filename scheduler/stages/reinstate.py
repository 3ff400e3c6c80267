"""Lifts a mother's holds, once a person has looked into them."""

from datetime import date

from scheduler import sources
from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.errors import InputError
from scheduler.records.ids import find_one
from scheduler.records.reasons import Reason


def _what_remains(people: People, row: int | None, week: date) -> str | None:
    """What keeps her off the list that only a change to the roster, or to another id, can mend."""
    if row is None:
        return None
    standing = people.standing(week)
    reason = Reason(standing.reason[row])
    if reason in (Reason.NONE, Reason.RESTING, Reason.AWAITING_OUTCOME, Reason.LISTED_ENOUGH):
        return None
    user_id = people.roster.ids.iat[row]
    return next((entry.reason for entry in standing.follow_up if entry.user_id == user_id), reason.text)


def reinstate(settings: Settings, user_id: str, week: date) -> str:
    """The inputs are read too, so that a row which no run has seen yet does not hold her again."""
    people = People(sources.read_tables(settings), settings, week, week)
    people.record_holds()
    user_id = user_id.strip()
    row = find_one(people.roster.ids, user_id)
    hers = [found for found in people.holds() if found.row == row or found.hold.user_id == user_id]
    if not hers:
        if row is None:
            raise InputError("that user_id is neither on the roster nor on hold")
        if remains := _what_remains(people, row, week):
            raise InputError(
                f"She has no hold of her own to lift, so nothing changed. She is not listed because: {remains}"
            )
        return "She is not on hold. Nothing changed."

    people.lift([found.hold for found in hers])
    causes = ", ".join(dict.fromkeys(found.cause for found in hers))
    done = f"Lifted her hold for: {causes}. That is recorded in {people.ledger.folder}."
    if remains := _what_remains(people, row, week):
        return f"{done} She will still not be listed, because: {remains}"
    return f"{done} She may be listed again once any rest is over."
