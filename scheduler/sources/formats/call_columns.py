"""The columns of a call log that say how long she listened, under the names that telephony systems give them."""

from scheduler.config import Settings

# Seconds of talk, where `duration` counts the ringing too: Asterisk, FreeSWITCH, Exotel and others.
_TALK = ("billsec", "billseconds", "billableseconds", "talktime", "talkduration", "talkseconds", "talksec")
_TALK += ("conversationduration", "conversationtime", "answeredduration", "listenduration", "listentime")
_STATUS = ("status", "disposition", "calldisposition", "dialstatus", "callresult", "calloutcome", "result", "answered")
_END = ("enddatetime", "endtime", "end", "endedat", "endstamp", "callendtime", "hanguptime")
_ANSWER = ("answerdatetime", "answertime", "answer", "answeredat", "answerstamp", "callanswertime", "pickuptime")
_PHONE = ("phone", "phonenumber", "mobile", "mobilenumber", "mobileno", "msisdn", "to", "dst")


def with_stand_ins(plain: list[str], found: dict[str, int], settings: Settings) -> dict[str, int]:
    """Adds the columns that no setting names. `plain` is the header, spelt as `headers.same` spells it."""
    found = dict(found)

    def adopt(name: str, titles: tuple[str, ...]) -> None:
        free = [plain.index(title) for title in titles if title in plain and plain.index(title) not in found.values()]
        if free:
            found[name] = free[0]

    mapped = {name.lower() for name in settings.columns.get("calls", {})}
    if "duration" not in mapped or settings.wanted("calls")["duration"].lower() == "duration":
        adopt("duration", _TALK)
    for name, titles in (("callStatus", _STATUS), ("enddatetime", _END), ("answerdatetime", _ANSWER)):
        if name not in found and name.lower() not in mapped:
            adopt(name, titles)
    if "user_id" not in found and "user_id" not in mapped:
        adopt("user_id", _PHONE)
    if "duration" in found:
        found.pop("enddatetime", None)
        found.pop("answerdatetime", None)
    return found
