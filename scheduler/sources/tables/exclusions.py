"""What each row of the roster says about whether she may be phoned."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import Settings
from scheduler.holds.causes import Cause, causes_of
from scheduler.records.arrow import arrow, series, true
from scheduler.records.bits import Array
from scheduler.records.columns import Columns
from scheduler.records.days import NEVER
from scheduler.records.labels import key
from scheduler.records.outcomes import NO, YES, Alarm, Vocabulary, plain
from scheduler.sources.cells import values
from scheduler.sources.cells.dates import readings_of
from scheduler.sources.chunk import FEW, OTHER, RULE, Chunk, Tally
from scheduler.sources.formats import columns
from scheduler.sources.formats.headers import Hint, hint

MOST_STATUSES = 30  # a column with more different values is free text
_STATUSES = frozenset(
    {"inactive", "deactivated", "closed", "exited", "left", "dropout", "dropped out", "terminated", "discontinued"}
    | {"cancelled", "suspended", "blocked"}
)
_BLANKS = values.BLANKS - values.FAILED_LOOKUPS  # an error may hide a refusal
_FREE_TEXT = ("name", "phone")  # Faircall's own columns in which people also write remarks


@dataclass(frozen=True)
class Marks(Columns):
    """One flag a row."""

    opted_out: Array
    unclear: Array  # do_not_call is neither yes, no nor a date
    answered: Array  # do_not_call is not blank
    ruled_out: Array  # by callable_when
    ruled_out_by_value: Array  # and not merely by a blank
    refused: Array  # ruled out by a column or a value that speaks of consent


@dataclass(frozen=True)
class Remark:
    """A cell with a word for death or refusal."""

    position: int  # among all the roster's rows
    cause: Cause
    text: str
    source: str
    row: int
    column: str


def _meaning(text: str) -> str:
    """Equal for all spellings of a value, of a blank, of yes and of no."""
    if text.strip().lower() in _BLANKS:
        return ""
    words = plain(text)
    if words in YES:
        return "yes"
    if words in NO:
        return "no"
    return key(words or text)


class ExclusionReader:
    """Reads the roster's chunks in turn."""

    def __init__(self, settings: Settings, tally: Tally) -> None:
        self.settings = settings
        self.tally = tally
        self.vocabulary = Vocabulary.of(settings.outcomes)
        self.parts: list[Marks] = []
        self.remarks: list[Remark] = []
        self._rows = 0
        self._unread: dict[str, Counter[str]] = defaultdict(Counter)  # by header, until it proves to be free text
        self._first_unclear: tuple[Chunk, Array] | None = None
        self._opt_out_header = "do_not_call"

    def with_remarks_apart(self, chunk: Chunk) -> Chunk:
        """An exit_date such as "baby died" is no date, but is doubt about one mother, so it is read as a remark."""
        if "exit_date" not in chunk.columns:
            return chunk
        cells = chunk.columns["exit_date"]
        if not pa.types.is_string(getattr(cells.type, "value_type", cells.type)) and cells.type != pa.large_string():
            return chunk
        codes, texts = values.distinct(cells)
        remarks = np.isin(codes, list(alarms_in(texts, self.vocabulary)))
        if not remarks.any():
            return chunk
        cells = values.text(cells)
        apart = f"{OTHER}exit_date"
        parted = {"exit_date": pc.if_else(remarks, "", cells), apart: pc.if_else(remarks, cells, "")}
        return replace(
            chunk, columns=chunk.columns | parted, headers=chunk.headers | {apart: chunk.headers["exit_date"]}
        )

    def add(self, chunk: Chunk, features: dict[str, tuple[Array, pd.Series]]) -> None:
        """`features` are the chunk's columns that have been split into codes and distinct texts already."""
        opted_out, unclear, answered = self._do_not_call(chunk)
        self.parts.append(Marks(opted_out, unclear, answered, *self._rules(chunk)))
        for name, cells in chunk.columns.items():
            if name in _FREE_TEXT:
                self._search(chunk, name, np.arange(len(cells)), series(values.text(cells)))
            elif name in features:
                self._search(chunk, name, *features[name])
            elif name.startswith(OTHER):
                self._search(chunk, name, *values.distinct(cells))
        self._rows += len(chunk.rows)

    def finish(self) -> Marks:
        """Refuses what is too widespread to be doubt about a few mothers."""
        marks = Marks.join(self.parts)
        if self._first_unclear and marks.unclear.sum() > max(FEW, self.settings.max_doubtful_share * self._rows):
            chunk, rows = self._first_unclear
            advice = columns.how_to_read(self._opt_out_header)
            chunk.refuse("do_not_call", rows, f"is not understood; write yes, no or a date. Or unmap it and, {advice}")
        if marks.opted_out.mean() > 0.5 and hint(self._opt_out_header) not in (Hint.OPT_OUT, Hint.LOSS):
            self.tally.refuse(
                f"{self.tally.origin}: read as do_not_call, column {self._opt_out_header} excludes most mothers, so it "
                f"may mean the opposite. Remove columns.beneficiaries.do_not_call and, "
                f"{columns.how_to_read(self._opt_out_header)}"
            )
        for header, counts in self._unread.items():
            if self._holds_statuses(counts):
                self.tally.refuse(
                    f"{self.tally.origin}: the values of column {header} look like a status, a loss or a refusal, "
                    f"and nothing reads them; {columns.how_to_read(header)}"
                )
        return marks

    def _do_not_call(self, chunk: Chunk) -> tuple[Array, Array, Array]:
        self._opt_out_header = chunk.headers.get("do_not_call", self._opt_out_header)
        codes, texts = values.distinct_of(chunk, "do_not_call")
        meanings = texts.map(_meaning)
        dates = readings_of(arrow(texts), self.settings.timezone)
        no_date = (dates.day_first == NEVER) & ~values.is_failed_lookup(texts)
        answered = (meanings == "no").to_numpy() | ((meanings != "").to_numpy() & ~no_date)
        is_date = ~dates.unreadable & (dates.day_first != NEVER)
        opted_out = (meanings == "yes").to_numpy() | is_date
        unclear = answered & ~opted_out & (meanings != "no").to_numpy()
        if "do_not_call" in chunk.columns:
            self.tally.understood("do_not_call", self._opt_out_header, "yes, no or a date")
        if unclear[codes].any() and not self._first_unclear:
            self._first_unclear = chunk, unclear[codes]
        return opted_out[codes], unclear[codes], answered[codes]

    def _rules(self, chunk: Chunk) -> tuple[Array, Array, Array]:
        """Return the fields `ruled_out`, `ruled_out_by_value` and `refused` of Marks."""
        ruled_out = np.zeros(len(chunk.rows), bool)
        by_value = np.zeros(len(chunk.rows), bool)
        refused = np.zeros(len(chunk.rows), bool)
        for column, allowed in self.settings.callable_when.items():
            codes, texts = values.distinct(chunk.columns[RULE + column])
            excludes = ~texts.map(_meaning).isin([_meaning(value) for value in allowed]).to_numpy()
            self.tally.understood(column, chunk.headers[RULE + column], "by callable_when")
            ruled_out |= excludes[codes]
            by_value |= (excludes & ~values.is_blank(texts))[codes]
            if hint(column) in (Hint.OPT_OUT, Hint.CONSENT):
                # A blank excludes her, but is no refusal that would cover her family's number.
                refuses = ~values.is_blank(texts)
            else:
                refuses = np.array([self.vocabulary.alarm(text).refusal for text in texts])
            refused |= (excludes & refuses)[codes]
        return ruled_out, by_value, refused

    def _search(self, chunk: Chunk, name: str, codes: Array, texts: pd.Series) -> None:
        """Looks for alarming words. Mothers' own answers, such as a "refused" income, count only if they say death."""
        header = chunk.headers[name].strip()
        is_feature = not name.startswith(OTHER) and name not in _FREE_TEXT
        if columns.is_ruled_or_ignored(header, self.settings):
            return
        if not columns.is_accounted_for(header, self.settings) and hint(header) is not Hint.NOTES:
            self._count(header, codes, texts)
        alarms = alarms_in(texts, self.vocabulary)
        for row in np.flatnonzero(np.isin(codes, list(alarms))).tolist() if alarms else []:
            alarm = alarms[codes[row]]
            for cause in causes_of(replace(alarm, refusal=False) if is_feature else alarm):
                remark = Remark(
                    position=self._rows + row,
                    cause=cause,
                    text=texts.iat[codes[row]],
                    source=chunk.origin,
                    row=int(chunk.rows[row]),
                    column=header,
                )
                self.remarks.append(remark)

    def _count(self, header: str, codes: Array, texts: pd.Series) -> None:
        counts = self._unread[header]
        rows = np.bincount(codes, minlength=len(texts))
        for code in np.flatnonzero((rows > 0) & ~values.is_blank(texts))[: MOST_STATUSES + 1].tolist():
            counts[texts.iat[code]] += int(rows[code])

    def _holds_statuses(self, counts: Counter[str]) -> bool:
        """Whether a column is a few labels, of which some say that she has gone. A stray remark holds only her."""
        if len(counts) > MOST_STATUSES:
            return False
        if any(plain(text) in _STATUSES for text in counts):
            return True
        alarming = sum(rows for text, rows in counts.items() if self.vocabulary.alarm(text))
        return alarming > FEW or (alarming > 0 and counts.total() > self._rows / 2)


def alarms_in(texts: pd.Series, vocabulary: Vocabulary) -> dict[int, Alarm]:
    """By position, for the texts that raise one."""
    suspects = np.flatnonzero(true(pc.match_substring_regex(arrow(texts), vocabulary.sieve)))
    found = zip(suspects.tolist(), map(vocabulary.alarm, texts.iloc[suspects]), strict=True)
    return {position: alarm for position, alarm in found if alarm}
