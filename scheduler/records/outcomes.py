"""The outcomes of a call, the words that callers write for them, and the words that need a person's review."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property, lru_cache


class Outcome(StrEnum):
    """The result of one attempt to call or visit a mother."""

    REACHED = "reached"
    NOT_REACHED = "not reached"
    CALL_BACK = "call back"
    WRONG_NUMBER = "wrong number"
    NOT_DIALLED = "not dialled"
    OPTED_OUT = "opted out"
    LOSS = "loss"
    NEEDS_CLINICIAN = "needs a clinician"
    MOVED_AWAY = "moved away"


# The choices in the drop-down list of a call sheet and of a visit sheet.
AFTER_A_CALL = [outcome.value for outcome in Outcome if outcome is not Outcome.MOVED_AWAY]
AFTER_A_VISIT = [
    "reached",
    "not at home",
    "moved away",
    "come back",
    "not visited",
    "opted out",
    "loss",
    "needs a clinician",
]


# Where one cell gives several outcomes, as in "busy, then done", the one that comes first here is used.
_PRECEDENCE = (
    Outcome.OPTED_OUT,
    Outcome.LOSS,
    Outcome.WRONG_NUMBER,
    Outcome.NEEDS_CLINICIAN,
    Outcome.MOVED_AWAY,
    Outcome.CALL_BACK,
    Outcome.REACHED,
    Outcome.NOT_REACHED,
    Outcome.NOT_DIALLED,
)

YES = frozenset({"yes", "y", "true", "t", "1", "\x01", "हाँ", "हां", "हा", "हो", "होय", "haan", "✓", "✔", "✅", "☑", "√"})
NO = frozenset({"no", "n", "false", "f", "0", "\x00", "नहीं", "नही", "नाही", "nahi", "nahin"})


def _phrases(text: str) -> list[str]:
    return [phrase.strip() for phrase in text.split(",")]


_SPELLINGS = {
    Outcome.REACHED: [
        *YES,
        *_phrases("""answered, connected, contacted, successful, success, done, complete, completed, ok, okay, spoke,
        spoken, talked, spoke to her, spoke to mother, spoke with mother, talked to mother, picked up, received,
        counselled, counseled, call done, call completed, call successful, call answered, call connected, 👍,
        baat hui, baat ho gayi, ho gaya, बात हुई, बात हो गई, बात हो गयी, हो गया, संपर्क हुआ, बोलणे झाले, संपर्क झाला,
        झाले, visited, met her"""),
    ],
    Outcome.NOT_REACHED: [
        *NO,
        *_phrases("""unreached, unreachable, not reachable, could not reach, no answer, no ans, not answered,
        not answering, did not answer, didn't answer, unanswered, no response, no reply, not responding, not connected,
        not picked, not picked up, not picking, not picking up, did not pick, did not pick up, didn't pick up,
        no pick up, not received, ringing, rnr, dnp, missed, missed call, busy, line busy, number busy, switched off,
        switch off, phone off, phone switched off, out of coverage, out of network, out of range, no network,
        not available, unavailable, voicemail, disconnected, call dropped, call cut, unsuccessful, failed, call failed,
        phone dead, phone was dead, phone is dead, battery dead, battery died, battery was dead,
        battery is dead, recharge expired, validity expired,
        ✗, ✘, ❌, nahi uthaya, phone band, baat nahi hui, नहीं उठाया, फोन नहीं उठाया, बात नहीं हुई, फोन बंद, बंद,
        व्यस्त, उचलला नाही, फोन उचलला नाही, संपर्क नहीं हुआ, संपर्क झाला नाही,
        not at home, nobody at home, house locked"""),
    ],
    Outcome.CALL_BACK: _phrases("""call back later, call back tomorrow, call back next week, call back requested,
        call later, call again, call again later, call tomorrow, call next week, asked to call back,
        asked to call later, try later, try again, later, reschedule, rescheduled, baad mein, बाद में,
        बाद में कॉल करें, बाद में फोन करें, नंतर, नंतर फोन करा, come back, come back later"""),
    Outcome.WRONG_NUMBER: _phrases("""wrong no, wrong num, wrong phone, wrong phone number, wrong person,
        incorrect number, invalid number, invalid no, number invalid, number does not exist, number not in use,
        number changed, changed her number, not her number, belongs to someone else, someone else's number,
        no such person, does not know her, doesn't know her, kisi aur ka number, किसी और का नंबर,
        galat number, गलत नंबर, ग़लत नंबर, चुकीचा नंबर"""),
    Outcome.NOT_DIALLED: _phrases("""not dialed, undialled, undialed, not called, not attempted, not tried,
        did not call, didn't call, did not dial, skipped, कॉल नहीं किया, फोन नहीं किया, फोन केला नाही,
        not visited"""),
    Outcome.OPTED_OUT: _phrases("opt out, opts out, do not call, don't call, dnc, unsubscribe, unsubscribed"),
    Outcome.LOSS: _phrases("""baby died, child died, mother died, baby death, child death, infant death,
        neonatal death, maternal death, baby expired, lost baby, lost the baby, pregnancy loss, miscarriage,
        miscarried, stillbirth, stillborn, abortion, गर्भपात"""),
    Outcome.NEEDS_CLINICIAN: _phrases("needs clinician, need a clinician, need clinician"),
    Outcome.MOVED_AWAY: [],
}

# These phrases match whole words only. A phrase that ends in * may have any ending.
_DEATH = _phrases("""died, dies, dead, death*, deceased, demise, expired, passed away, passed on, no more, not alive,
    not survive*, didn't survive, loss, lost baby, lost the baby, lost her baby, baby lost, lost child, lost the child,
    lost her child, lost pregnancy, lost the pregnancy, lost her pregnancy, pregnancy lost, miscar*, misscar*,
    lost her son, lost her daughter, pregnancy did not continue, pregnancy didn't continue, pregnancy ended,
    pregnancy failed, pregnancy terminated, pregnancy was terminated, terminated the pregnancy,
    terminated her pregnancy, termination of pregnancy, ectopic, no heartbeat, not be saved, couldn't be saved,
    still birth*, still born, abortion*, aborted, mtp, iud, iufd, funeral, bereave*, no longer pregnant, not pregnant,
    maut, mrityu, mar gaya, mar gayi, mar gai, guzar gay*, garbhpat*, garbhapat*, garbhpaat,
    bacha nahi raha, bachcha nahi raha, baccha nahi raha, bachi nahi rahi, pregnancy nahi rahi, nahi bacha, nahi bachi,
    gir gaya, varle, varla, varli, dagavl*, नहीं बचा, नहीं बची, बच्चा खराब, बच्चा ख़राब, गर्भ नहीं रहा, वाचले नाही,
    मृत्यु, मृत्यू, मृत, मौत, निधन, देहांत, मर गय*, मर गई, मर गए, गुजर गय*, गुजर गई, गुज़र गय*, गुज़र गई, चल बस*,
    बच्चा नहीं रहा, बच्ची नहीं रही, बच्चा गिर*, गर्भ गिर*, गर्भपात*, मृतजन्म, मयत, वारल*, दगावल*, मरण, मेले, मेला,
    मेली, बाळ गेल*""")
_REFUSAL = _phrases("""refus*, declin*, not interested, no interest, opt out, opted out, opts out, opting out,
    unsubscribe*, do not call, don't call, not to call, never call, stop call*, stop the call*, stop messag*,
    stop the messag*, stop these, stop all, stop sending, stop the service, asked to stop, asked us to stop,
    leave the program*, not wish, doesn't wish, not to phone, do not phone, don't phone,
    do not contact, don't contact, do not disturb, not want, doesn't want, don't want, no consent, withdrew,
    withdrawn, withdraw, dnd, dnc, mana kiya, mana kar*, mat karo, mat karna, nahi chahiye,
    remove her, remove number, remove my, na kare, na karen, band karo, band kar do, karu naka, nako, बंद करो, बंद करें,
    बंद कर दो, बंद करा, ना करें,
    मना किया, मना कर*, इनकार, इंकार, इन्कार, मत करो, मत करें, मत करना, मत कीजिए, न करें, नहीं चाहिए, नहीं चाहती,
    नकार*, नको, करू नका""")
_NOT_ALARMING = _phrases("""weight loss, loss of appetite, loss of weight, hair loss, network loss, signal loss,
    no more questions, no more doubts, not call before, not call after, do not call before, do not call after,
    don't call before, don't call after""")

_PUNCTUATION = re.compile(r"""[\s_\-‐-―.,;:!/\\|&+()\[\]"'‘’“”*।]+""")
_INVISIBLE = re.compile("[\u200b-\u200f\ufe0e\ufe0f\ufeff]")
_CHANGED_BY_PLAIN = r"[\x{0958}-\x{095f}\x{200b}-\x{200f}\x{fe00}-\x{ffef}]"  # dotted letters, joiners, wide forms
_BETWEEN_OUTCOMES = re.compile(r"[,;/&+\n]| - |\bthen\b|\band\b|(?=[✓✔✅])|(?<=[✓✔✅])")


