"""The words that callers type."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from scheduler.records.outcomes import Outcome, Vocabulary

TYPED = {
    Outcome.REACHED: ["done", "✓", "✔️", "Completed.", "हाँ", "होय", " YES ", "1.0", "done ✅", "busy, then done"],
    Outcome.NOT_REACHED: ["no-answer", "NoAnswer", "Switched off", "नहीं", "didn’t pick up", "busy / no answer"],
    Outcome.CALL_BACK: ["call back later", "Callback", "call_back", "busy - call later"],
    Outcome.WRONG_NUMBER: ["Wrong no.", "invalid number", "not her number", "गलत नंबर"],
    Outcome.NOT_DIALLED: ["not dialed", "Not called"],
    Outcome.OPTED_OUT: ["Opt-out", "do not call", "reached; opted out"],
    Outcome.LOSS: ["baby died", "Still birth", "MISCARRIAGE", "गर्भपात", "reached - baby died"],
    None: ["reched", "?", "x", "not done", "reached sister", "refused"],
}
DEATHS = ["Her baby DIED on 3/10", "had a miscarrage", "बच्चे की मृत्यु हो गई", "बाळ दगावले", "बच्चा गुज़र गया", "no more"]
REFUSALS = ["Refuses to talk", "said don’t call again", "dont call", "कॉल मत करो", "फोन करू नका", "not-interested"]
DEATHS += ["bachcha nahi raha", "बच्चा नहीं बचा", "bal varle", "IUD at 7 months"]
REFUSALS += ["phone karu naka", "dobara phone na kare", "remove her number"]
DEATHS += ["pregnancy did not continue", "the baby couldn't be saved"]
REFUSALS += ["wants to stop the messages", "asked us to stop"]
HARMLESS = [
    "phone battery was dead",
    "wants to stop breastfeeding",
    "no weight loss",
    "do not call before 6pm",
    "studied till 10th",
    "deadline",
    "मृत्युंजय",
    "Sunita More",
    "phone dead",
    "फोन उठा नहीं रही",
    "Mautam",
]


@pytest.mark.parametrize(("text", "outcome"), [(text, outcome) for outcome in TYPED for text in TYPED[outcome]])
def test_outcomes(text, outcome):
    assert Vocabulary({}).outcome(text) is outcome


@pytest.mark.parametrize("text", DEATHS + REFUSALS + HARMLESS)
def test_alarms_and_the_sieve_that_must_let_them_through(text):
    vocabulary = Vocabulary({})
    alarm = vocabulary.alarm(text)
    assert (alarm.death, alarm.refusal) == (text in DEATHS, text in REFUSALS)
    assert not alarm or pc.match_substring_regex(pa.array([text]), vocabulary.alarm_prefilter)[0].as_py()


def test_a_programmes_own_words_come_first_and_extend_the_alarms():
    own = {"ok": Outcome.NOT_REACHED, "swargvas": Outcome.LOSS, "loss": Outcome.REACHED, "tv died": Outcome.REACHED}
    vocabulary = Vocabulary(own)
    assert vocabulary.outcome("OK") is Outcome.NOT_REACHED and vocabulary.outcome("loss") is Outcome.LOSS
    assert vocabulary.alarm("bachche ka Swargvas").death and not vocabulary.alarm("her TV died")
    assert vocabulary.alarm("tv died, baby died").death
