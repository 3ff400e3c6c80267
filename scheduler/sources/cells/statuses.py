"""Decides from a call's status whether the mother answered. If she did not, its duration is only the ringing time."""

from collections.abc import Iterable

from scheduler.config import Settings
from scheduler.records.outcomes import Outcome, Vocabulary, plain
from scheduler.remedies import RUN_SETUP
from scheduler.sources.cells import values
from scheduler.sources.report import ReadReport, as_toml, is_quotable

MAX_STATUSES = 100  # a column with more distinct values cannot be a status
ANSWERED = ("answered", "completed", "connected", "success", "successful", "call successful", "reached", "yes", "true")
UNANSWERED = (
    *("no answer", "not answered", "unanswered", "busy", "failed", "cancelled", "canceled", "congestion", "rejected"),
    *("switched off", "not reachable", "unreachable", "unsuccessful", "voicemail", "not reached", "no", "false"),
)


def _spelling(text: str) -> str:
    return plain(text).replace(" ", "")


def requiring_hold(statuses: Iterable[str], settings: Settings) -> list[str]:
    """Return the statuses that mean an opt-out or a loss, as when she presses a key to stop the messages."""
    vocabulary = Vocabulary.with_own_words(settings.outcomes)
    return [status for status in statuses if vocabulary.outcome(status) in (Outcome.OPTED_OUT, Outcome.LOSS)]


def is_answered(status: str, settings: Settings) -> bool | None:
    """Return whether a status means that the mother answered, or None if the status is unknown.

    The whole status must be in the setting `outcomes`, ANSWERED or UNANSWERED. A blank, an opt-out or a loss counts as
    answered.
    """
    known = dict.fromkeys(ANSWERED, True) | dict.fromkeys(UNANSWERED, False)
    known |= {word: outcome is Outcome.REACHED for word, outcome in settings.outcomes.items()}
    if status.strip().lower() in values.BLANKS or requiring_hold([status], settings):
        return True
    return {_spelling(word): answered for word, answered in known.items()}.get(_spelling(status))


def unanswered(header: str, has_seconds: dict[str, bool], settings: Settings, report: ReadReport) -> list[str]:
    """Return the statuses of the column `header` that mean no answer, and record the unknown ones in the report.

    `has_seconds` has each status of the column, and says whether any call with that status has a duration.
    """
    if len(has_seconds) > MAX_STATUSES:
        report.refuse(f"{report.origin}, column {header}: over {MAX_STATUSES} different values, so it is no status")
        return []
    meanings = {status: is_answered(status, settings) for status in has_seconds}
    for status in (status for status in meanings if meanings[status] is None):
        had_seconds = report.unknown_statuses.get((header, status), False)
        report.unknown_statuses[header, status] = has_seconds[status] or had_seconds
    report.understood(header, header, "whether she answered")
    return [status for status, answered in meanings.items() if answered is False]


def ask_about_unknown(report: ReadReport) -> None:
    """Add a question to the report for each column that has unknown statuses."""
    for header in sorted({header for header, _ in report.unknown_statuses}):
        quotable = sorted(
            status for column, status in report.unknown_statuses if column == header and is_quotable(status)
        )
        shown = {_spelling(status): status for status in quotable}.values()
        report.questions.append(
            f"{report.origin}, column {header}: no setting says whether these statuses mean that she answered. Under "
            f'[outcomes], give each "reached", "not reached" if the phone only rang, or "opted out". {RUN_SETUP}.'
            + "".join(f'\n  {as_toml(status)} = "…"' for status in shown)
        )
