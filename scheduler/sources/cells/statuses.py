"""Whether a call's status says that she answered. If she did not, its duration is only the ringing."""

from collections.abc import Iterable

from scheduler.config import Settings
from scheduler.records.outcomes import Outcome, Vocabulary, plain
from scheduler.remedies import RUN_SETUP
from scheduler.sources.cells import values
from scheduler.sources.report import ReadReport, as_toml, is_quotable

MOST_STATUSES = 100  # a column with more different values is something else
ANSWERED = ("answered", "completed", "connected", "success", "successful", "call successful", "reached", "yes", "true")
UNANSWERED = (
    *("no answer", "not answered", "unanswered", "busy", "failed", "cancelled", "canceled", "congestion", "rejected"),
    *("switched off", "not reachable", "unreachable", "unsuccessful", "voicemail", "not reached", "no", "false"),
)


def _spelling(text: str) -> str:
    return plain(text).replace(" ", "")


def grave(statuses: Iterable[str], settings: Settings) -> list[str]:
    """Return the statuses that mean an opt-out or a loss, as when she presses a key to stop the messages."""
    vocabulary = Vocabulary.with_own_words(settings.outcomes)
    return [status for status in statuses if vocabulary.outcome(status) in (Outcome.OPTED_OUT, Outcome.LOSS)]


def is_answered(status: str, settings: Settings) -> bool | None:
    """Return None if the whole value is in neither the setting `outcomes` nor the lists. A blank rules out nothing."""
    known = dict.fromkeys(ANSWERED, True) | dict.fromkeys(UNANSWERED, False)
    known |= {word: outcome is Outcome.REACHED for word, outcome in settings.outcomes.items()}
    if status.strip().lower() in values.BLANKS or grave([status], settings):
        return True
    return {_spelling(word): answered for word, answered in known.items()}.get(_spelling(status))


def unanswered(header: str, has_seconds: dict[str, bool], settings: Settings, report: ReadReport) -> list[str]:
    """Return those of a column's statuses that mean no answer, and record those that are not known.

    `has_seconds` says for each whether any of its calls has a duration.
    """
    if len(has_seconds) > MOST_STATUSES:
        report.refuse(f"{report.origin}, column {header}: over {MOST_STATUSES} different values, so it is no status")
        return []
    meanings = {status: is_answered(status, settings) for status in has_seconds}
    for status in (status for status in meanings if meanings[status] is None):
        report.unknown_statuses[header, status] = has_seconds[status] or report.unknown_statuses.get(
            (header, status), False
        )
    report.understood(header, header, "whether she answered")
    return [status for status, answered in meanings.items() if answered is False]


def ask(report: ReadReport) -> None:
    """Add a question about the statuses that are not known."""
    for header in sorted({header for header, _ in report.unknown_statuses}):
        own = sorted(status for column, status in report.unknown_statuses if column == header and is_quotable(status))
        shown = {_spelling(status): status for status in own}.values()
        report.questions.append(
            f"{report.origin}, column {header}: no setting says whether these statuses mean that she answered. Under "
            f'[outcomes], give each "reached", "not reached" if the phone only rang, or "opted out". {RUN_SETUP}.'
            + "".join(f'\n  {as_toml(status)} = "…"' for status in shown)
        )
