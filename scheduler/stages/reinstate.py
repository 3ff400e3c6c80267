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


def _remaining_obstacle(people: People, user_id: str, week: date) -> str | None:
    """Return what still keeps the mother off the list, or None if nothing does or it will pass with time."""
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


def _holds_to_lift(people: People, user_id: str, week: date) -> list[InForce]:
    """Return the holds to lift. Raise InputError if she has none, and something else keeps her off the list."""
    row = find_one(people.roster.ids, user_id)
    own_holds = [entry for entry in people.holds.in_force if entry.row == row or entry.hold.user_id == user_id != ""]
    if not own_holds and row is None:
        raise InputError("that user_id is neither on the roster nor on hold")
    if not own_holds and (remains := _remaining_obstacle(people, user_id, week)):
        raise InputError(
            f"She has no hold of her own to lift, so nothing changed. She is not listed because: {remains}"
        )
    # Lift unreviewed notes first, so that dismissing a false alarm does not also lift a real loss.
    return [entry for entry in own_holds if entry.awaits_review] or own_holds


def _describe_outcome(people: People, user_id: str, lifted: list[InForce], week: date) -> str:
    if not lifted:
        return "She is not on hold. Nothing changed."
    causes = ", ".join(dict.fromkeys(entry.cause for entry in lifted))
    done = f"Lifted her hold for: {causes}. That is recorded in {people.ledger.journal.folder}."
    if remains := _remaining_obstacle(people, user_id, week):
        return f"{done} She will still not be listed, because: {remains}"
    return f"{done} She may be listed again once any rest is over."


def reinstate(settings: Settings, user_ids: list[str], week: date) -> str:
    """Lift these mothers' holds, recheck the current list, and return a message for the user.

    If one id is refused, no hold is lifted. The inputs are read too, so that a row which no run has seen yet does not
    put her on hold again.
    """
    remove_erased(settings)
    people = People.read(settings, week)
    people.record()
    if people.faults:
        raise InputError(*people.faults)
    holds = {user_id: _holds_to_lift(people, user_id, week) for user_id in map(str.strip, user_ids)}
    people.lift([entry.hold for own_holds in holds.values() for entry in own_holds], source="faircall reinstate")
    lines = [_describe_outcome(people, user_id, own_holds, week) for user_id, own_holds in holds.items()]
    remove_erased(settings)
    rechecked = recheck_newest(settings, since=week)
    if rechecked and rechecked.changes.to_the_list:
        lines.append(in_words(rechecked.recheck_lines()))
    return "\n".join(lines)