def ascii_digits(text: str) -> str:
    """Return the text with the digits of any script as ASCII digits, so that `८०००` becomes `8000`."""
    return text if text.isascii() else re.sub(r"\d", lambda digit: str(int(digit[0])), text)


@lru_cache(maxsize=1 << 16)
def plain(text: str) -> str:
    """Return the text as lower-case words, one space apart, without punctuation. A whole number loses its `.0`."""
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", ascii_digits(text))).casefold()
    text = re.sub(r"^(\d+)[.,]0*$|^(0)e-\d+$", r"\1\2", text.strip())  # a decimal zero prints as 0E-9
    return _PUNCTUATION.sub(" ", text).strip()


def _lookup_key(text: str) -> str:
    return plain(text).replace(" ", "")


def _any_of(phrases: Iterable[str]) -> re.Pattern[str]:
    """Return a pattern that finds any of the phrases, as whole words, in the result of `plain`.

    It does not use Python's word boundary, which would split a Devanagari word at each vowel.
    """
    options = []
    for phrase in phrases:
        ending = r"\S*" if phrase.endswith("*") else ""
        options.append(" ?".join(map(re.escape, plain(phrase).split())) + ending)
    never = "(?!)"
    return re.compile(rf"(?<![\w\u0900-\u097f])(?:{'|'.join(options) or never})(?![\w\u0900-\u097f])")


