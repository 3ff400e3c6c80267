"""Lifts mothers' holds, once a person has looked into them."""

from datetime import date

from scheduler.cohort.people import People
from scheduler.config import Settings
from scheduler.eligibility.reasons import Reason
from scheduler.errors import InputError
from scheduler.holds.in_force import InForce
from scheduler.records.ids import find_one
from scheduler.remedies import in_words
from scheduler.stages.cleanup import remove_erased
from scheduler.stages.runner import recheck_newest


def _what_remains(people: People, user_id: str, week: date) -> str | None:
    """Return what keeps her off the list that only a change to the roster, or to another id, can mend."""
    row = find_one(people.roster.ids, user_id)
    if row is None:
        return None
    eligibility = people.eligibility(week)
    reason = Reason(eligibility.reason[row])
    passes_with_time = reason.rule.may_stay or reason.rule.clinician_overrides
    if passes_with_time and reason is not Reason.AWAITS_REVIEW:
        return None
    user_id = people.roster.ids.iat[row]
    return next((entry.reason for entry in eligibility.follow_up() if entry.user_id == user_id), reason.text)


def _holds_of(people: People, user_id: str, week: date) -> list[InForce]:
    """Return the holds to lift. Raise InputError if she has none, and something else keeps her off the list."""
    row = find_one(people.roster.ids, user_id)
    hers = [found for found in people.holds.in_force if found.row == row or found.hold.user_id == user_id != ""]
    if not hers and row is None:
        raise InputError("that user_id is neither on the roster nor on hold")
    if not hers and (remains := _what_remains(people, user_id, week)):
        raise InputError(
            f"She has no hold of her own to lift, so nothing changed. She is not listed because: {remains}"
        )
    # A false alarm in a note must not take a real loss with it.
    return [found for found in hers if found.awaits_review] or hers


def _account(people: People, user_id: str, lifted: list[InForce], week: date) -> str:
    if not lifted:
        return "She is not on hold. Nothing changed."
    causes = ", ".join(dict.fromkeys(found.cause for found in lifted))
    done = f"Lifted her hold for: {causes}. That is recorded in {people.ledger.journal.folder}."
    if remains := _what_remains(people, user_id, week):
        return f"{done} She will still not be listed, because: {remains}"
    return f"{done} She may be listed again once any rest is over."


def reinstate(settings: Settings, user_ids: list[str], week: date) -> str:
    """Lift the holds of these mothers, or of none if one id is refused. Then recheck the current list.

    The inputs are read too, so that a row which no run has seen yet does not hold her again.
    """
    remove_erased(settings)
    people = People.read(settings, week)
    people.record()
    if people.faults:
        raise InputError(*people.faults)
    holds = {user_id: _holds_of(people, user_id, week) for user_id in map(str.strip, user_ids)}
    people.lift([found.hold for hers in holds.values() for found in hers], source="faircall reinstate")
    lines = [_account(people, user_id, hers, week) for user_id, hers in holds.items()]
    remove_erased(settings)
    rechecked = recheck_newest(settings, since=week)
    if rechecked and rechecked.changes.to_the_list:
        lines.append(in_words(rechecked.recheck_lines()))
    return "\n".join(lines)
