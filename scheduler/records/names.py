"""Decides whether two names may belong to the same mother."""

import re

from scheduler.records.outcomes import plain

_TITLES = {"mrs", "ms", "miss", "smt", "shrimati", "sau", "bai", "ben", "tai", "श्रीमती", "सौ"}
_JOINED_TITLE = re.compile(r"(?<=...)(bai|ben|tai)$")
_INDIC = re.compile("[\u0900-\u0dff]")
# An Indian sound has several spellings in Latin letters. These replacements, applied in order, make them equal.
# Different names, such as Sita and Gita, still differ.
_SPELLINGS = (
    ("ee|y", "i"),
    ("oo", "u"),
    ("ph", "f"),
    ("w", "v"),
    ("z", "j"),
    ("x", "ks"),
    ("q", "k"),
    ("(?<=[bcdgjkst])h+|(?<=a)h$", ""),
    (r"([a-z])\1+", r"\1"),
    ("(?<=...)a$", ""),
)


def _standard_spelling(word: str) -> str:
    word = _JOINED_TITLE.sub("", word)
    for spelling, usual in _SPELLINGS:
        word = re.sub(spelling, usual, word)
    return word


def _name_words(name: str) -> set[str]:
    return {_standard_spelling(word) for word in plain(name).split() if word not in _TITLES}


def may_be_one_name(name: str, other: str) -> bool:
    """Return whether two names may belong to the same mother.

    Case, word order, spelling, titles and additional names are ignored, so a blank matches any name. Two names also
    match if only one is in an Indian script, because they cannot be compared.
    """
    first = _name_words(name)
    second = _name_words(other)
    scripts_differ = bool(_INDIC.search(name)) != bool(_INDIC.search(other))
    return first <= second or second <= first or scripts_differ
