"""What a column's header suggests, where no setting says what the column is."""

import re
from enum import Enum, auto
from functools import lru_cache

from scheduler.records.outcomes import plain

COMMENTS = "cell comments"  # the header under which a workbook's are read


class Hint(Enum):
    OPT_OUT = auto()  # a yes means that she must not be phoned
    LOSS = auto()
    WRONG_NUMBER = auto()
    CONSENT = auto()  # a yes means that she may be
    WELL = auto()  # a no means that she has left, not that her family has refused
    RIGHT_NUMBER = auto()
    STATUS = auto()
    NOTES = auto()


# The first that matches stands, so "consent withdrawn" is an opt-out.
_PATTERNS = {
    Hint.OPT_OUT: r"opt(ed|s)? ?out|\bn?dn[cd]\b|do ?n ?o?t ?(call|contact|disturb|phone)|unsubscr|refus|declin"
    r"|withdr[ae]w|revoked|b(la|lo)ck ?list|blocked|^stop\b|stopped|\bnot? (consent|call|contact|interested)",
    Hint.LOSS: r"died\b(?<!studied)|death|dead\b|deceased|demise|expired|miscar|still ?b(irth|orn)|abort|\bloss\b"
    r"|\blost\b|mortality|\bmtp\b|bereave|मृत्य|मौत|निधन|गर्भपात",
    Hint.WRONG_NUMBER: r"(wrong|invalid|incorrect|galat|गलत|चुकीचा) ?(num|no\b|phone|नंबर)",
    Hint.CONSENT: r"consent|opt(ed|s)? ?in\b|subscribed|permission|callable|contactable|to continue|\bagreed\b"
    r"|\b(ok|okay|can|may|safe|allowed|agrees?|willing)( to)? (call|contact|phone)|calls? (allowed|ok)|सहमति|संमती",
    Hint.WELL: r"(?<!in)(?<!last )active\b|alive|live ?birth|\beligible|still pregnant",
    Hint.RIGHT_NUMBER: r"(correct|right|valid) ?(num|no\b|phone)|(number|phone) ?(correct|valid)\b",
    Hint.NOTES: r"\bnotes?\b|remark|comment|observation|feedback|टिप्पणी|शेरा|नोंद",
    Hint.STATUS: r"status|outcome|\bexit|\bleft\b|drop(ped)? ?out|inactive|deactivat|discontinu|terminat|closed"
    r"|closure|deleted|exclu[ds]|suspend|cancel|स्थिति|स्थिती",
}
_OTHER_STATUS = re.compile(
    r"(marital|marriage|employment|work(ing)?|education(al)?|literacy|economic|social|income|housing|bpl|ration card"
    r"|nutrition(al)?|an(a)?emia|immuni[sz]ation|vaccination) ?status"
)
_ATTEMPT = re.compile(r"outcome|result|attempt|\btry\b|\bcall\b|status|response|\bdate\b|प्रयास|प्रयत्न")
_ORDINAL = re.compile(r"\d|first|second|third|fourth|final|retry|दूसर|दुसर|तीसर|तिसर")
_HERS = r"((mother|beneficiary|client|patient|woman|primary|registered) ?s? ?)?"
_CONTACTS = {
    "phone": r"((tele|cell ?|mobile ?)?phone|mobile|mob|cell|tel|msisdn|contact|मोबाइल|मोबाईल|फोन)"
    r" ?(number|num|no|नंबर|1)?",
    "name": r"((full|first) ?name|name( of( the)? (mother|beneficiary|woman))?|(माता का |लाभार्थी का )?नाम|नाव)",
}


@lru_cache(maxsize=4096)
def _words(header: str) -> str:
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", header))


def hint(header: str) -> Hint | None:
    words = _OTHER_STATUS.sub("", _words(header))
    return next((kind for kind, pattern in _PATTERNS.items() if re.search(pattern, words)), None)


def is_unnamed(header: str) -> bool:
    return bool(re.fullmatch(r"((unnamed|column) ?\d*)?", _words(header)))


def is_attempt(header: str) -> bool:
    """Whether it heads the outcome or the date of a further attempt, as `outcome 2` and `2nd try date` do."""
    words = _words(header)
    if words in ("outcome", "intervention date", "retry"):
        return True
    return hint(header) in (None, Hint.STATUS) and bool(_ATTEMPT.search(words) and _ORDINAL.search(words))


def is_outcome(header: str) -> bool:
    """Whether a sheet's outcome column may have been renamed to this."""
    return bool(re.fullmatch(r"(call ?)?(outcome|result|status|response|disposition)s?|परिणाम|निकाल", _words(header)))


def is_date(header: str) -> bool:
    return bool(re.search(r"date|\bday\b|\bon\b|\btime\b|तारीख|दिनांक", _words(header)))


def contact_in(header: str) -> str | None:
    """`phone` or `name`, if the header says that it is the mother's own."""
    words = _words(header)
    return next((name for name, pattern in _CONTACTS.items() if re.fullmatch(_HERS + pattern, words)), None)
