"""The roster's rows as they were read, before those that share an id are merged."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scheduler.config import CONTACTS, FEATURES, Settings
from scheduler.config.tables import ADDRESS
from scheduler.holds.causes import Hold
from scheduler.records.arrays import Days, Flags, Integers, Positions
from scheduler.records.arrow import arrow, as_flags, series
from scheduler.records.outcomes import Vocabulary
from scheduler.records.phones import NO_NUMBER, phone_numbers, written_out
from scheduler.sources.cells import values
from scheduler.sources.cells.date_order import with_dates
from scheduler.sources.chunk import Chunk, Role
from scheduler.sources.report import FEW, ReadReport
from scheduler.sources.tables import exclusions

DATES = ["registration_date", "end_date", "exit_date", "due_date"]
_ROUNDED_PHONE = "[1-9][0-9]{5}0{6,}"  # such as 9.19723E+11, after it has been saved as 919723000000


def _display_text(chunk: Chunk, name: str) -> pa.Array:
    if name not in FEATURES:
        return values.strip_spreadsheet_marks(values.text_of(chunk, name))
    codes, texts = values.distinct_of(chunk, name)  # a feature has few labels, so each is cleaned and stored once
    return values.strip_spreadsheet_marks(arrow(texts)).dictionary_encode().take(codes)


def without_rounded(written: pd.Series) -> pd.Series:
    """Return phone cells with a blank for each number that a spreadsheet has rounded."""
    phones = written_out(written)
    padded = phones.str.fullmatch(_ROUNDED_PHONE).to_numpy(bool, copy=True)
    if padded.sum() > 1:  # a single one may be a real number
        padded[padded] = phone_numbers(phones[padded]) != NO_NUMBER
        return phones.mask(padded, "")
    return phones


def _with_second_phone(phones: pd.Series, chunk: Chunk) -> pd.Series:
    """Return the phone cells with each second number after the first, so that every rule about phones covers both."""
    if "second_phone" not in chunk.columns:
        return phones
    chunk.report.understood("second_phone", chunk.headers["second_phone"], "phone numbers")
    second_phones = without_rounded(series(_display_text(chunk, "second_phone")))
    first, second = phone_numbers(phones), phone_numbers(second_phones)
    both = (phones + " / " + second_phones).mask(first == NO_NUMBER, second_phones)
    return phones.mask((second != NO_NUMBER) & (second != first), both)


def _move_exit_notes(chunk: Chunk, settings: Settings) -> Chunk:
    """Move an exit_date such as "baby died" to a note, so that it puts one mother on hold and does not stop the run."""
    cells = chunk.get("exit_date")
    if pa.types.is_temporal(getattr(cells.type, "value_type", cells.type)) or cells.null_count == len(cells):
        return chunk
    codes, texts = values.distinct_of(chunk, "exit_date")
    is_note = np.isin(codes, list(values.alarms_in(texts, Vocabulary.with_own_words(settings.outcomes))))
    if not is_note.any():
        return chunk
    cells = values.text(cells)
    note = f"{Role.NOTE} exit_date"
    parted = {"exit_date": pc.if_else(is_note, "", cells), note: pc.if_else(is_note, cells, "")}
    return replace(chunk, columns=chunk.columns | parted, headers=chunk.headers | {note: chunk.headers["exit_date"]})


class RawRoster:
    """The roster's rows that have an id, before the rows that share an id are merged.

    `texts`, `days` and `marks` have an entry for each row. They exist only if `count` is not 0.
    """

    def __init__(self, chunks: Iterable[Chunk], settings: Settings, report: ReadReport) -> None:
        self._settings = settings
        self._report = report
        self.count = 0
        self.places: list[tuple[str, Integers]] = []  # each chunk's origin and row numbers
        self.headers: dict[str, str] = {}
        self.alarming: list[tuple[int, Hold]] = []  # remarks, with the position of the row
        self.remarks = [pd.Series(index=np.empty(0, np.int64), dtype="str")]  # by the position of the row
        self.coded: dict[str, list[tuple[Positions, pd.Series]]] = defaultdict(list)  # each chunk's codes and texts
        self._texts: dict[str, list[pa.Array]] = defaultdict(list)
        self._marks: list[exclusions.ExclusionMarks] = []
        self._doubtful_rows: dict[str, list[tuple[Chunk, Flags]]] = defaultdict(list)
        self._columns_of: dict[str, set[str]] = {}
        days: dict[str, list[Days]] = defaultdict(list)
        for chunk, chunk_days in with_dates((_move_exit_notes(chunk, settings) for chunk in chunks), DATES, settings):
            ids = values.ids(chunk)
            has_id = as_flags(pc.not_equal(ids, ""))
            report.doubtful["rows with no user_id"] += int((~has_id).sum())
            for name in DATES:
                days[name].append(chunk_days[name][has_id])
            self._add(chunk.keep(has_id), ids.filter(has_id))
        if self.count:
            self.texts = {name: pa.concat_arrays(self._texts.pop(name)) for name in list(self._texts)}
            self.days = {name: np.concatenate(days.pop(name)) for name in DATES}
            self.marks = exclusions.ExclusionMarks.join(self._marks)
            self._check()

    def _add(self, chunk: Chunk, ids: pa.Array) -> None:
        """Add a chunk's rows, all of which have an id."""
        settings = self._settings
        self.places.append((chunk.origin, chunk.rows))
        self.headers |= chunk.headers
        if len(ids):
            self._columns_of[chunk.origin] = {name for name in chunk.columns if ":" not in name or Role.MATCHED in name}
        self._texts["user_id"].append(ids)
        for name in (*CONTACTS, *{ADDRESS} & chunk.columns.keys(), *chunk.with_role(Role.SHOWN)):
            self._texts[name].append(_display_text(chunk, name))
        written = series(self._texts["phone"].pop())
        phones = without_rounded(written)
        self._texts["phone"].append(arrow(_with_second_phone(phones, chunk)))
        audited = (attribute.column for attribute in settings.attributes)
        for name in sorted({*audited, *settings.feature_names, *chunk.with_role(Role.MATCHED)}):
            self.coded[name].append(values.distinct_of(chunk, name))
        self._marks.append(exclusions.marks(chunk, settings))
        alarming = exclusions.alarming_remarks(chunk, series(ids), settings)
        self.alarming += [(self.count + row, hold) for row, hold in alarming]
        for column in settings.note_columns:
            cells = series(values.text_of(chunk, Role.NOTE + column))
            remarks = cells[~values.is_blank(cells)]
            self.remarks.append(remarks.set_axis(remarks.index + self.count))
        rounded = ((written != "") & (phones == "")).to_numpy()
        for name, rows in (("phone", rounded), ("do_not_call", self._marks[-1].unclear)):
            if rows.any():
                self._doubtful_rows[name].append((chunk.keep(rows), rows[rows]))
        self.count += len(ids)

    def _check(self) -> None:
        """Refuse too many doubtful cells, a do_not_call that seems reversed, and parts that lack a column."""
        header = self.headers.get("do_not_call", "do_not_call")
        exclusions.check_direction(self.marks.opted_out, header, self._report)
        causes = {
            "phone": values.ROUNDED,
            "do_not_call": f"is not understood; write yes, no or a date. Or: {exclusions.callable_when_advice(header)}",
        }
        for name, parts in self._doubtful_rows.items():
            count = sum(len(rows) for _, rows in parts)
            if count > max(FEW, self._settings.max_doubtful_share * self.count):
                chunk, rows = parts[0]
                chunk.refuse(name, rows, causes[name], quote=name != "phone")
            elif name == "phone":
                self._report.warnings.append(
                    f"Phone numbers that a spreadsheet has rounded are read as blank: {count:,}."
                )
        # A column that one part lacks would read as blank there: nobody opted out, nobody has a phone.
        all_columns = set().union(*self._columns_of.values())
        for origin, columns in self._columns_of.items():
            for name in sorted(all_columns - columns):
                problem = (
                    f"{origin}: no column {self.headers[name]}; export every part of the roster with the same columns"
                )
                self._report.refuse(problem, "parts", name)

    def take_coded(self, name: str) -> tuple[Positions, pd.Series]:
        """Remove the column `name` from `coded`, and return it as `codes` and `texts`, for all chunks together.

        The column's cells are `texts[codes]`. It is removed to save memory.
        """
        parts = self.coded.pop(name)
        position, distinct = pd.factorize(pd.concat([texts for _, texts in parts]))
        position = position.astype(np.int32)
        starts = np.cumsum([0, *(len(texts) for _, texts in parts)])
        joined = [position[start:][codes] for start, (codes, _) in zip(starts, parts, strict=False)]
        return np.concatenate(joined), pd.Series(distinct)
