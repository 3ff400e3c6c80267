"""When two names may be one mother's."""

import re

from scheduler.records.outcomes import plain

_TITLES = {"mrs", "ms", "miss", "smt", "shrimati", "sau", "bai", "ben", "tai", "श्रीमती", "सौ"}
_JOINED_TITLE = re.compile(r"(?<=...)(bai|ben|tai)$")
_INDIC = re.compile("[\u0900-\u0dff]")
# Ways of writing one Indian sound in Latin letters, made alike in turn. Sita and Gita still differ.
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


def _sound(word: str) -> str:
    word = _JOINED_TITLE.sub("", word)
    for spelling, usual in _SPELLINGS:
        word = re.sub(spelling, usual, word)
    return word


def _parts(name: str) -> set[str]:
    return {_sound(word) for word in plain(name).split() if word not in _TITLES}


def may_be_one_name(one: str, other: str) -> bool:
    """In any case, order or spelling, and with or without a title or further names.

    So a blank may be anyone's, and so may a name that cannot be compared, since only one is in an Indian script.
    """
    first = _parts(one)
    second = _parts(other)
    scripts_differ = bool(_INDIC.search(one)) != bool(_INDIC.search(other))
    return first <= second or second <= first or scripts_differ
