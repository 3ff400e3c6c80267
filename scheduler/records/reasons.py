"""Why a mother is not eligible in a week."""

from enum import IntEnum


class Reason(IntEnum):
    """Why she is not eligible. The first that applies is given."""

    NONE = 0
    NOT_REGISTERED = 1
    ENDED = 2
    LEFT = 3
    OPTED_OUT = 4
    RULED_OUT = 5
    HELD = 6
    NO_NUMBER = 7
    WARMING_UP = 8
    RESTING = 9
    AWAITING_OUTCOME = 10
    SHARES_PHONE = 11
    LISTED_ENOUGH = 12
    NO_CALLER = 13
    TAKEN = 14
    HELD_OUT = 15

    @property
    def text(self) -> str:
        """As it is stored and shown."""
        return _TEXTS[self]


_TEXTS = {
    Reason.NONE: "eligible",
    Reason.NOT_REGISTERED: "not yet registered",
    Reason.ENDED: "past her planned end date",
    Reason.LEFT: "left the programme",
    Reason.OPTED_OUT: "asked not to be called",
    Reason.RULED_OUT: "excluded by the setting callable_when",
    Reason.HELD: "on hold",
    Reason.NO_NUMBER: "without a usable phone number",
    Reason.WARMING_UP: "still in her warm-up weeks",
    Reason.RESTING: "resting after a service call",
    Reason.AWAITING_OUTCOME: "resting after a list whose outcomes are not in",
    Reason.SHARES_PHONE: "shares a phone with a mother who won this week's lottery",
    Reason.LISTED_ENOUGH: "listed as often as max_calls allows",
    Reason.NO_CALLER: "without a caller who can take her",
    Reason.TAKEN: "listed or phoned earlier this week, or shares a phone with one who was",
    Reason.HELD_OUT: "held out for the trial",
}
NOT_ENROLLED = (Reason.NOT_REGISTERED, Reason.ENDED, Reason.LEFT, Reason.OPTED_OUT, Reason.RULED_OUT)
NEVER_PHONED = (*NOT_ENROLLED, Reason.HELD, Reason.NO_NUMBER)
