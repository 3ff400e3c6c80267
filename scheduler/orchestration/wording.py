"""Puts the command line's advice into the words of Airflow's trigger form."""

import re

_PHRASES = {
    r"go on with --accept-feed-gap": "trigger faircall_weekly with Accept a feed gap ticked",
    r"go on with --accept-roster-change": "trigger the run again with Accept a roster change ticked",
    r"use: faircall backfill --from (\S+) --to \S+": r"trigger with Week set to \1 and Replay ticked",
    r": faircall run --top-up": ", trigger faircall_weekly with Top up ticked",
    r"keep --replace": "tick Replace too",
    r"keep --top-up": "tick Top up too",
    r"another --seed": "another value of the setting seed",
    r"It would pass with (?!more)": "It would pass if triggered with ",
    r"second_attribute\.kl_threshold = (?=\d)": "Second KL threshold set to ",
    r"kl_threshold = (?=\d)": "KL threshold set to ",
    r"budget = (?=\d)": "Budget set to ",
    r"run the week again from extract": "clear extract and everything downstream",
}


def for_the_form(message: str) -> str:
    for phrase, words in _PHRASES.items():
        message = re.sub(phrase, words, message)
    return message
