"""Reads what each row of the roster says about whether the mother may be phoned."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scheduler.config import Settings
from scheduler.holds.causes import Cause, Hold
from scheduler.records.arrays import Flags
from scheduler.records.arrow import arrow
from scheduler.records.columns import Columns
from scheduler.records.days import NEVER
from scheduler.records.labels import header_key, key
from scheduler.records.outcomes import NO, YES, Vocabulary, plain
from scheduler.sources.cells import dates, values
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.report import ReadReport, as_toml

# The documented names of consent columns. These never decide who is excluded, only how far an exclusion reaches.
_CONSENT = re.compile("consent|opt(ed)?in|(?<!un)subscribed|permission")
_REFUSAL = re.compile("opt(ed)?out|^n?dn[cd]|donot|unsubscr|refus|declin|withdr|revoked|noconsent|notconsent")
_BLANKS = values.BLANKS - values.FAILED_LOOKUPS  # an error may hide a refusal


@dataclass(frozen=True)
class ExclusionMarks(Columns):
    """The flags that do_not_call and callable_when give to each row of the roster."""

    opted_out: Flags
    unclear: Flags  # do_not_call is neither yes, no nor a date
    answered: Flags  # do_not_call is not blank
    ruled_out: Flags  # excluded by callable_when
    ruled_out_by_value: Flags  # excluded by callable_when, and not only by a blank
    refused: Flags  # ruled out by a column or a value that records a refusal


def normal_form(text: str) -> str:
    """Return a normal form of a cell: "" for any blank, "yes" or "no" for their synonyms, or else its label key."""
    if text.strip().lower() in _BLANKS:
        return ""
    words = plain(text)
    return "yes" if words in YES else "no" if words in NO else key(words or text)


def records_refusals(column: str, settings: Settings) -> bool:
    """Return whether a mother whom this column of callable_when excludes has opted out."""
    name = header_key(column)
    return bool(_CONSENT.search(name) or _REFUSAL.search(name)) or name in map(header_key, settings.refusal_columns)


def _do_not_call(chunk: Chunk, settings: Settings) -> tuple[Flags, Flags, Flags]:
    """Read do_not_call, and return the flags `opted_out`, `unclear` and `answered` of ExclusionMarks."""
    codes, texts = values.distinct_of(chunk, "do_not_call")
    meanings = texts.map(normal_form).to_numpy()
    days = dates.readings(arrow(texts.mask(np.isin(meanings, ("yes", "no")), "?")), settings)
    answered = (days[0] != NEVER) | values.is_failed_lookup(texts)
    opted_out = (meanings == "yes") | ((days != dates.BAD) & (days != NEVER)).any(axis=0)
    if "do_not_call" in chunk.columns:
        chunk.report.understood("do_not_call", chunk.headers["do_not_call"], "yes, no or a date")
    return opted_out[codes], (answered & ~opted_out & (meanings != "no"))[codes], answered[codes]


def marks(chunk: Chunk, settings: Settings) -> ExclusionMarks:
    """Return what do_not_call and callable_when say of each row."""
    ruled_out, by_value, refused = np.zeros((3, len(chunk.rows)), bool)
    for column, allowed in settings.callable_when.items():
        codes, texts = values.distinct_of(chunk, Role.RULE + column)
        excludes = ~texts.map(normal_form).isin([normal_form(value) for value in allowed]).to_numpy()
        chunk.report.understood(column, chunk.headers[Role.RULE + column], "a rule of callable_when")
        refuses = ~values.is_blank(texts)  # a blank is not a refusal, so it does not exclude others on her phone
        by_value |= (excludes & refuses)[codes]
        if not records_refusals(column, settings):
            refuses = np.array([Vocabulary.with_own_words(settings.outcomes).alarm(text).refusal for text in texts])
        refused |= (excludes & refuses)[codes]
        ruled_out |= excludes[codes]
    return ExclusionMarks(*_do_not_call(chunk, settings), ruled_out, by_value, refused)


def callable_when_advice(header: str) -> str:
    """Return advice to put the column `header` in callable_when. That is safe whether yes allows or forbids a call."""
    return (
        "Remove columns.beneficiaries.do_not_call and list the values with which she may be phoned, as in "
        f'callable_when.{as_toml(header)} = ["…"], with "" among them if a blank is one'
    )


def check_direction(opted_out: Flags, header: str, report: ReadReport) -> None:
    """Refuse a column that is mapped to do_not_call, if it seems to mark those who may be phoned."""
    name = header_key(header)
    if not _REFUSAL.search(name) and (_CONSENT.search(name) or opted_out.mean() > 0.5):
        report.refuse(
            f"{report.origin}: column {header} may mean the opposite of do_not_call. {callable_when_advice(header)}"
        )


def alarming_remarks(chunk: Chunk, ids: pd.Series, settings: Settings) -> Iterator[tuple[int, Hold]]:
    """Yield the position and the hold of each remark that has a word for death, refusal or a wrong number."""
    for name in chunk.with_role(Role.NOTE):
        codes, texts = values.distinct_of(chunk, name)
        alarms = values.alarms_in(texts, Vocabulary.with_own_words(settings.outcomes))
        header = chunk.headers[name]
        chunk.report.understood(header, header, "free text")
        for row in np.flatnonzero(np.isin(codes, list(alarms))).tolist():
            place = chunk.origin, int(chunk.rows[row]), header
            yield row, Hold(ids.iat[row], Cause.REMARK, None, texts.iat[codes[row]], settings.today(), *place)
