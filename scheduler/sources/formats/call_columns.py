"""The columns of a call log that say how long she listened, under the names that telephony systems give them."""

from scheduler.config import Settings
from scheduler.records.labels import header_key

# Seconds of talk, where `duration` counts the ringing too: Asterisk, FreeSWITCH, Exotel and others.
_TALK = (
    *("billsec", "billseconds", "billableseconds", "talktime", "talkduration", "talkseconds", "talksec"),
    *("conversationduration", "conversationtime", "answeredduration", "listenduration", "listentime"),
)
_LENGTH = tuple(
    f"duration{unit}" for unit in ("ms", "(ms)", "min", "mins", "(min)", "minutes", "sec", "(s)", "seconds")
)
_STATUS = ("status", "disposition", "calldisposition", "dialstatus", "callresult", "calloutcome", "result", "answered")
_END = ("enddatetime", "endtime", "end", "endedat", "endstamp", "callendtime", "hanguptime")
_ANSWER = ("answerdatetime", "answertime", "answer", "answeredat", "answerstamp", "callanswertime", "pickuptime")
_PHONE = ("phone", "phonenumber", "mobile", "mobilenumber", "mobileno", "msisdn", "to", "dst")


def with_stand_ins(plain: list[str], found: dict[str, int], settings: Settings) -> dict[str, int]:
    """Adds the columns that no setting names. `plain` is the header, spelt as `header_key` spells it."""
    found = dict(found)
    ignored = {header_key(column) for column in settings.ignore_columns}
    if "callStatus" in found and plain[found["callStatus"]] in ignored:
        del found["callStatus"]

    def adopt(name: str, titles: tuple[str, ...]) -> None:
        present = [plain.index(title) for title in titles if title in plain and title not in ignored]
        free = [position for position in present if position not in found.values()]
        if free:
            found[name] = free[0]

    mapped = {name.lower() for name in settings.columns.get("calls", {})}
    if "duration" not in mapped or settings.wanted("calls")["duration"].lower() == "duration":
        adopt("duration", _TALK)
    for name, titles in (
        ("duration", _LENGTH),
        ("callStatus", _STATUS),
        ("enddatetime", _END),
        ("answerdatetime", _ANSWER),
    ):
        if name not in found and name.lower() not in mapped:
            adopt(name, titles)
    if "user_id" not in found and "user_id" not in mapped:
        adopt("user_id", _PHONE)
    if "duration" in found:
        found.pop("enddatetime", None)
        found.pop("answerdatetime", None)
    return found
