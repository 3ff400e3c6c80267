"""Whether a call's status says that somebody answered. If nobody did, its duration is the ringing."""

import re
from enum import Enum, auto

from scheduler.config import Settings
from scheduler.records.outcomes import Outcome, plain
from scheduler.sources.cells import values
from scheduler.sources.chunk import Tally, is_quotable

MOST_STATUSES = 100  # a column with more different values is something else
_SHOWN = 5

_UNANSWERED = re.compile(
    r"\b(not?|un) ?(answer|pick|connect|reach|respon|avail|success|complet|user|attempt|in use)|busy|fail|congest"
    r"|cancel|switch|missed|\bring|voice ?mail|machine|invalid|reject|declin|unavail|time ?d? ?out|\bn?dn[cd]\b"
    r"|block|out of|queued|unallocated|absent|wrong|error|^(no|n|false)$"
)
_ANSWERED = re.compile(
    r"answer|complet|success|connect|normal clearing|pick|reached|listen|hang ?up|hung|partial|drop|played|heard"
    r"|deliver|^(yes|y|true|ok|done|)$"
)


class Status(Enum):
    ANSWERED = auto()  # or blank, so that the duration decides
    UNANSWERED = auto()
    UNKNOWN = auto()


def meaning(text: str, settings: Settings) -> Status:
    words = "" if text.strip().lower() in values.BLANKS else plain(text)
    for word, outcome in settings.outcomes.items():
        if plain(word) == words:
            return Status.ANSWERED if outcome is Outcome.REACHED else Status.UNANSWERED
    if _UNANSWERED.search(words):
        return Status.UNANSWERED
    return Status.ANSWERED if _ANSWERED.search(words) else Status.UNKNOWN


def refuse_unknown(tally: Tally, settings: Settings) -> None:
    """A status that is not understood matters only if it and another both have calls that seem long enough."""
    long = {text: rows for text, rows in tally.long_calls.items() if meaning(text, settings) is not Status.UNANSWERED}
    usual = max(long, key=long.__getitem__, default="")
    unknown = [text for text in long if long[text] and meaning(text, settings) is Status.UNKNOWN]
    doubtful = sum(long[text] for text in unknown if text != usual)
    if doubtful > settings.max_doubtful_share * sum(long.values()):
        header = ", ".join(sorted(tally.columns["callStatus"].headers))
        shown = ", ".join(repr(text) for text in unknown[:_SHOWN] if is_quotable(text))
        tally.refuse(
            f"{tally.origin}, column {header}: it is not known whether statuses such as {shown} mean that she "
            'answered, or that the phone only rang. Under [outcomes], map each to "reached" or "not reached"'
        )