@dataclass(frozen=True)
class Alarm:
    """Whether a free text may report a death, a refusal or a wrong number. It is true if any of them is."""

    death: bool
    refusal: bool
    wrong_number: bool

    def __bool__(self) -> bool:
        return self.death or self.refusal or self.wrong_number


class Vocabulary:
    """The words for outcomes and alarms: Faircall's, and the programme's `own`, which take priority.

    `outcome(text)` returns the outcome that a cell states, or None. `alarm(text)` returns a free text's Alarm.
    """

    def __init__(self, own: Mapping[str, Outcome]) -> None:
        known = {word: outcome for outcome, words in _SPELLINGS.items() for word in words}
        known |= own
        known |= {outcome.value: outcome for outcome in Outcome}
        self._own = {_lookup_key(word): outcome for word, outcome in own.items()}
        self._known = {_lookup_key(word): outcome for word, outcome in known.items()}

        deaths = _DEATH + [word for word in own if own[word] is Outcome.LOSS]
        refusals = _REFUSAL + [word for word in own if own[word] is Outcome.OPTED_OUT]
        self._death = _any_of(deaths)
        self._refusal = _any_of(refusals)
        wrong_numbers = [word for word in known if known[word] is Outcome.WRONG_NUMBER]
        self._wrong_number = _any_of(wrong_numbers)
        self._alarming = deaths + refusals + wrong_numbers
        serious = (Outcome.LOSS, Outcome.OPTED_OUT, Outcome.WRONG_NUMBER)
        harmless = _NOT_ALARMING + [word for word in known if known[word] not in serious]
        self._false_alarms = _any_of(word for word in harmless if self._search(plain(word)))
        self.outcome = cache(self._outcome)
        self.alarm = cache(self._alarm)

    @staticmethod
    def with_own_words(own: Mapping[str, Outcome]) -> "Vocabulary":
        """Return the vocabulary that includes the programme's own words. It is cached, since building it is slow."""
        return _vocabulary(tuple(own.items()))

    def _search(self, words: str) -> Alarm:
        return Alarm(
            death=bool(self._death.search(words)),
            refusal=bool(self._refusal.search(words)),
            wrong_number=bool(self._wrong_number.search(words)),
        )

    def own_meaning(self, text: str) -> Outcome | None:
        """Return the outcome that the setting `outcomes` gives to this whole text, or None."""
        return self._own.get(_lookup_key(text))

    def _outcome(self, text: str) -> Outcome | None:
        """Return the outcome that a cell states, or None if any part of the text is not understood."""
        if whole := self._known.get(_lookup_key(text)):
            return whole
        parts = [_lookup_key(part) for part in _BETWEEN_OUTCOMES.split(text.casefold())]
        stated = {self._known.get(part) for part in parts if part}
        if not stated or None in stated:
            return None
        return next(outcome for outcome in _PRECEDENCE if outcome in stated)

    def _alarm(self, text: str) -> Alarm:
        """Return what a free text may report. A harmless phrase, such as "phone dead", is ignored."""
        return self._search(self._false_alarms.sub(",", plain(text)))

    @cached_property
    def alarm_prefilter(self) -> str:
        """Return a loose RE2 pattern for texts that may raise an alarm, so that the others can be skipped quickly."""
        phrases = (".{0,4}".join(map(re.escape, plain(phrase).split())) for phrase in self._alarming)
        return f"(?i){_CHANGED_BY_PLAIN}|" + "|".join(filter(None, phrases))


@lru_cache(maxsize=1)
def _vocabulary(own: tuple[tuple[str, Outcome], ...]) -> Vocabulary:
    return Vocabulary(dict(own))
